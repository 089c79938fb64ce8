"""A real three-node cluster, whose workers cannot see the driver's folder."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from chaos import gated_bazaar, torment
from cluster import HEAD, Cluster, available, whereabouts
from freight import LOAD
from shortcuts import COMMAND, ROOT, local, needs, record_of, wait_for

import comity
from comity.tracing.parts.chunks import SMALL_BYTES

pytestmark = pytest.mark.cluster

FAIR = """
import market

class Fair(market.Bazaar):
    def build(self):
        system = super().build()
        return market.System({"crier": Crier(), **system.agents}, system.environment, system.steps)

class Crier(market.Agent):
    def on_start(self):
        from stalls.prices import FEE  # only ever imported on a worker
        self.record("fee", FEE)
"""
SCOUTING = """
import os, time
import comity

class Scout(comity.Agent):
    def results(self):
        away, sign = not os.path.exists(__file__), os.path.dirname(__file__) + "-was-left"
        if away:
            open(sign, "w").close()
        while not os.path.exists(sign):  # or the head might do all the work
            time.sleep(0.01)
        return {"roll": self.rng.random(), "away": away}

class Scouting(comity.Model):
    check_slips: bool = False  # its result says where it ran

    def build(self):
        return comity.System({"scout": Scout()}, steps=1)
"""
WORKSHOP = """
import os, comity, ray

class Holding:
    def results(self):
        if not ray.is_initialized() or ray.get_runtime_context().worker.mode != ray.WORKER_MODE:
            return {}
        held = ray.get_runtime_context().get_assigned_resources()
        held = {name: amount for name, amount in held.items() if not name.startswith("node:")}
        return {getattr(self, "name", "world"): {"node": ray.util.get_node_ip_address(), **held}}

class Yard(Holding, comity.Environment):
    resources = comity.Resources(memory=1e6)

class Idler(Holding, comity.Agent): ...

class Clerk(Holding, comity.Agent):
    resources = comity.Resources(custom={"licence": 1})

class Temp(Clerk):
    def on_start(self):
        self.leave()

class Trainer(Holding, comity.Agent):
    resources = comity.Resources(cpus=0.5, gpus=1, memory=2e6)

    def on_start(self):
        self.spawn("temp", Temp())
        self.after(2, self.hire)
        self.after(5, self.stumble)

    def hire(self):
        self.spawn("hired", Clerk())  # it needs the licence that the temp has given back

    def stumble(self):
        sign = os.path.dirname(__file__) + "-stumbled"
        if not os.path.exists(sign):
            open(sign, "w").close()
            os._exit(1)

class Workshop(comity.Model):
    checkpoint_seconds: float = 0
    clerks: int = 1

    def build(self):
        clerks = {f"clerk-{number}": Clerk() for number in range(self.clerks)}
        return comity.System({"trainer": Trainer(), "idler": Idler(), **clerks}, Yard(), steps=8)

class Office(comity.Model):
    check_slips: bool = False

    def build(self):
        return comity.System({"clerk": Clerk()}, steps=1)
"""
WAITING = """
import os, time, comity

class Waiter(comity.Agent):
    def on_start(self):
        sign = os.path.dirname(__file__)
        open(sign + "-waiting", "w").close()
        while not os.path.exists(sign + "-go"):
            time.sleep(0.05)
        self.spawn("first", comity.Agent())
        self.spawn("second", comity.Agent())

class Waiting(comity.Model):
    check_slips: bool = False

    def build(self):
        return comity.System({"waiter": Waiter()}, steps=2)
