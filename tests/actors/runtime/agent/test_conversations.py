"""Each FIPA protocol as an agent's author uses it."""

from functools import partial

import pytest
from shortcuts import model_of, play, rows

import comity
from comity import Agent, Content, Message, Protocol, RunFailed, on, trace
from comity.protocol.performatives import PERFORMATIVES


class Number(Content):
    value: int


def number(value):
    return Number(value=value)


class Asker(Agent):
    """Runs `opening(self)`, and notes what its callbacks and handlers get."""

    def __init__(self, opening):
        self.opening = opening
        self.gathered = []
        self.handled = []

    def on_start(self):
        self.talk = self.opening(self)

    def note(self, answers):
        def said(messages):
            return [f"{message.sender} {message.performative}" for message in messages]

        self.gathered.append((self.now, said(answers), said(answers.refused), answers.silent))

    @on(*PERFORMATIVES)
    def take(self, message):
        self.handled.append((self.now, message.performative, message.content))


class Scripted(Agent):
    """Answers each performative with moves of (steps to wait, performative[, value])."""

    def __init__(self, **script):
        self.script = script
        self.heard = []

    @on(*PERFORMATIVES)
    def take(self, message):
        self.heard.append(message.performative)
        for wait, performative, *value in self.script.get(message.performative.split("-")[0], ()):
            move = partial(self.reply, message, performative, *map(number, value))
            self.after(wait, move) if wait else move()


def said(run):
    lines = rows(run, "sender", "performative", "receiver", "fate")
    return [" ".join(line).removesuffix(" delivered") for line in lines]


def converse(opening, settings=None, **others):
    """Play it out, and check that no conversation is left open at either end."""
    agents, run = play({"i": Asker(opening), **others}, settings=settings)
    assert [name for name, agent in agents.items() if agent.open_conversations()] == []
    return agents, run


def failure_of(opening, **others):
    with pytest.raises(RunFailed) as failure:
        converse(opening, **others)
    return failure.value.reason


@pytest.mark.parametrize(
    ("ask", "performative"),
    [
        (Agent.request, "request"),
        (Agent.query, "query-ref"),
        (partial(Agent.query, whether=True), "query-if"),
    ],
)
def test_answers_refusals_and_silence_are_told_apart(ask, performative):
    verb = performative.split("-")[0]
    agents, run = play(
        {
            "i": Asker(lambda i: ask(i, list("abcde"), None, within=2, then=i.note)),
            "a": Scripted(**{verb: [(0, "agree"), (2, "inform")]}),
            "b": Scripted(**{verb: [(0, "refuse")]}),
            "c": Scripted(**{verb: [(0, "agree"), (1, "failure")]}),
            "d": Scripted(),
            "e": Scripted(**{verb: [(0, "inform")]}),
        }
    )
    expected = (2, ["e inform", "a inform"], ["b refuse", "c failure"], ("d",))
    assert agents["i"].gathered == [expected]
    assert agents["i"].handled == []
    assert rows(run, "performative", "reply_by")[0] == (performative, 2)


def test_an_agree_meets_the_deadline_and_the_result_may_follow():
    agents, _ = converse(
        lambda i: i.request("p", None, within=0, then=i.note),
        p=Scripted(request=[(0, "agree"), (7, "inform")]),
    )
    assert agents["i"].gathered == [(7, ["p inform"], [], ())]


def test_expect_puts_a_deadline_on_the_result_itself():
    def opening(i):
        i.request("p", None).expect("p", within=3, then=i.note)

    agents, run = converse(opening, p=Scripted(request=[(0, "agree"), (7, "inform")]))
    assert agents["i"].gathered == [(3, [], [], ("p",))]
    assert said(run)[-1] == "p inform i late"


def test_with_no_callback_answers_go_to_handlers_and_a_timeout_is_counted():
    agents, run = play(
        {
            "i": Asker(lambda i: i.request(["p", "q"], None, within=1)),
            "p": Scripted(request=[(0, "agree"), (0, "inform", 4)]),
            "q": Scripted(),
        }
    )
    assert agents["i"].handled == [(0, "agree", None), (0, "inform", number(4))]
    assert run.counts == {"timeout": 1}


def test_asking_nobody_still_calls_back_after_the_handler_returns():
    def opening(i):
        i.call_for_proposals([], None, then=i.note)
        assert i.gathered == []

    agents, run = converse(opening)
    assert (agents["i"].gathered, run.messages) == ([(0, [], [], ())], 0)


