"""Looking into an object: what it holds, and whether that has changed."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from types import CellType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any, NamedTuple
from zlib import crc32

from ....protocol.content import Content
from ....protocol.table import Protocol
from .generators import GLOBAL_GENERATORS

CODE = (type, FunctionType, ModuleType)
#: Values that nothing can change in place.
CONSTANT = (int, float, complex, str, bytes, type(None), Content, Protocol, *CODE)

_RUNTIME = __name__.rsplit(".", 2)[0]


def parts(root: object, path: str, width: int | None = None) -> Iterator[tuple[str, Any]]:
    """An object and all that it holds, nearest first, each with a path such as `a.seen[2]`.

    With `width`, only so many items of each container are looked at.
    """
    seen, waiting = {id(root): root}, deque([(path, root)])
    while waiting:
        path, value = waiting.popleft()
        yield path, value
        for step, part in islice(inside(value), width):
            if id(part) not in seen and not (isinstance(part, CONSTANT) or _is_runtime(part)):
                seen[id(part)] = part
                waiting.append((path + step, part))


def inside(value: Any) -> Iterator[tuple[str, Any]]:
    """What an object holds directly, each with the last step of its path."""
    kind = type(value)  # not `isinstance`, which would wake a lazy proxy
    if issubclass(kind, dict):
        for key, part in dict.items(value):
            yield from ((f"[{key!r:.40}]", part), (".keys()", key))
    elif issubclass(kind, list | tuple | deque | set | frozenset):
        yield from ((f"[{place}]", part) for place, part in enumerate(value))
    elif kind is partial:
        yield from ((".func", value.func), (".args", value.args), (".keywords", value.keywords))
    elif kind is MethodType:
        yield ".__self__", value.__self__
    if not issubclass(kind, (*CODE, MethodType)):
        slots = (name for base in kind.__mro__ for name in vars(base).get("__slots__", ()))
        for name in (*_attributes(value), *slots):
            if not name.startswith("__"):
                with suppress(AttributeError):
                    yield f".{name}", object.__getattribute__(value, name)


def held_in(cell: CellType) -> object:
    """What a closure's variable holds, or None if it has not been assigned."""
    try:
        return cell.cell_contents
    except ValueError:
        return None


def cached_properties(value: object) -> list[str]:
    """The names of the cached properties that an object has worked out so far."""
    kind = type(value)
    names = _attributes(value)
    return [name for name in names if isinstance(getattr(kind, name, None), cached_property)]


class Fingerprint(NamedTuple):
    """Something that changes when a value does."""

    size: int
    checksum: int


def fingerprint(value: object, looks_into: Callable[[type], bool] | None = None) -> Fingerprint:
    """Sum up a value. An object of a class that `looks_into` refuses counts as never changing."""
    sink = _Checksum()
    try:
        _Fingerprinter(sink, looks_into).dump(value)
    except Exception:  # an object's own reduction may fail in any way
        sink = _Checksum()
        for path, part in parts(value, ""):
            plain = [each for _, each in inside(part) if isinstance(each, int | float | str)]
            sink.write(repr((path, plain)).encode())
    return Fingerprint(sink.size, sink.checksum)


class _Checksum:
    size = checksum = 0

    def write(self, data: Any) -> None:
        view = pickle.PickleBuffer(data).raw()  # an array is read where it lies
        self.size += len(view)
        self.checksum = crc32(view, self.checksum)


class _Fingerprinter(pickle.Pickler):
    def __init__(self, sink: _Checksum, looks_into: Callable[[type], bool] | None) -> None:
        super().__init__(sink, 5)
        self.looks_into = looks_into

    def reducer_override(self, value: Any) -> Any:
        # Never loaded, so any callable will do.
        kind = type(value)
        if value is tuple:
            return NotImplemented
        if issubclass(kind, CODE):
            return tuple, (getattr(value, "__qualname__", value.__name__),)
        closed = self.looks_into is not None and not self.looks_into(kind)
        if closed or _is_runtime(value) or any(value is each for each in GLOBAL_GENERATORS):
            return tuple, (kind,)
        if kind is GeneratorType:
            frame = value.gi_frame
            return tuple, (), frame and (frame.f_lasti, dict(frame.f_locals))
        if kind.__name__ == "DataFrame" and hasattr(value, "items"):
            return tuple, (), list(value.items())  # reading one may regroup its columns
        if cached := cached_properties(value):
            # Merely reading a NetworkX graph fills these in.
            make, arguments, state, *items = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
            if isinstance(state, dict):
                state = {name: part for name, part in state.items() if name not in cached}
            return make, arguments, state or None, *items
        return NotImplemented


def _attributes(value: object) -> list[str]:
    try:
        return [name for name in object.__getattribute__(value, "__dict__") if type(name) is str]
    except AttributeError:
        return []


def _is_runtime(value: object) -> bool:
    """Whether it is a port, timer or the like, from which the whole run could be reached."""
    kind = type(value)
    return str(kind.__module__).startswith(_RUNTIME) and not hasattr(kind, "_listed_as")
