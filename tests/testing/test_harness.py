"""`comity.testing`: the harness, and assertions on dialogues."""

import pytest
from shortcuts import local

from comity import Agent, BadInput, Content, Message, RunFailed, on
from comity.actors.contract_net.model import Bidder, Done, Manager, Offer, Task, Verdict
from comity.errors import ProtocolViolation
from comity.testing import Harness, assert_dialogues, dialogues

TASK = Task(task=0, x=1, y=2)


def gist(messages):
    return [(message.performative, *message.receivers) for message in messages]


def test_a_participant_is_led_through_its_protocol():
    harness = Harness(Bidder(0), ["manager"])
    (bid,) = harness.send("manager", "cfp", TASK)
    assert (bid.protocol.name, bid.content.eta) == ("fipa-contract-net", 3)
    (report,) = harness.reply(bid, "accept-proposal", Verdict(task=0))
    assert report.content == Done(task=0)
    assert harness.sent == [bid, report]


def offer(price):
    return Offer(task=0, price=price, eta=0)


def test_an_initiators_deadline_falls_only_when_the_test_waits():
    harness = Harness(Manager(), dict.fromkeys(["bidder-1", "bidder-2", "bidder-3"], Bidder))
    (call,) = harness.sent
    assert harness.reply(call, "propose", offer(5), sender="bidder-1") == []
    assert harness.reply(call, "propose", offer(3), sender="bidder-2") == []
    assert harness.wait(0) == []
    award, _ = verdicts = harness.wait()[:2]
    assert gist(verdicts) == [("accept-proposal", "bidder-2"), ("reject-proposal", "bidder-1")]
    late = harness.reply(call, "propose", offer(1), sender="bidder-3")
    assert gist(late) == [("reject-proposal", "bidder-3")]
    harness.reply(award, "inform", Done(task=0))
    assert (harness.now, harness.agent.results()) == (1, {"checksum": 2, "done": 1})
    assert [call.step for call in harness.wait(3)] == [2, 3, 4]


class Weather(Content):
    rain: bool


class Walker(Agent):
    @on("inform")
    def look(self, news: Message[Weather]):
        self.record("luck", self.rng.random())
        self.when_quiet(self.act, news.content)
        if news.content.rain:
            self.leave()

    @on("request")
    def confirm(self, request):
        self.reply(request, "confirm")


def test_the_environment_is_a_peer_and_records_and_requests_are_kept():
    harness = Harness(Walker(), name="ann")
    harness.wait(1000)
    assert harness.send("environment", "inform", Weather(rain=True)) == []
    assert gist(harness.wait(0)) == [("request", "environment")]
    assert [(step, metric) for step, metric, _ in harness.recorded] == [(1000, "luck")]
    assert harness.requests == [("leave", "ann")]


def test_the_seed_fixes_the_agents_stream():
    draws = [Harness(Walker(), seed=seed).agent.rng.random() for seed in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2]


def test_both_ends_are_held_to_the_protocol_unless_there_is_none():
    with pytest.raises(RunFailed, match="agent may not send confirm"):
        Harness(Walker(), "boss").send("boss", "request")
    answers = Harness(Walker(), "boss").send("boss", "request", protocol=None)
    assert gist(answers) == [("confirm", "boss")]
    harness = Harness(Bidder(0), "boss")
    with pytest.raises(ProtocolViolation, match="boss may not send inform"):
        harness.reply(*harness.send("boss", "cfp", TASK), "inform")


def test_a_mistaken_script_is_told_what_it_may_do():
    harness = Harness(Manager(), {"bidder-1": Bidder, "bidder-2": Bidder})
    with pytest.raises(BadInput, match="did you mean 'bidder-1'"):
        harness.send("bider-1", "inform")
    with pytest.raises(BadInput, match="choose one with sender="):
        harness.reply(harness.sent[0], "refuse")
    with pytest.raises(BadInput, match="unknown receiver"):
        harness.reply(harness.sent[0], "refuse", sender="environment")
    with pytest.raises(BadInput, match="own name"):
        Harness(Walker(), ["agent"])
    with pytest.raises(BadInput, match="give their classes"):
        Harness(Walker(), {"bidder": Bidder(0)})
    with pytest.raises(BadInput, match="protocol is a table"):
        harness.send("bidder-1", "cfp", protocol="fipa-iterated-contract-net")


WON, LOST = "cfp propose accept-proposal inform", "cfp propose reject-proposal"


@pytest.fixture
def run():
    return local("contract-net", bidders=3, rounds=4)


def test_dialogues_are_counted_for_each_participant(run):
    assert dialogues(run) == {WON: 4, LOST: 8}
    assert dialogues(run.folder, agent="bidder-1").total() == 4
    assert dialogues(run, outcome="done") == {WON: 4}


def test_assert_dialogues_passes_only_what_is_allowed(run):
    assert_dialogues(run, WON, LOST)
    assert_dialogues(run, "cfp (refuse | propose (accept-proposal inform+ | reject-proposal))")
    for too_narrow in (WON, "cfp propose", f"{LOST} inform | {WON}"):
        with pytest.raises(
            AssertionError, match=r"(?s)manager:1 went 'cfp.*step 0  manager:1  cfp"
        ):
            assert_dialogues(run, too_narrow)


def test_assert_dialogues_cannot_pass_on_nothing_or_on_a_typo(run):
    with pytest.raises(AssertionError, match="no conversations"):
        assert_dialogues(run, WON, performative="cancel")
    with pytest.raises(BadInput, match="did you mean 'propose'"):
        assert_dialogues(run, "cfp propse")
    with pytest.raises(BadInput, match="not a pattern"):
        assert_dialogues(run, "(cfp")
