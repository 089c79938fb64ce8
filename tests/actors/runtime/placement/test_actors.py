"""What is particular to running on Ray."""

import os
import pickle
import re
import socket
import sys
import threading
import time
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client

import pytest
from bazaar import Bazaar
from shortcuts import local, model_of, record_of, wait_for

import comity
from comity.actors.runtime.driver.building import build, rules_of
from comity.actors.runtime.driver.driver import Driver
from comity.actors.runtime.driver.plan import Placement, Plan
from comity.actors.runtime.host import hangs
from comity.actors.runtime.host.hangs import Watch
from comity.actors.runtime.placement import direct, on_ray
from comity.running.catalog import configure

pytestmark = pytest.mark.usefixtures("shared_ray")


def named_actors():
    return sys.modules["ray"].util.list_named_actors(all_namespaces=True)


def started(model, settings, tmp_path, placement):
    driver = Driver(Plan(model, configure(model, settings), 0, placement, tmp_path / "run"))
    driver.start()
    return driver


def finish(driver):
    while not driver.done:
        driver.advance()
    return driver.end()


def test_each_participant_and_the_clock_is_an_actor_of_its_own_and_is_removed(tmp_path):
    driver = started("cvi", {"episodes": 1, "episode_cap": 20}, tmp_path, Placement("actors"))
    deployment = driver.deployment
    ours = [actor["name"] for actor in named_actors() if actor["namespace"] == deployment.namespace]
    assert sorted(ours) == ["clock", "collective", "environment", "taxi-0", "taxi-1"]
    homes = driver.population.on_all(lambda host: (os.getpid(), list(host.ports)))
    assert [names for _, names in homes] == [
        ["environment"],
        ["taxi-0"],
        ["taxi-1"],
        ["collective"],
    ]
    assert len({os.getpid(), *(pid for pid, _ in homes)}) == 5
    finish(driver)
    wait_for(lambda: not [a for a in named_actors() if a["namespace"] == deployment.namespace])


def test_strangers_are_refused_and_cannot_stall_the_run(tmp_path):
    settings = {"rounds": 50}
    driver = started("contract-net", settings, tmp_path, Placement("packed", 2))
    addresses = [address for _, address in driver.deployment._addresses.values()]
    assert {ip for ip, _ in addresses} == {"127.0.0.1"}
    with pytest.raises(AuthenticationError):
        Client(addresses[0], authkey=b"not the run's secret")
    silent = [socket.create_connection(address) for address in addresses for _ in range(70)]
    silent[-1].sendall(b"\xff" * 100)
    assert finish(driver).digest == local("contract-net", **settings).digest
    silent[0].settimeout(30)
    while silent[0].recv(1000):  # the challenge, and then the end: it was pushed out
        pass
    for connection in silent:
        connection.close()


def test_with_many_hosts_the_clock_coordinates_and_sees_no_mail():
    """In this process, with real connections: a Ray actor for each would take minutes."""
    from comity.actors.runtime.agent.directory import Entry, lineage
    from comity.actors.runtime.clock import Clock
    from comity.actors.runtime.host import control
    from comity.actors.runtime.host.host import Host

    plan = Plan("net", configure("contract-net", {"bidders": 40, "rounds": 5}), trace=False)
    system, agents = build(plan)
    entries = [Entry(name, n, lineage(type(agents[name])), n) for n, name in enumerate(agents)]
    hosts = [Host(rules_of(plan, system, agents), n, []) for n in range(len(agents))]
    links = [direct.DirectLink(b"secret", False) for _ in hosts]
    book = {
        n: (str(n), each.switchboard.listen("127.0.0.1", b"secret")) for n, each in enumerate(links)
    }
    for host, link, name in zip(hosts, links, agents, strict=True):
        control.admit(host, 0, entries, [], {name: agents[name]})
        link.home, link.index = host, host.index
        link.meet(book)
        threading.Thread(target=link.serve, daemon=True).start()
    clock = Clock(direct.DirectLink(b"secret", False))
    clock.link.meet(book)
    heard, take = [], clock.link.switchboard._take
    clock.link.switchboard._take = lambda line, value: (heard.append(value), take(line, value))
    clock.advance(5, 600, [control.next_moment(host) for host in hosts])
    assert agents["manager"].results() == local("contract-net", bidders=40, rounds=5).metrics
    assert heard and b"propose" not in pickle.dumps(heard)


class Hauler(comity.Agent):
    def on_start(self):
        self.send(self.find(Hauler), "inform", Cargo(text=self.name * 3_000_000))

    @comity.on("inform")
    def unload(self, message):
        self.record("size", len(message.content.text))


class Cargo(comity.Content):
    text: str


@pytest.mark.parametrize("link", ["direct", "ray"])
def test_hosts_that_send_each_other_more_than_a_socket_holds_do_not_block(link):
    model = model_of({name: Hauler() for name in ("aaa", "bbb", "ccc")})
    run = comity.run(model, placement="packed", hosts=4, link=link, trace=False)
    assert run.table("metrics")["value"].to_pylist() == [9_000_000] * 6


def test_a_handlers_exception_fails_the_run_as_it_does_locally_and_is_not_retried():
    failures = []
    for placement in ("local", "packed"):
        with pytest.raises(comity.RunFailed) as caught:
            comity.run(Bazaar, {"plant": ["raise", 12]}, placement=placement)
        failures.append(caught.value)
    here, there = (comity.load(failure.folder) for failure in failures)
    assert (there.failure["agent"], there.failure["step"]) == ("seller-0", 12)
    assert 'raise ZeroDivisionError("planted")' in str(failures[1])
    assert (there.status, there.recoveries) == ("failed", 0)
    assert there.failure["reason"] == here.failure["reason"]
    assert "pending" in there.table("messages")["fate"].to_pylist()
    with pytest.raises(comity.BadInput, match="would again"):
        comity.resume(there.folder)


