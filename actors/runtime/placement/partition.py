"""Sharing agents among a few hosts, so that those who talk to each other are together."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

from ....environment.space import Area, Graph, Place, Space

#: The curve that orders places passes through a square of cells with 2 to this power on a side.
_CURVE_BITS = 10


class Partitioner:
    """Lines the agents up, by their space or else in the model's order, and cuts the line."""

    def __init__(self, hosts: int, space: Space | None) -> None:
        self._hosts = hosts
        self._space = space
        self._dealt = 0
        #: Where on the curve each host after the first begins, once enough agents have places.
        self._borders: list[int] = []

    def share_out(self, names: Sequence[str], places: Mapping[str, Place]) -> list[int]:
        """A host for each newcomer. The very first goes to host 0."""
        space, homes = self._space, dict[str, int]()
        rest = list(names)
        if not self._dealt:
            homes[rest.pop(0)] = 0
        if isinstance(space, Area):
            keys = {name: _along_curve(space, places[name]) for name in rest if name in places}
            rest = [name for name in rest if name not in keys]
            if self._borders:
                homes |= {name: bisect_right(self._borders, key) for name, key in keys.items()}
            else:
                line = sorted(keys, key=keys.__getitem__)
                homes |= self._cut(line)
                if len(line) >= 4 * self._hosts:
                    cuts = (len(line) * host // self._hosts for host in range(1, self._hosts))
                    self._borders = [keys[line[cut]] for cut in cuts]
        elif isinstance(space, Graph):
            rest = _by_breadth(space, rest)
        homes |= self._cut(rest)
        self._dealt += len(names)
        return [homes[name] for name in names]

    def _cut(self, line: list[str]) -> dict[str, int]:
        # A trickle of newcomers must not all go to the same host.
        hosts, first = self._hosts, self._dealt or len(line) < self._hosts
        length = max(len(line), hosts)
        return {name: (first + n * hosts // length) % hosts for n, name in enumerate(line)}


def _along_curve(area: Area, place: Place) -> int:
    """How far along Hilbert's curve a place lies. Any stretch of that curve is a compact patch."""
    side = 1 << _CURVE_BITS
    x, y = (min(int(side * at / size), side - 1) for at, size in zip(place, area.size, strict=True))
    along, half = 0, side >> 1
    while half:
        right, up = bool(x & half), bool(y & half)
        along += half * half * ((3 * right) ^ up)
        if not up:
            x, y = (side - 1 - y, side - 1 - x) if right else (y, x)
        half >>= 1
    return along


def _by_breadth(graph: Graph, names: list[str]) -> list[str]:
    """The names in the order of a breadth-first search, which keeps neighbours close."""
    waiting, line = set(names), list[str]()
    for root in names:
        if root in waiting:
            waiting.remove(root)
            reached = len(line)
            line.append(root)
            while reached < len(line):
                found = [other for other in graph.links.get(line[reached], ()) if other in waiting]
                waiting.difference_update(found)
                line += found
                reached += 1
    return line
