import json
import shutil
from pathlib import Path

import pytest
from hubbub import Hubbub
from shortcuts import background, command, local, rows, wait_for

import comity
from comity import BadInput, trace
from comity.tracing import conversations


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    out = tmp_path_factory.mktemp("net") / "a=b [it's]*"
    return comity.run("contract-net", {"bidders": 3, "rounds": 60}, placement="local", out=out)


@pytest.fixture
def parts(monkeypatch):
    """A run with a part for each step."""
    monkeypatch.setattr("comity.actors.runtime.driver.driver.SLICE_SECONDS", 0)
    monkeypatch.setattr("comity.tracing.writer.Writer.is_due", True)
    return local("contract-net", rounds=5)


def test_a_conversation_has_its_ends_steps_outcome_and_paths(net):
    (talk,) = trace.show(net, step=0).to_pylist()
    threads = talk.pop("threads")
    assert talk == {
        "id": "manager:1",
        "protocol": "fipa-contract-net",
        "initiator": "manager",
        "performative": "cfp",
        "participants": ["bidder-0", "bidder-1", "bidder-2"],
        "first_step": 0,
        "last_step": 0,
        "messages": 10,
        "outcome": "done",
    }
    assert threads[0]["path"] == ["called", "proposed", "accepted", "done"]
    assert threads[1]["messages"] == ["manager:1", "bidder-1:1", "manager:3"]


@pytest.mark.parametrize(
    ("step", "steps"),
    [
        (3, [3]),
        ("3:4", [3, 4]),
        ("3-4", [3, 4]),
        ("58:", [58, 59]),
        ((None, 1), [0, 1]),
        (range(2), [0, 1]),
    ],
)
def test_steps_can_be_given_in_several_ways(net, step, steps):
    assert trace.show(net, step=step)["first_step"].to_pylist() == steps


def test_filters_combine(net):
    found = trace.show(net, messages=True, agent="bidder-0", performative=["cfp", "inform"], step=0)
    assert found["id"].to_pylist() == ["manager:1", "bidder-0:2"]
    won = trace.show(net, messages=True, outcome="done", conversation="bidder-1:1")
    assert won["performative"].to_pylist() == ["cfp", "propose", "accept-proposal", "inform"]
    assert len(trace.show(net, outcome="refused")) == 0
    assert len(trace.show(net, messages=True, outcome="rejected", limit=7)) == 7


def test_the_environment_is_hidden_unless_asked_for():
    run = local(Hubbub)
    everything = trace.show(run, messages=True, environment=True)
    assert everything.to_pylist() == run.table("messages").to_pylist()
    own = sum("environment" in ends for ends in rows(run, "sender", "receiver"))
    assert len(trace.show(run, messages=True, agent="environment")) == own > 0
    assert len(trace.show(run, messages=True)) == len(everything) - own


def test_windows_change_no_conversation(monkeypatch):
    run = local(Hubbub, network={"jitter": 2, "loss": 0.1})
    whole = trace.show(run, agent="bo").sort_by("id")
    lost = trace.show(run, messages=True, outcome="lost")
    monkeypatch.setattr(conversations, "_FIRST_WINDOW", 1)
    assert trace.show(run, agent="bo").sort_by("id") == whole
    assert trace.show(run, messages=True, outcome="lost").sort_by("seq") == lost
    assert len(whole) and len(lost)


@pytest.mark.parametrize(
    ("filters", "problem"),
    [
        ({"agent": "manger"}, "did you mean 'manager'"),
        ({"agent": "x'); DROP VIEW messages; --\0"}, "unknown agent"),
        ({"protocol": "contract-net"}, "did you mean 'fipa-contract-net'"),
        ({"performative": "inforn"}, "did you mean 'inform'"),
        ({"outcome": "timeout"}, "did you mean 'timed-out'"),
        ({"agents": "manager"}, "did you mean 'agent'"),
        ({"step": "4:2"}, "end before they begin"),
        ({"step": -1}, "neither a step nor a range"),
        ({"limit": -1}, "whole number from 0"),
        ({"conversation": "manager:999"}, "run from manager:1 to manager:180"),
    ],
)
def test_a_filter_that_cannot_match_is_refused(net, filters, problem):
    with pytest.raises(BadInput, match=problem):
        trace.show(net, **filters)


@pytest.mark.slow
def test_the_command_shortens_text_and_never_json(net):
    text = command("trace", "show", net.folder)
    assert len(text.stdout.splitlines()) == 51 and "the first 50" in text.stderr
    assert text.stdout.splitlines()[1].endswith("done 1, rejected 2")
    lines = command("trace", "show", net.folder, "--messages", "--json").stdout.splitlines()
    assert len(lines) == net.messages
    assert json.loads(lines[0])["content"] == {"task": 0, "x": 0, "y": 0}


