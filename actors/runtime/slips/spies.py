"""Finding the line of a model's code at which something happens."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from types import FrameType
from typing import Any

from .generators import GLOBAL_GENERATORS, generator_states
from .places import IsOwn, site_of

#: What the runtime or an import draws for itself does not reach the model.
BYSTANDERS = frozenset({"comity", "importlib"})


def site(frame: FrameType) -> str:
    """A frame's function and line."""
    return site_of(frame.f_code, frame.f_lineno)


class DrawSpy:
    """Notes the lines at which a model's code, in this thread, uses the global generators."""

    def __init__(self, is_own: IsOwn) -> None:
        self.is_own = is_own
        #: For each generator, the lines in the order of their first draws.
        self.sites: tuple[dict[str, None], ...] = ({}, {})
        self._numpys: object = None
        #: The line that each of the model's frames was last on.
        self._lines: dict[int, int] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Look at every call that is made in the block."""
        profile, trace, interval = sys.getprofile(), sys.gettrace(), sys.getswitchinterval()
        sys.setswitchinterval(1.0)  # other threads then run only while this one waits in a call
        self._numpys = generator_states()[1]
        sys.setprofile(self._called)
        sys.settrace(self._moved)
        try:
            yield
        finally:
            sys.settrace(trace)
            sys.setprofile(profile)
            sys.setswitchinterval(interval)

    def _moved(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not self._owns(frame):
            return None
        if event == "line":
            self._look_at_numpy(frame, self._lines.get(id(frame)))
            self._lines[id(frame)] = frame.f_lineno
        elif event == "call":
            self._lines.pop(id(frame), None)
        return self._moved

    def _called(self, frame: FrameType, event: str, function: Any) -> None:
        owner = getattr(function, "__self__", None) if event.startswith("c_") else None
        if event == "call" and frame.f_code is Random.gauss.__code__:  # it may use a spare draw
            owner = frame.f_locals["self"]
        if event.endswith("call") and owner is GLOBAL_GENERATORS[0]:
            self._drew(0, frame)
        if event in ("c_return", "c_exception") and owner is not GLOBAL_GENERATORS[1]:
            self._numpys = generator_states()[1]  # if it changed, that was another thread
        else:
            self._look_at_numpy(frame.f_back if event == "call" and frame.f_back else frame)

    def _look_at_numpy(self, frame: FrameType, line: int | None = None) -> None:
        # A call of its compiled code is no event, so its generator is looked at in every one.
        before, self._numpys = self._numpys, generator_states()[1]
        if self._numpys != before:
            self._drew(1, frame, line)

    def _drew(self, generator: int, frame: FrameType, line: int | None = None) -> None:
        caller, through = self._caller(frame)
        if caller and not through & BYSTANDERS:
            self.sites[generator][site_of(caller.f_code, line or caller.f_lineno)] = None

    def _owns(self, frame: FrameType) -> bool:
        return self.is_own(frame.f_globals.get("__name__", ""))

    def _caller(self, innermost: FrameType) -> tuple[FrameType | None, set[str]]:
        """The model's innermost frame, and the packages that it called through."""
        frame: FrameType | None = innermost
        through = set()
        while frame is not None and not self._owns(frame):
            if frame.f_globals is not generator_states.__globals__:  # a stand-in only forwards
                through.add(frame.f_globals.get("__name__", "").partition(".")[0])
            frame = frame.f_back
        return frame, through
