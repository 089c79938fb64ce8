"""The order of a set of strings is the same in every process that comity starts."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from shortcuts import command, local

import comity
from comity.actors.runtime.hashing import hash_seed, hash_seed_note
from comity.actors.runtime.placement import launcher

MODEL = """
from comity import Agent, Model, System
class Lister(Agent):
    def results(self):
        return {"order": "".join(set("abcdefghijklmnop"))}
class Listing(Model):
    def build(self):
        return System({"a": Lister()}, steps=2)
"""


@pytest.fixture(scope="module")
def fixed_order():
    program = 'print("".join(set("abcdefghijklmnop")), end="")'
    words = [sys.executable, "-S", "-c", program]
    return subprocess.check_output(words, env={"PYTHONHASHSEED": "0"}, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("users", ["random", "7"])
def test_the_command_fixes_the_hash_seed_whatever_the_shell_says(users, fixed_order):
    Path("listing.py").write_text(MODEL)
    done = command("run", "listing.py", "--placement", "local", "--json", PYTHONHASHSEED=users)
    record = json.loads(done.stdout)
    assert (record["metrics"]["order"], record["versions"]["hash_seed"]) == (fixed_order, "0")


def test_the_private_rays_actors_have_the_fixed_hash_seed(shared_ray, fixed_order):
    Path("listing.py").write_text(MODEL)
    assert comity.run("listing.py", placement="packed", hosts=1).metrics["order"] == fixed_order


def test_a_worker_on_another_ray_is_given_the_hash_seed(shared_ray, monkeypatch):
    import ray

    # This Ray's workers inherit 0, so only another seed shows that the options have an effect.
    monkeypatch.setattr(launcher, "_private", False)
    monkeypatch.setattr(launcher, "FIXED_HASHING", {"PYTHONHASHSEED": "5"})
    task = ray.remote(**launcher.worker_options())(lambda: hash("word"))
    words = [sys.executable, "-S", "-c", "print(hash('word'))"]
    assert ray.get(task.remote()) == int(
        subprocess.check_output(words, env={"PYTHONHASHSEED": "5"})
    )


def test_the_record_keeps_each_hash_seed_that_a_run_has_had():
    assert local("contract-net", rounds=1).versions["hash_seed"] == hash_seed(True)
    with comity.start("contract-net", out="run") as simulation:
        simulation.step(2)
    record = json.loads(Path("run/run.json").read_text())
    record["versions"]["hash_seed"] = "unfixed (1)"
    Path("run/run.json").write_text(json.dumps(record))
    recorded = comity.resume("run").versions["hash_seed"]
    assert recorded == f"unfixed (1), then {hash_seed(True)}"
    assert "PYTHONHASHSEED=0" in hash_seed_note(recorded)
    assert hash_seed_note(hash_seed(True)) is None
