"""Values and habits of users' own models that once gave each placement its own history."""

import decimal
import os
import signal
import sqlite3
import time
from enum import Enum, IntEnum
from functools import partial

import numpy as np
import pytest
from shortcuts import background, local, model_of, play, record_of, rows, wait_for
from threadpoolctl import threadpool_info, threadpool_limits

import comity
from comity import Agent, BadInput, Content, Environment, RunFailed, on
from comity.actors.runtime.host.host import Host


class Who(str, Enum):  # noqa: UP042 - unlike a StrEnum, it is not formatted as its value
    ANN = "ann"
    BOB = "bob"


class Verb(str, Enum):  # noqa: UP042
    TELL = "inform"


class Pace(IntEnum):
    SLOW = 2


class Score(Content):
    value: float
    third: decimal.Decimal


class Gossip(Agent):
    heard = 0

    def on_start(self):
        self.draws = np.random.default_rng(self.rng.getrandbits(64))
        self.every(Pace.SLOW, self.talk)
        if self.name == "ann":
            self.spawn(np.str_("cy"), Gossip())

    def talk(self):
        others = self.find(Gossip)
        self.send(self.draws.choice(others), Verb.TELL)
        self.send(self.draws.permutation(others), np.str_("inform"))
        self.request([self.draws.choice(others)], within=np.int8(1), then=len)
        self.record(Who.ANN, np.float32(0.5))

    @on(Verb.TELL)
    def hear(self, message):
        assert {type(message.sender), *map(type, message.receivers)} == {str}
        self.heard += 1

    @on("request")
    def serve(self, request):
        self.reply(request, Verb.TELL)

    def results(self):
        return {"heard": self.heard}


class Crier(Environment):
    def begin(self):
        self.tell(Who.BOB, None)


class Numerate(Agent):
    def on_start(self):
        self.database = sqlite3.connect(":memory:")
        self.send("ann" if self.name == "bob" else "bob", "request")

    @on("request")
    def work(self, request):
        self.database.execute("SELECT 1")
        draws = np.random.default_rng(1).normal(size=(2, 20_000))
        self.reply(
            request, "inform", Score(value=draws[0] @ draws[1], third=decimal.Decimal(1) / 3)
        )

    @on("inform")
    def hear(self, message):
        pass

    def results(self):
        self.database.close()
        return {"threads": max(pool["num_threads"] for pool in threadpool_info())}


@pytest.mark.parametrize("where", [{}, {"placement": "packed", "hosts": 2, "link": "ray"}], ids=len)
def test_subclasses_of_str_and_int_serve_as_names_performatives_and_steps(where, shared_ray):
    agents = {Who.ANN: Gossip(), np.str_("bob"): Gossip()}
    model = model_of(agents, Crier(), steps=np.int64(6), leaves={Who.ANN: np.uint8(5)})
    here = local(model)
    assert record_of(comity.run(model, **where)) == record_of(here)
    informs = [row for row in rows(here, "performative", "protocol", "fate") if row[0] == "inform"]
    assert sum(here.metrics["heard"].values()) == informs.count(("inform", None, "delivered"))
    assert {"ann:1", "bob:1", "cy:1"} <= {id for (id,) in rows(here, "id")}


def test_handlers_have_one_thread_and_the_same_arithmetic_everywhere(shared_ray):
    model = model_of({"ann": Numerate(), "bob": Numerate()})
    with threadpool_limits(2), decimal.localcontext(prec=6):
        here, there = local(model, checkpoints=False), comity.run(model, {"checkpoints": False})
        assert {pool["num_threads"] for pool in threadpool_info()} == {2}
    assert record_of(there) == record_of(here)
    assert here.metrics["threads"] == {"ann": 1, "bob": 1}


def test_a_message_that_reaches_no_handler_is_never_stored_as_delivered(monkeypatch):
    deliver = Host.deliver
    monkeypatch.setattr(Host, "deliver", lambda host, mail: deliver(host, mail[1:]))
    with pytest.raises(RunFailed, match="fewer messages reached their receivers"):
        local("contract-net", rounds=2)


@pytest.mark.parametrize("network", [{}, {"jitter": 1}], ids=len)
def test_rows_are_in_the_order_of_delivery_when_that_is_shuffled(network):
    class Speaker(Agent):
        def on_start(self):
            self.every(1, self.send, "ear", "inform")

    class Ear(Agent):
        heard = ()

        @on("inform")
        def hear(self, message):
            self.heard += (message.id,)

    agents = {**{name: Speaker() for name in "abcde"}, "ear": Ear()}
    agents, run = play(agents, settings={"order": "shuffled", "network": network}, steps=6)
    stored = [id for id, fate in rows(run, "id", "fate") if fate == "delivered"]
    assert stored == list(agents["ear"].heard)


def generator(*arguments):
    yield


async def coroutine(*arguments):
    pass


async def both(*arguments):
    yield


@pytest.mark.parametrize("callback", [generator, coroutine, both])
@pytest.mark.parametrize(
    "use",
    [
        lambda agent, callback: agent.after(1, callback),
        lambda agent, callback: agent.every(1, partial(callback)),
        lambda agent, callback: agent.when_quiet(lambda: callback()),
        lambda agent, callback: agent.request("other", then=callback),
        lambda agent, callback: agent.request([], then=callback),
        lambda agent, callback: agent.request("mute", within=1, then=callback),
    ],
    ids=["after", "every", "wrapped", "answered", "nobody", "deadline"],
)
def test_a_callback_whose_body_would_never_run_is_named(use, callback):
    class Hasty(Agent):
        def on_start(self):
            use(self, callback)

        @on("request")
        def say_nothing(self, request):
            pass

    class Mute(Hasty):
        on_start = Agent.on_start

    with pytest.raises(RunFailed, match=f"{callback.__name__} cannot be async or yield"):
        play({"hasty": Hasty(), "other": Agent(), "mute": Mute()}, steps=3)


def test_a_worlds_hook_cannot_be_a_generator():
    class Lazy(Environment):
        begin = generator

    with pytest.raises(BadInput, match=r"Lazy\.begin cannot be async or yield"):
        play({}, Lazy(), steps=1)


@pytest.mark.slow
def test_time_spent_suspended_does_not_count_against_a_handler(tmp_path):
    (tmp_path / "slow.py").write_text(
        """
import pathlib, time
from comity import Agent, Model, System
class Busy(Agent):
    def on_start(self):
        time.sleep(0.45)
        pathlib.Path("busy").touch()
        while not pathlib.Path("done").exists():
            time.sleep(0.01)
        time.sleep(0.3)
class Slow(Model):
    def build(self): return System({"busy": Busy()})
"""
    )
    run = background("run", "slow.py", "--set", "handler_timeout=2", "--placement", "local")
    wait_for((tmp_path / "busy").exists)
    os.kill(run.pid, signal.SIGSTOP)
    time.sleep(2.2)
    (tmp_path / "done").touch()
    os.kill(run.pid, signal.SIGCONT)
    assert run.wait(60) == 0, run.stderr.read()
