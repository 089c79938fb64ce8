"""Spaces: where agents are, and who is within whose reach. A space itself never changes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import dist, hypot, inf, isfinite
from numbers import Real
from random import Random
from typing import Any, ClassVar

from ..errors import BadInput, unknown
from ..protocol.performatives import plain_text

#: (x, y): floats on a `Plane`, and whole numbers on a `Grid`.
Place = tuple[Any, Any]

#: A run's record lists a graph's links only if there are at most so many.
_LINKS_RECORDED = 20_000


@dataclass(frozen=True)
class Area:
    """What a `Plane` and a `Grid` share."""

    size: Any
    reach: float
    torus: bool = False

    kind: ClassVar[str]

    def __post_init__(self) -> None:
        sides = (self.size,) * 2 if isinstance(self.size, Real) else self.size
        try:
            width, height = map(self._length, sides)
        except (TypeError, ValueError):
            wanted = "whole number" if isinstance(self, Grid) else "number"
            raise BadInput(
                f"a {type(self).__name__}'s size is a {wanted} above 0, or a pair of them, "
                f"got {self.size!r:.60}"
            ) from None
        object.__setattr__(self, "size", (width, height))
        object.__setattr__(self, "reach", checked_reach(self.reach))
        object.__setattr__(self, "torus", bool(self.torus))

    def offset(self, start: Place, end: Place) -> Place:
        """The shortest way from one place to another, as (dx, dy). On a torus it may cross an edge.

        Args:
            start: Where it begins.
            end: Where it ends.
        """
        dx, dy = end[0] - start[0], end[1] - start[1]
        if self.torus:
            width, height = self.size
            if 2 * abs(dx) > width:
                dx += -width if dx > 0 else width
            if 2 * abs(dy) > height:
                dy += -height if dy > 0 else height
        return dx, dy

    def distance(self, start: Place, end: Place) -> float:
        """The distance by which reach is measured.

        Args:
            start: One place.
            end: Another.
        """
        raise NotImplementedError

    def checked(self, place: Any) -> Place:
        """A place as a plain pair. On a torus, one past an edge comes in at the other side.

        Args:
            place: Any pair of numbers, such as a NumPy array.

        Raises:
            BadInput: If it is no place in this space.
        """
        raise NotImplementedError

    def as_data(self) -> dict[str, Any]:
        """What the run's record says of this space."""
        reach = self.reach if isfinite(self.reach) else None
        return {"kind": self.kind, "size": list(self.size), "reach": reach, "torus": self.torus}

    def _length(self, side: Any) -> Any:
        if isinstance(side, str) or not 0 < side < inf:
            raise ValueError
        return float(side)

    def _outside(self, place: Any, rule: str) -> BadInput:
        width, height = self.size
        name = f"{width:g} by {height:g} {self.kind}"
        return BadInput(f"{place!r:.60} is not a place in the {name}: {rule}")


@dataclass(frozen=True)
class Plane(Area):
    """A rectangle in which a place is any (x, y), from (0, 0) to its size.

    Args:
        size: The width and height, or one number for a square.
        reach: How far an agent sees and broadcasts, in a straight line.
        torus: Whether opposite edges are joined.

    Raises:
        BadInput: If the size or the reach is not a fitting number.
    """

    kind: ClassVar[str] = "plane"

    def distance(self, start: Place, end: Place) -> float:
        """The length of the straight line between two places.

        Args:
            start: One place.
            end: Another.
        """
        return hypot(*self.offset(start, end)) if self.torus else dist(start, end)

    def random_place(self, rng: Random) -> Place:
        """A place drawn evenly from the whole plane.

        Args:
            rng: The generator that `build` is given, or an agent's own.
        """
        return rng.random() * self.size[0], rng.random() * self.size[1]

    def checked(self, place: Any) -> Place:
        width, height = self.size
        try:
            x, y = place
            x, y = float(x + 0.0), float(y + 0.0)
        except (TypeError, ValueError):
            raise self._outside(place, "a place is a pair of numbers") from None
        if 0 <= x < width and 0 <= y < height:
            return x, y
        if self.torus and isfinite(x + y):
            return x % width % width, y % height % height  # a tiny negative rounds up to the size
        if not (0 <= x <= width and 0 <= y <= height):
            raise self._outside(place, "x and y go from 0 to its size")
        return x, y


