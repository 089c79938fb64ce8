"""Logs as consoles, JADE and PADE print them."""

from pathlib import Path
from random import Random

import pytest
from shortcuts import command, play, rows

from comity import Agent, BadInput, Protocol, on, patterns, trace, view
from comity.protocol.acl import Console

REQUEST = ":protocol  fipa-request"
NET = ":protocol  fipa-contract-net"


def say(performative, sender, receivers, rest="", content="x"):
    return (
        f"({performative.upper()}\n :sender  ( agent-identifier :name {sender} )\n"
        f' :receiver  {agents(receivers)}\n :content  "{content}" \n {rest} )\n'
    )


def agents(names):
    return f"(set {' '.join(f'( agent-identifier :name {name} )' for name in names.split())} )"


def imported(*messages, out="run", **options):
    Path("log.txt").write_text("".join(messages))
    return trace.import_("log.txt", out, **options)


def outcomes(run):
    talks = trace.show(run).to_pylist()
    return [[thread["outcome"] for thread in talk["threads"]] for talk in talks]


PAIR = [
    say("request", "a", "b", REQUEST, 'two\nlines (inform :sender \\"c\\")'),
    say("inform", "b", "a", REQUEST),
]


@pytest.mark.parametrize(
    "prefix", ["", "yard-1  | ", "   [java] ", "12:00:{:02} [main (1)] INFO: "]
)
def test_messages_are_found_among_a_consoles_lines_and_prefixes(prefix):
    noise = ['it said "half (a remark', "", "test 3 (failure)", "done :-) (2 in all)"]
    lines = f"{noise[0]}\n\ngot: {PAIR[0]}{noise[2]}\nsent{PAIR[1]}{noise[3]}".split("\n")
    text = "\n".join(line and prefix.format(n) + line for n, line in enumerate(lines))
    console = Console(text)
    assert list(console) == list(Console("".join(PAIR)))
    assert console.skipped == 3


def test_a_terminals_colours_are_no_part_of_a_message():
    coloured = "".join(f"\x1b[1;32m{line}\x1b[0m\n" for line in PAIR[1].splitlines())
    assert list(Console(coloured)) == list(Console(PAIR[1]))


@pytest.mark.slow
def test_the_command_counts_the_lines_that_it_skipped():
    Path("log.txt").write_text(f"starting\n{PAIR[0]}stopping\n")
    assert "Skipped 2 lines" in command("trace", "import", "log.txt", "--out", "run").stdout


@pytest.mark.parametrize(
    ("damaged", "problem"),
    [
        (PAIR[1].replace("INFORM", "INFROM"), "line 7, column 2: unknown performative"),
        (PAIR[1].replace("(INFORM", "INFORM"), "line 8, .* whose opening is lost"),
        (PAIR[1][:-3], "line 7, column 1: .* never closed"),
        ("".join(f"c | {line}\n" for line in PAIR[1].split("\n")[:-2]), "line 7, column 5: "),
    ],
)
def test_a_damaged_message_is_never_taken_for_noise(damaged, problem):
    with pytest.raises(BadInput, match=problem):
        imported(PAIR[0], damaged)


@pytest.mark.parametrize("content", ["D:\\maps\\", "\\", 'say "a" :to b\\', '(x "y" )\n z\\'])
@pytest.mark.parametrize("rest", ["", ':ontology  "a b"', ':conversation-id  "a b\\"'])
def test_jades_final_backslash_ends_its_string(content, rest):
    message = say("inform", "a", "b", rest, content.replace('"', '\\"'))
    assert [each.content for each in Console(message * 2)] == [content] * 2


def test_jades_unquoted_values_are_read():
    rest = ":reply-with  :r :ontology  :language :protocol  my own\n :conversation-id  :c"
    (message,) = Console(say("inform", ":a", "b", rest))
    assert (message.sender.name, message.reply_with, message.ontology) == (":a", ":r", ":language")
    assert (message.protocol, message.conversation_id) == ("my own", ":c")


def test_pades_form_is_read_with_its_bare_quotes_and_protocol_names():
    def pade(performative, sender, receiver, content):
        a, b = (
            f"(agent-identifier\n:name {name}\n:addresses \n(sequence\nhost:1\n)\n)\n"
            for name in (sender, receiver)
        )
        return (
            f"[{sender}] 10:00 --> ({performative}\n:conversationID 0a-1\n:sender {a}\n"
            f':receiver\n (set\n{b}\n)\n:content "{content}"\n:reply-by at noon\n'
            ":ontology power (kW)\n:protocol fipa-contract-net protocol\n)\n\n"
        )

    content = '{"a": ["b")],\n "c": "\\"}'
    run = imported(pade("call-for-proposal", "a", "b", content), pade("refuse", "b", "a", "no"))
    assert outcomes(run) == [["refused"]]
    first = next(iter(Console(trace.export(run, "acl"))))
    assert (first.content, first.ontology) == (content, "power (kW)")


def unreached(name):
    return f'( (action x) (MTS-error ( agent-identifier :name {name} ) (internal-error \\"no\\")) )'


