"""One trial: an untraced run in this process, to which faults are added as it goes.

Each fault is added as the rule that it would be in the `network` setting, before the first mail or
step that it touches. So the same run with those rules from the start has the same history.
"""

import traceback
from collections.abc import Callable, Collection, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from random import Random
from time import time
from typing import Any, NamedTuple

from ...actors.runtime.agent.agenda import NEVER, PHASES
from ...actors.runtime.agent.agent import Agent
from ...actors.runtime.agent.journal import Change
from ...actors.runtime.calls.terms import Terms
from ...actors.runtime.driver.completion import storing_failure
from ...actors.runtime.driver.crashes import Crashes
from ...actors.runtime.driver.driver import Driver
from ...actors.runtime.driver.membership import Membership
from ...actors.runtime.driver.monitor import Monitor
from ...actors.runtime.driver.plan import Placement, Plan
from ...actors.runtime.failures import CallStopped
from ...actors.runtime.host.host import Host
from ...actors.runtime.host.transport import Transport
from ...actors.runtime.model import Model
from ...actors.runtime.network import Condition
from ...actors.runtime.numerics import one_numeric_thread
from ...actors.runtime.placement.local import LocalDeployment
from ...actors.runtime.settings.changing import changed, own_copy
from ...actors.runtime.system import System
from ...errors import RunFailed
from ...protocol.message import ENVIRONMENT, Message
from .coverage import Coverage, MadeMove, Moves, Signal
from .faults import Fault, settings_for
from .tactics import ANY, MAIL, NOW, Moment, Tactic

Mail = list[Message[Any]]


class Recipe(NamedTuple):
    """All that fixes a trial. It has some faults from the start, and its tactics add more."""

    seed: int
    faults: tuple[Fault, ...] = ()
    tactics: tuple[Tactic, ...] = ()
    #: The steps in which the tactics work, and their seed.
    since: int = 0
    until: int = NEVER
    key: int = 0


@dataclass
class TrialOutcome:
    """What became of a trial."""

    faults: list[Fault]
    #: How far it got, and in how many of those steps anything happened.
    steps: int = 0
    played: int = 0
    failure: RunFailed | None = None
    #: What makes two failures the same: the kind, and the invariant or the line that raised.
    identity: tuple[object, ...] | None = None
    #: Whether the model would have gone on.
    unfinished: bool = False
    #: Whether the hunt's time ran out in the middle of it.
    cut_short: bool = False
    states: dict[int, int] = field(default_factory=dict)
    signals: dict[Signal, int] = field(default_factory=dict)
    moves: set[MadeMove] = field(default_factory=set)
    tables: dict[str, str] = field(default_factory=dict)
    #: The changes of watched state, of a trial that is repeated.
    changes: list[Change] = field(default_factory=list)


@dataclass(frozen=True)
class Subject:
    """A model, and what all its trials share."""

    name: str
    model: Model
    #: The agents that its `build` always makes. Rules that name others must say so.
    built: Collection[str] = ()
    #: The most steps that a trial plays.
    horizon: int = NEVER
    #: Whether the model might go on past that.
    is_cut: bool = False
    #: The setting `network.deadlock`, or None for no such check.
    patience: int | None = None
    #: For calls outside. The trials share their answers, so that none is paid for twice.
    terms: Terms = field(default_factory=Terms)

    def settings(self, faults: Sequence[Fault]) -> dict[str, Any]:
        """What makes the model have these faults."""
        return settings_for(self.model, faults, self.built, self.patience)

    def up_to(self, step: int) -> "Subject":
        """The same, with trials that stop before that step."""
        return replace(self, horizon=min(step, self.horizon))

    def plan(self, recipe: Recipe, check_slips: bool = False) -> Plan:
        """The run that a recipe begins with."""
        settings = self.settings(recipe.faults)
        settings["check_slips"] = check_slips and self.model.check_slips
        model = changed(own_copy(self.model), settings)
        here = Placement("local")
        return Plan(self.name, model, recipe.seed, here, trace=False, calling=self.terms)

    def search(self, recipe: Recipe, deadline: float, check_slips: bool = False) -> TrialOutcome:
        """Play a trial, and note what it reaches. `deadline` is a time of day."""
        return _Trial(self, recipe, True, check_slips).play(deadline)

    def repeat(self, seed: int, faults: Sequence[Fault], check_slips: bool = False) -> TrialOutcome:
        """Play a trial with just these faults, and keep its changes of watched state."""
        return _Trial(self, Recipe(seed, tuple(faults)), False, check_slips).play(float("inf"))


class _OpenCrashes(Crashes):
    def __bool__(self) -> bool:
        return True


