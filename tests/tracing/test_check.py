import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hubbub import SETTINGS, Hubbub
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import command, local, model_of, play

import comity
from comity import Agent, RunFailed, on, trace
from comity.tracing import shapes

UNCHECKED = {"check_protocols": False}


class Asker(Agent):
    def __init__(self, whom="b", within=None):
        self.whom, self.within = whom, within

    def on_start(self):
        self.request(self.whom, None, within=self.within, then=self.ignore)

    def ignore(self, answers):
        pass

    @on("request")
    def keep_waiting(self, message):
        pass


class Scripted(Agent):
    """Answers a request with these performatives, after so many steps."""

    def __init__(self, *moves, wait=0):
        self.moves, self.wait = moves, wait

    @on("request")
    def take(self, message):
        for move in self.moves:
            self.after(self.wait, self.reply, message, move)


def checked(b, a=None, settings=None, **system):
    _, run = play({"a": a or Asker(), "b": b}, settings=settings, **{"steps": 5, **system})
    (talk,) = trace.show(run, protocol="fipa-request", step=0).to_pylist()[:1]
    return trace.check(run), talk


@pytest.mark.parametrize(
    ("b", "within", "network", "outcome", "path", "counts"),
    [
        (Scripted("agree", "inform"), 0, {}, "done", ["asked", "agreed", "done"], {}),
        (Scripted("refuse"), None, {}, "refused", ["asked", "refused"], {}),
        (Scripted(), None, {}, "unanswered", ["asked"], {"unanswered": 1}),
        (Scripted(), 1, {}, "timed-out", ["asked"], {"timed-out": 1}),
        (Scripted(), 9, {}, "open", ["asked"], {}),
        (Scripted("inform", wait=2), 1, {}, "timed-out", ["asked", "done"], {"timed-out": 1}),
        (Scripted("agree"), 1, {}, "open", ["asked", "agreed"], {"waiting": 1}),
        (Scripted("inform"), 1, {"loss": 1}, "lost", ["asked"], {"lost": 1}),
        (Scripted("inform"), None, {"duplication": 1}, "done", ["asked", "done"], {}),
        (Scripted("inform"), None, {"delay": 9}, "open", ["asked"], {}),
        (Agent(), None, {}, "misunderstood", ["asked", "misunderstood"], {"misunderstood": 1}),
    ],
)
def test_silence_and_losses_are_reported_and_pass(b, within, network, outcome, path, counts):
    report, talk = checked(b, Asker(within=within), {"network": network})
    assert (talk["outcome"], talk["threads"][0]["path"]) == (outcome, path)
    assert report.ok and report.counts == counts


def test_a_departure_ends_a_conversation():
    report, talk = checked(Scripted("agree"), leaves={"b": 2})
    assert (talk["outcome"], report.counts) == ("departed", {})


@pytest.mark.parametrize(
    ("moves", "id", "problem"),
    [
        (["propose"], "b:1", "b sent propose to a in state 'asked', where the participant's legal"),
        (["agree", "refuse"], "b:2", "b sent refuse to a in state 'agreed'"),
        (["inform", "inform"], "b:2", "after the conversation had ended as 'done'"),
    ],
)
def test_an_illegal_move_is_named(moves, id, problem):
    report, talk = checked(Scripted(*moves), settings=UNCHECKED)
    (found,) = report.findings
    assert not report and talk["outcome"] == "violation"
    assert (found.kind, found.id, found.conversation) == ("violation", id, "a:1")
    assert problem in found.text


def test_the_initiators_illegal_move_is_named_too():
    class Hasty(Agent):
        def on_start(self):
            self.request("b", None).send("b", "accept-proposal")

    report, _ = checked(Scripted(), Hasty(), UNCHECKED)
    assert [found.id for found in report.findings if found.kind == "violation"] == ["a:2"]


@pytest.mark.slow
def test_a_move_that_the_live_check_stopped_fails_the_check():
    with pytest.raises(comity.RunFailed):
        comity.run(model_of({"a": Asker(), "b": Scripted("bid")}), placement="local", out="run")
    done = command("trace", "check", "run", "--json")
    assert done.returncode == 1
    assert "b may not send bid" in json.loads(done.stdout)["findings"][0]["text"]


