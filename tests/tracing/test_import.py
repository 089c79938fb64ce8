import json
from pathlib import Path

import pytest
from hubbub import Hubbub
from shortcuts import ROOT, command, local, play, rows

from comity import Agent, BadInput, load, on, replay, trace
from comity.protocol.acl import read_messages
from comity.tracing.trace import importing

SAMPLES = sorted((ROOT / "tests/protocol/acl_samples").glob("*.acl"))
NET = ":protocol fipa-contract-net :conversation-id c"


def say(performative, sender, receivers, rest=NET):
    def agent(name):
        return f"( agent-identifier :name {name}@host:1099/JADE )"

    to = " ".join(map(agent, receivers.split()))
    return f"({performative.upper()}\n :sender {agent(sender)}\n :receiver (set {to} )\n {rest} )\n"


def imported(*messages):
    Path("log.acl").write_text("".join(messages))
    return trace.import_("log.acl", "run")


def outcomes(run):
    talks = trace.show(run).to_pylist()
    return [[thread["outcome"] for thread in talk["threads"]] for talk in talks]


def test_the_samples_become_a_run_and_leave_it_unchanged():
    run = trace.import_(SAMPLES, "run")
    assert load("run") == run
    assert rows(run, "sender", "content")[0] == (
        "alice@plant.example:1099/JADE",
        json.dumps("((deliver pallet-7) true)"),
    )
    originals = [m for path in SAMPLES for m in read_messages(path.read_text(encoding="utf-8"))]
    assert list(read_messages(trace.export(run, "acl"))) == originals
    assert trace.sql(run, "SELECT count(*) AS n FROM acl").to_pylist() == [{"n": len(SAMPLES)}]


def test_a_sniffers_list_gives_one_conversation_with_its_causes():
    call = say("cfp", "m", "a b c", f"{NET} :reply-with r")
    run = imported(
        call * 2,
        say("propose", "a", "m", f"{NET} :in-reply-to r :reply-with s"),
        call,
        say("failure", "b", "m", ":in-reply-to r"),
        say("refuse", "c", "m"),
        say("accept-proposal", "m", "a", f"{NET} :in-reply-to s"),
        say("inform", "a", "m"),
    )
    assert (run.steps, run.messages, run.counts) == (6, 8, {"repeats": 2})
    assert outcomes(run) == [["done", "failed", "refused"]]
    assert trace.check(run).counts == {}
    chain = trace.why(run, "a@host:1099/JADE:2")
    assert [link.what for link in chain.links] == ["cfp", "propose", "accept-proposal", "inform"]


def test_a_conversation_id_may_be_used_again_and_a_call_sent_to_each_in_turn():
    once = [say("cfp", "m", "a"), say("cfp", "m", "b"), say("refuse", "a", "m")]
    run = imported(*once, say("refuse", "b", "m"), *once)
    assert outcomes(run) == [["refused", "refused"], ["refused", "unanswered"]]


def test_what_jade_does_is_no_violation():
    feed, job = (
        f":protocol fipa-{name} :conversation-id {name}" for name in ("subscribe", "request")
    )
    run = imported(
        *(say("subscribe", "m", "a", feed), say("inform", "a", "m", feed)),
        *(say("cancel", "m", "a", feed), say("inform", "a", "m", feed)),
        *(
            say("request", "m", "a", job),
            say("inform", "a", "m", job),
            say("cancel", "m", "a", job),
        ),
        say("propose", "b", "m"),
    )
    assert outcomes(run) == [["cancelled"], ["done"], ["partial"]]
    assert trace.check(run).counts == {"partial": 1}


@pytest.mark.slow
def test_an_illegal_move_in_a_log_fails_the_check():
    imported(say("cfp", "m", "a"), say("refuse", "a", "m"), say("accept-proposal", "m", "a"))
    done = command("trace", "check", "run")
    assert done.returncode == 1
    assert (
        "sent accept-proposal to a@host:1099/JADE after the conversation had ended" in done.stdout
    )