class _Crashable(Membership):
    """A membership to which crashes can be added during the run."""

    def add_crash(self, name: str, start: int, end: int) -> bool:
        """Have an agent crash, unless it is down, or that would meet a crash that is planned."""
        planned = self._next_crash(name)
        if name in self.down or (planned is not None and planned <= end):
            return False
        self._before(start).crashes[name] = end
        return True

    def _next_crash(self, name: str) -> int | None:
        return min((at for at, due in self._changes.items() if name in due.crashes), default=None)

    def _plan_crash(self, name: str, step: int) -> bool:
        if not step or self._next_crash(name) is None:
            super()._plan_crash(name, step)
        return True


class _CrashingDriver(Driver):
    def _members(self, system: System, participants: dict[str, Agent]) -> Membership:
        plan, network = self.plan, self.rules.network
        monitor = Monitor(type(plan.model), network, plan.model.check_invariants)
        return _Crashable(system, participants, _OpenCrashes(network, plan.seed), monitor)


class _Tapped(Transport):
    """A transport that shows each round's mail before it decides that mail's fate."""

    def __init__(self, host: Host, before: Callable[[Mail], None], moves: Moves | None) -> None:
        super().__init__(host, host._sender_of)
        self._before, self._moves = before, moves

    def carry(self, mail: Mail) -> tuple[Mail, Mail]:
        self._before(mail)
        leaving, arriving = super().carry(mail)
        if self._moves is not None:
            self._moves.see(mail, arriving)
        return leaving, arriving