@pytest.mark.parametrize(
    ("ids", "back"),
    [(":reply-with r", ":in-reply-to r"), (":conversation-id c", ":conversation-id c"), ("", "")],
)
def test_a_platforms_failure_ends_the_thread_of_the_agent_that_it_missed(ids, back):
    run = imported(
        say("cfp", "m", "a ghost b", f"{NET} {ids}"),
        say("failure", "ams@p", "m", f"{NET} {back}", unreached("ghost")),
        say("refuse", "a", "m", f"{NET} {back}"),
        say("propose", "b", "m", f"{NET} {back}"),
        say("reject-proposal", "m", "b", f"{NET} {ids}"),
        say("failure", "ams@p", "m", f"{NET} {back}", unreached("b")),
    )
    assert outcomes(run) == [["refused", "departed", "departed"]]
    assert trace.check(run).counts == {}
    assert rows(run, "sender", "fate")[1:4:2] == [("m", "dead-letter"), ("ams@p", "delivered")]


def test_a_platforms_failure_need_not_name_the_agent_and_may_be_its_own_answer():
    run = imported(
        say("request", "m", "ghost", f"{REQUEST} :reply-with r", "lift"),
        say("request", "m", "ams@p", f"{REQUEST} :reply-with s"),
        say("failure", "ams@p", "m", f"{REQUEST} :in-reply-to r"),
        say("failure", "ams@p", "m", f"{REQUEST} :in-reply-to s", "denied"),
    )
    assert outcomes(run) == [["departed"], ["failed"]]


@pytest.mark.slow
@pytest.mark.parametrize("ids", [":conversation-id c", ""])
def test_reply_to_is_followed_at_both_ends(ids):
    run = imported(
        say("cfp", "m", "a b", f"{NET} {ids} :reply-to {agents('desk m')}"),
        say("propose", "a", "desk m", f"{NET} {ids} :reply-to {agents('clerk')}"),
        say("refuse", "b", "desk", f"{NET} {ids}"),
        say("accept-proposal", "desk", "clerk", f"{NET} {ids}"),
        say("inform", "clerk", "desk", f"{NET} {ids}"),
    )
    assert outcomes(run) == [["done", "refused"]]
    assert trace.check(run).counts == {}
    assert str(patterns(run)) and view(run, out="page.html")


DIALOGUES = {
    REQUEST: [">request <agree <inform", ">request <agree <failure", ">request <refuse"],
    NET: [
        ">cfp <propose >accept-proposal <inform",
        ">cfp <propose >reject-proposal",
        ">cfp <refuse",
    ],
}


@pytest.mark.parametrize("protocol", DIALOGUES)
@pytest.mark.parametrize("ids", ["", ":conversation-id c", ":reply-with r :in-reply-to r"])
def test_any_overlap_of_legal_dialogues_under_one_id_or_none_is_no_violation(protocol, ids):
    rng, log = Random(1), []
    going = [rng.choice(DIALOGUES[protocol]).split() for _ in range(200)]
    while going:
        move = (moves := rng.choice(going)).pop(0)
        log.append(say(move[1:], *("ab" if move[0] == ">" else "ba"), f"{protocol} {ids}"))
        going = [each for each in going if each is not moves or moves]
    report = trace.check(imported(*log))
    assert (report.counts, report.conversations) == ({}, 200)


@pytest.mark.parametrize("ids", ["", ":conversation-id c"])
def test_an_answer_too_many_is_still_a_violation(ids):
    moves = [("request", "a", "b")] * 2 + [("inform", "b", "a")] * 3
    run = imported(*(say(*move, f"{REQUEST} {ids}") for move in moves))
    assert trace.check(run).counts == {"violation": 1}


def test_export_and_import_lose_no_message_that_was_sent_again():
    tick = say("inform", "clock", "east west environment")
    run = imported(tick * 12)
    again = imported(trace.export(run, "acl"), out="again")
    assert (again.steps, again.digest) == (4, run.digest)


def test_a_tables_own_performatives_come_back():
    vote = Protocol("vote", [("start", "initiator", "ask-vote", "end")], performatives=["ask-vote"])

    class Voter(Agent):
        def on_start(self):
            self.open(vote, self.find(Voter), "ask-vote")

        @on("ask-vote")
        def hear(self, message):
            pass

    run = play({"a": Voter(), "b": Voter()})[1]
    text = trace.export(run, "acl", performative="ask-vote")
    assert text.startswith("(inform")
    assert len(trace.show(imported(text), performative="ask-vote")) == 2


TRADE = ":conversation-id trade"
BOOKS = [
    say("cfp", "buyer", "a b", TRADE),
    say("propose", "a", "buyer", TRADE),
    say("refuse", "b", "buyer", TRADE),
    say("accept-proposal", "buyer", "b", TRADE),
    say("request", "buyer", "df", TRADE),
]


def test_check_says_how_many_conversations_named_no_protocol():
    report = trace.check(imported(*BOOKS))
    assert (report.ok, report.unchecked) == (True, 2)
    assert str(report).endswith("in 2 conversations, of which 2 went unchecked")


def test_a_protocol_may_be_assumed():
    report = trace.check(imported(*BOOKS, protocol="fipa-contract-net"))
    assert report.counts == {"violation": 1, "waiting": 1, "unanswered": 1, "unchecked": 1}
    with pytest.raises(BadInput, match="did you mean 'fipa-contract-net'"):
        imported(*BOOKS, out="other", protocol="contract-net")
