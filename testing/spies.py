"""Finding the lines at which a model's code does what `check_model` looks for."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import get_ident
from types import FrameType
from typing import Any

from ..actors.runtime.agent.port import Port
from ..actors.runtime.host.hangs import PLAYING
from ..actors.runtime.slips.places import IsOwn
from ..actors.runtime.slips.spies import BYSTANDERS, DrawSpy, site
from ..actors.runtime.slips.state import fingerprint

#: Each a description of a place, and the way to read what it now holds.
Places = Mapping[str, Callable[[], object]]

_CLOCKS = frozenset({"time", "monotonic", "perf_counter", "process_time", "now", "today", "utcnow"})
_CONNECTING = frozenset({"socket.connect", "socket.sendto", "socket.getaddrinfo"})
#: Through these, a call of the system's randomness is still the caller's own doing.
_PLUMBING = frozenset({"random", "secrets", "uuid", "numpy"})


class CallSpy(DrawSpy):
    """Notes where a model's code sends messages, reads a clock or draws without a seed."""

    def __init__(self, is_own: IsOwn) -> None:
        super().__init__(is_own)
        self.sends: dict[str, str] = {}
        self.unseeded: dict[str, None] = {}
        #: What may or may not reach the history: clocks, and a library's own entropy.
        self.suspects: dict[str, None] = {}
        #: The lines at which a handler opens a connection.
        self.connections: dict[str, None] = {}

    def audit(self, event: str, arguments: Any) -> None:
        """An audit hook. A call's function runs in another thread, and so in no handler."""
        is_handlers = event in _CONNECTING and get_ident() in PLAYING
        if is_handlers and (caller := self._caller(sys._getframe(1))[0]):
            self.connections[site(caller)] = None

    def _called(self, frame: FrameType, event: str, function: Any) -> None:
        super()._called(frame, event, function)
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
            elif function.__name__.removesuffix("_ns") in _CLOCKS and self._owns(frame):
                self.suspects[f"{site(frame)} calls {function.__name__}()"] = None

    def _took_entropy(self, frame: FrameType) -> None:
        caller, through = self._caller(frame)
        if caller and "RandomState" in caller.f_code.co_names:
            # It takes entropy even when it is given a seed, and then throws that away.
            self.suspects[f"{site(caller)} may make a RandomState with no seed"] = None
        elif caller and through <= _PLUMBING:
            self.unseeded[f"{site(caller)} takes its seed from the system"] = None
        elif caller and not through & BYSTANDERS:
            self.suspects[f"{site(caller)} calls a library that takes a seed of its own"] = None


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
