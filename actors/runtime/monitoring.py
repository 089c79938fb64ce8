"""Measures and invariants: a model's methods that look at what its agents watch."""

from collections.abc import Callable, Iterable
from functools import cache
from inspect import isfunction, signature
from numbers import Integral
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar, overload

from ...errors import BadInput, unknown
from .agent.directory import lineage
from .agent.frozen import FrozenDict
from .agent.handlers import refuse_async

Method = TypeVar("Method", bound=Callable[..., Any])


class Marking(NamedTuple):
    """What a decorator says of a method."""

    role: Literal["measure", "invariant", "eventually"]
    #: A measure's interval, or the time that something has to come true.
    steps: int
    remembers: bool


@overload
def measure(method: Method, /) -> Method: ...
@overload
def measure(*, every: int = 1) -> Callable[[Method], Method]: ...
def measure(method: Any = None, /, *, every: int = 1) -> Any:
    """Make a `Model` method a measure, which is worked out after each step.

    The method takes `agents`, a `Watched`, and gives a number, a dict of numbers, or None for no
    value. Its values go into the table `metrics` under its name, and its last into the run's
    final metrics. It sends no messages.

    Args:
        method: The method, where this is written as `@comity.measure`.
        every: Work it out only after step 0 and every so many steps from there.

    Raises:
        BadInput: If the method does not take `agents`.
    """
    mark = _marker("measure", _steps("every", every, 1))
    return mark if method is None else mark(method)


def invariant(method: Method) -> Method:
    """Make a `Model` method an invariant, which must hold after every step.

    The method takes `agents`, a `Watched`, and optionally `memory`, a dict that is kept for it
    between steps. If it returns false or an assertion in it fails, the run fails with its name.

    Args:
        method: The method.

    Raises:
        BadInput: If the method does not take `agents`.
    """
    return _marker("invariant", 0)(method)


def eventually(*, within: int) -> Callable[[Method], Method]:
    """Make a `Model` method say what must come true once the faults are over.

    The method is written as an invariant is, and runs after every step. The run fails if it has
    not been true at any time in the `within` steps after the last fault, or after the start.

    Args:
        within: The number of steps.

    Raises:
        BadInput: If the method does not take `agents`.
    """
    return _marker("eventually", _steps("within", within, 0))


@cache
def marked_methods(kind: type) -> dict[str, Marking]:
    """A model's measures and invariants by name. An override keeps the mark of what it replaces."""
    marks: dict[str, Marking] = {}
    for base in reversed(kind.__mro__):
        for name, method in vars(base).items():
            if isfunction(method) and "monitor" in vars(method):
                marks[name] = vars(method)["monitor"]
    refuse_async(kind, marks)
    return {
        name: mark._replace(remembers=_parameters(method) == 3)
        for name, mark in marks.items()
        if isfunction(method := getattr(kind, name))
    }


def marks_in_force(kind: type, check_invariants: bool) -> dict[str, Marking]:
    """A model's measures and, unless its settings turn them off, its invariants."""
    marks = marked_methods(kind).items()
    return {name: mark for name, mark in marks if check_invariants or mark.role == "measure"}


class AgentView:
    """What one agent watches, as attributes that cannot be changed, and its `name`."""

    def __init__(self, name: str, bases: tuple[str, ...]) -> None:
        vars(self).update(name=name, _bases=bases)

    def __getattr__(self, attribute: str) -> NoReturn:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        raise AttributeError(
            f"{self.name} has no value for {attribute!r}. List it in its class's `watch`, and set "
            f"it in __init__ or on_start ({unknown('attribute', attribute, values_of(self))})"
        )

    def __setattr__(self, attribute: str, value: object) -> NoReturn:
        raise TypeError(f"this view of {self.name} is read-only")

    def __delattr__(self, attribute: str) -> NoReturn:
        raise TypeError(f"this view of {self.name} is read-only")

    def __repr__(self) -> str:
        listed = ", ".join(f"{name} = {value!r}" for name, value in values_of(self).items())
        return f"{self.name}: {listed}"


def values_of(view: AgentView) -> dict[str, Any]:
    """The watched values in a view."""
    return {name: value for name, value in vars(view).items() if name not in ("name", "_bases")}


class Watched(FrozenDict):
    """The agents that are present and not crashed, by name and in the model's order.

    Each is a read-only view, with an attribute for each one that its class lists in `watch`, and
    with `position` if it has a place.

    Attributes:
        now: The step that has just ended.
        environment: A view of what the environment's class lists in `watch`.
    """

    __slots__ = ("now", "environment")

    now: int
    environment: Any

    def of(self, kind: type) -> dict[str, Any]:
        """Only the agents of one class.

        Args:
            kind: The class. Agents of its subclasses are included.
        """
        wanted = lineage(kind)[0]
        return {name: view for name, view in self.items() if wanted in view._bases}

    def __reduce__(self) -> tuple[Any, ...]:
        return watched, (list(self.items()), self.now, self.environment)


def watched(views: Iterable[tuple[str, AgentView]], now: int, environment: AgentView) -> Watched:
    """Make a `Watched`."""
    agents = Watched(views)
    agents.now, agents.environment = now, environment
    return agents


def _marker(role: Any, steps: int) -> Callable[[Method], Method]:
    def mark(method: Method) -> Method:
        allowed = (2,) if role == "measure" else (2, 3)
        if not isfunction(method) or _parameters(method) not in allowed:
            more = "" if role == "measure" else ", and optionally memory"
            raise BadInput(f"@{role} goes on a Model's method that takes self and agents{more}")
        vars(method)["monitor"] = Marking(role, steps, False)
        return method

    return mark


def _parameters(method: Callable[..., Any]) -> int:
    return len(signature(method).parameters)


def _steps(name: str, steps: Any, least: int) -> int:
    if not isinstance(steps, Integral) or int(steps) < least:
        raise BadInput(f"{name} must be a whole number of steps from {least}, got {steps!r}")
    return int(steps)
