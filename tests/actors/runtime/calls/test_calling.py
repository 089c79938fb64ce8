"""How calls are made: overlap, failures, what a function may be, and secrets."""

import asyncio
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest
from oracle import Seekers, asked, consult
from pydantic import Field, SecretStr
from shortcuts import model_of, play, rows

import comity
from comity.testing import Harness, check_model
from comity.tracing.patterns.report import report

#: What the calls of one test share. A call may change it.
SHARED = {}
COUNT = 0
KEY = "sk-very-private-0123"


@pytest.fixture(autouse=True)
def forget():
    SHARED.clear()


class Asker(comity.Agent):
    def __init__(self, function, *arguments, times=1, catch=False, **options):
        self.call, self.options = (function, *arguments), options
        self.times, self.catch, self.heard = times, catch, []

    def on_start(self):
        for _ in range(self.times):
            failed = self.hear if self.catch else None
            self.call_out(*self.call, then=self.hear, failed=failed, **self.options)

    def hear(self, answer):
        self.heard.append((self.now, answer))


def heard(asker, settings=None, **options):
    with comity.start(model_of({"a": asker}), settings, **options) as simulation:
        simulation.run()
        return simulation.agents["a"].heard


def meet(size):
    """Returns only once `size` calls are in flight together."""
    running = SHARED.setdefault("running", [])
    running.append(None)
    most = len(running)
    SHARED.setdefault("barrier", threading.Barrier(size)).wait(60)
    running.pop()
    return most


@pytest.mark.parametrize(("limit", "size"), [(None, 16), (3, 3)])
def test_calls_overlap_up_to_the_limit(limit, size):
    answers = heard(Asker(meet, size, times=3 * size), call_limit=limit)
    assert max(most for _, most in answers) == size


def test_a_rate_spaces_the_calls():
    began = time.monotonic()
    heard(Asker(time.monotonic, times=6), call_rate=50)
    assert time.monotonic() - began >= 5 / 50


async def last_first():
    SHARED["number"] = number = SHARED.get("number", 0) + 1
    await asyncio.sleep(0.05 - 0.01 * number)
    return np.array([number])


def test_answers_come_in_the_order_of_asking_even_inside_a_running_loop():
    async def notebook():
        return heard(Asker(last_first, times=3))

    assert asyncio.run(notebook()) == [(0, [1]), (0, [2]), (0, [3])]


def until_step_two():
    return SHARED.setdefault("event", threading.Event()).wait(60)


def release():
    SHARED.setdefault("event", threading.Event()).set()


def test_the_run_goes_on_while_a_later_answer_is_out():
    class Releaser(comity.Agent):
        def on_start(self):
            self.after(2, self.call_out, release)

    agents, _ = play({"a": Asker(until_step_two, after=4), "b": Releaser()})
    assert agents["a"].heard == [(4, True)]


def flaky(failures):
    SHARED["tried"] = SHARED.get("tried", 0) + 1
    if SHARED["tried"] <= failures:
        raise ConnectionError("busy")
    return "at last"


@pytest.mark.parametrize(
    ("options", "answer"),
    [
        ({"retry_on": ConnectionError}, "at last"),
        ({"retry_on": OSError, "attempts": 2}, ("ConnectionError", "busy", 2)),
        ({"retry_on": KeyError}, ("ConnectionError", "busy", 1)),
    ],
)
def test_only_the_errors_that_are_named_are_tried_again(options, answer):
    assert heard(Asker(flaky, 2, catch=True, backoff=0, **options)) == [(0, answer)]


@pytest.mark.parametrize("sleep", [time.sleep, asyncio.sleep])
def test_a_call_that_hangs_times_out(sleep):
    ((_, failure),) = heard(Asker(sleep, 3, catch=True, timeout=0.05))
    assert failure == comity.CallFailure("TimeoutError", "no answer within 0.05 s", 1)


def test_a_calls_time_is_not_a_handlers():
    assert heard(Asker(time.sleep, 0.45), {"handler_timeout": 0.3}) == [(0, None)]


class Flaky(comity.Model):
    def build(self):
        return comity.System({"a": Asker(flaky, 1)})


def test_a_failure_with_no_callback_stops_a_run_that_can_be_resumed():
    with pytest.raises(comity.RunFailed, match=r"flaky\(1\).*no failed=.*busy") as stop:
        comity.run(Flaky, placement="local")
    assert 'raise ConnectionError("busy")' in stop.value.traceback
    assert comity.replay(stop.value.folder, "a")
    assert rows(comity.resume(stop.value.folder), "result", table="calls") == [('"at last"',)]


