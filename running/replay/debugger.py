"""Stopping pdb in the model's own code, as one message or timer is handled."""

import pdb
import sys
from collections.abc import Callable
from types import FrameType

#: What runs between the arrival of a message and the model's handler.
_PLUMBING = (
    "comity.running.replay", "comity.actors.runtime", "comity.protocol", "comity.tracing",
    "pydantic", "structlog",
)  # fmt: skip


class Quit(Exception):
    """The user left the debugger."""


class _Debugger(pdb.Pdb):
    entered = left = False

    def is_skipped_module(self, module_name: str | None) -> bool:
        name = module_name or ""
        library = name.partition(".")[0] in sys.stdlib_module_names
        return name.startswith(_PLUMBING) or (library and not self.entered)

    def user_call(self, frame: FrameType, argument_list: None) -> None:
        if self.entered:  # the first stop is at the handler's first line, not at its decorator
            super().user_call(frame, argument_list)

    def user_line(self, frame: FrameType) -> None:
        self.entered = True
        super().user_line(frame)

    def do_EOF(self, arg: str) -> bool | None:
        # With nobody at the keyboard, go on to the end, and so to a recorded failure.
        return super().do_EOF(arg) if sys.stdin.isatty() else self.do_continue("")

    def set_quit(self) -> None:
        self.left = True
        super().set_quit()


class Breakpoint:
    """The id of a message or timer at which to stop."""

    def __init__(self, id: str) -> None:
        self.id = id
        self.reached = False
        self._handled = False

    def debug(self, handle: Callable[..., object], *arguments: object) -> None:
        """Call `handle`, and stop at the first line of the model's code that it runs."""
        debugger = _Debugger(skip=_PLUMBING, nosigint=True)
        self._handled = True
        try:
            debugger.runcall(handle, *arguments)
        finally:
            self.reached |= debugger.entered
            if debugger.left:  # which the runtime takes for the handler's failure
                raise Quit

    def missed(self) -> str:
        """Why the debugger never stopped."""
        if self._handled:
            return f"None of the model's code ran for {self.id}: no handler or callback was due."
        return f"The replay ended before {self.id}."