def test_a_late_agree_is_cancelled_once():
    agents, run = converse(
        lambda i: i.request("p", None, within=1, then=i.note),
        p=Scripted(request=[(2, "agree"), (5, "inform")], cancel=[(0, "inform")]),
    )
    assert agents["i"].gathered == [(1, [], [], ("p",))]
    assert agents["i"].handled == []
    assert said(run)[1:] == ["p agree i late", "i cancel p", "p inform i late", "p inform i late"]


def test_a_proposal_is_accepted_or_rejected():
    agents, _ = converse(
        lambda i: i.propose(["p", "q"], number(1), then=i.note),
        p=Scripted(propose=[(0, "reject-proposal")]),
        q=Scripted(propose=[(1, "accept-proposal")]),
    )
    assert agents["i"].gathered == [(1, ["q accept-proposal"], ["p reject-proposal"], ())]


def bidder(price, wait=0):
    return Scripted(cfp=[(wait, "propose", price)], accept=[(0, "inform")])


@pytest.mark.parametrize("winners", [0, 1, 2, 3])
def test_a_contract_net_has_any_number_of_winners_and_tells_the_rest(winners):
    def award(i, bids):
        bids.accept(sorted(bids, key=lambda bid: bid.content.value)[:winners], then=i.note)

    agents, _ = converse(
        lambda i: i.call_for_proposals(i.find(Scripted), None, then=partial(award, i)),
        c=bidder(3),
        a=bidder(1),
        b=bidder(2),
        no=Scripted(cfp=[(0, "refuse")]),
    )
    verdicts = ["accept-proposal"] * winners + ["reject-proposal"] * (3 - winners)
    assert [agents[name].heard for name in "abc"] == [["cfp", verdict] for verdict in verdicts]
    assert agents["no"].heard == ["cfp"]
    reports = [f"{name} inform" for name in "cab" if name in "abc"[:winners]]
    assert agents["i"].gathered == [(0, reports, [], ())]


@pytest.mark.parametrize("other_calls", [0, 200])
def test_a_late_bid_is_rejected_however_busy_the_bidder_is(other_calls):
    class Busy(Scripted):
        @on("request")
        def shelve(self, request):
            self.after(5, self.reply, request, "inform")

    def opening(i):
        i.call_for_proposals("slow", None, then=i.note)
        for _ in range(other_calls):
            i.after(1, i.request, "slow", None)

    agents, run = converse(opening, slow=Busy(cfp=[(2, "propose", 1)]))
    assert agents["i"].gathered == [(0, [], [], ("slow",))]
    assert agents["slow"].heard == ["cfp", "reject-proposal"]
    assert run.counts == {"late": 1}


def test_a_bid_with_its_own_deadline_lapses():
    class Impatient(Scripted):
        @on("cfp")
        def bid(self, call):
            self.reply(call, "propose", within=2)

    def decide_in(steps):
        def dither(i, bids):
            i.after(steps, lambda: bids.accept(bids[0], within=0, then=i.note))

        return converse(
            lambda i: i.call_for_proposals("p", None, then=partial(dither, i)),
            p=Impatient(accept=[(0, "inform")]),
        )

    agents, run = decide_in(2)
    assert (agents["i"].gathered, run.counts) == ([(2, ["p inform"], [], ())], {})
    agents, run = decide_in(3)
    assert agents["i"].gathered == [(3, [], [], ("p",))]
    assert run.counts == {"late": 1, "timeout": 1}


def haggle(i, iterated):
    def second(bids):
        bids.accept(bids[0], then=i.note)

    def first(bids):
        bids.call_again(bids[:2], number(0), then=second)

    i.call_for_proposals(i.find(Scripted), None, then=first, iterated=iterated)


def test_an_iterated_net_asks_a_shortlist_again():
    agents, _ = converse(partial(haggle, iterated=True), a=bidder(1), b=bidder(2), c=bidder(3))
    assert agents["a"].heard == ["cfp", "cfp", "accept-proposal"]
    assert agents["b"].heard == ["cfp", "cfp", "reject-proposal"]
    assert agents["c"].heard == ["cfp", "reject-proposal"]


def test_a_plain_net_cannot_ask_again():
    assert "i may not send cfp" in failure_of(partial(haggle, iterated=False), a=bidder(1))


class Ticker(Agent):
    def __init__(self, ticks):
        self.ticks = ticks

    def on_start(self):
        for tick in self.ticks:
            self.after(tick, self.publish, number(tick), number(tick % 2))

    @on("subscribe")
    def admit(self, subscription):
        self.reply(subscription, "agree")


