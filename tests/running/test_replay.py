import io
import shlex
from pathlib import Path

import pytest
from hubbub import SETTINGS, Hubbub, Trader
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import command, local, model_of, rows

import comity
from comity import BadInput, RunFailed, replay
from comity.running.replay import recording, replay_command

MODEL = """
import random
from comity import Agent, Content, Environment, Message, Model, System, on

class Offer(Content):  # the shipped contract net has another class of this name
    task: int
    price: float
    eta: int

class Pinger(Agent):
    def on_start(self):
        self.request("echo", Offer(task=self.now, price=1, eta=0), then=self.heard)
        self.after(1, self.on_start)

    def heard(self, answers):
        assert FAULT != "callback" or self.now < 3

class Echo(Agent):
    @on("request")
    def answer(self, message: Message[Offer]):
        task = message.content.task
        assert FAULT != "handler" or task < 3
        price = random.random() if FAULT == "dice" and task == 3 else 2
        self.reply(message, "inform", Offer(task=task, price=price, eta=0))
        self.after(1, self.rest)

    def rest(self):
        assert FAULT != "timer" or self.now < 3

    def results(self):
        assert FAULT != "results"
        return {}

class World(Environment):
    def next_event(self):
        return self.now + 1

    def apply(self, actions):
        assert FAULT != "world" or self.now < 3

class Ping(Model):
    def build(self):
        return System({"pinger": Pinger(), "echo": Echo()}, World(), steps=6)
"""


def write(fault=None, old="", new=""):
    Path("ping.py").write_text(f"FAULT = {fault!r}" + MODEL.replace(old, new))


def ping(fault=None, placement="local"):
    write(fault)
    try:
        return comity.run("ping.py:Ping", placement=placement, out="my run")
    except RunFailed:
        return comity.load("my run")


def everyone(run):
    return [name for name, kind in rows(run, "agent", "kind", table="events") if kind == "join"]


@pytest.mark.slow
@settings(max_examples=6)
@given(st.integers(0, 1000), SETTINGS)
def test_every_participant_sends_what_it_sent(seed, chosen):
    run = local(Hubbub, seed, **chosen)
    sent = {row for row in rows(run, "sender", "id", "content_type") if row[2] != "Departed"}
    for name in everyone(run):
        result = replay(run, name, model=Hubbub)
        assert result, result
        assert result.sent == sum(sender == name for sender, _, _ in sent)


def test_a_spawned_agents_child_ends_as_it_did_in_the_run(monkeypatch):
    monkeypatch.setattr(recording, "_WINDOW", 100)
    with comity.start(Hubbub, {"steps": 60, "network": {"jitter": 2}}) as simulation:
        simulation.run()
    name = next(name for name in simulation.agents if name.endswith(".child.child"))
    agent = replay(simulation.close(), name, model=Hubbub).agent
    assert isinstance(agent, Trader) and agent.total == simulation.agents[name].total != 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "chosen"),
    [("mechanisms", {"steps": 600, "strategy": "rl1"}), ("cvi", {"episodes": 1})],
)
def test_shipped_models_replay_also_from_learnt_tables(model, chosen):
    run = comity.run(model, chosen, placement="local", start_from=local(model, **chosen).folder)
    for name in everyone(run):
        result = replay(run, name)
        assert result and result.sent, result


def test_a_fork_replays_with_the_content_that_was_put_in():
    content = '{"task": 0, "price": 0.0, "eta": 1}'
    fork = comity.fork(local("contract-net", rounds=2).folder, replace=("bidder-2:1", content)).run
    assert replay(fork, "bidder-2") and replay(fork, "manager")


