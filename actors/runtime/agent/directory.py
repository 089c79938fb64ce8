"""Who takes part in a run. Every host keeps a copy, which changes only between steps."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from ....environment.space import Place
from ....errors import unknown
from ....protocol.message import ENVIRONMENT
from ....protocol.performatives import plain_text
from .others import without

#: Receivers are remembered as checked if there are at most so many.
_FEW = 16


class Entry(NamedTuple):
    """One participant's listing."""

    name: str
    rank: int
    #: The names of its class and that class's bases, since not every host has the class.
    lineage: tuple[str, ...]
    host: int
    #: Where in the space it joins.
    place: Place | None = None


@cache
def lineage(kind: type) -> tuple[str, ...]:
    """What `Directory.find` matches a class by."""
    return tuple(
        vars(base).get("_listed_as") or f"{base.__module__}.{base.__qualname__}"
        for base in kind.__mro__
    )


class Directory:
    """The participants in the model's order, and the host that takes each one's mail."""

    def __init__(self) -> None:
        #: The lineage of each one that is present.
        self.present: dict[str, tuple[str, ...]] = {}
        self.ranks: dict[str, int] = {}
        #: Also holds those who have left: host 0 answers for them.
        self.homes: dict[str, int] = {}
        #: For each class that has been asked for, its agents in order.
        self._members: dict[str, dict[str, None]] = {}
        self._found: dict[type, tuple[str, ...]] = {}
        self._last_found: tuple[str, ...] = ()
        self._checked: dict[tuple[str, ...], tuple[str, ...]] = {}

    def update(self, joined: Iterable[Entry], left: Iterable[str]) -> None:
        """Apply the changes between two steps."""
        self._found.clear()
        for name in left:
            self.present.pop(name, None)
            self.ranks.pop(name, None)
            self.homes[name] = 0
            for members in self._members.values():
                members.pop(name, None)
        for name, rank, bases, host, _ in joined:
            self.present[name], self.ranks[name], self.homes[name] = bases, rank, host
            for wanted, members in self._members.items():
                if wanted in bases and name != ENVIRONMENT:
                    members[name] = None

    def members(self, kind: type) -> dict[str, None]:
        """The agents of a class that are present, in order. It is kept up to date."""
        if not isinstance(kind, type):
            raise TypeError(f"name one class of agents, not {kind!r}")
        wanted = lineage(kind)[0]
        if wanted not in self._members:
            listed = (name for name, bases in self.present.items() if wanted in bases)
            self._members[wanted] = {name: None for name in listed if name != ENVIRONMENT}
        return self._members[wanted]

    def find(self, kind: type, but: str | None = None) -> Sequence[str]:
        """The names of those present who are of this class, less one."""
        names = self._found.get(kind)
        if names is None:
            names = self._found[kind] = tuple(self.members(kind))
        if but is None:
            self._last_found = names
            return names
        return without(names, bisect_left(names, self.ranks[but], key=self.ranks.__getitem__))

    def addresses(self, to: str | Iterable[str]) -> tuple[str, ...]:
        """Check one name or several, and give them as a message's receivers."""
        if to is self._last_found:
            return self._last_found
        if isinstance(to, str):
            if type(to) is str and to in self.homes:
                return (to,)
            to = (to,)
        elif type(to) is not tuple:
            to = _in_order(to)
        if len(to) > _FEW:
            return self._check(to)
        names = self._checked.get(to)
        if names is None:
            if len(self._checked) > 2 * len(self.homes) + 1000:
                self._checked.clear()
            names = self._checked[to] = self._check(to)
        return names

    def _check(self, names: tuple[str, ...]) -> tuple[str, ...]:
        if set(map(type, names)) != {str}:
            names = tuple(map(plain_text, names))
        distinct = set(names)
        if not self.homes.keys() >= distinct:
            stranger = next(name for name in names if name not in self.homes)
            raise LookupError(unknown("agent", stranger, self.homes))
        return names if len(distinct) == len(names) else tuple(dict.fromkeys(names))


def _in_order(to: Iterable[str]) -> tuple[str, ...]:
    if isinstance(to, set | frozenset):
        return tuple(sorted(to))  # a set's own order depends on the hash seed
    try:
        return tuple(to)
    except TypeError:
        if isinstance(to, Iterable):
            raise
        raise TypeError(f"send to a name or several, as from find(), not to {to!r}") from None