def test_subscribers_hear_their_topic_or_everything():
    topics = {"odd": number(1), "even": number(0), "all": None}
    subscribers = {
        name: Asker(lambda i: i.subscribe("ticker", topics[i.name], within=0)) for name in topics
    }
    agents, _ = play({**subscribers, "ticker": Ticker([1, 2, 3])})
    heard = {name: [step for step, *_ in agents[name].handled[1:]] for name in topics}
    assert heard == {"odd": [1, 3], "even": [2], "all": [1, 2, 3]}


def subscribe_until(step, i):
    i.after(step, i.subscribe("ticker").cancel)


@pytest.mark.slow
def test_a_cancel_needs_no_handler_and_ends_a_subscription():
    agents, run = converse(partial(subscribe_until, 2), ticker=Ticker([1, 3]))
    assert agents["i"].handled == [(0, "agree", None), (1, "inform", number(1))]
    assert said(run)[-2:] == ["i cancel ticker", "ticker inform i"]


def test_news_that_crosses_a_cancel_is_not_handled_and_brings_no_second_cancel():
    agents, run = converse(partial(subscribe_until, 1), ticker=Ticker([1, 2]))
    assert agents["i"].handled == [(0, "agree", None)]
    assert said(run)[2:] == ["i cancel ticker", "ticker inform i", "ticker inform i late"]


def test_a_lost_cancel_is_repeated_until_the_news_stops():
    lost = {"network": {"loss": 1, "ids": ["i:2", "i:3"]}}
    _, run = converse(partial(subscribe_until, 1), lost, ticker=Ticker([2, 3, 4, 5, 6]))
    assert [line for line in said(run) if "cancel" in line] == [
        "i cancel ticker dropped",
        "i cancel ticker dropped",
        "i cancel ticker",
    ]
    assert run.table("messages")["step"].to_pylist()[-1] == 4


@pytest.mark.parametrize(
    ("ask", "verb", "last_word", "answers", "refusals"),
    [
        (Agent.request, "request", "inform", ["p inform"], []),
        (Agent.request, "request", "failure", [], ["p failure"]),
        (Agent.request, "request", "refuse", [], ["p refuse"]),
        (Agent.propose, "propose", "accept-proposal", ["p accept-proposal"], []),
        (Agent.propose, "propose", "reject-proposal", [], ["p reject-proposal"]),
    ],
)
def test_a_last_word_that_crosses_a_cancel_is_its_answer(ask, verb, last_word, answers, refusals):
    def opening(i):
        talk = ask(i, "p", None, then=pytest.fail)
        i.after(1, partial(talk.cancel, then=i.note))

    agents, run = converse(opening, p=Scripted(**{verb: [(1, last_word)]}))
    assert agents["i"].gathered == [(1, answers, refusals, ())]
    assert said(run)[1:] == ["i cancel p late", f"p {last_word} i"]


def test_a_cancel_can_fail_or_time_out():
    def opening(i):
        talk = i.request(["p", "q"], None)
        i.after(1, partial(talk.cancel, within=2, then=i.note))
        return talk

    agents, _ = play({"i": Asker(opening), "p": Scripted(cancel=[(0, "failure")]), "q": Scripted()})
    assert agents["i"].gathered == [(3, [], ["p failure"], ("q",))]
    assert agents["i"].talk.participants == ("p",)


def cancelled_in_vain(result, **asking):
    def opening(i):
        talk = i.request("p", None, **{"then": i.note, **asking})
        i.after(1, talk.cancel)

    return converse(opening, p=Scripted(request=result, cancel=[(0, "failure")]))


@pytest.mark.slow
@pytest.mark.parametrize("agreed", [[], [(0, "agree")], [(1, "agree")]], ids=str)
def test_after_a_refused_cancel_the_result_still_reaches_the_callback(agreed):
    agents, run = cancelled_in_vain([*agreed, (3, "inform", 7)])
    assert agents["i"].gathered == [(3, ["p inform"], [], ())]
    assert trace.check(run) and trace.show(run)["outcome"].to_pylist() == ["done"]


def test_after_a_refused_cancel_the_result_reaches_a_handler_and_the_deadline_holds():
    agents, run = cancelled_in_vain([(3, "inform", 7)], then=None)
    assert (agents["i"].handled, run.counts) == ([(3, "inform", number(7))], {})
    agents, run = cancelled_in_vain([(5, "inform", 7)], within=2)
    assert (agents["i"].gathered, run.counts) == ([(2, [], [], ("p",))], {"late": 1})


def test_a_late_bid_is_told_why_and_a_handler_for_no_content_still_runs():
    class Slow(Agent):
        @on("cfp")
        def bid(self, call):
            self.after(2, self.reply, call, "propose")

        @on("reject-proposal")
        def rejected(self, verdict: Message[None]):
            self.reason = verdict.content.reason

    agents, _ = converse(lambda i: i.call_for_proposals("p", then=i.note), p=Slow())
    assert agents["p"].reason == "late"