def test_an_actor_that_dies_is_replaced_and_the_record_is_undisturbed(tmp_path):
    settings = {"plant": [f"exit-once:{tmp_path}/died", 25], "checkpoint_seconds": 0}
    run = comity.run(Bazaar, settings, placement="packed", hosts=3)
    assert run.recoveries == 1
    assert record_of(run) == record_of(local(Bazaar))
    log = (run.folder / "log.jsonl").read_text()
    assert log.count('"event": "recovering"') == 1
    assert log.count('"event": "open"') == 3


def test_an_actor_that_keeps_dying_is_named_once_recoveries_run_out():
    settings = {"plant": ["exit", 3], "max_recoveries": 1}
    with pytest.raises(comity.RunFailed, match=r"host-0 has died.*after 1 recoveries") as caught:
        comity.run(Bazaar, settings, placement="packed", hosts=1)
    assert comity.load(caught.value.folder).status == "failed"


@pytest.fixture
def only_planted_hangs(monkeypatch):
    """On a busy machine any handler may outlast a short limit."""
    see, planted = Watch.see, re.compile("in (misbehave|sink)").search
    monkeypatch.setattr(Watch, "see", lambda w, busy: see(w, [a for a in busy if planted(a.stack)]))


@pytest.mark.usefixtures("only_planted_hangs")
@pytest.mark.parametrize(
    "options",
    [{"placement": "local"}, {"placement": "packed"}, {"placement": "packed", "link": "ray"}],
)
def test_a_handler_that_hangs_is_named_with_its_step_and_message(options):
    with pytest.raises(comity.RunFailed) as caught:
        comity.run(Bazaar, {"plant": ["hang", 4], "handler_timeout": 1}, **options)
    failure = caught.value
    assert (failure.agent, failure.step) == ("seller-0", 4)
    assert f"handling cfp {failure.cause} from buyer" in failure.reason
    assert "time.sleep(3600)" in failure.traceback


@pytest.mark.usefixtures("only_planted_hangs")
@pytest.mark.parametrize(
    ("hook", "placement", "doing"),
    [
        ("start", "local", "taking in its agents"),
        ("results", "local", "giving its results"),
        ("metrics", "local", "in metrics"),
        ("start", "packed", "taking in its agents"),
    ],
)
@pytest.mark.parametrize("stalls", [True, False])
def test_code_that_hangs_or_exits_between_steps_is_named(hook, placement, doing, stalls):
    def sink(where):
        if where == hook and stalls:
            time.sleep(3600)
        return sys.exit(0) if where == hook else {}

    class Bog(comity.Environment):
        def start(self):
            sink("start")

        def results(self):
            return sink("results")

    class Swamp(comity.Model):
        def build(self):
            return comity.System({}, Bog(), steps=2)

        def metrics(self, results):
            return sink("metrics")

    with pytest.raises(comity.RunFailed, match=doing) as caught:
        comity.run(Swamp, {"handler_timeout": 0.2}, placement=placement)
    assert ("handler_timeout" if stalls else "SystemExit") in caught.value.reason
    run = comity.load(caught.value.folder)
    assert (run.status, run.recoveries) == ("failed", 0)


def test_a_slow_handler_is_named_once_at_a_tenth_of_the_limit(monkeypatch):
    news, times = [], iter([0, *range(0, 102, 2)])
    monkeypatch.setattr(hangs, "monotonic", lambda: next(times))
    watch, busy = Watch(100, news.append), [hangs.Activity("ann", 4, 1, "bo:2", "musing", "")]
    for _ in range(50):
        watch.see(busy)
    assert news == ["ann has spent 10 s in step 4, musing"]
    with pytest.raises(hangs.Hung):
        watch.see(busy)


def test_actors_that_do_not_start_in_time_are_named(monkeypatch):
    class Stuck:
        def set_up(self, *arguments):
            time.sleep(3600)

    monkeypatch.setattr(on_ray, "HostActor", Stuck)
    monkeypatch.setattr(on_ray, "START_UP_SECONDS", -1.99)
    with pytest.raises(comity.RunFailed, match=r"did not start.*host-0.*Ray has free"):
        comity.run("contract-net", placement="packed", hosts=1)


def test_two_runs_share_one_ray():
    runs = {}

    def go(seed):
        runs[seed] = comity.run(Bazaar, seed=seed, placement="packed", hosts=1, out=f"run-{seed}")

    threads = [threading.Thread(target=go, args=(seed,)) for seed in (1, 2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [runs[seed].digest for seed in (1, 2)] == [local(Bazaar, seed).digest for seed in (1, 2)]


def test_what_agents_print_is_all_shown_by_step_even_if_one_then_fails(capsys):
    class Crier(comity.Agent):
        def on_start(self):
            print(self.name, "in step", self.now)
            print("aside", file=sys.stderr)
            assert (self.name, self.now) != ("c", 2)
            self.after(1, self.on_start)

    with pytest.raises(comity.RunFailed):
        comity.run(model_of({name: Crier() for name in "abc"}))
    out, err = capsys.readouterr()
    cries = [line for line in out.splitlines() if " in step " in line]
    assert cries == [f"{name} in step {step}" for step in range(3) for name in "abc"]
    assert err.count("aside") == 9
