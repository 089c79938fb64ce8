"""Read-only copies of an agent's values, for whatever looks at it from outside."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any, NoReturn

from pydantic import BaseModel
from pydantic_core import to_json

from ....protocol.content import Content

SCALARS = frozenset({int, float, str, bool, type(None)})
#: To call any other factory of a `defaultdict` could change the agent, and so the history.
_HARMLESS_FACTORIES: tuple[Any, ...] = (int, float, str, bool, list, tuple, set, dict, Counter)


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


class FrozenCounter(FrozenDict, Counter[Any]):
    """A `Counter` that cannot be changed."""

    __init__, __repr__ = dict.__init__, dict.__repr__
    __iadd__ = __isub__ = __iand__ = subtract = _refuse

    def copy(self) -> Counter[Any]:  # type: ignore[override]
        return Counter(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenCounter, (dict(self),)


class FrozenDefaults(FrozenDict):
    """A `defaultdict` that cannot be changed. A missing key gives the default, and is not added."""

    __slots__ = ("default",)

    def __init__(self, items: Any, default: Any) -> None:
        super().__init__(items)
        self.default = default

    def __missing__(self, key: object) -> Any:
        return self.default

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDefaults, (dict(self), self.default)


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
        pairs = zip(value, map(frozen, value.values()), strict=True)
        factory = value.default_factory if isinstance(value, defaultdict) else None
        if factory and factory in _HARMLESS_FACTORIES:
            return FrozenDefaults(pairs, frozen(factory()))
        return (FrozenCounter if isinstance(value, Counter) else FrozenDict)(pairs)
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
    if type(value) in SCALARS:
        return value
    if isinstance(value, set | frozenset):  # its own order depends on the hash seed
        items = sorted(map(_ordered, value), key=as_text) if _is_mixed(value) else value
        try:
            return sorted(items)
        except TypeError:
            return sorted(items, key=as_text)
    if isinstance(value, list | tuple | deque) and _is_mixed(value):
        return list(map(_ordered, value))
    if isinstance(value, dict):
        return {key: _ordered(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: _ordered(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, BaseModel) and not isinstance(value, Content):  # a content has no sets
        return _ordered(value.model_dump())
    return value


def _is_mixed(items: Any) -> bool:
    return not SCALARS.issuperset(map(type, items))


def _listed(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")
    return value.tolist()