@pytest.mark.parametrize(
    ("quorum", "gathered"),
    [
        (1, (1, ["a inform"], ["b refuse"], ("c", "d"))),
        (2, (2, ["a inform", "c inform"], ["b refuse"], ("d",))),
        (4, (3, ["a inform", "c inform", "d inform"], ["b refuse"], ())),
    ],
)
def test_a_callback_runs_once_at_its_quorum_and_refusals_do_not_count(quorum, gathered):
    scripts = {"a": (1, "inform"), "b": (0, "refuse"), "c": (2, "inform"), "d": (3, "inform")}
    agents, run = converse(
        lambda i: i.request(list(scripts), then=i.note, quorum=quorum),
        **{name: Scripted(request=[move]) for name, move in scripts.items()},
    )
    assert (agents["i"].gathered, agents["i"].handled) == ([gathered], [])
    assert trace.check(run)


def test_the_first_bid_can_be_taken_and_the_rest_are_rejected():
    def opening(i):
        i.call_for_proposals(["a", "b"], within=9, quorum=1, then=lambda bids: bids.accept(bids))

    bidder = partial(Scripted, cfp=[(0, "propose")], accept=[(0, "inform")])
    agents, run = converse(opening, a=bidder(), b=bidder())
    assert (agents["a"].heard[1:], agents["b"].heard[1:]) == (
        ["accept-proposal"],
        ["reject-proposal"],
    )
    assert trace.check(run)


VOTING = Protocol(
    "voting",
    [("start", "initiator", "request-vote", "asked"), ("asked", "participant", "vote", "voted")],
    performatives=["request-vote", "vote"],
)


class Voter(Agent):
    @on("request-vote")
    def vote(self, call):
        self.reply(call, *self.legal_moves(call)[1:])


@pytest.mark.parametrize("placement", ["local", "packed"])
def test_a_table_may_be_opened_by_name_and_have_performatives_of_its_own(placement, shared_ray):
    asker = Asker(lambda i: i.open("voting", ["a", "b"], "request-vote", then=i.note))
    run = comity.run(model_of({"i": asker, "a": Voter(), "b": Voter()}), placement=placement)
    assert said(run)[2:] == ["a vote i", "b vote i"]
    assert trace.show(run)["outcome"].to_pylist() == ["voted"]


def test_an_unknown_protocol_or_an_undeclared_performative_is_named():
    with pytest.raises(RunFailed, match="unknown protocol 'fipa-reqest'; did you mean 'fipa-req"):
        converse(lambda i: i.open("fipa-reqest", "p", "request"), p=Agent())
    with pytest.raises(comity.BadInput, match=r"declare it with performatives=\['shout'\]"):
        Protocol("loud", [("start", "initiator", "shout", "heard")])


def test_a_content_of_the_users_named_departed_is_not_the_runtimes_notice():
    class Departed(Content):
        pass

    class Train(Agent):
        @on("request")
        def go(self, request):
            self.reply(request, "failure", Departed())

    _, run = converse(lambda i: i.request("p", then=i.note), p=Train())
    assert trace.show(run)["outcome"].to_pylist() == ["failed"]


def test_no_handler_means_not_understood_which_ends_the_conversation():
    agents, run = converse(lambda i: i.request("p", number(1), then=i.note), p=Agent())
    assert agents["i"].gathered == [(0, [], ["p not-understood"], ())]
    assert "Agent has no handler for request with Number" in rows(run, "content")[1][0]


def test_a_network_duplicate_is_handled_once_within_a_protocol_and_twice_outside():
    def opening(i):
        i.send("p", "confirm")
        i.request("p", None, then=i.note)

    twice = {"network": {"duplication": 1}}
    agents, run = converse(opening, twice, p=Scripted(request=[(0, "inform")]))
    assert agents["p"].heard == ["confirm", "confirm", "request"]
    assert agents["i"].gathered == [(0, ["p inform"], [], ())]
    assert run.counts["duplicate"] == 2


def test_an_illegal_move_names_sender_conversation_state_and_legal_moves():
    reason = failure_of(
        lambda i: i.call_for_proposals("p", None, then=i.note), p=Scripted(cfp=[(0, "inform")])
    )
    assert reason.endswith(
        "p may not send inform in conversation i:1 (fipa-contract-net): its state is 'called', "
        "where the participant's legal moves are failure, not-understood, propose, refuse"
    )


