"""Naming a handler that does not return."""

import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from time import monotonic
from types import FrameType
from typing import NamedTuple

from ....errors import RunFailed
from ..asking import BEING_ASKED
from .host import Host

#: The host whose handlers each thread runs.
PLAYING: dict[int, Host] = {}

_RUNTIME = str(Path(__file__).parents[1])
_ENTRIES = ("deliver", "fire", "asking")


class Activity(NamedTuple):
    """A handler that is running."""

    agent: str
    step: int
    round: int | None
    cause: str | None
    doing: str
    stack: str


def activities() -> list[Activity]:
    """What the hosts of this process are in the middle of."""
    frames = sys._current_frames().items()
    return [found for thread, frame in frames if (found := activity_at(frame, thread))]


def activity_at(innermost: FrameType | None, thread: int | None = None) -> Activity | None:
    """The handler that a thread, by default this one, is in, unless a debugger has stopped it."""
    thread = thread or threading.get_ident()
    frames = list(takewhile(_is_inside, traceback.walk_stack(innermost))) if innermost else []
    if any(frame.f_trace is not None for frame, _ in frames):
        return None
    stack = "".join(traceback.StackSummary.extract(iter(frames[::-1])).format()).rstrip()
    if asked := BEING_ASKED.get(thread):
        return Activity(asked[0], asked[1], None, None, asked[2], stack)
    host = PLAYING.get(thread)
    if host and (port := host.port) and (doing := host.doing()):
        return Activity(port.name, host.step, host.round, host.cause, doing, stack)
    return None


def _is_inside(entry: tuple[FrameType, int]) -> bool:
    code = entry[0].f_code
    return not (code.co_name in _ENTRIES and code.co_filename.startswith(_RUNTIME))


class Watch:
    """Names a handler that has run for a tenth of `limit`, and fails the run at `limit`."""

    def __init__(self, limit: float, warn: Callable[[str], None]) -> None:
        self.limit = limit
        self.warn = warn
        self.interval = min(2.0, limit / 10)
        self._looked = monotonic()
        self._spent: dict[tuple[object, ...], float] = {}
        self._named: set[tuple[object, ...]] = set()

    def see(self, running: Iterable[Activity]) -> None:
        """Take what is running now. This is called once in each `interval`."""
        now, before, self._spent = monotonic(), self._spent, {}
        # A longer gap means that the program, or the whole machine, was suspended.
        passed, self._looked = min(now - self._looked, 2 * self.interval), now
        for activity in running:
            key = activity[:5]
            self._spent[key] = seconds = before[key] + passed if key in before else 0.0
            agent, step, _, _, doing, stack = activity
            news = f"{agent} has spent {seconds:.0f} s in step {step}, {doing}"
            if seconds >= self.limit:
                raise Hung(f"{news} (the setting handler_timeout)", *activity[:4], stack, "timeout")
            if seconds >= self.limit / 10 and key not in self._named:
                self._named.add(key)
                self.warn(news)

    @contextmanager
    def in_this_thread(self) -> Iterator[None]:
        """Watch a local host by an alarm, where the calling program has no use for one."""
        usable = (
            hasattr(signal, "setitimer")
            and threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
        )
        if not usable:
            yield
            return
        signal.signal(signal.SIGALRM, lambda _, frame: self.see(filter(None, [activity_at(frame)])))
        signal.setitimer(signal.ITIMER_REAL, self.interval, self.interval)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)


class Hung(RunFailed):
    """A handler has run past the limit."""
