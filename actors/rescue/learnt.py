"""Learning which mechanism to use, by the rule of Excelente-Toledo and Jennings."""

from typing import Any

from ... import Content, Message, on
from ...environment.rescue.city import Junction, corner_of
from ...environment.rescue.disaster import Incident
from ...environment.rescue.world import EPISODE, Debriefing
from ...learning import MechanismChooser
from ...learning.q_learning import epsilon_greedy
from .radio import RadioUser

MECHANISMS = ("alone", "auction", "local-search", "collective")
#: A radio is lossy if it brings less than this share of the district's lessons.
_CLEAR = 0.8


class Lessons(Content):
    """The state of a rescuer's radio, and each mechanism that it used with what that brought."""

    state: str
    outcomes: tuple[tuple[str, float], ...]


class Apprentice(RadioUser):
    """Chooses a mechanism for each find, and learns from the debriefing how well that went.

    One rescuer finds too few tasks to learn much. So as an episode opens, all those of a district
    radio their outcomes to each other. How many of these arrive, and how late, is the state.
    """

    durable: tuple[str, ...] = ("chooser",)
    chooser: MechanismChooser[str] | None = None

    def on_start(self) -> None:
        super().on_start()
        #: The mechanism and the step of each find, until the debriefing.
        self.finds: dict[tuple[Junction, str], tuple[str, int]] = {}
        self.expected = self.received = 0
        #: The state as the last episode ended, when no lessons were still on their way.
        self.reckoned = self.radio_state()
        if self.chooser and self.now == 0:
            self.teach(())

    def tables(self) -> dict[str, Any]:
        return self.chooser.tables() if self.chooser else {}

    def radio_state(self) -> str:
        """What it has observed of its radio."""
        lossy = self.received < _CLEAR * self.expected
        slow = self.reception.round_trip(self.now) > 0
        return f"{'lossy' if lossy else 'clear'} and {'slow' if slow else 'quick'}"

    def pick(self, chooser: MechanismChooser[str], incident: Incident) -> str:
        """The mechanism for a task. It keeps to its choice if it has to raise the task again."""
        if incident[:2] not in self.finds:
            state = self.reckoned
            scores = chooser.scores(state, reward=1.0)
            mechanism = chooser.choose(state, reward=1.0)
            if self.rng.random() < self.tactics.mixing:
                mechanism = epsilon_greedy(scores, 0.0, self.rng)
            self.finds[incident[:2]] = mechanism, self.now
            self.decided("mechanism", chosen=mechanism, radio=state, **scores)
        return self.finds[incident[:2]][0]

    def review(self, debriefing: Message[Debriefing]) -> None:
        if self.chooser is None or debriefing.copy:
            return
        finished = {(place, trade): step for place, trade, step in debriefing.content.finished}
        weight = self.tactics.solidarity
        outcomes = []
        for task, (mechanism, found) in self.finds.items():
            if corner_of(task[0]) == self.corner:
                speed = 1 - max(finished[task] - found, 0) / EPISODE if task in finished else 0
                outcomes.append(
                    (mechanism, (1 - weight) * speed + weight * debriefing.content.saved)
                )
        self.finds.clear()
        self.teach(tuple(outcomes))

    def teach(self, outcomes: tuple[tuple[str, float], ...]) -> None:
        """Learn from its own outcomes, and tell them to those of its district who are in range."""
        self.reckoned = self.radio_state()
        lessons = Lessons(state=self.reckoned, outcomes=outcomes)
        self.study(lessons)
        if others := self.of_my_district(RadioUser):
            self.expected += len(others)
            self.send(others, "inform", lessons)

    @on("inform")
    def take_lessons(self, message: Message[Lessons]) -> None:
        self.heeds(message)
        if not message.copy:
            self.received += 1
            self.study(message.content)

    def study(self, lessons: Lessons) -> None:
        """Take some outcomes into its table."""
        if self.chooser:
            for mechanism, reinforcement in lessons.outcomes:
                self.chooser.learn(lessons.state, mechanism, reinforcement)
