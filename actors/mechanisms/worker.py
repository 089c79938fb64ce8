"""The mechanisms model's agent: free, in charge of a cooperative task, or helping with one.

Any message may be lost, late or repeated. So a caller waits only as long as its patience, and the
world has the last word on who is free: it tells only free agents of a find or of another's call.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from msgspec.structs import asdict

from ... import Agent, Answers, Conversation, Message, on
from ...environment.tasks.news import (
    Abandon,
    Arrived,
    Decline,
    Found,
    Help,
    Hire,
    Resume,
    Settled,
    Sight,
    Take,
)
from ...learning import bidding, distances
from ...learning.mechanism_choice import (
    DECLINE,
    Mechanism,
    Opportunity,
    Strategy,
    check_team,
    checked_scores,
)
from .negotiation import (
    HIRING,
    SEALED,
    Award,
    Bid,
    Call,
    Negotiation,
    Pay,
    Round,
    closing_quotes,
    next_terms,
)

_DECLINE, _ABANDON, _RESUME, _ARRIVED = Decline(), Abandon(), Resume(), Arrived()
# Contents cannot change, so those that recur are made once.
_take, _call = lru_cache(1024)(Take), lru_cache(16_384)(Call)


@dataclass(frozen=True)
class Knowledge:
    """What every agent knows of its world from the start."""

    size: distances.Size
    mechanisms: tuple[Mechanism, ...]
    waiting_rate: float
    #: The range of the factor on each bid, or None for true bids.
    bid_noise: tuple[float, float] | None
    #: The steps to wait for an answer.
    patience: int = 0
    #: The steps after which a bidder may forget a conversation. None where no mail is lost.
    memory: int | None = None
    #: The name of each mechanism's negotiation.
    negotiations: tuple[str, ...] = ()


@dataclass
class Charge:
    """A cooperative task, from finding it to paying its helpers."""

    found: Opportunity
    action: int
    mechanism: Mechanism
    #: The reward rate at the call.
    rate: float
    negotiation: str
    talk: Conversation = field(init=False)
    #: The bids of each round, in a negotiation of the user's own.
    rounds: tuple[list[bidding.Quote], ...] = ()
    quotes: dict[str, bidding.Quote] = field(default_factory=dict)
    pay: dict[str, float] = field(default_factory=dict)
    due: int = 0
    #: The step in which the team became final.
    hired: int | None = None
    arrivals: list[Message[Arrived]] = field(default_factory=list)


class Worker(Agent):
    """Pursues its own tasks, takes charge of those it finds, and bids for others'."""

    def __init__(
        self, strategy: Strategy, knowledge: Knowledge, negotiations: Mapping[str, Negotiation]
    ) -> None:
        self.negotiations = negotiations
        self.strategy = strategy
        self.knowledge = knowledge
        self.mean_distance = distances.mean_distance(knowledge.size)
        self.born = 0
        self.sight: Message[Sight] | None = None
        self.charge: Charge | None = None
        #: The award that this agent is bound by.
        self.contract: Message[Award] | None = None
        self.arrived = False
        #: Its latest bid: the conversation, the chance of success, its price and that with noise.
        self.last_bid = ("", 0.0, 0.0, 0.0)
        #: The steps of its last find and its last commitment.
        self.found_in = self.committed_in = -1

    def on_start(self) -> None:
        self.born = self.now

    def tables(self) -> dict[str, Any]:
        return self.strategy.tables()

    def rate(self, news: Message[Found] | Message[Sight] | Message[Settled]) -> float:
        """The reward rate in the step that this news is from."""
        state = news.content
        age = news.step - self.born
        return bidding.reward_rate(state.total, state.specific_reward, age, self.mean_distance)

    @on("inform")
    def see(self, news: Message[Sight]) -> None:
        self.sight = news
        if self.contract or self.charge:
            self.be_free(news.step)

    def be_free(self, step: int) -> None:
        """Forget a contract that the world had ended by this step, though no message said so."""
        if self.committed_in < step:
            self.contract = None
        charge = self.charge
        if charge and charge.hired is not None and charge.hired < step:
            self.charge = None
            self.release(charge.talk, charge.talk.participants)

    # In charge

    @on("inform")
    def choose_mechanism(self, news: Message[Found]) -> None:
        if news.step != self.now or news.step == self.found_in:  # an offer holds for one step
            return
        self.found_in = news.step
        if self.contract or self.charge:
            self.be_free(news.step)
            if self.contract or self.charge:
                self.act(_DECLINE)
                return
        task, size = news.content, self.knowledge.size
        found = Opportunity(
            news.step,
            task.at,
            task.reward,
            task.helpers,
            self.rate(news),
            task.specific_reward / self.mean_distance,
            distances.ave_dist(task.at, size),
            distances.ave_dev(task.at, size),
        )
        scores = checked_scores(self.strategy, found, len(self.knowledge.mechanisms))
        action = scores.index(max(scores))
        if self.tracing:
            self.decided("mechanism", action=action, scores=scores, **asdict(found))
        if action == DECLINE:
            self.strategy.learn(found, action, -found.rate * found.ave_dist)
            self.act(_DECLINE)
            return
        set_up, success = mechanism = self.knowledge.mechanisms[action - 1]
        negotiation = self.knowledge.negotiations[action - 1]
        self.charge = Charge(found, action, mechanism, found.rate, negotiation)
        self.act(_take(set_up=set_up, success=success))
        self.when_quiet(self.call_for_bids, self.charge, after=set_up)

    def call_for_bids(self, charge: Charge, call: Call | None = None) -> None:
        if self.sight and self.sight.step == self.now:
            charge.rate = self.rate(self.sight)
        if charge.negotiation == SEALED:
            call = _call(at=charge.found.cell, success=charge.mechanism.success)
        elif call is None:
            call = self.next_round(charge)
        within, then = self.knowledge.patience, partial(self.weigh_bids, charge)
        charge.talk = self.open(
            HIRING, self.find(Worker), "propose", call, within=within, then=then
        )

    def next_round(self, charge: Charge) -> Round | None:
        name, found, success = charge.negotiation, charge.found, charge.mechanism.success
        terms = next_terms(self.negotiations[name], found, charge.rounds)
        if terms is None:
            return None
        return Round(at=found.cell, success=success, negotiation=name, terms=terms)

    def weigh_bids(self, charge: Charge, bids: Answers[Bid]) -> None:
        charge.quotes = quotes = {
            bid.sender: (bid.sender, bid.content.price, bid.content.distance) for bid in bids
        }
        if charge.negotiation != SEALED:
            charge.rounds += (list(quotes.values()),)
            call, negotiation = self.next_round(charge), self.negotiations[charge.negotiation]
            charge.quotes = {} if call else closing_quotes(negotiation, charge.found, quotes)
            if losers := [name for name in quotes if name not in charge.quotes]:
                charge.talk.send(losers, "reject-proposal")
            if call:
                self.call_for_bids(charge, call)
                return
        self.strategy.see_bids(charge.found, charge.quotes.values())
        self.award(charge, [])

    def award(self, charge: Charge, committed: list[str]) -> None:
        talk, rate, waiting_rate = charge.talk, charge.rate, self.knowledge.waiting_rate
        quotes = charge.quotes.values()
        team = self.strategy.team(charge.found, charge.mechanism, quotes, rate, waiting_rate)
        if team is not None:
            check_team(self.strategy, team, charge.quotes, charge.found.helpers)
        hiring = team is not None and team.surplus > 0
        if self.tracing:
            best = team and asdict(team)
            self.decided("team", hiring=hiring, best=best, bids=[*quotes], rate=rate)
        charge.pay = team.pay if team and hiring else {}
        if released := [name for name in committed if name not in charge.pay]:
            self.release(talk, released)
            for name in released:
                del charge.quotes[name]
        if team and hiring:
            charge.due = self.now + max(team.longest, 1)
            award = Award(due=charge.due, waiting_rate=waiting_rate)
            then = partial(self.confirm, charge)
            within = self.knowledge.patience
            talk.send(charge.pay, "accept-proposal", award, within=within, then=then)
            return
        if charge.quotes:
            talk.send(charge.quotes, "reject-proposal")
        self.strategy.learn(charge.found, charge.action, -rate * charge.mechanism.set_up)
        self.charge = None
        self.act(_ABANDON)

    def release(self, talk: Conversation, helpers: Iterable[str]) -> None:
        talk.send(helpers, "cancel", within=self.knowledge.memory)

    def confirm(self, charge: Charge, agreed: Answers[None]) -> None:
        if len(agreed) < len(charge.pay):
            for name in (*agreed.silent, *(refusal.sender for refusal in agreed.refused)):
                del charge.quotes[name]
            charge.arrivals.clear()  # those who are awarded again will report again
            self.award(charge, [answer.sender for answer in agreed])
            return
        if len(charge.quotes) > len(charge.pay):
            others = [name for name in charge.quotes if name not in charge.pay]
            charge.talk.send(others, "reject-proposal")
        charge.hired = self.now
        self.act(Hire(due=charge.due, pay=tuple(charge.pay.items())))

    @on("inform")
    def settle(self, news: Message[Settled]) -> None:
        charge = self.charge
        if charge is None or charge.hired is None or news.step <= charge.hired:
            return
        self.charge = None
        cost = self.rate(news) * (news.step - charge.found.step)
        self.strategy.learn(charge.found, charge.action, news.content.kept - cost)
        tell_pay = partial(self.tell_pay, charge, news.content.helpers_paid)
        tell_pay(charge.arrivals)
        charge.talk.expect(charge.pay, within=self.knowledge.patience, then=tell_pay)

    def tell_pay(self, charge: Charge, paid: bool, arrivals: list[Message[Arrived]]) -> None:
        """Tell the helpers who have reported, and not left since, what the world paid them."""
        present = charge.talk.participants
        for arrival in arrivals:
            if arrival.sender in present:
                amount = charge.pay[arrival.sender] if paid else 0.0
                self.reply(arrival, "inform", Pay(amount=amount))

    # Helping

    @on("propose")
    def hear_call(self, call: Message[Call]) -> None:
        now, sight = self.now, self.sight
        if sight and sight.step == now:
            self.bid(call, sight)
        elif call.step < now <= call.step + self.knowledge.patience and not self.charge:
            then = partial(self.bid_after_looking, call)
            self.query("environment", None, within=self.knowledge.patience, then=then)
        else:
            self.reply(call, "refuse")

    def bid_after_looking(self, call: Message[Call], seen: Answers[Sight]) -> None:
        if seen:
            self.see(seen[0])
            self.bid(call, seen[0])
        else:
            self.reply(call, "refuse")

    def bid(self, call: Message[Call], sight: Message[Sight]) -> None:
        if self.charge or self.contract:
            self.reply(call, "refuse")
            return
        state, task, success = sight.content, call.content.at, call.content.success
        deviation = distances.deviation(state.at, task, state.goal)
        rate, own_rate = self.rate(sight), state.specific_reward / self.mean_distance
        price = asked = self.strategy.bid(rate, own_rate, deviation, success)
        if self.knowledge.bid_noise:
            price *= self.rng.uniform(*self.knowledge.bid_noise)
        offered: float | None = price
        if type(heard := call.content) is Round:
            offered = self.negotiations[heard.negotiation].bid(dict(heard.terms), price)
        if self.tracing:
            self.decided("bid", price=offered, asked=asked, deviation=deviation, rate=rate)
        if offered is None:
            self.reply(call, "refuse")
            return
        self.last_bid = (call.conversation, success, asked, offered)
        bid = Bid(price=offered, distance=distances.distance(state.at, task))
        self.reply(call, "bid", bid, within=self.knowledge.memory)

    @on("accept-proposal")
    def commit(self, award: Message[Award]) -> None:
        if self.contract is None or self.contract.conversation != award.conversation:
            if self.contract or self.charge or self.now > award.step + self.knowledge.patience:
                self.reply(award, "failure")
                return
            self.act(Help(leader=award.sender))
            self.committed_in, self.arrived = self.now, False
        self.contract = award
        self.reply(award, "agree", within=self.knowledge.memory)
        if self.arrived:
            self.reply(award, "inform", _ARRIVED, within=self.knowledge.memory)

    @on("inform")
    def arrive(self, news: Message[Arrived]) -> None:
        """The world tells a helper that it has arrived, and the helper tells its leader."""
        if news.protocol is not None:
            if self.charge and self.charge.pay and self.charge.talk.id == news.conversation:
                self.charge.arrivals.append(news)
        elif self.contract and not self.arrived:
            self.arrived = True
            self.reply(self.contract, "inform", _ARRIVED, within=self.knowledge.memory)

    @on("inform")
    def take_pay(self, pay: Message[Pay]) -> None:
        if self.contract and self.contract.conversation == pay.conversation:
            self.contract = None
        conversation, success, asked, price = self.last_bid
        if conversation == pay.conversation:
            self.strategy.be_paid(success, asked, min(price, pay.content.amount))

    @on("cancel", "failure")
    def be_released(self, release: Message[Any]) -> None:
        if self.contract and self.contract.conversation == release.conversation:
            self.contract = None
            self.act(_RESUME)
        if release.performative == "cancel":
            self.reply(release, "inform")
