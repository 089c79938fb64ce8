"""What the mechanisms that use the radio share: who raises a task, and how long answers take."""

from typing import Any

from ... import Content, Message
from ...environment.rescue.city import Junction, blocks_between
from ...environment.rescue.disaster import Incident
from ...environment.rescue.world import EPISODE, SIGHT, IncidentRow
from .responder import Responder


class Alarm(Content):
    """A task that somebody has found."""

    incident: IncidentRow


class Reception:
    """How slow the radio has been in this episode and the last. Nobody is told its settings."""

    def __init__(self) -> None:
        self.lags: dict[int, int] = {}

    def is_current(self, message: Message[Any], now: int) -> bool:
        """Note how long a message took, and say whether it is about this episode's disaster."""
        episode = now // EPISODE
        self.lags[episode] = max(self.lags.get(episode, 0), now - message.step)
        self.lags.pop(episode - 2, None)
        return message.step // EPISODE == episode

    def round_trip(self, now: int) -> int:
        """The steps to allow for a question and its answer."""
        episode = now // EPISODE
        return 2 * max(self.lags.get(episode, 0), self.lags.get(episode - 1, 0))


class RadioUser(Responder):
    """Raises each task that it is the nearest to see, unless its crew is already there."""

    def on_start(self) -> None:
        self.reception = Reception()
        super().on_start()

    def begin_episode(self) -> None:
        super().begin_episode()
        #: When it last raised each task, or heard it raised.
        self.raised: dict[tuple[Junction, str], int] = {}
        #: Its finds that nobody has taken on yet, which it raises again even out of sight.
        self.unplaced: dict[Junction, None] = {}

    def notice(self, incidents: list[Incident]) -> None:
        for incident in incidents:
            if incident.until and self.is_due(incident) and self.falls_to_me(incident):
                self.raise_task(incident)
        for place in list(self.unplaced):
            if self.is_due(self.known[place]):
                self.raise_task(self.known[place])

    def is_due(self, incident: Incident) -> bool:
        """Whether it is long enough since the task was last raised."""
        last = self.raised.get(incident[:2])
        pause = self.tactics.retry + self.reception.round_trip(self.now)
        return last is None or self.now - last >= pause

    def falls_to_me(self, incident: Incident) -> bool:
        """Whether the task lacks hands, and no rescuer in sight is nearer to it."""
        around = self.nearby_positions(Responder, reach=SIGHT) | {self.name: self.position}
        blocks = {name: blocks_between(at, incident.place) for name, at in around.items()}
        there = [name for name in around if not blocks[name]]
        hands = sum(self.trades[name] == incident.trade for name in there)
        return hands < incident.crew and min(sorted(blocks), key=blocks.__getitem__) == self.name

    def raise_task(self, incident: Incident) -> None:
        """Begin a mechanism for a task."""
        self.raised[incident[:2]] = self.now
        self.unplaced.pop(incident.place, None)

    def heeds(self, message: Message[Any]) -> bool:
        """Take note of a message by radio. False if it is left over from an earlier episode."""
        self.keep_up()
        return self.reception.is_current(message, self.now)

    def believe(self, incident: Incident) -> bool:
        """Take a task on another's word, unless it can see better. True if it now knows of it."""
        self.raised[incident[:2]] = self.now
        if blocks_between(self.position, incident.place) > SIGHT:
            self.known[incident.place] = incident
        return self.knows(incident)

    def knows(self, incident: Incident) -> bool:
        """Whether it believes that this place still needs this trade."""
        return incident.place in self.known and self.known[incident.place].trade == incident.trade

    def forget(self, incident: Incident) -> None:
        super().forget(incident)
        self.unplaced.pop(incident.place, None)

    def of_my_district(self, kind: type) -> list[str]:
        """Those of a class who are in range and whose call sign begins as this rescuer's does."""
        district = self.name.partition("-")[0]
        return [name for name in self.nearby(kind) if name.partition("-")[0] == district]

    def steps_left(self) -> int:
        """The steps from this one to the episode's last."""
        return EPISODE - 1 - self.now % EPISODE
