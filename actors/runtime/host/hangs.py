"""Naming a handler that does not return. It is read off the stack, so handlers pay nothing."""

import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from types import FrameType
from typing import NamedTuple

from ....errors import RunFailed
from ..agent.agenda import label
from ..failures import asking
from .host import Host

_HANDLING = (Host._deliver.__code__, Host._fire.__code__, asking.__code__)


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
    return [found for frame in sys._current_frames().values() if (found := activity_at(frame))]


def activity_at(innermost: FrameType | None) -> Activity | None:
    """The handler that a stack is in, unless a debugger has stopped it there."""
    inside: list[tuple[FrameType, int]] = []
    for frame, line in traceback.walk_stack(innermost) if innermost else ():
        if frame.f_trace is not None and frame.f_globals.get("__name__") != __name__:
            return None
        if frame.f_code not in _HANDLING:
            inside.append((frame, line))
            continue
        local = frame.f_locals
        stack = "".join(traceback.StackSummary.extract(iter(inside[::-1])).format()).rstrip()
        if frame.f_code is asking.__code__:
            return Activity(local["agent"], local["step"], None, None, local["doing"], stack)
        host, port, message = local["self"], local.get("port"), local.get("message")
        if port is None or not (message or local.get("callback")):  # it is between two handlers
            return None
        doing = (
            f"handling {message.performative} {message.id} from {message.sender}"
            if message
            else f"running {label(local['callback'])}"
        )
        return Activity(port.name, host.step, host.round, host.cause, doing, stack)
    return None


class Watch:
    """Names a handler that has run for a tenth of `limit`, and fails the run at `limit`."""

    def __init__(self, limit: float, warn: Callable[[str], None]) -> None:
        self.limit = limit
        self.warn = warn
        self.interval = min(2.0, limit / 10)
        self._since: dict[tuple[object, ...], float] = {}
        self._named: set[tuple[object, ...]] = set()

    def see(self, running: Iterable[Activity]) -> None:
        """Take what is running now."""
        now, before, self._since = monotonic(), self._since, {}
        for activity in running:
            key = activity[:5]
            self._since[key] = before.get(key, now)
            seconds = now - self._since[key]
            agent, step, _, _, doing, _ = activity
            news = f"{agent} has spent {seconds:.0f} s in step {step}, {doing}"
            if seconds >= self.limit:
                raise Hung(f"{news} (the setting handler_timeout)", *activity[:4], activity.stack)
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
