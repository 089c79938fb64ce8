"""The individual layer: an agent that learns over its own hierarchy of options."""

from typing import Any

from ... import Answers, Message
from ...environment.episodic import Do, Observed
from ...learning.cvi import IND_OP
from ...learning.options import Option, OptionLearner
from .player import Player
from .reports import COLLECTIVE, Ask, Charter, Decision, Poll, Report, Status


class Member(Player):
    """Decides, option by option, whether to choose alone or to ask the collective layer."""

    def __init__(self, root: Option, charter: Charter) -> None:
        super().__init__(charter)
        self.learner = OptionLearner(root, charter.alpha, charter.gamma)
        #: By level: the discounted reward since the last report, and that report's step.
        self.unreported: dict[int, tuple[float, int]] = {}
        self.last_ask = Ask(level=0)
        #: The levels at which it has asked in vain since its last report.
        self.unanswered_at: set[int] = set()
        self.reports = 0
        self.actions = {name: Do(action=name) for name in root.primitives()}

    def tables(self) -> dict[str, Any]:
        return {name: table.rows for name, table in self.learner.tables.items()}

    def take_step(self, before: Observed | None, steps: int) -> None:
        seen, charter, learner, now = self.seen, self.charter, self.learner, self.now
        if before is None:
            self.unreported = dict.fromkeys(charter.levels, (0.0, now))
            learner.running.clear()  # only if the end of the last episode was never heard
        else:
            for level, (reward, since) in self.unreported.items():
                discount = charter.gamma ** max(0, now - since - 1)
                self.unreported[level] = (reward + discount * seen.reward, since)
        halted, was_busy = seen.parked or seen.over, bool(learner.running)
        learner.step(seen.observation, seen.reward, halted, self.learning)
        if halted:
            self.asking = None
            for level in charter.levels if was_busy else ():
                self.send(COLLECTIVE, "inform", self.report(level))
        elif self.asking is None or len(learner.running) + 1 != self.last_ask.level:
            self.decide()

    def decide(self, reported: int = 0) -> None:
        """Choose down the hierarchy, until an action is reached or the collective must answer."""
        learner = self.learner
        self.asking = None
        while (chooser := learner.chooser).choices:
            level = len(learner.running) + 1
            values = learner.offered(self.seen.observation)
            if level in self.charter.levels:
                if level != reported:
                    self.send(COLLECTIVE, "inform", self.report(level))
                alone = self.goes_alone(chooser, values)
                if not alone or self.charter.termination == "all":
                    self.last_ask = Ask(level=level, alone=alone)
                    self.ask(self.last_ask, self.follow)
                    return
                values = _individual(chooser, values)
            self.choose(chooser, values)
        self.act(self.actions[chooser.name])

    def goes_alone(self, chooser: Option, values: dict[str, float]) -> bool:
        """Apply the regulatory rule."""
        individual = _individual(chooser, values)
        if len(individual) in (0, len(values)):
            self.count_decision(bool(individual))
            return bool(individual)
        best = max(value for name, value in values.items() if name not in individual)
        return self.regulate(best, max(individual.values()))

    def choose(self, chooser: Option, values: dict[str, float]) -> None:
        """Begin one of these choices, by this agent's own table."""
        self.learner.begin(self.pick(chooser, values), self.seen.observation)

    def follow(self, answers: Answers[Decision]) -> None:
        """Take the collective's answer. With none that fits, choose alone among all options."""
        if not self.is_awaited(answers):
            return
        if answers.refused and answers.refused[0].performative == "refuse":
            return  # told to wait for the others
        option, chooser = answers[0].content.option if answers else None, self.learner.chooser
        values = self.learner.values(chooser, self.seen.observation)
        if option is not None and option in values:
            self.learner.begin(option, self.seen.observation)
        elif (option == IND_OP or self.last_ask.alone) and (
            individual := _individual(chooser, values)
        ):
            self.choose(chooser, individual)
        else:
            self.count_unanswered(answers)
            self.unanswered_at.add(self.last_ask.level)
            self.choose(chooser, values)
        self.decide()

    def answer_poll(self, poll: Message[Poll]) -> None:
        level, learner = poll.content.level, self.learner
        interrupted = self.charter.termination == "any" and len(learner.running) >= level
        if interrupted:
            learner.end_below(level - 1, self.seen.observation, False, self.learning)
        self.reply(poll, "inform", self.report(level))
        if interrupted:
            self.decide(reported=level)

    def report(self, level: int) -> Report:
        """This agent's state at a level. Its reward there is counted afresh from now."""
        seen, learner = self.seen, self.learner
        running = learner.running
        status: Status = "idle"
        components = {IND_OP: 0.0}
        if seen.parked:
            status = "parked"
        elif len(running) >= level:
            status, option = "under way", running[level - 1].option
            components = {
                option.name if option.collective else IND_OP: learner.value_at_start(level)
            }
        elif len(running) == level - 1 and (chooser := learner.chooser).choices and not seen.over:
            status = "free"
            values = learner.values(chooser, seen.observation)
            components = {n: value for n, value in values.items() if chooser.choices[n].collective}
            if len(components) < len(values):
                components[IND_OP] = max(_individual(chooser, values).values())
        reward, _ = self.unreported[level]
        self.unreported[level] = (0.0, self.now)
        unanswered = level in self.unanswered_at
        self.unanswered_at.discard(level)
        self.reports += 1
        return Report(
            level=level,
            number=self.reports,
            observation=seen.observation,
            context=tuple([above.option.name for above in running[: level - 1]]),
            reward=reward,
            status=status,
            episode=seen.episode,
            over=seen.over,
            components=tuple(components),
            advice=tuple(components.values()) if self.charter.advice else (),
            unanswered=unanswered,
        )


def _individual(chooser: Option, values: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in values.items() if not chooser.choices[name].collective}