def test_a_result_that_is_not_data_is_a_failure():
    with pytest.raises(comity.RunFailed, match="must give JSON-ready data or a Content"):
        heard(Asker(object))


def unruly():
    global COUNT
    COUNT += 1
    return random.random() + np.random.random()


class Unruly(comity.Agent):
    def on_start(self):
        self.every(1, lambda: self.call_out(unruly, then=partial(self.record, "drawn")))


class Unruliness(comity.Model):
    def build(self):
        return comity.System({"a": Unruly()}, steps=3)


def test_a_call_may_draw_and_change_globals():
    run = comity.run(Unruliness, placement="local")
    assert comity.fork(run.folder, offline=True).run.table("metrics") == run.table("metrics")


def test_a_calls_draws_are_not_blamed_for_an_imports(tmp_path, monkeypatch):
    (tmp_path / "drawing_at_import.py").write_text("import random\nrandom.random()\n")
    monkeypatch.syspath_prepend(tmp_path)

    class Importer(Unruly):
        def on_start(self):
            __import__("drawing_at_import")
            super().on_start()

    assert play({"a": Importer()}, steps=2)[1].status == "finished"


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_handler_beside_a_call_still_may_not(when):
    class Drawer(Asker):
        def on_start(self):
            when == "before" and random.random()
            super().on_start()

        def hear(self, answer):
            when == "after" and random.random()

    with pytest.raises(comity.RunFailed, match="random module"):
        play({"a": Drawer(abs, 1)})


def test_a_function_gets_things_as_they_were_when_it_was_asked_for():
    class Changer(comity.Agent):
        def on_start(self):
            self.seen, self.heard, stock = [1], [], [10]
            self.call_out(self.total, stock, then=self.heard.append)
            self.call_out(lambda: self.total(stock), then=self.heard.append)
            self.call_out(partial(sorted, reverse=True), [1, 2], then=self.heard.append)
            self.call_out(abs, 0, then=self.heard.append).cancel()
            self.call_out(self.stop, failed=lambda failure: self.heard.append(failure.message))
            self.seen.append(2)
            stock.append(20)

        def total(self, stock):
            self.seen.append(100)
            return sum(self.seen + stock)

    agent = play({"a": Changer()})[0]["a"]
    assert agent.heard[:3] == [111, 111, [2, 1]]
    assert agent.heard[3].startswith("a call runs outside the run")
    assert agent.seen == [1, 2]


def test_a_function_may_hold_a_lock_as_a_client_does():
    lock, seen = threading.Lock(), []

    def count():
        with lock:
            seen.append(None)

    class Counter(comity.Agent):
        def on_start(self):
            self.call_out(count)

    play({"a": Counter(), "b": Counter()})
    assert len(seen) == 2


def test_a_model_may_use_the_name_for_itself():
    class Crier(comity.Agent):
        def on_start(self):
            self.call_out("news")

        def call_out(self, text):
            self.said = text

    assert play({"a": Crier()})[0]["a"].said == "news"


def interrupt_once():
    SHARED["made"] = SHARED.get("made", 0) + 1
    if SHARED["made"] == 3:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(1)


class Interrupted(comity.Model):
    def build(self):
        return comity.System({"a": Asker(interrupt_once, times=10)})


@pytest.mark.slow
def test_ctrl_c_lets_the_calls_in_flight_end_and_begins_no_more():
    with pytest.raises(KeyboardInterrupt):
        comity.run(Interrupted, placement="local", call_limit=1, out="run")
    assert len(comity.load("run").table("calls")) == SHARED["made"] == 3
    assert comity.resume("run").calls["made"] == SHARED["made"] == 10


def leak(key, step):
    if step == 2:
        raise PermissionError(f"bad key {key.get_secret_value()}")
    return [key.get_secret_value(), key.get_secret_value() == KEY]


class Keeper(comity.Agent):
    def __init__(self, key, careless):
        self.key, self.careless = key, careless

    def on_start(self):
        self.every(1, self.ask)

    def ask(self):
        self.log.info("asking", key=self.key)
        failed = None if self.careless else lambda failure: self.decided("no", why=failure.message)
        self.call_out(leak, self.key, self.now, then=self.hear, failed=failed)

    def hear(self, answer):
        self.record("right key", answer[1])


