"""Using somebody else's Ray: one with no CPUs and no token, and one that grows on demand."""

import json
import sys

import pytest
from cluster import LONE_HEAD, LoneHead, available
from shortcuts import local, needs

import comity

pytestmark = pytest.mark.cluster

AGE = """
import json, ray, sys
client, key = ray._raylet.GcsClient(address=sys.argv[1]), b"CLUSTER_METADATA"
known = json.loads(client.internal_kv_get(key, b"cluster")) | {"ray_version": "2.40.0"}
client.internal_kv_put(key, json.dumps(known).encode(), True, b"cluster")
"""
MODELS = """
import os, time, comity, ray

class Sitter(comity.Agent):
    def results(self):
        node = ray.get_runtime_context().get_node_id() if ray.is_initialized() else None
        seen = os.path.dirname(__file__) + "/seen"
        os.makedirs(f"{seen}/{node}", exist_ok=True)
        deadline = time.monotonic() + 200
        while node and len(os.listdir(seen)) < 3 and time.monotonic() < deadline:
            time.sleep(0.1)  # until three nodes are at work
        return {"nodes": len(set(os.listdir(seen)) - {"None"})}

class Sitting(comity.Model):
    check_slips: bool = False
    def build(self):
        return comity.System({"sitter": Sitter()}, steps=1)

class Trainer(comity.Agent):
    resources = comity.Resources(gpus=1)
    def results(self):
        return {"gpus": len(ray.get_gpu_ids())}

class Training(comity.Model):
    def build(self):
        return comity.System({"trainer": Trainer()}, steps=1)
"""


@pytest.fixture(autouse=True)
def namespaces():
    needs(available(), "Linux, root and ip, for network namespaces")


def refusal(done):
    assert done.returncode == 2, done.stderr
    (line,) = done.stderr.strip().splitlines()
    return line


def test_a_cluster_that_cannot_be_used_gets_one_sentence_with_the_remedy():
    with LoneHead(RAY_AUTH_MODE="disabled", RAY_AUTH_TOKEN=None) as head:
        run = ["run", "contract-net", "--address", LONE_HEAD]
        said = refusal(head.comity(*run, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN="a-token"))
        assert "has no authentication" in said and "RAY_AUTH_MODE=disabled" in said

        (head.folder / "s.toml").write_text('model = "contract-net"\nruns = 2')
        done = head.comity("study", "s.toml", "--address", LONE_HEAD)
        assert done.returncode == 2
        assert "asks for 1 CPU, which no Ray node has" in done.stderr

        assert head.run([sys.executable, "-c", AGE, LONE_HEAD]).returncode == 0
        assert "pip install ray==2.40.0" in refusal(head.comity(*run))


@pytest.mark.parametrize("version", [1, 2])
def test_the_autoscaler_starts_what_a_run_a_study_and_an_agent_want(version):
    kinds = {"plain": ({"CPU": 1}, 3), "graphic": ({"CPU": 0, "GPU": 1}, 1)}
    with LoneHead(kinds, RAY_enable_autoscaler_v2=str(version - 1)) as head:
        done = head.comity("run", "contract-net", "--address", LONE_HEAD, "--json")
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["digest"] == local("contract-net").digest
        head.await_nodes(2)

        (head.folder / "wanting.py").write_text(MODELS)
        (head.folder / "s.toml").write_text('model = "wanting.py:Sitting"\nruns = 6\nout = "out"')
        done = head.comity("study", "s.toml", "--address", LONE_HEAD)
        assert done.returncode == 0, done.stderr
        assert len(list(head.folder.glob("seen/*"))) == 3

        words = ["--address", LONE_HEAD, "--placement=packed", "--hosts=1"]
        done = head.comity("run", "wanting.py:Training", *words, "--out=trained")
        assert done.returncode == 0, done.stderr
        assert comity.load(head.folder / "trained").metrics == {"gpus": 1}
