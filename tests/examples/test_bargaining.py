"""The bargaining example against a mock server, whose own count says what was paid for."""

import json
import os
import signal
import threading
from contextlib import ExitStack

import pytest
from chat_server import chat_server
from shortcuts import ROOT, background, rows, wait_for

import comity

FOLDER = ROOT / "examples" / "bargaining"
MODEL = str(FOLDER / "model.py")
BOTH = {"asking": "both", "backoff": 0.01}
#: With the mock's answers: 3 buyers each hear from 2 sellers and then move, 3 times over.
CALLS = 27

pytestmark = pytest.mark.slow


@pytest.fixture
def serve(monkeypatch):
    with ExitStack() as stack:

        def serve(**options):
            server = stack.enter_context(chat_server(**options))
            monkeypatch.setenv("BARGAINING_URL", server.url)
            return server

        yield serve


def test_traders_who_follow_the_rule_never_deal_at_a_loss():
    run = comity.run(MODEL, {"buyers": 20}, placement="local")
    assert run.metrics["deals"] > 0 == run.metrics["deals_at_a_loss"]
    assert not run.calls


def test_with_no_server_named_nothing_is_contacted(monkeypatch):
    monkeypatch.delenv("BARGAINING_URL", raising=False)
    with pytest.raises(comity.RunFailed, match="set BARGAINING_URL"):
        comity.run(MODEL, BOTH, placement="local")


def test_a_failing_server_is_tried_again(serve):
    server = serve(faults=[429, 500, "cut", "hang"], seconds=0.01)
    run = comity.run(MODEL, BOTH | {"timeout": 5}, placement="local")
    attempts = [count for (count,) in rows(run, "attempts", table="calls")]
    assert len(attempts) == CALLS
    assert sum(attempts) >= len(server.asked) >= CALLS + 4
    assert comity.trace.check(run).ok


def test_an_answer_that_is_no_legal_move_is_sent_back_with_the_legal_ones(serve):
    server = serve(faults=["prattle", "illegal"])
    run = comity.run(MODEL, BOTH, placement="local")
    again = "That is no legal move. Say OFFER and a price, or QUIT."
    assert server.asked.count(again) == run.metrics["sent_back"] == 2


@pytest.mark.usefixtures("shared_ray")
def test_replay_fork_and_an_offline_run_elsewhere_make_no_call(serve):
    server = serve()
    run = comity.run(MODEL, BOTH, placement="local")
    assert comity.replay(run, "seller-0")
    fork = comity.fork(run.folder).run
    offline = comity.run(MODEL, BOTH, placement="packed", calls_from=run.folder, offline=True)
    assert run.digest == fork.digest == offline.digest
    assert len(server.asked) == CALLS


def test_after_a_kill_only_the_calls_in_flight_are_made_again(serve):
    server = serve(hold_after=10)
    words = ("--set", "asking=both", "--placement", "local", "--call-limit", 2, "--out", "run")
    with background("run", MODEL, *words) as process:
        try:
            wait_for(lambda: server.held == 2)
        finally:
            process.kill()
    assert len(comity.load("run").table("calls")) == 10
    server.released.set()
    run = comity.resume("run")
    assert (len(run.table("calls")), len(server.asked)) == (CALLS, CALLS + 2)


@pytest.mark.usefixtures("shared_ray")
def test_an_actors_death_costs_no_call(serve):
    server = serve(hold_after=10)

    def kill_a_host():
        try:
            wait_for(lambda: server.held)
            with open("run/log.jsonl") as log:
                (placed,) = [line for line in map(json.loads, log) if line["event"] == "placed"]
            name = next(name for name in placed["actors"] if name != "clock")
            os.kill(placed["actors"][name][1], signal.SIGKILL)
        finally:
            server.released.set()

    killer = threading.Thread(target=kill_a_host)
    killer.start()
    run = comity.run(MODEL, BOTH, placement="packed", hosts=2, out="run")
    killer.join()
    assert (run.recoveries, len(server.asked)) == (1, CALLS)
    again = comity.run(MODEL, BOTH, placement="local", calls_from="run", offline=True)
    assert again.digest == run.digest


def test_a_study_keeps_to_its_budget_and_pays_for_nothing_twice(serve):
    server = serve()
    study = {"runs": 1, "workers": 0, "out": "study"}
    with pytest.raises(comity.RunFailed, match="budget of 30 calls"):
        comity.study(FOLDER / "study.toml", max_calls=30, **study)
    assert len(server.asked) == 30
    first = comity.study(FOLDER / "study.toml", **study)
    paid = len(server.asked)
    assert paid == sum(first.table["answers"].to_pylist())
    again = comity.study(
        FOLDER / "study.toml", calls_from="study", offline=True, **study | {"out": "again"}
    )
    assert again.table["buyers_gain"] == first.table["buyers_gain"]
    assert len(server.asked) == paid
