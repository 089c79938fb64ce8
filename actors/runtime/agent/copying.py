"""Copying a participant, with the state that its lambdas hold.

`deepcopy` would leave `lambda: self.stock` and `self.seen.append` bound to the original, and a
closure's variables shared in one process but not between hosts.
"""

import io
import pickle
from collections.abc import Iterable
from functools import cache, partial, update_wrapper
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar
from weakref import ref

from ....environment.contract import Environment
from ....protocol.content import Content
from ..slips.generators import stand_in
from ..slips.places import CopiedFunction
from .constants import is_constant
from .frozen import SCALARS

Value = TypeVar("Value")

_UNCHANGING = (type, ModuleType, CodeType, ref)
_LONG_TEXT = 100
_PICKLING = ("__new__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__")


def copied(value: Value, met: dict[int, object] | None = None) -> Value:
    """A copy that shares only classes, modules, constants and functions that hold nothing.

    `met` is given, by id, the classes, functions and participants that the value holds.
    """
    kind: Any = type(value)
    if _is_plain_agent(kind) and all(map(is_constant, vars(value).values())):
        twin: Value = object.__new__(kind)
        vars(twin).update(vars(value))
        if met is not None:
            met[id(kind)] = kind
        return twin
    file = io.BytesIO()
    saver = _Saver(file, {} if met is None else met)
    saver.dump(value)
    file.seek(0)
    copy: Value = _Loader(file, saver.kept).load()
    return copy


def code_among(met: Iterable[object]) -> set[object]:
    """The classes and functions among what `copied` met, as a `Survey` takes them."""
    return {
        CopiedFunction(each)
        if type(each) is FunctionType and "<locals>" in each.__qualname__
        else each
        for each in met
        if issubclass(type(each), (type, FunctionType))
    }


class _Saver(pickle.Pickler):
    def __init__(self, file: io.BytesIO, met: dict[int, object]) -> None:
        super().__init__(file, 4)  # under 5, a part of a read-only array would stay so
        self.kept: dict[int, object] = {}
        self.met = met

    def persistent_id(self, value: object) -> int | None:
        if type(value) in SCALARS and (type(value) is not str or len(value) < _LONG_TEXT):
            return None
        if _is_shared(value):
            self.kept[id(value)] = self.met[id(value)] = value
        elif is_constant(value):
            self.kept[id(value)] = value
        return id(value) if id(value) in self.kept else None

    def reducer_override(self, value: Any) -> Any:
        if reduced := stand_in(value):
            return reduced
        if isinstance(value, FunctionType):
            self.met[id(value)] = value
            remake = partial(_remade, value)
            self.kept[id(remake)] = remake
            return remake, (value.__closure__, value.__defaults__, value.__kwdefaults__)
        if isinstance(value, MethodType):
            return MethodType, (value.__func__, value.__self__)
        if isinstance(value, CellType):
            held = None if value == CellType() else [value.cell_contents]
            return CellType, (), held, None, None, _fill
        if hasattr(type(value), "_listed_as") or isinstance(value, Environment):
            self.met[id(value)] = value
        return NotImplemented


class _Loader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, kept: dict[int, object]) -> None:
        super().__init__(file)
        self.kept = kept

    def persistent_load(self, key: int) -> object:
        return self.kept[key]


@cache
def _is_plain_agent(kind: type) -> bool:
    """Whether it is a class of agents whose state is their `vars` and nothing else."""
    own = (vars(base) for base in kind.__mro__[:-1])
    return hasattr(kind, "_listed_as") and not any(
        name in each for each in own for name in _PICKLING
    )


def _is_shared(value: object) -> bool:
    if isinstance(value, FunctionType):
        holds = value.__closure__ or value.__defaults__ or value.__kwdefaults__
        return not (holds and "<locals>" in value.__qualname__)
    kind = type(value)
    return isinstance(value, _UNCHANGING) or Content in kind.__mro__ or hasattr(kind, "cache_clear")


def _remade(function: FunctionType, cells: Any, defaults: Any, keywords: Any) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, None, defaults, cells)
    copy.__kwdefaults__ = keywords
    update_wrapper(copy, function)
    del copy.__wrapped__  # type: ignore[attr-defined]
    return copy


def _fill(cell: CellType, held: list[object]) -> None:
    (cell.cell_contents,) = held