class Keyed(comity.Model):
    key: SecretStr = Field(default_factory=lambda: SecretStr(os.environ["KEY"]))
    careless: bool = False

    def build(self):
        return comity.System({"a": Keeper(self.key, self.careless)}, steps=4)


def assert_no_key(folder, *texts):
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in data for data in files)
    tables = (comity.load(folder).table(name).to_pylist() for name in ("calls", "decisions"))
    assert KEY not in repr([*tables, *texts])


def test_a_secret_is_in_no_file_traceback_or_checkpoint(capsys):
    settings = {"key": KEY, "careless": True, "checkpoint_seconds": 0}
    with pytest.raises(comity.RunFailed, match="bad key") as stop:
        comity.run(Keyed, settings, placement="local")
    assert_no_key(stop.value.folder, str(stop.value), capsys.readouterr())


def test_a_run_is_repeated_with_no_key_and_resumed_with_it():
    with pytest.raises(comity.RunFailed, match="budget"):
        comity.run(Keyed, {"key": KEY}, placement="local", max_calls=1, out="run")
    with pytest.raises(comity.RunFailed, match="needs a secret setting"):
        comity.resume("run", max_calls=10)
    run = comity.resume("run", {"key": KEY})
    assert rows(run, "value", table="metrics") == [(1,)] * 3
    assert_no_key(run.folder)
    assert comity.replay(run, "a")
    assert comity.fork("run", offline=True).run.calls["reused"] == 4


def test_a_resume_finds_a_default_secret_again(monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    with pytest.raises(comity.RunFailed, match="budget"):
        comity.run(Keyed, placement="local", max_calls=1, out="run")
    assert rows(comity.resume("run", max_calls=10), "value", table="metrics") == [(1,)] * 3


def test_the_harness_lets_a_test_answer(oracle):
    harness = Harness(Asker(consult, "why?", times=2, catch=True))
    first, second = harness.calls
    assert (first.function, first.arguments) == (consult, ("why?",))
    harness.answer(second, TimeoutError("slow"))
    harness.answer(first, (1, 2))
    assert harness.agent.heard == [(0, ("TimeoutError", "slow", 1)), (0, [1, 2])]
    assert harness.calls == asked(oracle) == []


def test_the_harness_holds_an_answer_until_it_is_due():
    harness = Harness(Asker(consult, "when?", after=2))
    harness.answer(harness.calls[0], "later")
    harness.wait(3)
    assert harness.agent.heard == [(2, "later")]


def test_a_call_is_a_link_in_why_and_a_cost_in_patterns(oracle):
    run = comity.run(Seekers, {"steps": 1}, placement="local")
    id = next(id for id, verb in rows(run, "id", "performative") if verb == "inform")
    chain = comity.trace.why(run, id)
    assert [link.kind for link in chain.links[-2:]] == ["call", "message"]
    assert 'call consult("the same") gives' in str(chain)
    patterns = comity.patterns(run)
    assert sum(patterns.calls["calls"].to_pylist()) == len(asked(oracle))
    assert "Outside calls" in report(patterns)


@pytest.mark.slow
def test_check_model_pays_for_one_run_and_lets_a_call_be_unruly(oracle):
    check_model(Seekers, {"steps": 3})
    paid = len(asked(oracle))
    assert paid == comity.run(Seekers, {"steps": 3}, placement="local").calls["made"]
    check_model(Unruliness)


class Dialler(comity.Agent):
    def __init__(self, port):
        self.port = port

    def on_start(self):
        socket.create_connection(("127.0.0.1", self.port)).close()


class Dialling(comity.Model):
    port: int

    def build(self):
        return comity.System({"a": Dialler(self.port)})


@pytest.mark.slow
def test_check_model_names_a_handler_that_opens_a_connection():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        pytest.raises(AssertionError, match=r"Dialler.on_start.*opens a connection.*call_out"),
    ):
        check_model(Dialling, {"port": server.getsockname()[1]})


@pytest.mark.slow
def test_a_run_with_no_calls_loads_nothing_for_them():
    code = (
        "import comity, sys; comity.run('contract-net', {'rounds': 1}, placement='local');"
        "sys.exit('tenacity' in sys.modules or 'comity.actors.runtime.calls.caller' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