@dataclass(frozen=True)
class Grid(Area):
    """Square cells, each of which can hold any number of agents. A place is (x, y), from (0, 0).

    Args:
        size: The number of columns and of rows, or one number for a square.
        reach: How many cells far an agent sees and broadcasts. With 1 that is its own cell and the
            eight around it, and with 0 only its own.
        torus: Whether opposite edges are joined.
        diagonals: If false, a diagonal step counts as two, so that a cell has four neighbours.

    Raises:
        BadInput: If the size or the reach is not a fitting number.
    """

    reach: float = 1
    diagonals: bool = True

    kind: ClassVar[str] = "grid"

    def distance(self, start: Place, end: Place) -> float:
        """The number of steps between two cells.

        Args:
            start: One cell.
            end: Another.
        """
        dx, dy = self.offset(start, end)
        steps: int = max(abs(dx), abs(dy)) if self.diagonals else abs(dx) + abs(dy)
        return steps

    def around(self, place: Place) -> tuple[Place, ...]:
        """The cells that are one step from this one.

        Args:
            place: The cell.
        """
        (x, y), (width, height) = place, self.size
        steps = _KING if self.diagonals else _ROOK
        if 0 < x < width - 1 and 0 < y < height - 1:
            return tuple([(x + dx, y + dy) for dx, dy in steps])
        cells = [(x + dx, y + dy) for dx, dy in steps]
        if self.torus:
            cells = list(dict.fromkeys((x % width, y % height) for x, y in cells))
        return tuple(c for c in cells if 0 <= c[0] < width and 0 <= c[1] < height and c != (x, y))

    def random_place(self, rng: Random) -> Place:
        """A cell drawn evenly from the whole grid.

        Args:
            rng: The generator that `build` is given, or an agent's own.
        """
        return rng.randrange(self.size[0]), rng.randrange(self.size[1])

    def checked(self, place: Any) -> Place:
        width, height = self.size
        try:
            x, y = place
            if type(x) is not int or type(y) is not int:
                x, y = _whole(x), _whole(y)
        except (TypeError, ValueError):
            raise self._outside(place, "a place is a pair of whole numbers") from None
        if self.torus:
            return x % width, y % height
        if not (0 <= x < width and 0 <= y < height):
            raise self._outside(place, f"x goes from 0 to {width - 1}, and y to {height - 1}")
        return x, y

    def _length(self, side: Any) -> int:
        super()._length(side)
        return _whole(side)


class Graph:
    """A network whose nodes are the agents. Each one reaches those that it is linked to.

    Args:
        graph: A NetworkX graph whose nodes are agents' names. In a directed one, an agent reaches
            those that its links point to. Later changes to it are not seen.

    Raises:
        BadInput: If that is no graph.
    """

    def __init__(self, graph: Any) -> None:
        if not hasattr(graph, "is_directed"):
            raise BadInput(f"a Graph takes a NetworkX graph, not {graph!r:.60}")
        self.directed = bool(graph.is_directed())
        #: Each node's neighbours.
        self.links: Mapping[str, tuple[str, ...]] = {
            _name(node): tuple(_name(other) for other in others if other != node)
            for node, others in graph.adjacency()
        }

    def check_nodes(self, agents: Iterable[str]) -> None:
        """Refuse a node that is no agent's name.

        Args:
            agents: The names of the system's agents.
        """
        known = dict.fromkeys(agents)
        for node in self.links:
            if node not in known:
                raise BadInput(
                    f"a Graph's nodes are agents' names: {unknown('agent', node, known)}"
                )

    def as_data(self) -> dict[str, Any]:
        """What the run's record says of this space."""
        pairs = [
            [a, b] for a, others in self.links.items() for b in others if self.directed or a < b
        ]
        links = pairs if len(pairs) <= _LINKS_RECORDED else None
        return {"kind": "graph", "links": links, "directed": self.directed}


Space = Area | Graph

_KING = tuple((dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy)
_ROOK = tuple((dx, dy) for dx, dy in _KING if not (dx and dy))


def checked_reach(reach: Any) -> float:
    """A reach as a plain number."""
    if not (isinstance(reach, Real) and float(reach) >= 0):
        raise BadInput(f"a reach is a number from 0, got {reach!r:.60}")
    return float(reach)


def _whole(number: Any) -> int:
    if isinstance(number, str) or number % 1 != 0:
        raise ValueError
    return int(number)


def _name(node: object) -> str:
    return plain_text(node) if isinstance(node, str) else str(node)
