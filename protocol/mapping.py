"""The value of a content's `Mapping[K, V]` field."""

from typing import Any, NoReturn, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


# A dict, so that it is read as fast as one, and whatever takes a dict takes it.
class ContentMapping(dict[Key, Value]):
    """A dict that cannot change. `copy()` and `|` give an ordinary one."""

    __slots__ = ()

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a content's mapping is read-only; its .copy() is a dict that can change")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return ContentMapping, (dict(self),)
