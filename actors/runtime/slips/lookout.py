"""Noticing that a model's code, in this process, has changed something outside its participants.

A look compares each place with what it held when the watch began: by identity, and also by a
fingerprint if the value can change in place. Large values are the only dear part, so they are
given a hundredth of the time.
"""

import sys
import threading
from collections.abc import Iterable
from functools import cache, lru_cache
from io import IOBase
from itertools import islice
from logging import Logger
from operator import call, is_
from pathlib import Path
from time import perf_counter
from types import BuiltinFunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from ....environment.contract import Environment
from ..sources.loaded import is_library
from .generators import GENERATOR_NAMES, GLOBAL_GENERATORS, generator_states
from .places import Survey, variables
from .state import CONSTANT, Fingerprint, fingerprint, parts

#: The time between two looks, as a multiple of what one costs.
PAUSE_PER_COST = 100
#: Pauses that were not needed are saved up, to this many seconds.
_SAVED_SECONDS, _SAVED_FOR_GLIMPSES = 20.0, 0.5
_LARGE_BYTES = 8192
#: The libraries whose objects are data. Another's, such as a logger, a lock or a connection, may
#: change inside for reasons of its own.
_DATA = frozenset(
    "array builtins collections datetime decimal fractions itertools networkx numpy pandas "  # noqa: SIM905
    "random types".split()
)
_UNCHANGING = (
    *CONSTANT,
    *(staticmethod, classmethod, property, range),
    *(GetSetDescriptorType, MemberDescriptorType),
)


class Slip(NamedTuple):
    """A change that was noticed."""

    #: What changed, in words.
    place: str
    #: The lines that most likely did it.
    sites: list[str]
    #: What the code calls the variable.
    name: str
    #: Or else, which of the global generators it is.
    generator: int | None = None
    #: Whether another thread or an import may have drawn, and not the model.
    doubtful: bool = False
    #: Whether it was an earlier run in this process that made the change.
    earlier: bool = False


class _Scope:
    """The places that some classes and functions can reach, and what each held when surveyed."""

    def __init__(self, roots: frozenset[Any]) -> None:
        homes = (str(root.__module__) for root in roots if _is_models(root))
        self._packages = {home.partition(".")[0] for home in homes}
        self.survey = survey = Survey(roots, self.is_own)
        self._reads = [place.read for place in survey.places.values()]
        self._values = list(map(call, self._reads))
        self.changeable = [
            (label, value)
            for label, value in zip(survey.places, self._values, strict=True)
            if _can_change(value) and self.looks_into(type(value))
        ]
        self.participants = {
            id(part): path
            for label, value in zip(survey.places, self._values, strict=True)
            if _can_change(value)
            for path, part in islice(parts(value, label.rstrip(" ,"), 64), 256)
            if _is_models(type(part))
        }
        self._spaces = list(survey.namespaces.values())
        self._sizes = list(map(len, self._spaces))
        self._variables = [set(variables(space)) for space in self._spaces]

    def is_stale(self) -> bool:
        """Whether a variable has been assigned or added, or a module that it needs has come."""
        return (
            not all(map(is_, map(call, self._reads), self._values))
            or list(map(len, self._spaces)) != self._sizes
            or any(map(sys.modules.__contains__, self.survey.awaited))
        )

    def assignment(self) -> Slip | None:
        """The first variable that has been given another value, or has been added."""
        survey = self.survey
        for (label, place), before in zip(survey.places.items(), self._values, strict=True):
            now = place.read()
            if now is before or _is_lazy(now):
                continue
            if fingerprint(now, self.looks_into) != fingerprint(before, self.looks_into):
                return self.slip(label)
        for (label, space), known in zip(survey.namespaces.items(), self._variables, strict=True):
            for name in variables(space):
                # Only a name that the code has: another thread may be at work in the same module.
                sites = (
                    [] if name in known or _is_lazy(space[name]) else survey.sites_changing(name)
                )
                if sites or (name not in known and label.startswith("the class")):
                    return Slip(f"{label}, by adding {name} to it", sites, name)
        return None

    def slip(self, label: str) -> Slip:
        name = self.survey.places[label].name
        return Slip(label, self.survey.sites_changing(name), name)

    def is_own(self, module: str) -> bool:
        top = module.partition(".")[0]
        return top != "comity" and (top in self._packages or _is_users(module))

    def looks_into(self, kind: type) -> bool:
        module = str(kind.__module__)
        if kind.__name__ == "memmap" or issubclass(kind, IOBase):  # a file is no variable
            return False
        return module.partition(".")[0] in _DATA or self.is_own(module)


class _Memory:
    """What is kept from one run of some code to the next."""

    def __init__(self, roots: frozenset[Any]) -> None:
        self.scope = _Scope(roots)
        self.large: set[str] = set()
        #: When the large values may next be read.
        self.due = float("-inf")
        #: What an earlier slip left behind. Making the same change again would go unseen.
        self.spoilt: tuple[Slip, Fingerprint] | None = None


_memory_of = lru_cache(maxsize=8)(_Memory)


