"""Who takes part in a run. Every host keeps a copy, which changes only between steps."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ....errors import unknown


class Entry(NamedTuple):
    """One participant's listing."""

    name: str
    rank: int
    #: The names of its class and that class's bases, since not every host has the class.
    lineage: tuple[str, ...]
    host: int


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
        self.present: dict[str, tuple[str, ...]] = {}
        #: Also holds those who have left: host 0 answers for them.
        self.homes: dict[str, int] = {}
        self._found: dict[type, tuple[str, ...]] = {}
        self._last_found: tuple[str, ...] = ()

    def update(self, joined: Iterable[Entry], left: Iterable[str]) -> None:
        """Apply the changes between two steps."""
        self._found.clear()
        for name in left:
            self.present.pop(name, None)
            self.homes[name] = 0
        for entry in joined:
            self.present[entry.name] = entry.lineage
            self.homes[entry.name] = entry.host

    def find(self, kind: type, but: str | None = None) -> tuple[str, ...]:
        """The names of those present who are of this class, less one."""
        names = self._found.get(kind)
        if names is None:
            wanted = lineage(kind)[0]
            names = tuple(name for name, bases in self.present.items() if wanted in bases)
            self._found[kind] = names
        if but is not None:
            place = names.index(but)
            names = names[:place] + names[place + 1 :]
        self._last_found = names
        return names

    def addresses(self, to: str | Iterable[str]) -> tuple[str, ...]:
        """Check one name or several, and give them as a message's receivers."""
        if to is self._last_found:
            return self._last_found
        if isinstance(to, str):
            if to in self.homes:
                return (to,)
            raise LookupError(unknown("agent", to, self.homes))
        if isinstance(to, set | frozenset):
            to = sorted(to)  # a set's own order depends on the hash seed
        try:
            names = tuple(to)
        except TypeError:
            if isinstance(to, Iterable):
                raise
            raise TypeError(f"send to a name or several, as from find(), not to {to!r}") from None
        distinct = set(names)
        if len(distinct) < len(names):
            names = tuple(dict.fromkeys(names))
        if not self.homes.keys() >= distinct:
            stranger = next(name for name in names if name not in self.homes)
            raise LookupError(unknown("agent", stranger, self.homes))
        return names
