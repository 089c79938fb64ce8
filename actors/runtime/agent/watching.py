"""Noticing changes to the attributes that a class lists in `watch`.

A host looks after each of the participant's handlers and timers, so every change has its cause.
"""

from collections.abc import Callable
from functools import cache
from inspect import isfunction
from operator import attrgetter
from typing import Any

from .frozen import SCALARS, as_text, frozen
from .journal import Journal, Named


class _Unset:
    """Stands for an attribute that has no value yet. The class itself is used, as it pickles."""


def listed_names(holder: object, attribute: str) -> tuple[str, ...]:
    """The names in a class's `watch` or `durable`. One that has another use for it lists none."""
    return _listed(type(holder), attribute)  # type: ignore[arg-type]


@cache
def _listed(kind: type, attribute: str) -> tuple[str, ...]:
    listed = getattr(kind, attribute, ())
    if isinstance(listed, set | frozenset):
        listed = sorted(listed, key=str)
    names = (listed,) if isinstance(listed, str) else listed
    if isinstance(names, tuple | list) and all(isinstance(name, str) for name in names):
        return tuple(dict.fromkeys(name for name in map(str, names) if name.isidentifier()))
    return ()


class Watcher:
    """The values that one participant's watched attributes had when they were last seen."""

    __slots__ = ("subject", "names", "derived", "timed", "_read", "_seen", "_texts")

    def __init__(self, subject: object, names: tuple[str, ...]) -> None:
        self.subject = subject
        self.names = names
        getters = [getattr(getattr(type(subject), name, None), "fget", None) for name in names]
        codes = [getter.__code__ for getter in getters if isfunction(getter)]
        #: Whether a property is among them, which a move can change, and one that reads the time.
        self.derived = bool(codes)
        self.timed = any("now" in code.co_names for code in codes)
        self._read = _reader(names)
        self._seen: tuple[Any, ...] = (_Unset,) * (len(names) + 1)
        self._texts = [""] * len(names)

    def look(self, port: Named, journal: Journal, cause: str | None) -> None:
        """Note each attribute that has changed."""
        try:
            values = self._read(self.subject)
            if values == self._seen:
                return
        except (AttributeError, ValueError):  # one is not set yet, or is an array
            values = tuple(getattr(self.subject, name, _Unset) for name in self.names)
        seen = list(self._seen)
        for place, name in enumerate(self.names):
            value, before = values[place], seen[place]
            if type(value) in SCALARS and type(before) in SCALARS:
                if value == before or (value != value and before != before):
                    continue
            elif value is _Unset or _equal(value, before):
                continue
            seen[place] = value = frozen(value)
            if not journal.tracing:
                journal.state(port.rank, port.name, name, value, "", cause)
            elif (text := self._text(name, value)) != self._texts[place]:
                self._texts[place] = text  # an array, or what holds a NaN, never equals itself
                journal.state(port.rank, port.name, name, value, text, cause)
        seen[-1] = seen[0]
        self._seen = tuple(seen)

    def _text(self, name: str, value: Any) -> str:
        try:
            return as_text(value)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"{type(self.subject).__name__}.{name} is watched, but {error}"
            ) from None


@cache
def _reader(names: tuple[str, ...]) -> Callable[[object], tuple[Any, ...]]:
    # With the first name again, so that it gives a tuple even for one.
    return attrgetter(*names, names[0])


def _equal(value: Any, before: Any) -> bool:
    try:
        same = value == before
        return same is True or (getattr(same, "shape", None) == () and bool(same))  # NumPy's
    except ValueError:
        return False
