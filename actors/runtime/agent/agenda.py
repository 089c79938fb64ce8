"""Timers, and the moments of a step at which they fire.

A moment is one integer, `step * PHASES + phase`, so the whole system's next moment is the least
of its hosts' next moments. Timers fire only while no message is in flight.
"""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from inspect import isasyncgen, iscoroutine, isgenerator
from types import FunctionType, MethodType
from typing import Any

from msgspec import Struct

# Handlers that wait for quiet, or for a call outside, come before deadlines, so that they can still
# answer on time.
OPENING, QUIET, CALLING, DEADLINE, CLOSING, SHARING, BETWEEN, PHASES = range(8)
#: In these phases the clock stops for the driver: in the middle of a step, and after it.
PAUSES = (CALLING, BETWEEN)
NEVER = 1 << 62
#: In place of a moment: a turn in which only mail moves, and one in which hosts learn where the
#: agents are.
NO_TIMERS, LOCATING = -1, -2


class Timer(Struct, eq=False):
    """A callback that is yet to run. `after`, `every` and `when_quiet` give one."""

    port: Any
    #: With the participant's name, this makes its id, such as `buyer@3`. The runtime's
    #: own timers are not counted, and have 0 or less.
    number: int
    #: The id of the message or timer whose handler set it.
    cause: str | None
    #: None once it is cancelled.
    callback: Callable[..., object] | None
    arguments: tuple[Any, ...]
    #: The steps between two firings, or 0 if it fires once.
    period: int = 0

    def cancel(self) -> None:
        """Stop it from firing. This is harmless once it has fired."""
        self.callback = None
        self.arguments = ()


class Agenda:
    """A host's timers. Those of one moment share a list, in the order of their setting.

    A timer that is cancelled, or whose port has closed, stays until it is met or pruned.
    """

    __slots__ = ("_moments", "_timers", "_prune_at")

    def __init__(self) -> None:
        self._moments = [NEVER]
        self._timers: dict[int, list[Timer]] = {}
        self._prune_at = 0

    def add(self, moment: int, timer: Timer) -> None:
        """Have a timer fire at a moment."""
        timers = self._timers.get(moment)
        if timers is None:
            self._timers[moment] = [timer]
            heappush(self._moments, moment)
        else:
            timers.append(timer)

    def next_moment(self) -> int:
        """When a timer is next due."""
        moments = self._moments
        while (moment := moments[0]) != NEVER:
            timers = self._timers[moment]
            while timers:
                timer = timers[-1]
                if timer.callback is not None and timer.port.open:
                    return moment
                timers.pop()
            del self._timers[heappop(moments)]
        return NEVER

    def first(self) -> Timer:
        """The timer that fires next. There must be one."""
        timers = self._timers[self.next_moment()]
        return next(timer for timer in timers if timer.callback is not None and timer.port.open)

    def take(self, moment: int) -> list[Timer]:
        """Remove the timers of a moment, if that is the one that `next_moment` last gave."""
        return self._timers.pop(heappop(self._moments)) if self._moments[0] == moment else []

    def __iter__(self) -> Iterator[tuple[int, Timer]]:
        """The timers that are still to fire, in order, each with its moment."""
        for moment in sorted(self._timers):
            for timer in self._timers[moment]:
                if timer.callback is not None and timer.port.open:
                    yield moment, timer

    def prune(self) -> None:
        """Drop the timers that will never fire, whenever their number may have doubled."""
        if sum(map(len, self._timers.values())) > self._prune_at:
            live = list(self)
            self.clear()
            for moment, timer in live:
                self.add(moment, timer)
            self._prune_at = 2 * len(live)

    def clear(self) -> None:
        """Drop every timer."""
        self._moments, self._timers = [NEVER], {}


def nothing() -> None:
    """The callback of a timer that only marks a moment."""


def label(callback: Callable[..., object]) -> str:
    """A callback's name."""
    if type(callback) is MethodType and type(callback.__func__) is FunctionType:
        return callback.__qualname__
    callback = getattr(callback, "func", callback)
    return str(getattr(callback, "__qualname__", type(callback).__name__))


def refuse_unfinished(returned: Any) -> None:
    """Refuse what a handler or callback returned, if that shows that its body never ran."""
    if isgenerator(returned) or iscoroutine(returned) or isasyncgen(returned):
        if iscoroutine(returned):
            returned.close()  # or Python would warn of it as well
        raise TypeError(never_runs(returned.__qualname__))


def never_runs(name: str) -> str:
    """Why a generator or coroutine function is refused."""
    return (
        f"{name} cannot be async or yield, since it would never run; "
        "to go on later, use then= or self.after"
    )
