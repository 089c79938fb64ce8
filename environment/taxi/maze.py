"""The taxi world's map."""

import re
from collections import deque

#: [row, column], with row 0 on top.
Cell = tuple[int, int]

MOVES = {"N": (-1, 0), "E": (0, 1), "S": (1, 0), "W": (0, -1)}
MAX_CELLS = 10_000
_FORM = "give the map itself, as rows like 'R: | :G', in which a site's name is letters or digits"

STANDARD = """\
R: | : :G
 : | : :
 : : : :
 | : | :
Y| : |B:"""


class Maze:
    """Rows of cells parted by ':' or by a wall, '|'. A cell is blank, '.', or a site's name.

    A frame round the whole, of '|' at the sides and lines like '+---+', is ignored.
    """

    def __init__(self, text: str) -> None:
        rows = [re.split(r"([:|])", line) for line in _unframed(_lines(text))]
        if not rows:
            raise ValueError("the map is empty")
        self.height, self.width = len(rows), len(rows[0]) // 2 + 1
        if self.height * self.width > MAX_CELLS:
            raise ValueError(f"the map has more than the limit of {MAX_CELLS:,} cells")
        self.sites: dict[str, Cell] = {}
        #: The cells that have a wall to their east.
        self.walls: list[Cell] = []
        for row, parts in enumerate(rows):
            if len(parts) != len(rows[0]):
                raise ValueError(
                    f"row {row} has {len(parts) // 2 + 1} cells, and row 0 has {self.width}"
                )
            self.walls += [(row, column) for column, gap in enumerate(parts[1::2]) if gap == "|"]
            for column, name in enumerate(map(str.strip, parts[::2])):
                if name in ("", "."):
                    continue
                if not name.isalnum():
                    raise ValueError(f"row {row} has {name!r:.40}; {_FORM}")
                if self.sites.setdefault(name, (row, column)) != (row, column):
                    raise ValueError(f"the site {name} is on the map twice")
        walls = set(self.walls)
        #: Where each move leads from each cell. Into a wall, it leads nowhere new.
        self.exits = {
            (row, column): {move: self._after((row, column), move, walls) for move in MOVES}
            for row in range(self.height)
            for column in range(self.width)
        }

    def distances(self, to: Cell) -> dict[Cell, int]:
        """The fewest moves to a cell, from each cell that can reach it."""
        found, frontier = {to: 0}, deque([to])
        while frontier:
            cell = frontier.popleft()
            for neighbour in self.exits[cell].values():
                if neighbour not in found:
                    found[neighbour] = found[cell] + 1
                    frontier.append(neighbour)
        return found

    def _after(self, cell: Cell, move: str, walls: set[Cell]) -> Cell:
        target = (cell[0] + MOVES[move][0], cell[1] + MOVES[move][1])
        inside = 0 <= target[0] < self.height and 0 <= target[1] < self.width
        walled = target[0] == cell[0] and min(cell, target) in walls
        return target if inside and not walled else cell


def _lines(text: str) -> list[str]:
    # A shell leaves \n as it is typed, and a file may begin with a byte-order mark.
    text = text.removeprefix("\ufeff").replace("\\n", "\n")
    lines = [line.strip() for line in text.strip().splitlines()]
    one_column = ":" not in text and "|" not in text
    return [line for line in lines if line or one_column]


def _unframed(lines: list[str]) -> list[str]:
    for end in (0, -1):
        if lines and set(lines[end]) <= set("+-"):
            del lines[end]
    if any("-" in line and not any(map(str.isalnum, line)) for line in lines):
        raise ValueError("walls run only north to south, as '|'; there can be none between rows")
    if all(len(line) > 1 and line[0] == line[-1] == "|" for line in lines):
        return [line[1:-1] for line in lines]
    return lines
