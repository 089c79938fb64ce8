"""Read-only copies of an agent's values, for whatever looks at it from outside."""

from collections import deque
from collections.abc import Mapping
from copy import deepcopy
from enum import Enum
from typing import Any, NoReturn

from pydantic_core import to_json

from ....protocol.content import Content

SCALARS = frozenset({int, float, str, bool, type(None)})


def _refuse(self: object, *arguments: Any, **options: Any) -> NoReturn:
    raise TypeError("this is a read-only copy of an agent's value; copy it to change it")


class FrozenList(list[Any]):
    """A list that cannot be changed. It equals a list of the same items."""

    __slots__ = ()

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenList, (list(self),)


class FrozenDict(dict[Any, Any]):
    """A dict that cannot be changed. It equals a dict of the same items."""

    __slots__ = ()

    update = setdefault = pop = popitem = clear = _refuse
    __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def frozen(value: Any) -> Any:
    """A copy that equals the value, and that later changes to the value do not reach."""
    kind = type(value)
    if kind in SCALARS or isinstance(value, Content | Enum):
        return value
    if isinstance(value, list | tuple | deque):
        items = value if SCALARS.issuperset(map(type, value)) else list(map(frozen, value))
        if not isinstance(value, tuple):
            return FrozenList(items)
        return value if items is value else getattr(kind, "_make", tuple)(items)
    if isinstance(value, Mapping):
        return FrozenDict(zip(value, map(frozen, value.values()), strict=True))
    if isinstance(value, set | frozenset):
        return frozenset(value)
    copy = deepcopy(value)
    if getattr(copy, "ndim", 0) and hasattr(copy, "setflags"):
        copy.setflags(write=False)
    return copy


def as_text(value: Any) -> str:
    """A value's JSON, the same in every process. Infinity and NaN are text."""
    return to_json(_ordered(value), inf_nan_mode="strings", fallback=_listed).decode()


def _ordered(value: Any) -> Any:
    if isinstance(value, frozenset):  # its own order depends on the hash seed
        try:
            return sorted(value)
        except TypeError:
            return sorted(map(_ordered, value), key=as_text)
    if isinstance(value, list | tuple) and not SCALARS.issuperset(map(type, value)):
        return list(map(_ordered, value))
    if isinstance(value, dict):
        return {key: _ordered(item) for key, item in value.items()}
    return value


def _listed(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")
    return value.tolist()
