"""The driver's picture of what the agents watch, on which it runs measures and invariants."""

from bisect import insort
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any

from ....errors import RunFailed
from ....protocol.message import ENVIRONMENT
from ..agent.directory import Entry
from ..agent.journal import Change
from ..asking import asking
from ..model import Model
from ..monitoring import AgentView, Marking, marks_in_force, values_of, watched
from ..network import Condition
from .deadlocks import NO_DEADLOCK, Deadlocks

#: A failure shows the state of at most so many agents, each cut to so many characters.
_SHOWN, _WIDTH = 12, 240


class Monitor:
    """Follows the hosts' changes step by step. It is saved with each checkpoint."""

    def __init__(
        self, kind: type[Model], network: Sequence[Condition], check_invariants: bool = True
    ) -> None:
        marks = marks_in_force(kind, check_invariants)
        self._measures = {name: mark for name, mark in marks.items() if mark.role == "measure"}
        self._checks = {name: mark for name, mark in marks.items() if mark.role != "measure"}
        self._memory: dict[str, dict[Any, Any]] = {name: {} for name in self._checks}
        self._views: dict[str, AgentView] = {}
        self._down: set[str] = set()
        self._agents = watched((), -1, AgentView(ENVIRONMENT, ()))
        self._waiting: list[Change] = []
        self._last_fault = 0
        #: The start and end of each condition and partition that has an end, the earliest last.
        self._spans: list[tuple[int, int]] = []
        for rule in network:
            self.expect(rule)
        patience = min((rule.deadlock for rule in network if rule.deadlock), default=None)
        #: None unless the network setting asks for this check.
        self.deadlocks = None if patience is None else Deadlocks(patience)
        #: For each `eventually`: the last step after which it was true.
        self._true_at: dict[str, int] = {}
        #: The measures' values that the run folder has yet to get: step, name and value.
        self.points: list[tuple[int, str, float]] = []

    @property
    def active(self) -> bool:
        """Whether the model has anything to run."""
        return bool(self._measures or self.strict)

    @property
    def strict(self) -> bool:
        """Whether it can fail the run, and so must see each step before the next is played."""
        return bool(self._checks or self.deadlocks)

    def update(self, joined: Iterable[Entry], left: Iterable[str], down: Iterable[str]) -> None:
        """Apply the changes of membership between two steps. `down` are all who are crashed."""
        views, agents, down = self._views, self._agents, set(down)
        for name in left:
            views.pop(name, None)
            dict.pop(agents, name, None)
        for entry in joined:
            if entry.name != ENVIRONMENT:
                views[entry.name] = view = AgentView(entry.name, entry.lineage)
                dict.__setitem__(agents, entry.name, view)
        if down or self._down:
            up = ((name, view) for name, view in views.items() if name not in down)
            self._agents, self._down = watched(up, agents.now, agents.environment), down

    def expect(self, rule: Condition) -> None:
        """Count a condition or partition that has an end as a fault, once it has started."""
        for span in (rule, *rule.partitions):
            if span.end is not None:
                insort(self._spans, (span.start, span.end), key=lambda pair: -pair[0])

    def note_fault(self, until: int) -> None:
        """A fault lasts until this step."""
        self._last_fault = max(self._last_fault, until)

    def follow(self, model: Model, changes: list[Change], end: int) -> None:
        """Run the model's methods after each step before `end`.

        Raises:
            RunFailed: If an invariant is broken, or one of the methods fails.
        """
        self._waiting = waiting = sorted(self._waiting + changes, key=itemgetter(0, 1))
        agents, taken = self._agents, 0
        try:
            for step in range(agents.now + 1, end):
                agents.now = step
                while self._spans and self._spans[-1][0] <= step:
                    self.note_fault(self._spans.pop()[1])
                while taken < len(waiting) and waiting[taken][0] <= step:
                    _, _, name, attribute, value = waiting[taken]
                    view = agents.environment if name == ENVIRONMENT else self._views[name]
                    vars(view)[attribute] = value
                    taken += 1
                for name, mark in self._measures.items():
                    if step % mark.steps == 0:
                        self.points += [(step, *point) for point in self._measure(model, name)]
                for name, mark in self._checks.items():
                    self._check(model, name, mark)
                if self.deadlocks and (circle := self.deadlocks.found_by(step)):
                    raise self._broken(NO_DEADLOCK, f"does not hold: {circle}")
        finally:
            del waiting[:taken]

    def conclude(self, model: Model, quiet: bool) -> dict[str, Any]:
        """The measures' last values. If the run has fallen `quiet`, nothing more can come true."""
        for name, mark in self._checks.items():
            # A partition may outlast a run that has fallen quiet.
            is_true = self._has_come_true(name) or self._true_at.get(name) == self._agents.now
            if quiet and mark.role == "eventually" and not is_true:
                raise self._broken(name, "had not come true when nothing was left to do")
        return dict(point for name in self._measures for point in self._measure(model, name))

    def _measure(self, model: Model, name: str) -> list[tuple[str, float]]:
        def points() -> list[tuple[str, float]]:
            value = getattr(model, name)(self._agents)
            values = value if isinstance(value, Mapping) else {None: value}
            return [
                (name if key is None else f"{name}.{key}", _number(each))
                for key, each in values.items()
                if each is not None
            ]

        return asking(type(model).__name__, self._agents.now, f"in the measure {name}", points)

    def _check(self, model: Model, name: str, mark: Marking) -> None:
        memory = [self._memory[name]] * mark.remembers
        test = partial(_objection, getattr(model, name), self._agents, *memory)
        step = self._agents.now
        objection = asking(type(model).__name__, step, f"checking {name}", test)
        if objection is None:
            self._true_at[name] = step
        elif mark.role == "invariant":
            raise self._broken(name, "does not hold" + objection)
        elif step >= self._last_fault + mark.steps and not self._has_come_true(name):
            since = f"step {self._last_fault}, when the last fault ended"
            since = since if self._last_fault else "the start"
            raise self._broken(name, f"has not come true within {mark.steps} steps of {since}")

    def _has_come_true(self, name: str) -> bool:
        return self._true_at.get(name, -1) >= self._last_fault

    def _broken(self, name: str, how: str) -> RunFailed:
        agents = self._agents
        views = [view for view in (*agents.values(), agents.environment) if values_of(view)]
        lines = [f"  {view!r:.{_WIDTH}}" for view in islice(views, _SHOWN)]
        if len(views) > _SHOWN:
            lines.append(f"  and {len(views) - _SHOWN:,} more, which run.at({agents.now}) gives")
        if self._down:
            lines.append(f"  crashed: {', '.join(sorted(self._down)):.{_WIDTH}}")
        reason = "\n".join([f"after step {agents.now}, the invariant {name} {how}", *lines])
        failure = RunFailed(reason, step=agents.now, kind="invariant")
        failure.invariant = name
        return failure


def _objection(method: Any, *arguments: Any) -> str | None:
    """None if it holds, and otherwise what there is to add to that."""
    try:
        verdict = method(*arguments)
    except AssertionError as error:
        return f": {error}".partition("\n")[0] if str(error) else ""
    listed = isinstance(verdict, list | tuple) and any(each is False for each in verdict)
    if listed or isinstance(verdict, Iterator):  # either would count as true, whatever it held
        raise TypeError(f"it gave a {type(verdict).__name__} of verdicts; use all() or any()")
    return None if verdict is None or verdict else ""


def _number(value: Any) -> float:
    dimensions = getattr(value, "ndim", 0)
    if isinstance(value, str) or not hasattr(value, "__float__") or dimensions:
        raise TypeError(f"a measure gives a number, a dict of numbers or None, not {value!r:.60}")
    return float(value)
