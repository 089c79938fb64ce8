"""Finding the classes that a trace names. It holds only their bare names."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Kind = TypeVar("Kind")


def classes_named(name: str, base: type[Kind], modules: Iterable[str]) -> list[type[Kind]]:
    """The loaded subclasses of that name, the likeliest first: by `modules`, then the newest."""
    order = list(modules)

    def unlikeliness(kind: type) -> tuple[bool, int]:
        home = kind.__module__
        # A file that was loaded twice leaves its first classes behind.
        replaced = getattr(sys.modules.get(home), kind.__name__, kind) is not kind
        return replaced, order.index(home) if home in order else len(order)

    found = [kind for kind in descendants(base) if kind.__name__ == name]
    found.reverse()
    return sorted(found, key=unlikeliness)


def descendants(base: type[Kind]) -> Iterator[type[Kind]]:
    """A class and all its loaded subclasses."""
    yield base
    for kind in base.__subclasses__():
        yield from descendants(kind)
