"""All the agents of a class but the one who asks, without a copy for each who does."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

#: Up to this many names, a copy costs less than a view.
_COPIED = 500


def without(names: tuple[str, ...], place: int) -> Sequence[str]:
    """The names, less the one at that place."""
    return names[:place] + names[place + 1 :] if len(names) <= _COPIED else Others(names, place)


class Others(Sequence[str]):
    """A long tuple of names with one left out. It behaves as a tuple does."""

    __slots__ = ("_names", "_place")

    def __init__(self, names: tuple[str, ...], place: int) -> None:
        self._names = names
        self._place = place

    def __len__(self) -> int:
        return len(self._names) - 1

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self._names) - 1)[index]
        if isinstance(places, range):
            return tuple(map(self.__getitem__, places))
        return self._names[places + (places >= self._place)]

    def __iter__(self) -> Iterator[str]:
        return chain(islice(self._names, self._place), islice(self._names, self._place + 1, None))

    def __contains__(self, name: object) -> bool:
        return name != self._names[self._place] and name in self._names

    def __eq__(self, other: object) -> bool:
        return tuple(self) == other

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __add__(self, other: Any) -> Any:
        return tuple(self) + other

    def __radd__(self, other: Any) -> Any:
        return other + tuple(self)

    def __mul__(self, times: int) -> tuple[str, ...]:
        return tuple(self) * times

    def __reduce__(self) -> tuple[Any, ...]:
        return Others, (self._names, self._place)

    def __repr__(self) -> str:
        return repr(tuple(self))

    def tolist(self) -> list[str]:
        """The names as a list, which is how a run folder stores them."""
        return list(self)