@pytest.mark.slow
def test_sql_reads_the_tables(net):
    query = """SELECT count(*) AS n, sum((content->>'task')::INT) AS tasks
        FROM messages WHERE performative = 'inform' """
    assert trace.sql(net, query).to_pylist() == [{"n": 60, "tasks": sum(range(60))}]
    assert json.loads(command("trace", "sql", net.folder, query, "--json").stdout) == {
        "n": 60,
        "tasks": 1770,
    }


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ("SELECT sendr FROM messages", "sender"),
        ("SELEC 1", "syntax error"),
        ("COPY messages TO 'out.csv'", "only reads"),
        ("EXPLAIN ANALYZE COPY messages TO 'out.csv'", "only reads"),
        ("SELECT 1; SELECT 2", "one query"),
        ("FROM read_text('private.txt')", "Permission"),
    ],
)
def test_sql_can_do_nothing_else(net, query, problem):
    Path("private.txt").write_text("secret")
    with pytest.raises(BadInput, match=problem):
        trace.sql(net, query)
    assert not Path("out.csv").exists()


def cut_off(path):
    path.write_bytes(path.read_bytes()[:-20])


def garble(path):
    data = path.read_bytes()
    path.write_bytes(data[:4] + b"\xff" * 900 + data[904:])


def newer(run):
    record = run.folder / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 99}))


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda run: cut_off(run.parts("messages")[2]), "parquet is damaged or cut off"),
        (lambda run: garble(run.parts("messages")[2]), "cannot query the run"),
        (lambda run: run.parts("messages")[2].unlink(), "a part before .* is missing"),
        (lambda run: run.parts("messages")[-1].unlink(), "52 of 65 messages: a part is missing"),
        (lambda run: shutil.rmtree(run.folder / "events"), "events is missing"),
        (lambda run: (run.folder / "run.json").unlink(), "has no run.json"),
        (
            lambda run: shutil.copy(run.parts("events")[1], run.parts("messages")[1]),
            "no int64 column 'seq'",
        ),
        (newer, "newer than this comity"),
    ],
)
def test_a_damaged_folder_gets_a_clear_message(parts, damage, problem):
    damage(parts)
    for ask in (trace.show, trace.check, lambda folder: trace.diff(folder, folder)):
        with pytest.raises(BadInput, match=problem):
            ask(parts.folder)


def test_a_run_with_no_trace_says_so_and_still_has_its_metrics():
    run = comity.run("contract-net", placement="local", trace=False)
    with pytest.raises(BadInput, match="has no trace"):
        trace.show(run)
    assert trace.sql(run, "FROM metrics").column_names[-1] == "value"
    with pytest.raises(BadInput, match="has no trace"):
        trace.sql(run, "SELECT count(*) FROM messages")


@pytest.mark.slow
def test_sql_as_json_is_strict_and_loses_no_column(net):
    done = command(
        "trace", "sql", net.folder, "SELECT 'nan'::DOUBLE a, ['-inf'::DOUBLE] b", "--json"
    )
    assert done.stdout == '{"a": "NaN", "b": ["-Infinity"]}\n'
    done = command("trace", "sql", net.folder, "SELECT 1 a, 2 a", "--json")
    assert done.returncode == 2 and "two columns named 'a'" in done.stderr


def test_conversations_are_listed_as_they_began_although_delays_reorder_them():
    steps = trace.show(local("contract-net", bidders=1, network={"jitter": 4}))["first_step"]
    assert steps.to_pylist() == sorted(steps.to_pylist())


@pytest.mark.slow
def test_follow_gives_each_message_once_while_the_run_goes_on(monkeypatch):
    monkeypatch.setattr("comity.actors.runtime.driver.driver.SLICE_SECONDS", 0)
    monkeypatch.setattr("comity.tracing.writer.Writer.is_due", True)
    simulation = comity.start("contract-net", {"rounds": 8}, out="run")
    simulation.step(3)
    so_far = len(trace.show("run", messages=True, agent="bidder-1"))
    assert trace.check("run").ok
    monkeypatch.setattr(
        "time.sleep", lambda seconds: simulation.close() if simulation.done else simulation.step(2)
    )
    batches = [batch["seq"].to_pylist() for batch in trace.follow("run", last=2, agent="bidder-1")]
    everything = trace.show("run", messages=True, agent="bidder-1")["seq"].to_pylist()
    assert len(batches) > 2
    assert [seq for batch in batches for seq in batch] == everything[so_far - 2 :]


def test_messages_that_are_ahead_of_the_record_still_follow_their_protocol(net):
    behind = net.model_copy(update={"status": "running", "steps": 0, "protocols": {}})
    assert trace.show(behind) == trace.show(net)
    assert trace.check(behind).counts == {}


@pytest.mark.slow
def test_a_killed_run_can_be_read():
    process = background(
        "run", "contract-net", "--set=rounds=99999999", "--placement=local", "--out=run"
    )
    try:
        wait_for(lambda: len(list(Path("run/messages").glob("*.parquet"))) > 1)
    finally:
        process.kill()
        process.communicate()
    assert trace.show("run", limit=1)["outcome"].to_pylist() == ["done"]
    followed = command("trace", "show", "run", "--follow", "--limit=2", "--json")
    assert (len(followed.stdout.splitlines()), followed.stderr) == (
        2,
        "comity: the run was killed\n",
    )
    chain = trace.why("run", "manager:2")
    # The kill may fall between two tables' parts. The first timer is then known only by its id.
    assert (chain.earlier or chain.links[0].id) == "manager@1"
