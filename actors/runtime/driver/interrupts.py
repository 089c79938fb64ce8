"""Ctrl-C and SIGTERM: the first lets the run end its step, the second stops it at once."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from ..host.hangs import activity_at


@contextmanager
def deferred_interrupts(notice: str = "") -> Iterator[threading.Event]:
    """An event that the first signal sets, showing `notice`. A second raises KeyboardInterrupt."""
    asked = threading.Event()

    def note(number: int, frame: FrameType | None) -> None:
        if asked.is_set():
            busy = activity_at(frame)
            where = busy and f"stopped {busy.agent} in step {busy.step}, {busy.doing}"
            raise KeyboardInterrupt(where or "stopped at once")
        asked.set()
        with suppress(OSError):  # not by print, which may be what was interrupted
            os.write(2, notice.encode())

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
