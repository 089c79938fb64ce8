"""Looking into the state of participants, and into what lies outside all of them."""

import hashlib
import io
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import EnumType
from functools import cached_property, partial
from types import CellType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..actors.runtime.agent.port import Port
from ..protocol.content import Content
from ..protocol.table import Protocol

#: Each a description of a place, and the way to read what it now holds.
Places = dict[str, Callable[[], object]]

NUMPYS_GENERATOR = "NumPy's global generator"
#: What `random.random` and `np.random.random` draw from. Each has a check of its own.
GLOBAL_GENERATORS = [getattr(module.random, "__self__") for module in (random, np.random)]  # noqa: B009

_CODE = (type, FunctionType, ModuleType)
#: What `@on` and the search for handlers keep on a method.
_MARKS = ("performatives", "contents")
_CONSTANT = (int, float, str, bytes, type(None), Content, Protocol, Port, *_CODE)


def parts(root: object, path: str) -> Iterator[tuple[str, Any]]:
    """An object and all that it holds, nearest first, each with a path such as `a.seen[2]`."""
    seen, waiting = {id(root): root}, deque([(path, root)])
    while waiting:
        path, value = waiting.popleft()
        yield path, value
        for step, part in inside(value):
            if id(part) not in seen and not isinstance(part, _CONSTANT):
                seen[id(part)] = part
                waiting.append((path + step, part))


def inside(value: Any) -> Iterator[tuple[str, Any]]:
    """What an object holds directly, each with the last step of its path."""
    if isinstance(value, dict):
        yield from ((f"[{key!r:.40}]", part) for key, part in value.items())
    elif isinstance(value, list | tuple | deque):
        yield from ((f"[{place}]", part) for place, part in enumerate(value))
    elif isinstance(value, partial):
        yield from ((".func", value.func), (".args", value.args), (".keywords", value.keywords))
    if not isinstance(value, (*_CODE, MethodType)):
        slots = (name for base in type(value).__mro__ for name in vars(base).get("__slots__", ()))
        for name in (*getattr(value, "__dict__", ()), *slots):
            if not name.startswith("__"):
                yield f".{name}", getattr(value, name, None)


class _Fingerprinter(pickle.Pickler):
    def persistent_id(self, value: object) -> int | None:
        is_global = any(value is generator for generator in GLOBAL_GENERATORS)
        return id(value) if is_global or isinstance(value, (*_CODE, Port)) else None

    def reducer_override(self, value: Any) -> Any:
        # Never loaded, so any callable will do.
        if isinstance(value, GeneratorType):
            frame = value.gi_frame
            return tuple, (), frame and (frame.f_lasti, dict(frame.f_locals))
        if cached := _cached_properties(value):
            # Merely reading a NetworkX graph fills these in.
            make, arguments, state, *items = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
            if isinstance(state, dict):
                state = {name: part for name, part in state.items() if name not in cached}
            return make, arguments, state or None, *items
        return NotImplemented


def _cached_properties(value: object) -> list[str]:
    kind = type(value)
    names = getattr(value, "__dict__", ())
    return [name for name in names if isinstance(getattr(kind, name, None), cached_property)]


def empty_caches(places: Places) -> None:
    """Forget what `functools` has cached in some places, as a new process would not have it."""
    for read in places.values():
        for _, part in list(parts(read(), "")):
            if hasattr(type(part), "cache_clear"):
                part.cache_clear()
            for name in _cached_properties(part):
                del vars(part)[name]


def fingerprint(value: object) -> object:
    """Something that changes when the value does."""
    buffer = io.BytesIO()
    try:
        _Fingerprinter(buffer).dump(value)
    except Exception:  # an object's own reduction may fail in any way
        return [repr(part) for _, part in parts(value, "")]
    return hashlib.sha256(buffer.getbuffer()).digest()


def outside_places(roots: Iterable[object], is_own: Callable[[str], bool]) -> Places:
    """The globals, class attributes, closures and default arguments of a model's own code."""
    places: Places = {NUMPYS_GENERATOR: np.random.get_state}
    seen: dict[int, object] = {}
    waiting = [*roots, *(module for name, module in list(sys.modules.items()) if is_own(name))]

    def note(place: str, read: Callable[[], object]) -> None:
        places[place] = read
        value = read()
        waiting.append(getattr(value, "__func__", value) if callable(value) else value)

    def note_all(prefix: str, owner: str, namespace: Mapping[str, Any]) -> None:
        places[f"{owner}, by adding a variable to it"] = partial(_variables, namespace)
        for name in list(namespace):
            if not name.startswith("__") or isinstance(namespace[name], FunctionType):
                note(prefix + name, partial(namespace.get, name))

    while waiting:
        value = waiting.pop()
        if seen.get(id(value)) is value:
            continue
        seen[id(value)] = value
        if not isinstance(value, _CODE):
            waiting += dict.fromkeys(type(part) for _, part in parts(value, ""))
        elif isinstance(value, ModuleType):
            if is_own(value.__name__):
                name = value.__name__
                note_all(f"the global {name}.", f"the module {name}", vars(value))
        elif not is_own(value.__module__ or "") or isinstance(value, EnumType):
            continue  # a Flag keeps each combination of its members as it is first made
        elif isinstance(value, type):
            waiting += value.__bases__
            name = value.__name__
            note_all(f"the class attribute {name}.", f"the class {name}", vars(value))
        else:
            # A function that came by value has globals of its own, which are no module's.
            # A library's decorator takes on the module's name, but has the library's globals.
            name = value.__globals__.get("__name__", "")
            if is_own(name) and seen.setdefault(id(value.__globals__), value) is value:
                note_all(f"the global {name}.", f"the module {name}", value.__globals__)
            name = value.__qualname__.rpartition("<locals>.")[2]
            note(f"a default argument of {name}", partial(_defaults, value))
            note(f"an attribute of the function {name}", partial(_attributes, value))
            for free, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                if seen.setdefault(id(cell), value) is value:
                    note(f"the variable {free}, which {name} closes over,", partial(_held, cell))
    return places


def _variables(namespace: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, value in namespace.items()
        if not (name.startswith("__") or isinstance(value, _CODE))
    ]


def _attributes(function: FunctionType) -> object:
    return {name: value for name, value in vars(function).items() if name not in _MARKS}


def _defaults(function: FunctionType) -> object:
    return function.__defaults__, function.__kwdefaults__


def _held(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None
