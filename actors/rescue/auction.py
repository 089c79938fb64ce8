"""The contract net: the finder of a task calls for bids, and awards it to the cheapest crew."""

from functools import partial
from typing import Any

from ... import Answers, Bids, Content, Message, on
from ...environment.rescue.city import Junction, blocks_between
from ...environment.rescue.disaster import WORK, Incident
from .radio import Alarm, RadioUser


class Tender(Content):
    """A bid: the steps until the bidder could be there, or -1 if it has the task already."""

    steps: int


class Contractor(RadioUser):
    """Both sides of the contract net. A winner does its contracts in the order of their awards."""

    def on_start(self) -> None:
        self.awards: dict[Junction, Message[Alarm]] = {}
        super().on_start()

    def begin_episode(self) -> None:
        for place in list(self.awards):
            self.account_for(place, "failure")
        super().begin_episode()

    def auction(self, incident: Incident) -> None:
        """Call for bids from those of the task's trade who are in range."""
        self.call_for_proposals(
            self.colleagues(incident.trade),
            Alarm(incident=incident),
            within=self.reception.round_trip(self.now),
            then=partial(self.award, incident, self.episode),
        )

    @on("cfp")
    def bid(self, call: Message[Alarm]) -> None:
        incident = Incident(*call.content.incident)
        if self.heeds(call):
            self.raised[incident[:2]] = self.now
            if (steps := self.quote(incident)) is not None:
                self.reply(call, "propose", Tender(steps=steps), within=self.steps_left())
                return
        self.reply(call, "refuse")

    def quote(self, incident: Incident) -> int | None:
        """What it would bid, or None if it is too busy or would come too late."""
        if incident.trade != self.trade or self.shunned.get(incident.place, 0) > self.now:
            return None
        if incident.place in self.duties or self.job == incident.place == self.position:
            return -1
        ahead = self.duties or ([self.position] if self.is_at_work() else [])
        steps, here = 0, self.position
        for place in ahead:
            steps, here = steps + blocks_between(here, place) + WORK[self.trade], place
        if len(ahead) >= self.tactics.load:
            return None
        if self.tactics.cost(incident, here, self.now + steps) is None:
            return None
        return steps + blocks_between(here, incident.place)

    def award(self, incident: Incident, episode: int, bids: Bids[Tender]) -> None:
        """Give the task to a whole crew, which may include this rescuer, or else to nobody."""
        self.keep_up()
        if episode != self.episode or not self.knows(incident):
            bids.accept(None)
            return
        offers = {bid.sender: bid.content.steps for bid in bids}
        if (own := self.quote(incident)) is not None:
            offers = {self.name: own} | offers
        crew = sorted(offers, key=offers.__getitem__)[: incident.crew]
        if len(crew) < incident.crew:
            crew, self.unplaced[incident.place] = [], None
        self.decided("award", place=incident.place, offers=offers, crew=crew)
        if self.name in crew:
            self.take_on(incident.place)
        bids.accept(
            [bid for bid in bids if bid.sender in crew],
            Alarm(incident=incident),
            within=self.steps_left(),
            then=partial(self.follow_up, incident, episode),
        )

    def follow_up(self, incident: Incident, episode: int, reports: Answers[Any]) -> None:
        """Raise the task again if a winner gave it up."""
        if episode == self.episode and self.knows(incident):
            if reports.refused:
                self.unplaced[incident.place] = None
            elif reports and blocks_between(self.position, incident.place):
                self.forget(incident)

    @on("accept-proposal")
    def sign(self, award: Message[Alarm]) -> None:
        incident = Incident(*award.content.incident)
        # It may have won another auction since it bid.
        able = self.heeds(award) and self.quote(incident) is not None and self.believe(incident)
        if able and incident.place not in self.awards:
            self.awards[incident.place] = award
            self.take_on(incident.place)
        else:
            self.reply(award, "inform" if able else "failure")

    @on("reject-proposal")
    def lose(self, rejection: Message[Any]) -> None:
        """A bid binds nobody, so there is nothing to undo."""

    def take_on(self, place: Junction) -> None:
        """Add a duty, after any work that it has begun."""
        if not self.duties and self.is_at_work():
            self.duties.append(self.position)
        if place not in self.duties:
            self.duties.append(place)

    def account_for(self, place: Junction, outcome: str) -> None:
        """Tell whoever awarded a task how it ended, if they are still in range."""
        if (award := self.awards.pop(place, None)) and award.sender in self.nearby():
            self.reply(award, outcome)

    def forget(self, incident: Incident) -> None:
        self.account_for(incident.place, "inform")
        super().forget(incident)

    def release(self, place: Junction) -> None:
        self.account_for(place, "failure")
        super().release(place)
