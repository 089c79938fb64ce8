"""Where an agent's own tasks will take it, worked out ahead so that quiet steps cost nothing.

An agent's specific tasks come from a stream of its own, so their order does not depend on when
it is interrupted. Places on the trail are read off an odometer, which counts the moves made
towards those tasks. A detour replaces only the way to the next one.

A cell is the integer `x * 2 * height + y`, so that a difference of cells tells both offsets.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Container
from functools import lru_cache
from itertools import accumulate
from random import Random

#: How many tasks are drawn at a time.
_DRAWN = 24


class _Places(dict[int, tuple[int, int]]):
    """Filled as it is read, since most cells of a large grid are never asked for."""

    def __init__(self, stride: int) -> None:
        self.stride = stride

    def __missing__(self, cell: int) -> tuple[int, int]:
        place = self[cell] = divmod(cell, self.stride)
        return place


class Board:
    """A rectangle of cells."""

    def __init__(self, width: int, height: int) -> None:
        self.stride = 2 * height
        self.cells = [x * self.stride + y for x in range(width) for y in range(height)]
        #: Each cell as (x, y).
        self.places = _Places(self.stride)


@lru_cache(maxsize=16_384)
def way(start: int, end: int, stride: int) -> tuple[int, ...]:
    """The cells from one to another, both included."""
    return tuple(accumulate(moves(end - start, stride), initial=start))


@lru_cache(maxsize=16_384)
def moves(offset: int, stride: int) -> tuple[int, ...]:
    """The moves that cover an offset: along the axis with more distance left, x on a tie."""
    dx, dy = divmod(offset + stride // 2, stride)
    dy -= stride // 2
    along_x, along_y = stride if dx > 0 else -stride, 1 if dy > 0 else -1
    dx, dy, taken = abs(dx), abs(dy), []
    while dx or dy:
        if dx >= dy:
            dx -= 1
            taken.append(along_x)
        else:
            dy -= 1
            taken.append(along_y)
    return tuple(taken)


class Trail:
    """One agent's cells, by odometer reading, and the readings at which it completes a task."""

    def __init__(self, grid: Board, rng: Random) -> None:
        self.grid = grid
        self.rng = rng
        self.cells = [rng.choice(grid.cells)]
        #: The reading at `cells[0]`.
        self.first = 0
        self.goals: list[int] = []
        #: How many goals have been dropped from the front of `goals`.
        self.passed = 0

    def reach(self, reading: int) -> None:
        """Draw tasks until there is one beyond this reading."""
        cells, goals, stride = self.cells, self.goals, self.grid.stride
        while not goals or goals[-1] <= reading:
            at = cells.pop()
            start, end = at, self.first + len(cells)
            route: list[int] = []
            for goal in self.rng.choices(self.grid.cells, k=_DRAWN):
                if goal != at:
                    route += moves(goal - at, stride)
                    goals.append(end + len(route))
                    at = goal
            cells += accumulate(route, initial=start)

    def completed_before(self, reading: int) -> int:
        """How many tasks were done at earlier readings."""
        return self.passed + bisect_left(self.goals, reading)

    def first_among(self, wanted: Container[int], start: int, end: int) -> int:
        """The first reading from `start` on a wanted cell, or `end` if none before it is."""
        cells, first = self.cells, self.first
        for cell in cells[start - first : end - first]:
            if cell in wanted:
                return cells.index(cell, start - first) + first
        return end

    def forget(self, reading: int) -> None:
        """Count the tasks up to and at this reading as done, and drop the cells before it."""
        done = bisect_right(self.goals, reading)
        self.passed += done
        del self.goals[:done], self.cells[: reading - self.first]
        self.first = reading

    def rejoin(self, cell: int) -> None:
        """Head from `cell` for the next task, renumbering `first`. `forget` comes before this."""
        next_goal = self.goals[0] - self.first
        cells = way(cell, self.cells[next_goal], self.grid.stride)
        self.cells[: next_goal + 1] = cells
        self.first = self.goals[0] + 1 - len(cells)