class _Trial:
    def __init__(self, subject: Subject, recipe: Recipe, searching: bool, slips: bool) -> None:
        self.subject, self.recipe, self.searching = subject, recipe, searching
        crashes = any(blow.kind == "crash" for tactic in recipe.tactics for blow in tactic.blows)
        self.driver = (_CrashingDriver if crashes else Driver)(subject.plan(recipe, slips))
        self.driver.rules = self.driver.rules._replace(monitored=True)
        self.outcome = TrialOutcome(list(recipe.faults))
        self.coverage, self.moves = Coverage(), Moves()
        self.rng = Random(recipe.key)
        #: The tactics for each signal, each as often as it may yet strike.
        self.tactics: dict[Signal, dict[Tactic, int]] = {}
        for tactic in recipe.tactics:
            self.tactics.setdefault(tactic.signal, {})[tactic] = tactic.most
        self.signalled: dict[tuple[str, Signal], int] = {}
        self.down: set[str] = set()
        self.mail: Mail = []
        self.named = {fault.id for fault in recipe.faults if fault.id}
        #: The step's changes of watched state so far, and how many of them have been looked at.
        self.changes: list[Change] = []
        self.seen = 0

    @one_numeric_thread()
    def play(self, deadline: float) -> TrialOutcome:
        driver, outcome = self.driver, self.outcome
        try:
            watching, silence = driver.watch.in_this_thread(), redirect_stdout(None)
            with storing_failure(driver), watching, silence, driver.guard:
                self._play_steps(deadline)
                driver.end()
        except CallStopped:  # no fault of the model's
            raise
        except RunFailed as failure:
            outcome.failure, outcome.identity = failure, _identity(failure)
            failure.__traceback__ = failure.__cause__ = failure.__context__ = None
        outcome.steps, outcome.unfinished = driver.played, not driver.done
        outcome.states, outcome.signals = self.coverage.states, dict(self.coverage.signals)
        outcome.moves, outcome.tables = self.moves.made, self.moves.tables
        return outcome

    def _play_steps(self, deadline: float) -> None:
        driver, horizon = self.driver, self.subject.horizon
        driver.start()
        assert isinstance(driver.deployment, LocalDeployment)
        self.host = host = driver.deployment.host
        self.members = driver.population.members
        self.transport = _Tapped(host, self._see, self.moves if self.searching else None)
        host.transport = self.transport
        while not driver.done and driver.played < horizon:
            if time() > deadline:
                self.outcome.cut_short = True
                break
            self.outcome.played += 1
            # The monitor takes this list from the host, and so it holds the whole step.
            self.changes, self.seen = host.journal.changes, 0
            busy = min(host.agenda.next_moment() // PHASES, self.members.next_change())
            is_idle = busy >= NEVER // PHASES and driver.limit == NEVER
            try:
                driver.advance(min(driver.played if is_idle else busy, horizon - 1) + 1)
            finally:
                if not self.searching:
                    self.outcome.changes += self.changes
                    host.journal.changes = []
            if self.searching:
                self._see_changes((driver.played, 0))
                self.coverage.end_step(host.step)
                if NOW in self.tactics and driver.played >= self.recipe.since:
                    self._strike_now()
                host.journal.changes = []
            if driver.quiet and self.members.has_plans(driver.played):
                driver.done = driver.quiet = False  # a crash has just been added

    def _see(self, mail: Mail) -> None:
        now = (self.host.step, self.host.round)
        if not self.searching:
            for message in mail if self.named else ():
                if message.id in self.named and not message.delay:
                    self.outcome.faults = [fault.at(message) for fault in self.outcome.faults]
            return
        self._see_changes(now)
        self.mail = mail
        for message in mail:
            if not message.delay:
                self._react(self.coverage.sent(message), now, message.sender, message)

    def _see_changes(self, now: tuple[int, int]) -> None:
        if self.members.down != self.down:
            for name in sorted(self.down - self.members.down):
                self._react(self.coverage.restarted(self.host.step, name), now, name, None)
            self.down = set(self.members.down)
        for step, _, name, attribute, value in self.changes[self.seen :]:
            if signal := self.coverage.changed(step, name, attribute, value):
                self._react(signal, now, name, None)
        self.seen = len(self.changes)

    def _react(
        self, signal: Signal, now: tuple[int, int], name: str, message: Message[Any] | None
    ) -> None:
        if not self.tactics:
            return
        period = now[0] - self.signalled.get((name, signal), now[0])
        self.signalled[name, signal] = now[0]
        if not self.recipe.since <= now[0] < self.recipe.until:
            return
        receivers: Sequence[str | None] = message.receivers if message else (None,)
        for key in (signal, ANY, MAIL) if message else (signal, ANY):
            left = self.tactics.get(key)
            for tactic in left or ():
                for receiver in receivers if key is MAIL else [self.rng.choice(receivers)]:
                    if left and left[tactic] and self.rng.random() < tactic.chance:
                        moment = self._moment(now, name, period, message, receiver)
                        left[tactic] -= moment is not None and self._strike(tactic, moment)

    def _strike_now(self) -> None:
        for tactic in self.tactics.pop(NOW):
            if moment := self._moment((self.driver.played, 0), ENVIRONMENT, 0, None, None):
                self._strike(tactic, moment)

    def _moment(
        self, now: tuple[int, int], name: str, period: int, message: Any, receiver: str | None
    ) -> Moment | None:
        present = self.members.present
        agents = {each: entry.lineage for each, entry in present.items() if each != ENVIRONMENT}
        if name == ENVIRONMENT and agents:  # it has no faults, but its news can time them
            name, receiver = self.rng.choice(list(agents)), None
        if name == ENVIRONMENT or name not in present:
            return None
        moment = Moment(*now, name, [each for each in agents if each != name], agents, period)
        if receiver in (name, ENVIRONMENT) or receiver not in present:
            return moment
        verb = message.performative
        alike = sum(
            each.sender == name and each.performative == verb and receiver in each.receivers
            for each in self.mail
        )
        id = message.id if alike > 1 else None
        return moment._replace(receiver=receiver, performative=verb, id=id)

    def _strike(self, tactic: Tactic, moment: Moment) -> bool:
        faults = len(self.outcome.faults)
        for blow in tactic.blows:
            # A crash comes with the next step, which between two steps is this one.
            early = blow.kind == "crash" and moment.step > self.host.step
            if moment.others or blow.kind == "crash":
                for fault in blow.faults(self.rng, moment._replace(step=moment.step - early)):
                    self._add(fault)
        return len(self.outcome.faults) > faults

    def _add(self, fault: Fault) -> None:
        if any(_covers(earlier, fault) for earlier in self.outcome.faults):
            return
        if fault.kind == "crash":
            assert isinstance(self.members, _Crashable)
            if not self.members.add_crash(fault.agents[0], fault.start, fault.end):
                return
        else:
            rule = Condition.model_validate(fault.as_rule(self.subject.built))
            self.transport.add(rule)
            self.members.monitor.expect(rule)
        self.outcome.faults.append(fault)


def _covers(earlier: Fault, fault: Fault) -> bool:
    return (
        earlier.agents == fault.agents
        and earlier.start <= fault.start < earlier.end
        and (earlier.kind, earlier.id) == (fault.kind, fault.id)
        and earlier.performative in (None, fault.performative)
    )


def _identity(failure: RunFailed) -> tuple[object, ...]:
    error = failure.__cause__
    if failure.invariant is not None or error is None:
        return failure.kind, failure.invariant
    lines = [(f.f_code.co_qualname, line) for f, line in traceback.walk_tb(error.__traceback__)]
    # The last few lines, since the very last is often a library's, whoever called it.
    return failure.kind, type(error).__name__, *lines[max(len(lines) - 6, 1) :]