def test_agents_waiting_on_each_other_are_named():
    askers = {"a": Asker("b"), "b": Asker("c"), "c": Asker("a"), "d": Asker("a")}
    report = trace.check(play(askers)[1])
    assert report.ok and report.counts == {"unanswered": 4, "deadlock": 1}
    assert "a waits for b in a:1, b waits for c in b:1, c waits for a in c:1" in str(report)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.integers(0, 1000), SETTINGS)
def test_what_the_live_check_allows_is_no_violation_and_the_account_balances(seed, chosen):
    run = local(Hubbub, seed, **chosen)
    report = trace.check(run)
    assert report.ok, report
    sent, duplicated, *fates = report.account.values()
    assert (sent, sent + duplicated) == (run.messages, sum(fates))
    assert sum(report.losses.values()) == run.counts.get("dropped", 0)


@pytest.mark.parametrize(
    ("column", "value", "problem"),
    [("content", "{}", "they were changed"), ("fate", "dropped", "run.json counts 0 dropped")],
)
def test_an_edited_trace_fails_the_check(column, value, problem):
    run = local("contract-net", rounds=2)
    part = run.parts("messages")[-1]
    table = pq.read_table(part)
    edited = pa.array([value, *table[column].to_pylist()[1:]])
    pq.write_table(table.set_column(table.column_names.index(column), column, edited), part)
    report = trace.check(run)
    assert not report and problem in str(report)


@pytest.mark.slow
@settings(max_examples=8)
@given(st.integers(0, 1000), SETTINGS)
def test_judging_by_shape_finds_what_following_every_conversation_does(seed, chosen):
    run = local(Hubbub, seed, **chosen)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shapes, "_STRETCH", 150)
        report = trace.check(run)
    talks = trace.show(run, environment=True).to_pylist()
    outcomes = Counter(thread["outcome"] for talk in talks for thread in talk["threads"])
    assert report.conversations == len(talks)
    for kind in ("unanswered", "timed-out", "lost", "misunderstood"):
        assert report.counts.get(kind, 0) == outcomes[kind]


@pytest.mark.slow
def test_the_order_of_two_moves_in_one_round_is_part_of_a_shape():
    cast = {"a": Asker("b"), "b": Scripted("agree", "inform")}
    cast |= {"c": Asker("d"), "d": Scripted("inform", "agree")}
    _, run = play(cast, settings=UNCHECKED)
    assert comity.patterns(run).outcomes["outcome"].to_pylist() == ["done", "violation"]
    assert [found.id for found in trace.check(run).findings] == ["d:2"]


@pytest.mark.parametrize("text", ["oops", "a: ProtocolViolation: b"])
def test_a_failed_run_is_said_to_have_failed_before_anything_else(text):
    class Breaks(Agent):
        def on_start(self):
            raise ValueError(text)

    with pytest.raises(RunFailed):
        comity.run(model_of({"a": Breaks()}), placement="local", out="run")
    report = trace.check("run")
    lines = str(report).splitlines()
    assert report.counts == {"failure": 1}
    assert lines[0].startswith("The run failed") and text in lines[1]
    assert lines[-1].startswith("The run's status is failed. Check passed")


def test_a_crash_breaks_a_conversation_off_and_leaves_nobody_waiting():
    class Asker(Agent):
        def on_start(self):
            if not self.now:
                self.request(self.find(Asker), None)
                self.after(4, len, "")

        @on("request")
        def ignore(self, request):
            pass

    cast = {name: Asker() for name in "abcd"}
    network = {"crashes": [("c", 2), ("d", 0)]}
    report = trace.check(play(cast, settings={"network": network})[1])
    assert report.counts == {"deadlock": 1, "unanswered": 2, "lost": 7}
    assert "from a to c was followed by a crash" in str(report)
    assert "from a to d found its receiver down" in str(report)