def test_an_unseeded_draw_is_found_in_its_agent_alone():
    run = ping("dice")
    assert "In step 3 it sent echo:4 differently (content)" in replay(run, "echo").difference
    assert replay(run, "pinger")


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('self.reply(message, "inform"', '(message, "inform"', "In step 0 it did not send echo:1"),
        ("self.after(1, self.rest)", "self.after(2, self.rest)", "has no timer echo@1 due"),
        ("self.after(1, self.rest)", "self.after(0, self.rest)", "timer echo@1 due, which did not"),
        ("self.after(1, self.rest)", 'self.send("pinger", "agree")', "In step 0 it sent echo:2"),
    ],
)
def test_changed_code_is_refused_and_when_forced_shows_its_first_difference(old, new, problem):
    run = ping()
    write(None, old, new)
    with pytest.raises(BadInput, match=r"has changed .* --force"):
        replay(run, "echo")
    assert problem in replay(run, "echo", force=True).difference


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "agent", "function"),
    [
        ("handler", "echo", "answer"),
        ("timer", "echo", "rest"),
        ("callback", "pinger", "heard"),
        ("world", "environment", None),
        ("results", "echo", None),
    ],
)
def test_a_crash_is_reached_again_and_the_others_replay_up_to_it(
    fault, agent, function, monkeypatch, capsys
):
    run = ping(fault)
    words = shlex.split(replay_command(run))
    assert words[:5] == ["comity", "replay", "my run", "--agent", agent]
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    result = replay(run, agent, break_at=words[6] if words[5:] else None)
    assert result.failure.reason == run.failure["reason"] and "failed there too" in str(result)
    assert function is None or f"){function}()" in capsys.readouterr().out
    assert all(replay(run, name) for name in everyone(run) if name != agent)
    write()
    assert "This time it did not" in str(mended := replay(run, agent, force=True)) and mended


def test_a_crash_on_ray_is_reached_without_ray(shared_ray):
    run = ping("handler", placement="actors")
    done = command(*shlex.split(replay_command(run))[1:-2], PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 1 and "runs the model's code" in done.stderr
    assert run.failure["reason"] in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "duckdb" in imported and "ray" not in imported


@pytest.mark.parametrize("id", ["pinger:3", "echo:3"])
def test_the_debugger_stops_in_the_handler_that_took_or_sent_a_message(id, monkeypatch, capsys):
    run = ping()
    monkeypatch.setattr("sys.stdin", io.StringIO("next\np ('task', task)\nquit\n"))
    result = replay(run, "echo", break_at=id)
    assert "('task', 2)" in capsys.readouterr().out
    assert result.step == 2 and "You quit" in str(result)


@pytest.mark.parametrize(
    ("agent", "id", "problem"),
    [
        ("ecco", None, "did you mean 'echo'"),
        ("echo", "pinger:99", "run from pinger:1 to pinger:6"),
        ("environment", "pinger:1", "never handled pinger:1: it went to echo"),
        ("echo", "pinger@1", "is not a timer of echo"),
    ],
)
def test_a_wrong_name_or_id_is_refused(agent, id, problem):
    with pytest.raises(BadInput, match=problem):
        replay(ping(), agent, break_at=id)


def test_a_run_that_did_not_crash_has_no_command():
    assert replay_command(ping()) is None


@pytest.mark.parametrize("kept", ["metrics", "decisions", "result"])
def test_a_replay_that_sends_the_same_but_records_something_else_differs(kept, tmp_path):
    class Reader(comity.Agent):
        def read(self):
            return float((tmp_path / "outside").read_text())

        def on_start(self):
            if kept == "metrics":
                self.record("level", self.read())
            elif kept == "decisions":
                self.decided("level", level=self.read())

        def results(self):
            return {"level": self.read()} if kept == "result" else {}

    model = model_of({"reader": Reader()})
    (tmp_path / "outside").write_text("1")
    run = comity.run(model, placement="local")
    assert comity.replay(run, "reader", model=model)
    (tmp_path / "outside").write_text("2")
    difference = comity.replay(run, "reader", model=model).difference
    assert kept in difference and "1.0" in difference and "2.0" in difference
