"""The planning learner's individual layer: a taxi that asks only when it is surprised."""

from collections.abc import Mapping
from typing import Any

from ... import Answers, Message, on
from ...environment.episodic import Do, Observed
from ...environment.taxi.maze import MOVES, Cell
from ...learning.errands import PICK, Errands, Fact, errand, served
from ...learning.itineraries import best_schedule
from ...learning.roads import Roads
from .briefings import Itinerary, Situation, Stop, itinerary_of
from .player import Player
from .reports import Charter, Poll


class PlanningTaxi(Player):
    """Learns the roads and the errands, and follows an itinerary for as long as it holds.

    It is given the sites' cells and the compass, but not the walls or the passengers' sites.
    """

    def __init__(self, number: int, sites: Mapping[str, Cell], charter: Charter) -> None:
        super().__init__(charter)
        self.number = number
        self.sites = list(sites)
        self.roads = Roads(MOVES, sites)
        self.errands = Errands(len(sites))
        #: The facts that the dispatcher is known to have, and those in the request that is out.
        self.shared: set[Fact] = set()
        self.sharing: tuple[Fact, ...] = ()
        self.stops: list[Stop] = []
        self.until = 0
        #: The step in which the itinerary was made.
        self.planned_in = -1
        #: Its action since the newest observation.
        self.did: str | None = None

    def on_start(self) -> None:
        self.roads.recount()  # the tables may have been filled from an earlier run

    def tables(self) -> dict[str, Any]:
        roads = self.roads
        return {"worked": roads.worked, "failed": roads.failed, "errands": self.errands.facts}

    @property
    def cell(self) -> Cell:
        return _cell(self.seen)

    def take_step(self, before: Observed | None, steps: int) -> None:
        seen, did, self.did = self.seen, self.did, None
        doubt, option_ended = None, False
        if before is None:
            self.stops, doubt = [], "a new episode"
        elif did is not None:
            doubt, option_ended = self.learn(before, did, steps)
        if seen.over:
            return
        if seen.parked:
            news = self.errands.learn_parking(self.number, seen.observation[2:])
            doubt, option_ended = "parked" if news and self.stops else None, False
        elif self.asking is not None:
            return
        else:
            doubt = doubt or self.flaw()
        if doubt is None and option_ended and self.charter.kappa == 0 and self.charter.levels:
            doubt = "kappa is 0"
        if doubt is not None or option_ended:
            alone = doubt is None or not self.charter.levels
            self.count_decision(alone)
            self.decided("regulation", alone=alone, doubt=doubt)
        if doubt is None:
            self.drive()
        elif self.charter.levels:
            situation = self.situation()
            self.sharing = situation.facts
            self.ask(situation, self.take_answer)
        else:
            self.plan_alone()

    def learn(self, before: Observed, did: str, steps: int) -> tuple[str | None, bool]:
        """Learn from its last action. Give any surprise in it, and whether an option ended."""
        if did in MOVES:
            wall = self.roads.learn(_cell(before), did, self.cell)
            arrived = bool(self.stops) and self.cell == self.roads.sites[self.stops[0].site]
            return "a wall" if wall else None, arrived
        stop = self.stops.pop(0)
        was, now = before.observation[2:], self.seen.observation[2:]
        if steps > 1:  # whoever is in another taxi by now may have gone before this one acted
            was = tuple(
                [a if abs(b) == self.number + 1 else b for a, b in zip(was, now, strict=True)]
            )
        if self.cell == _cell(before):
            self.errands.learn(self.number, self.sites.index(stop.site), did, was, now)
        foreseen = now[stop.passenger] == served(was, stop.passenger, self.number)[stop.passenger]
        return None if foreseen else f"{did} did not serve passenger {stop.passenger}", True

    def flaw(self) -> str | None:
        """What makes the itinerary useless, if anything does."""
        if not self.stops:
            return "the others are overdue" if self.now >= self.until else None
        statuses = self.seen.observation[2:]
        for place, stop in enumerate(self.stops):
            can_tell = place == 0 or stop.action == PICK
            if can_tell and errand(statuses[stop.passenger], self.number) != stop.action:
                return f"passenger {stop.passenger} needs no {stop.action}"
        return None

    def drive(self) -> None:
        """Take this step's action, in place of any that an earlier itinerary led to."""
        action = None
        if self.stops and not (self.seen.parked or self.seen.over or self.flaw()):
            stop = self.stops[0]
            if self.cell != self.roads.sites[stop.site]:
                action = self.roads.move_towards(self.cell, stop.site, self.rng)
            elif self.now >= (stop.not_before or 0):
                action = stop.action
        if action != self.did:
            self.did = action
            self.act(Do(action=action))

    def take_answer(self, answers: Answers[Itinerary]) -> None:
        if not self.is_awaited(answers):
            return
        if answers:
            self.shared.update(self.sharing)
            self.take_itinerary(answers[0])
        else:
            self.count_unanswered(answers)
            self.plan_alone()

    @on("inform")
    def take_itinerary(self, message: Message[Itinerary]) -> None:
        if message.content.episode == self.episode and message.step > self.planned_in:
            self.follow(message.content, message.step)

    def plan_alone(self) -> None:
        """Plan as if no other taxi would fetch anybody."""
        driver = self.situation().driver(self.number)
        events = best_schedule(self.errands, [driver], self.seen.observation[2:])
        self.decided("schedule", events=[event._asdict() for event in events])
        self.follow(itinerary_of(self.number, events, self.sites, self.episode, self.now), self.now)

    def follow(self, itinerary: Itinerary, planned_in: int) -> None:
        self.stops, self.until, self.planned_in = list(itinerary.stops), itinerary.until, planned_in
        self.drive()

    def answer_poll(self, poll: Message[Poll]) -> None:
        self.reply(poll, "inform", self.situation())

    def situation(self) -> Situation:
        roads = self.roads
        return Situation(
            episode=self.episode,
            observation=self.seen.observation,
            parked=self.seen.parked,
            stops=tuple(self.stops),
            travel=tuple(
                tuple([roads.steps(cell, site) for site in self.sites])
                for cell in (*roads.sites.values(), self.cell)
            ),
            facts=tuple([fact for fact in self.errands.listed() if fact not in self.shared]),
        )


def _cell(seen: Observed) -> Cell:
    return seen.observation[0], seen.observation[1]