class Lookout:
    """Watches all that some classes and functions can reach, from each call of `begin`."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.roots = frozenset(roots)
        self._memory = _memory_of(self.roots)
        self._scope = self._memory.scope
        #: For each value that can change in place: itself, its length and its fingerprint.
        self._before: dict[str, tuple[object, int, Fingerprint | None]] = {}
        self._glimpsed: Slip | None = None
        self._next_glimpse = float("-inf")

    @property
    def survey(self) -> Survey:
        """The places that are watched."""
        return self._scope.survey

    def is_own(self, module: str) -> bool:
        """Whether a module, by its name, is the model's own code."""
        return self._scope.is_own(module)

    def begin(self, earlier: "Lookout | None" = None) -> None:
        """Take things as they now are, except for the large values that `earlier` was watching."""
        memory = self._memory
        self._scope = self._fresh_scope()
        self._generators = generator_states()
        self._modules, self._threads = len(sys.modules), threading.active_count()
        kept, self._before = earlier._before if earlier else {}, {}
        due = perf_counter() >= memory.due
        for label, value in self._scope.changeable:
            if label in memory.large and label in kept and kept[label][0] is value:
                self._before[label] = kept[label]
            else:
                found = (
                    self._fingerprint(label, value) if due or label not in memory.large else None
                )
                self._before[label] = (value, _length(value), found)

    def look(self, thorough: bool) -> list[Slip]:
        """What has changed since `begin`. If `thorough`, large values are read at any cost."""
        stale = self._scope.is_stale()
        slip, self._glimpsed = self._find(stale, thorough) or self._glimpsed, None
        if slip is not None:
            self._memory.spoilt = (slip, self._left_by(slip))
        elif self._memory.spoilt is not None:
            slip = self._earlier_slip()
        slips = [slip] if slip else []
        if (states := generator_states()) != self._generators:
            slips += [self._draw(n) for n in (0, 1) if states[n] != self._generators[n]]
            self._generators = generator_states()
        if stale and not slip:
            self.begin(self)
        return slips

    def glimpse(self) -> None:
        """Look within a step, for a change that is undone by its end. `look` reports it."""
        if self._glimpsed is None and (began := perf_counter()) >= self._next_glimpse:
            self._glimpsed = self._find(self._scope.is_stale(), thorough=False)
            pause = PAUSE_PER_COST * (perf_counter() - began)
            self._next_glimpse = max(self._next_glimpse, began - _SAVED_FOR_GLIMPSES) + pause

    def participants(self) -> dict[int, str]:
        """By id, the agents and worlds that lie in the watched places, and where."""
        self._scope = self._fresh_scope()
        return self._scope.participants

    def _fresh_scope(self) -> _Scope:
        if self._memory.scope.is_stale():
            self._memory.scope = _Scope(self.roots)
        return self._memory.scope

    def _find(self, stale: bool, thorough: bool) -> Slip | None:
        return (self._scope.assignment() if stale else None) or self._change(thorough)

    def _change(self, thorough: bool) -> Slip | None:
        large, due = self._memory.large, perf_counter() >= self._memory.due
        for label, (value, length, before) in self._before.items():
            if _length(value) != length:
                return self._scope.slip(label)
            if before is None:
                if due and not thorough:
                    self._before[label] = (value, length, self._fingerprint(label, value))
                continue
            is_read = thorough or due or label not in large
            if is_read and self._fingerprint(label, value) != before:
                return self._scope.slip(label)
        return None

    def _draw(self, generator: int) -> Slip:
        # Move it on, or the same seeding and draws in another run would seem to change nothing.
        GLOBAL_GENERATORS[generator].random()
        threads = max(self._threads, threading.active_count())
        doubtful = threads > 1 or len(sys.modules) != self._modules
        # A line that draws is no proof if it may be a call's, and another may have drawn.
        sites = [] if doubtful and self.survey.calls_out else self.survey.sites_drawing(generator)
        return Slip(GENERATOR_NAMES[generator], sites, "", generator, doubtful)

    def _earlier_slip(self) -> Slip | None:
        assert self._memory.spoilt is not None
        slip, left = self._memory.spoilt
        if self.survey.sites_changing(slip.name) == slip.sites and self._left_by(slip) == left:
            return slip._replace(earlier=True)
        self._memory.spoilt = None
        return None

    def _left_by(self, slip: Slip) -> Fingerprint:
        if (place := self.survey.places.get(slip.place)) is not None:
            return fingerprint(place.read(), self._scope.looks_into)
        spaces = self.survey.namespaces.values()
        added = [space[slip.name] for space in spaces if slip.name in space]
        return fingerprint(added, self._scope.looks_into)

    def _fingerprint(self, label: str, value: object) -> Fingerprint:
        memory, began = self._memory, perf_counter()
        found = fingerprint(value, self._scope.looks_into)
        if found.size < _LARGE_BYTES:
            memory.large.discard(label)
        else:
            memory.large.add(label)
            pause = PAUSE_PER_COST * (perf_counter() - began)
            memory.due = max(memory.due, began - _SAVED_SECONDS) + pause
        return found


def _can_change(value: Any) -> bool:
    if type(value) is BuiltinFunctionType:  # such as `random.random`, which may have come by value
        return not isinstance(value.__self__, ModuleType | type | None)
    return not issubclass(type(value), _UNCHANGING)


def _length(value: Any) -> int:
    return len(value) if type(value) in (dict, list, set) else 0


def _is_lazy(value: object) -> bool:
    """Whether it is what programs put in a global on first use, and is the same everywhere."""
    return issubclass(type(value), ModuleType | Logger)


def _is_models(root: object) -> bool:
    """Whether it is the class of a model, an agent or a world, whose package is then the user's."""
    marked = hasattr(root, "_listed_as") or hasattr(root, "tables_depend_on")
    return isinstance(root, type) and (marked or issubclass(root, Environment))


@cache
def _is_users(module: str) -> bool:
    if module == "__main__" or module not in sys.modules:  # it came by value
        return module != "None"
    file = getattr(sys.modules[module], "__file__", None)
    return isinstance(file, str) and not is_library(Path(file))