@pytest.mark.parametrize(
    ("opening", "script", "problem"),
    [
        (lambda i: i.request("p", None), [(0, "inform"), (0, "inform")], "has ended"),
        (lambda i: i.request("p", None), [(0, "agree"), (1, "refuse")], "state is 'agreed'"),
        (lambda i: i.request("p", None), [(0, "infrom")], "did you mean 'inform'"),
        (lambda i: i.request("p", None).send("p", "inform"), [], "i may not send inform"),
        (lambda i: i.open(HAGGLING, "p", "inform"), [], "legal moves are request"),
        (lambda i: i.request("i", None), [], "with itself"),
        (lambda i: i.request("p", None, within=-1), [], "cannot be negative"),
    ],
)
def test_misuse_fails_the_run_with_its_cause(opening, script, problem):
    assert problem in failure_of(opening, p=Scripted(request=script))


def test_with_the_check_off_an_illegal_move_is_counted_and_not_handled():
    agents, run = converse(
        lambda i: i.request("p", None),
        {"check_protocols": False},
        p=Scripted(request=[(0, "propose"), (0, "inform")]),
    )
    assert run.counts == {"late": 1, "violation": 1}
    assert agents["i"].handled == [(0, "inform", None)]


HAGGLING = Protocol(
    "haggling",
    [
        ("start", "initiator", "request", "asked"),
        ("asked", "participant", "propose", "offered"),
        ("asked", "participant", "cancel", "withdrawn"),
        ("offered", "initiator", "request", "asked"),
        ("offered", "initiator", "accept-proposal", "struck"),
    ],
)


def test_a_table_of_ones_own_is_played_with_open_and_reply():
    class Buyer(Agent):
        def on_start(self):
            self.open(HAGGLING, "seller", "request")

        @on("propose")
        def weigh(self, offer: Message[Number]):
            self.reply(offer, "request" if offer.content.value > 8 else "accept-proposal")

    class Seller(Scripted):
        @on("request")
        def give_way(self, request):
            self.script["price"] -= 1
            self.reply(request, "propose", number(self.script["price"]))

    agents, run = play({"buyer": Buyer(), "seller": Seller(price=11)})
    assert [verb for (verb,) in rows(run, "performative")] == [
        *["request", "propose"] * 3,
        "accept-proposal",
    ]
    assert not any(agent.open_conversations() for agent in agents.values())


def test_a_tables_own_cancel_is_not_answered_like_fipas():
    class Buyer(Agent):
        def on_start(self):
            self.open(HAGGLING, "seller", "request")

    _, run = play({"buyer": Buyer(), "seller": Scripted(request=[(0, "cancel")])})
    assert run.counts["not-understood"] == 1


@pytest.mark.parametrize(
    "finish", [lambda bids: bids.accept(None), lambda bids: bids.conversation.cancel()]
)
def test_finishing_a_call_to_nobody_leaves_the_next_conversation_alone(finish):
    def opening(i):
        i.call_for_proposals([], then=finish)
        i.request("p", within=5, then=i.note)

    agents, run = converse(opening, p=Scripted(request=[(2, "inform")]))
    assert (agents["i"].gathered, run.counts) == ([(2, ["p inform"], [], ())], {})


def test_results_may_follow_their_cancels_however_many_there_were():
    class Queue(Agent):
        @on("request")
        def shelve(self, request):
            self.after(5, self.reply, request, "inform")

    def opening(i):
        for _ in range(1100):
            i.after(1, i.request("p").cancel)

    assert converse(opening, p=Queue())[1].counts == {"late": 1100}


@pytest.mark.parametrize(
    ("then", "problem"),
    [
        (lambda bids: bids.content, "use answers[0].content"),
        (lambda bids: bids.accept(bids[0].sender), "the bids themselves, not 'p'"),
        (lambda bids: bids.accept(bids[0].content), "the bids themselves, not Number(value=1)"),
    ],
)
def test_mistaking_what_a_callback_is_given_says_what_to_use(then, problem):
    assert problem in failure_of(lambda i: i.call_for_proposals("p", then=then), p=bidder(1))


def test_replying_to_a_bidder_who_has_left_is_no_violation():
    def award(i, bids):
        i.after(3, i.reply, bids[0], "accept-proposal")

    asker = Asker(lambda i: i.call_for_proposals("p", then=partial(award, i)))
    agents, run = play({"i": asker, "p": bidder(1)}, leaves={"p": 1})
    assert [(step, verb) for step, verb, _ in agents["i"].handled] == [(1, "failure")]
    assert "i accept-proposal p dead-letter" in said(run)
    assert trace.check(run).ok
