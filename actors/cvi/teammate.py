"""The individual layer under state abstraction: an agent that works on its share of the tasks."""

from functools import partial
from math import inf
from typing import Any, NamedTuple

from ... import Answers, Message, on
from ...environment.episodic import Do, Observed
from ...learning.maxq import Completion, Prospect, StepLearner
from ...learning.options import Observation, Option
from ...learning.teamwork import Share
from .player import Player
from .reports import COLLECTIVE, Charter, Poll
from .shares import IDLE_STEPS, Assignment, Standing, Workload


class Begun(NamedTuple):
    """A choice of the root's, and the situation in which it was made."""

    option: str
    share: Share
    observation: Observation
    prospect: Prospect


class Teammate(Player):
    """Decides, option by option, whether to go on alone or to ask the collective layer."""

    prospect: Prospect

    def __init__(self, root: Option, work: Workload, charter: Charter) -> None:
        super().__init__(charter)
        self.work = work
        self.learner = StepLearner(root, charter.alpha)
        self.completion = Completion(charter.alpha)
        self.share: Share = ()
        self.begun: Begun | None = None
        #: The steps in which it last acted, last decided alone, and last reported.
        self.acted_in = self.alone_in = self.reported_in = -1
        #: When the assignment that it goes by was sent.
        self.assigned_at = (-1, -1)

    def tables(self) -> dict[str, Any]:
        tables = {name: table.rows for name, table in self.learner.tables.items()}
        tables |= {f"{name} proven": table.rows for name, table in self.learner.proven.items()}
        return {**tables, "completion": self.completion.table.rows}

    @property
    def learns(self) -> bool:
        """Whether this step's outcome counts: not in the greedy episode, nor when cut by a cap."""
        return self.learning and not (self.seen.over and self.prospect.tasks)

    def take_step(self, before: Observed | None, steps: int) -> None:
        seen, learner = self.seen, self.learner
        halted, had_work = seen.parked or seen.over, bool(self.share)
        if before is None:
            self.share, self.begun = (), None
            learner.cautious = not self.learning
            learner.running.clear()  # only if the end of the last episode was never heard
        else:
            learner.advance(before.observation, seen.observation, halted, self.learning)
        outlook = learner.outlook(seen.observation)
        self.prospect = prospect = self.work.prospect(self.name, seen.observation, outlook)
        self.share = () if halted else prospect.left_of(self.share)
        ended = self.close_option()
        if ended and self.learns:
            self.completion.learn(ended.prospect, ended.share, ended.option, prospect, seen.parked)
        if halted:
            self.asking = None
            if had_work and self.charter.levels:
                self.send(COLLECTIVE, "inform", self.standing(ended))
        elif self.begun:
            self.carry_on()
        elif self.asking is None and (
            had_work
            or before is None
            or before.parked
            or not self.charter.levels
            or self.now >= self.reported_in + IDLE_STEPS
        ):
            self.decide(ended)

    def close_option(self) -> Begun | None:
        """Drop an option that serves none of its tasks any more. Give one that has ended."""
        begun = self.begun
        if begun is None:
            return None
        if self.learner.running:
            if begun.option not in self.prospect.options(self.share):
                self.drop_option()
            return None
        self.begun = None
        return begun

    def drop_option(self) -> None:
        self.learner.running.clear()
        self.begun = None

    def decide(self, ended: Begun | None) -> None:
        """Apply the regulatory rule to the options that serve this agent's share."""
        if not self.charter.levels:
            self.take_tasks_alone()
            return
        values = self.completion.values(self.prospect, self.share)
        own = {} if ended and self.strayed(ended) else self.individual(values)
        best = max((value for name, value in values.items() if name not in own), default=-inf)
        if self.regulate(best, max(own.values(), default=-inf)):
            self.alone_in = self.now
            self.send(COLLECTIVE, "inform", self.standing(ended))
            self.choose(own)
        else:
            self.ask(self.standing(ended), self.follow)

    def strayed(self, ended: Begun) -> bool:
        """Whether its last action may have taken on a task that is not in its share."""
        if self.learner.root.choices[ended.option].collective:
            return False
        before, now = ended.prospect.tasks, self.prospect.tasks
        return any(now[n] != before.get(n) for n in self.prospect.open if n not in ended.share)

    def individual(self, values: dict[str, float]) -> dict[str, float]:
        choices = self.learner.root.choices
        return {name: value for name, value in values.items() if not choices[name].collective}

    def take_tasks_alone(self) -> None:
        """With no collective to ask, keep its share, or else take the task that it can do first."""
        if not self.share and self.prospect.open:
            worth = partial(self.completion.worth, self.prospect)
            self.share = max([(task,) for task in self.prospect.open], key=worth)
        self.choose(self.completion.values(self.prospect, self.share))

    def follow(self, answers: Answers[Assignment]) -> None:
        if not self.is_awaited(answers):
            return
        if answers:
            self.take_assignment(answers[0])
        else:
            self.count_unanswered(answers)
            if self.begun is None:
                self.take_tasks_alone()

    @on("inform")
    def take_assignment(self, message: Message[Assignment]) -> None:
        """Take a share. The collective also sends one unasked, when it moves a task."""
        given, seen, sent = message.content, self.seen, (message.step, message.round)
        if given.episode != self.episode or seen.parked or seen.over or sent <= self.assigned_at:
            return
        self.assigned_at = sent
        self.share = self.prospect.left_of(self.work.share(given.tasks))
        if self.acted_in < self.now <= self.done_by or self.alone_in == self.now:
            return  # its action stands, and it goes by the new share after that
        if self.begun and self.begun.option == given.option:
            return
        self.drop_option()
        values = self.completion.values(self.prospect, self.share)
        if given.option in values:
            self.begin(given.option)
        elif values:
            self.choose(self.individual(values) or values)
        elif self.acted_in == self.now:
            self.act(Do(action=None))

    def choose(self, values: dict[str, float]) -> None:
        if values:
            self.begin(self.pick(self.learner.root, values))

    def begin(self, option: str) -> None:
        self.begun = Begun(option, self.share, self.seen.observation, self.prospect)
        self.learner.begin(option, self.seen.observation)
        self.carry_on()

    def carry_on(self) -> None:
        """Choose down the hierarchy, until an action is reached."""
        learner, observation = self.learner, self.seen.observation
        while (chooser := learner.chooser).choices:
            learner.begin(self.pick(chooser, learner.offered(observation)), observation)
        self.acted_in = self.now
        self.act(Do(action=chooser.name))

    def answer_poll(self, poll: Message[Poll]) -> None:
        self.reply(poll, "inform", self.standing(None))

    def standing(self, ended: Begun | None) -> Standing:
        seen, outlook = self.seen, self.prospect.outlook
        self.reported_in = self.now
        if not self.learns:
            ended = None
        return Standing(
            episode=seen.episode,
            observation=seen.observation,
            halted=seen.parked or seen.over,
            alone=self.alone_in == self.now,
            tasks=self.work.names(self.share),
            options=tuple(outlook),
            values=tuple(outlook.values()),
            ended=ended.option if ended else None,
            ended_for=self.work.names(ended.share) if ended else (),
            began_at=ended.observation if ended else (),
            began_with=tuple(ended.prospect.outlook) if ended else (),
        )
