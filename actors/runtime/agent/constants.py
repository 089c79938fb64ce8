"""Values that cannot change, and so need no copy for each agent that holds them."""

from collections.abc import Iterable
from enum import Enum
from types import MappingProxyType
from typing import Any, TypeVar

from ....protocol.content import Content
from .frozen import SCALARS, FrozenCounter, FrozenDefaults, FrozenDict, FrozenList, frozen

Value = TypeVar("Value")

_SIMPLE = SCALARS | {bytes, complex, range}
#: A value with more parts is looked through only once, and so many of those are remembered.
_LARGE, _REMEMBERED = 64, 256
#: Where a NetworkX graph keeps its nodes, links and attributes.
_GRAPH_PARTS = ("graph", "_node", "_adj", "_pred")

_known: dict[int, object] = {}


def read_only(data: Value) -> Value:
    """A copy of some data that cannot be changed, to give to many agents in `build`.

    Each agent gets its own copy of what could change. Read-only data is held once on each host.
    Tuples, text and read-only arrays are read-only already.

    Args:
        data: Dicts, lists, sets and NumPy arrays, nested in any way, or a NetworkX graph.

    Returns:
        A copy that reads as the data does.

    Raises:
        TypeError: If it holds an object that cannot be made read-only.
    """
    copy: Any = frozen(data)
    if hasattr(copy, "is_directed"):
        import networkx

        for part in filter(vars(copy).__contains__, _GRAPH_PARTS):
            setattr(copy, part, frozen(getattr(copy, part)))
        networkx.freeze(copy)
    if not is_constant(copy):
        raise TypeError("read_only takes dicts, lists, sets, arrays and graphs of plain values")
    return copy  # type: ignore[no-any-return]


def is_constant(value: Any) -> bool:
    """Whether neither a value nor anything in it can change."""
    return type(value) in _SIMPLE or _parts_in(value) > 0


def forget_constants() -> None:
    """Let go of the large values that have been looked through."""
    _known.clear()


def _parts_in(value: Any) -> int:
    """How many parts were looked at to show that it is constant, or 0 if it is not."""
    kind = type(value)
    if kind in _SIMPLE or id(value) in _known or Content in kind.__mro__ or isinstance(value, Enum):
        return 1
    parts: Iterable[Any]
    if kind in (frozenset, FrozenList) or (isinstance(value, tuple) and not kind.__dictoffset__):
        parts = value
    elif kind in (FrozenDict, FrozenCounter, FrozenDefaults, MappingProxyType):
        parts = (*value, *value.values())
    elif kind.__module__ == "numpy" and hasattr(value, "flags"):
        whole = value.flags.c_contiguous or value.flags.f_contiguous  # or a pickle is writable
        return int(whole and not (value.flags.writeable or value.dtype.hasobject))
    elif kind.__module__.startswith("networkx.") and type(getattr(value, "_adj", 0)) is FrozenDict:
        parts = [getattr(value, part, None) for part in _GRAPH_PARTS]
    else:
        return 0
    count = 1
    for part in parts:
        if not (found := type(part) in _SIMPLE or _parts_in(part)):
            return 0
        count += found
    if count > _LARGE:
        if len(_known) >= _REMEMBERED:
            del _known[next(iter(_known))]
        _known[id(value)] = value
    return count
