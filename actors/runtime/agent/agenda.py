"""Timers, and the moments of a step at which they fire.

A moment is one integer, `step * PHASES + phase`, so the whole system's next moment is the least
of its hosts' next moments. Timers fire only while no message is in flight.
"""

from collections.abc import Callable
from heapq import heapify
from typing import Any

from msgspec import Struct

# Handlers that wait for quiet come before deadlines, so they can still answer on time.
OPENING, QUIET, DEADLINE, CLOSING, BETWEEN, PHASES = range(6)
NEVER = 1 << 62
#: In place of a moment: a turn in which only mail moves, and one in which hosts learn where the
#: agents are.
NO_TIMERS, LOCATING = -1, -2


class Timer(Struct, eq=False):
    """A callback that is yet to run."""

    port: Any
    #: With the participant's name, this makes its id, such as `buyer@3`. The runtime's
    #: own timers are not counted, and have 0 or less.
    number: int
    #: The id of the message or timer whose handler set it.
    cause: str | None
    #: None once it is cancelled.
    callback: Callable[..., object] | None
    arguments: tuple[Any, ...]

    def cancel(self) -> None:
        """Stop it from firing. Harmless once it has fired."""
        self.callback = None
        self.arguments = ()


#: A heap of (moment, order of setting, timer). It ends with a timer that never fires.
Agenda = list[tuple[int, int, Timer]]


def nothing() -> None:
    """The callback of a timer that only marks a moment."""


def new_agenda() -> Agenda:
    """An agenda with nothing due."""
    return [(NEVER, 0, Timer(None, 0, None, nothing, ()))]


def prune(agenda: Agenda, unwanted: Callable[[Timer], bool]) -> None:
    """Drop the timers that are cancelled or unwanted."""
    agenda[:] = [due for due in agenda if due[2].callback is not None and not unwanted(due[2])]
    heapify(agenda)


def label(callback: Callable[..., object]) -> str:
    """A callback's name."""
    callback = getattr(callback, "func", callback)
    return str(getattr(callback, "__qualname__", type(callback).__name__))
