"""Finding who is near a place, at a cost that follows their number and not the population's."""

from collections.abc import Callable, Mapping
from math import ceil, dist

from .space import Area, Grid, Place

#: There are at most so many cells along a side, however short the reach.
_MOST_CELLS = 1 << 20

#: Those who may be near a place in one cell, in order and with their places; and how to measure
#: the distance to them, or None if they all are near.
_Block = tuple[list[tuple[str, Place]], Callable[[Place, Place], float] | None]


class Cells:
    """The agents of an area, sorted into cells about as wide as its reach."""

    def __init__(self, area: Area, places: Mapping[str, Place], ranks: Mapping[str, int]) -> None:
        self._area = area
        self._ranks = ranks
        self._exact = isinstance(area, Grid) and area.reach <= 2
        # A little wider than the reach, so that rounding cannot put a neighbour two cells away.
        wanted = 1 if self._exact else max(area.reach * 1.000001, max(area.size) / _MOST_CELLS)
        self._columns, self._rows = (max(1, int(side // wanted)) for side in area.size)
        self._width, self._height = area.size[0] / self._columns, area.size[1] / self._rows
        self._cells: dict[Place, dict[str, Place]] = {}
        self._homes: dict[str, dict[str, Place]] = {}
        self._blocks: dict[tuple[Place, float], _Block] = {}
        self.move(places)

    def move(self, places: Mapping[str, Place]) -> None:
        """Put agents in these places, whether or not they had one."""
        cells, homes, exact = self._cells, self._homes, self._exact
        self._blocks.clear()
        for name, place in places.items():
            key = place if exact else self._key(place)
            cell = cells.get(key)
            if cell is None:
                cell = cells[key] = {}
            home = homes.get(name)
            if home is not cell:
                if home is not None:
                    del home[name]
                homes[name] = cell
            cell[name] = place
        if len(cells) > 4 * len(homes) + 1000:
            self._cells = {key: cell for key, cell in cells.items() if cell}

    def remove(self, name: str) -> None:
        """Take an agent out, if it has a place."""
        self._blocks.clear()
        self._homes.pop(name, {}).pop(name, None)

    def near(self, place: Place, reach: float) -> list[str]:
        """Everyone within `reach` of a place, in the model's order."""
        if self._exact and reach < 1:
            here = self._cells.get(place, ())
            return sorted(here, key=self._ranks.__getitem__) if len(here) > 1 else list(here)
        key = (place if self._exact else self._key(place), reach)
        candidates, measure = self._blocks.get(key) or self._block(*key)
        if measure is None:
            return [name for name, _ in candidates]
        return [name for name, there in candidates if measure(place, there) <= reach]

    def _key(self, place: Place) -> Place:
        column, row = int(place[0] / self._width), int(place[1] / self._height)
        # The far edges belong to the last cells.
        return column - (column == self._columns), row - (row == self._rows)

    def _block(self, key: Place, reach: float) -> _Block:
        area, cells = self._area, self._cells
        columns, wraps_x = self._span(key[0], reach / self._width, self._columns)
        rows, wraps_y = self._span(key[1], reach / self._height, self._rows)
        found: dict[str, Place] = {}
        if len(columns) * len(rows) > len(cells) + 9:
            for cell in cells.values():
                found |= cell
            measure: Callable[[Place, Place], float] | None = area.distance
        else:
            for column in columns:
                for row in rows:
                    if near := cells.get((column % self._columns, row % self._rows)):
                        found |= near
            if isinstance(area, Grid):
                measure = None if self._exact and area.diagonals else area.distance
            else:
                measure = area.distance if wraps_x or wraps_y else dist
        candidates = [(name, found[name]) for name in sorted(found, key=self._ranks.__getitem__)]
        if reach == area.reach:  # other reaches may be countless
            self._blocks[key, reach] = (candidates, measure)
        return candidates, measure

    def _span(self, middle: int, reach: float, count: int) -> tuple[range, bool]:
        """The cells along one side that a reach touches, and whether they cross a joined edge."""
        rings = int(min(reach, count)) if self._exact else max(1, ceil(min(reach, count)))
        first, end = middle - rings, middle + rings + 1
        if not self._area.torus or (first >= 0 and end <= count and 2 * (rings + 1) <= count):
            return range(max(first, 0), min(end, count)), False
        return range(first, min(end, first + count)), True