@pytest.mark.slow
def test_a_runs_own_text_reads_back_with_its_conversations_and_losses():
    run = local(Hubbub, network={"loss": 0.1})
    back = trace.import_(trace.export(run, "acl", out="run.acl", environment=True), "back")
    columns = ("sender", "receiver", "performative", "protocol", "fate")
    assert rows(back, *columns) == rows(run, *columns)
    assert [json.loads(text or "null") for (text,) in rows(back, "content")] == [
        text for (text,) in rows(run, "content")
    ]
    assert len(trace.show(back)) == len(trace.show(run))


def test_a_run_with_delays_and_departures_reads_back_with_no_violation():
    class Client(Agent):
        def on_start(self):
            self.request(["stays", "goes"], None, then=len)
            self.after(1, self.on_start)

    class Server(Agent):
        @on("request")
        def serve(self, request):
            self.reply(request, "agree")
            self.after(1, self.reply, request, "inform")

    cast = {"client": Client(), "stays": Server(), "goes": Server()}
    _, run = play(cast, settings={"network": {"jitter": 3}}, steps=30, leaves={"goes": 12})
    text = trace.export(run, "acl")
    steps = [int(message.user["comity-step"]) for message in read_messages(text)]
    assert steps == sorted(steps) != [step for (step,) in rows(run, "step")]
    back = imported(text)
    assert back.messages == run.messages and trace.check(back).ok
    assert len(trace.show(back, outcome="departed")) == len(trace.show(run, outcome="departed")) > 0


def test_the_mechanisms_models_propose_and_bid_leave_as_cfp_and_propose():
    run = local("mechanisms", steps=200)
    for ours, theirs in (("propose", "cfp"), ("bid", "propose")):
        text = trace.export(run, "acl", performative=ours)
        assert {message.performative for message in read_messages(text)} == {theirs}


@pytest.mark.parametrize(
    ("saved", "encoding"),
    [
        (lambda text: text.encode("utf-8-sig"), "utf-8"),
        (lambda text: text.replace("\n", "\r\n").encode(), "utf-8"),
        (lambda text: text.encode("cp1252"), "cp1252"),
        (lambda text: text.encode("utf-16"), "utf-16"),
    ],
)
def test_a_file_saved_on_windows_gives_the_same_run(saved, encoding):
    text = say("inform", "a", "b", ':content "Grüße"')
    Path("clean.acl").write_bytes(text.encode())
    Path("saved.acl").write_bytes(saved(text))
    clean = trace.import_("clean.acl", "clean")
    assert trace.import_("saved.acl", "saved", encoding=encoding).digest == clean.digest


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b'(inform)\n(inform :content "a', "bad.acl: line 2, column 18: this string never ends"),
        (b'(inform\n :content "Gr\xfc")', "line 2, column 14: this is not utf-8 text"),
        ("(inform)".encode("utf-16"), "--encoding cp1252 or utf-16"),
        (b"\xac\xed\x00\x05sr", "save the Sniffer's message list instead"),
        (b" \n", "holds no messages"),
    ],
)
def test_a_broken_file_is_named_and_leaves_no_folder(data, problem):
    Path("bad.acl").write_bytes(data)
    with pytest.raises(BadInput, match=problem):
        trace.import_([SAMPLES[0], "bad.acl"], "out/run")
    assert not Path("out").exists()


def test_sizes_past_the_limits_are_refused():
    with Path("huge.acl").open("wb") as file:
        file.truncate(importing.MAX_FILE_BYTES + 1)
    with pytest.raises(BadInput, match="larger than 256 MB"):
        trace.import_("huge.acl", "run")
    everyone = " ".join(f"a{number}" for number in range(1000))
    with pytest.raises(BadInput, match="message 1, counted for each receiver, is over 64 MB"):
        imported(say("inform", "m", everyone, f":content {'x' * 100_000}"))


def test_a_run_is_not_overwritten_and_an_import_cannot_be_replayed():
    run = imported(say("inform", "a", "b"))
    with pytest.raises(BadInput, match="already holds a run"):
        trace.import_(SAMPLES, "run")
    with pytest.raises(BadInput, match="has no model to run"):
        replay(run, "a@host:1099/JADE")