"""


def importing_first(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="module")
def cluster():
    needs(available(), "Linux, root and ip, for network namespaces")
    with Cluster(jobs=True) as cluster:
        shutil.copy(ROOT / "tests/support/bazaar.py", cluster.folder / "market.py")
        (cluster.folder / "fair.py").write_text(FAIR)
        (cluster.folder / "stalls").mkdir()
        (cluster.folder / "stalls/__init__.py").touch()
        (cluster.folder / "stalls/prices.py").write_text("FEE = 3\n")
        assert cluster.nodes[1].run(f"ls {cluster.folder}") == ""
        yield cluster


def test_two_runs_at_once_spread_over_the_nodes_and_give_the_local_record(cluster):
    runs = {"cvi": {"episodes": 2}, "mechanisms": {"steps": 2000, "agents": 4}}
    started = [
        cluster.popen(
            [*COMMAND, "run", model, "--out", model, *(f"--set={k}={v}" for k, v in given.items())],
            RAY_ADDRESS=HEAD,
        )
        for model, given in runs.items()
    ]
    for process, (model, given) in zip(started, runs.items(), strict=True):
        assert process.wait() == 0, process.stderr.read()
        assert record_of(comity.load(cluster.folder / model)) == record_of(local(model, **given))
        nodes = [ip for ip, _ in whereabouts(cluster.folder / model).values()]
        assert nodes == [f"10.77.0.{turn % 3 + 1}" for turn in range(len(nodes))]
        assert len(nodes) > 3
    wait_for(lambda: not cluster.actors())
    cluster.await_nodes(3)


def test_a_users_model_and_its_siblings_are_shipped_from_a_ray_job(cluster):
    out = cluster.folder / "fair"
    entry = f"comity run {cluster.folder}/fair.py:Fair --out {out}"
    done = cluster.run(
        ["ray", "job", "submit", "--address=http://127.0.0.1:8265", "--", *entry.split()]
    )
    assert done.returncode == 0, done.stdout + done.stderr
    here = cluster.comity("run", "fair.py:Fair", "--placement", "local", "--out", "fair-local")
    assert here.returncode == 0
    assert record_of(comity.load(out)) == record_of(comity.load(cluster.folder / "fair-local"))
    assert whereabouts(out)["crier"][0] != "10.77.0.1"


def test_a_study_sends_its_code_to_the_nodes_and_its_traces_come_back(cluster):
    (cluster.folder / "scouting.py").write_text(SCOUTING)
    file = cluster.folder / "s.toml"
    file.write_text('model = "scouting.py"\nruns = 12\ntrace = true\nout = "out"')
    done = cluster.comity("study", "s.toml", "--address", HEAD)
    assert done.returncode == 0, done.stderr
    rows = comity.study(file, workers=0).table.to_pylist()
    assert any(row["away"] for row in rows)
    for row in rows:
        trace = comity.load(cluster.folder / f"out/traces/run-{row['run']}")
        assert (trace.seed, trace.metrics["roll"]) == (row["seed"], row["roll"])


def test_no_nodes_link_carries_mail_between_the_other_two(cluster):
    shutil.copy(ROOT / "tests/support/freight.py", cluster.folder)
    before = cluster.traffic()
    done = cluster.comity("run", "freight.py", "--no-trace", "--address", HEAD, "--out", "hauled")
    after = cluster.traffic()
    assert done.returncode == 0, done.stderr
    homes = whereabouts(cluster.folder / "hauled")
    assert len({homes[name][0] for name in ("ann", "bo", "cy")}) == 3
    own = comity.load(cluster.folder / "hauled").metrics["ann-received"]
    assert own == 20 * 2 * LOAD
    # A node that passed on even one way of the others' mail would count half as much again.
    for earlier, later in zip(before, after, strict=True):
        for began, ended in zip(earlier, later, strict=True):
            assert own <= ended - began < 1.25 * own


def test_what_a_class_asks_for_is_reserved_when_packed_spawned_and_recovered(cluster):
    (cluster.folder / "workshop.py").write_text(WORKSHOP)
    words = ["run", "workshop.py:Workshop", "--address", HEAD, "--placement=packed", "--hosts=1"]
    done = cluster.comity(*words, "--out=workshop")
    assert done.returncode == 0, done.stderr
    run = comity.load(cluster.folder / "workshop")
    assert run.recoveries == 1
    held = run.metrics
    assert held["trainer"] == {"node": "10.77.0.2", "CPU": 0.5, "GPU": 1, "memory": 2e6}
    for name in ("clerk-0", "temp", "hired"):
        assert held[name] == {"node": "10.77.0.3", "licence": 1}
    assert held["idler"] == held["world"] == {"node": held["world"]["node"], "memory": 1e6}
    assert run.digest == local(f"{cluster.folder}/workshop.py:Workshop").digest

    crowded = cluster.comity(*words, "--set=clerks=3", "--out=crowded")
    assert crowded.returncode == 1
    assert "3 licence, and Ray's nodes have" in crowded.stderr


def test_a_studys_tasks_reserve_what_its_agents_ask_for(cluster):
    (cluster.folder / "workshop.py").write_text(WORKSHOP)
    (cluster.folder / "o.toml").write_text('model = "workshop.py:Office"\nruns = 4\nout = "office"')
    done = cluster.comity("study", "o.toml", "--address", HEAD)
    assert done.returncode == 0, done.stderr
    rows = comity.study(cluster.folder / "o.toml", workers=0).table.to_pylist()
    assert [(row["clerk.node"], row["clerk.licence"]) for row in rows] == [("10.77.0.3", 1)] * 4


def test_a_node_that_joins_later_is_examined_before_it_gets_work(cluster):
    (cluster.folder / "waiting.py").write_text(WAITING)
    (cluster.folder / "w.toml").write_text('model = "waiting.py"\nruns = 9\nout = "waited"')
    (other := cluster.root / "other/numpy-0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: numpy\nVersion: 0.1\n")
    cluster.nodes[2].kill_all()
    cluster.await_nodes(2)
    try:
        study = cluster.popen([*COMMAND, "study", "w.toml", "--address", HEAD])
        wait_for((cluster.root / "work-waiting").exists)
        run = cluster.popen([*COMMAND, "run", "waiting.py", "--address", HEAD, "--out=patient"])
        wait_for(lambda: whereabouts(cluster.folder / "patient"))
        cluster.start(2, PYTHONPATH=importing_first(other.parent))
        assert "node 10.77.0.3 has numpy 0.1" in study.communicate(timeout=200)[1]
        (cluster.root / "work-go").touch()
        said = run.communicate(timeout=200)[1]
        assert (study.returncode, run.returncode) == (2, 0), said
        assert "node 10.77.0.3 has numpy 0.1" in said and "goes on without it" in said
    finally:
        cluster.nodes[2].kill_all()
        cluster.await_nodes(2)
        cluster.start(2)


def test_a_module_that_a_node_lacks_is_named_before_anything_starts(cluster):
    library = cluster.folder / "site-packages"
    library.mkdir()
    (library / "rare.py").touch()
    (cluster.folder / "needy.py").write_text("import rare, market\nclass Needy(market.Bazaar): ...")
    path = importing_first(library)
    done = cluster.comity("run", "needy.py", "--address", HEAD, "--out", "needy", PYTHONPATH=path)
    assert done.returncode == 2
    assert "node 10.77.0." in done.stderr
    assert "lacks the module 'rare'" in done.stderr
    assert not (cluster.folder / "needy").exists()


def test_a_node_with_other_code_or_too_little_memory_is_named(cluster):
    altered = (
        "from comity.actors.runtime import versions; versions._libraries()['numpy'] = '0.1';"
        "from comity.cli.main import main; main()"
    )
    other = cluster.run([sys.executable, "-c", altered, "run", "cvi", "--address", HEAD])
    assert other.returncode == 2
    assert "and this command has 0.1" in other.stderr
    crowded = cluster.comity("run", "contract-net", "--set", "bidders=30000", "--address", HEAD)
    assert crowded.returncode == 2
    assert "node 10.77.0.1 has" in crowded.stderr
    assert "packed" in crowded.stderr


def test_a_wrong_token_or_address_is_refused_with_its_cause(cluster):
    listen = "import socket, time; s = socket.create_server(('127.0.0.1', 7001)); print(flush=True); time.sleep(999)"  # noqa: E501
    silent = cluster.popen([sys.executable, "-c", listen])
    silent.stdout.readline()
    attempts = [
        (HEAD, {"RAY_AUTH_TOKEN": "wrong"}, "refuses this token, so set RAY_AUTH_TOKEN"),
        (HEAD, {"RAY_AUTH_TOKEN": None}, "needs a token, so set RAY_AUTH_TOKEN"),
        ("127.0.0.1:7000", {}, "Connection refused"),
    ]
    words = [*COMMAND, "run", "cvi", "--out", "never", "--address"]
    waiting = cluster.popen([*words, "127.0.0.1:7001"])  # it takes its whole time, so goes first
    for address, variables, cause in attempts:
        done = cluster.run([*words, address], **variables)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
        assert len(done.stderr.strip().splitlines()) == 1
    assert "did not answer as Ray" in waiting.communicate()[1]
    assert waiting.returncode == 2
    silent.kill()
    assert not (cluster.folder / "never").exists()


def test_a_few_blows_of_each_kind_change_nothing(cluster):
    script = [
        ("collective", "running"),
        ("agent", "recovery"),
        ("clock", "checkpoint"),
        ("command", "checkpoint"),
        ("partition", "running"),
    ]
    dealt = torment(cluster, len(script), 0, script, [("cvi", {"episodes": 120})])
    assert dealt.total() == len(script)


def test_a_trace_that_goes_through_the_object_store_outlasts_its_hosts_and_nodes(cluster):
    assert LOAD // 2 > SMALL_BYTES
    script = [("agent", "running"), ("node", "running")]
    dealt = torment(cluster, len(script), 1, script, [("haulage.py", {"steps": 40, "pause": 0.1})])
    assert dealt.total() == len(script)


def test_a_lost_node_costs_one_recovery_and_a_lost_head_a_resume(cluster):
    """Last in this file, since it ends the cluster."""
    folder, gate = cluster.folder / "headless", cluster.root / "gate"
    model = gated_bazaar(cluster.folder, gate)
    words = ["run", model, "--address", HEAD, "--placement=packed", "--hosts=2", "--out", folder]
    process = cluster.popen([*COMMAND, *words])
    wait_for(lambda: list(folder.glob("checkpoints/*.checkpoint")))
    before = whereabouts(folder)
    cluster.nodes[2].kill_all()
    wait_for(lambda: whereabouts(folder) not in (before, {}))
    assert {ip for ip, _ in whereabouts(folder).values()} == {"10.77.0.1", "10.77.0.2"}
    assert comity.load(folder).recoveries == 1
    process.send_signal(signal.SIGSTOP)  # a machine's processes die together
    cluster.nodes[0].kill_all()
    gate.touch()
    assert comity.load(folder).status == "running"
    assert cluster.comity("resume", folder, "--placement", "local").returncode == 0
    assert comity.load(folder).digest == local(model).digest


def test_the_start_script_refuses_to_start_without_a_token():
    script = ROOT / "deploy/start-ray.sh"
    done = subprocess.run([script, "nothing"], env={"PATH": "/usr/bin:/bin"}, capture_output=True)
    assert (done.returncode, b"no token" in done.stderr) == (2, True)
