"""Finding the line of a model's code at which something happens."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from ..actors.runtime.agent.port import Port
from .state import GLOBAL_GENERATORS, Places, fingerprint

IsOwn = Callable[[str], bool]

_CLOCKS = frozenset({"time", "monotonic", "perf_counter", "process_time", "now", "today", "utcnow"})
#: Through these, a call of the system's randomness is still the caller's own doing.
_PLUMBING = frozenset({"random", "secrets", "uuid", "numpy"})
#: What the runtime or an import draws for itself does not reach the model.
_BYSTANDERS = frozenset({"comity", "importlib"})


def site(frame: FrameType) -> str:
    """A frame's function and line. Code that was sent by value has lost its file's name."""
    code = frame.f_code
    file = "" if code.co_filename.startswith("<") else f"{Path(code.co_filename).name}, "
    return f"{code.co_qualname.rpartition('<locals>.')[2]} ({file}line {frame.f_lineno})"


class CallSpy:
    """Notes where a model's code sends messages, reads a clock or draws without a seed."""

    def __init__(self, is_own: IsOwn) -> None:
        self.is_own = is_own
        self.sends: dict[str, str] = {}
        self.unseeded: dict[str, None] = {}
        #: What may or may not reach the history: clocks, and a library's own entropy.
        self.suspects: dict[str, None] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        sys.setprofile(self._called)
        try:
            yield
        finally:
            sys.setprofile(None)

    def _called(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call":
            code = frame.f_code
            if code is Port.post.__code__ and (caller := self._caller(frame)[0]):
                port = frame.f_locals["self"]
                self.sends[f"{port.name}:{port.sent + 1}"] = site(caller)
            elif code.co_qualname == "Random.seed" and frame.f_locals.get("a") is None:
                self._took_entropy(frame)
        elif event == "c_call":
            if function is os.urandom:
                self._took_entropy(frame)
            elif function.__self__ is GLOBAL_GENERATORS[0]:
                caller, through = self._caller(frame)
                if caller and not through & _BYSTANDERS:
                    self.unseeded[f"{site(caller)} uses the random module's generator"] = None
            elif function.__name__.removesuffix("_ns") in _CLOCKS and self._owns(frame):
                self.suspects[f"{site(frame)} calls {function.__name__}()"] = None

    def _took_entropy(self, frame: FrameType) -> None:
        caller, through = self._caller(frame)
        if caller and "RandomState" in caller.f_code.co_names:
            # It takes entropy even when it is given a seed, and then throws that away.
            self.suspects[f"{site(caller)} may make a RandomState with no seed"] = None
        elif caller and through <= _PLUMBING:
            self.unseeded[f"{site(caller)} takes its seed from the system"] = None
        elif caller and not through & _BYSTANDERS:
            self.suspects[f"{site(caller)} calls a library that takes a seed of its own"] = None

    def _owns(self, frame: FrameType) -> bool:
        return self.is_own(frame.f_globals.get("__name__", ""))

    def _caller(self, innermost: FrameType) -> tuple[FrameType | None, set[str]]:
        """The model's innermost frame, and the packages that it called through."""
        frame: FrameType | None = innermost
        through = set()
        while frame is not None and not self._owns(frame):
            through.add(frame.f_globals.get("__name__", "").partition(".")[0])
            frame = frame.f_back
        return frame, through


class ChangeSpy:
    """Notes the first line of a model's code that changes each of some places."""

    def __init__(self, places: Places, is_own: IsOwn) -> None:
        self.is_own = is_own
        self.unchanged = {place: (read, fingerprint(read())) for place, read in places.items()}
        self.sites: dict[str, str] = {}
        self._line = ""

    @contextmanager
    def watching(self) -> Iterator[None]:
        sys.settrace(self._entered)
        try:
            yield
        finally:
            sys.settrace(None)

    def _entered(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self.unchanged and self.is_own(frame.f_globals.get("__name__", "")):
            return self._moved
        return None

    def _moved(self, frame: FrameType, event: str, argument: Any) -> Any:
        for place, (read, before) in list(self.unchanged.items()):
            if fingerprint(read()) != before:
                self.sites[place] = self._line
                del self.unchanged[place]
        caller = frame.f_back
        back_in_own = event == "return" and caller and caller.f_trace is not None
        self._line = site(caller if caller and back_in_own else frame)
        return self._moved
