"""The taxis' ways through an episode, and the short text in which a run gives them."""

from collections.abc import Sequence
from itertools import pairwise

from .maze import MOVES, Cell

#: The taxis' cells at the start, and after each step.
Route = list[tuple[Cell, ...]]

_OFFSETS = {**MOVES, ".": (0, 0)}
_LETTERS = {offset: letter for letter, offset in _OFFSETS.items()}


def route_as_text(route: Sequence[Sequence[Cell]]) -> str:
    """Each taxi's start and moves, with '.' where it stayed: '0,3 SS.W; 0,4 WSS.'."""
    ways = []
    for cells in zip(*route, strict=True):
        moves = [_LETTERS[b[0] - a[0], b[1] - a[1]] for a, b in pairwise(cells)]
        ways.append(f"{cells[0][0]},{cells[0][1]} {''.join(moves)}")
    return "; ".join(ways)


def route_from_text(text: str) -> Route:
    """The inverse of `route_as_text`."""
    ways = []
    for start, moves in map(str.split, text.split(";")):
        row, column = map(int, start.split(","))
        cells = [(row, column)]
        for down, right in map(_OFFSETS.__getitem__, moves):
            cells.append((cells[-1][0] + down, cells[-1][1] + right))
        ways.append(cells)
    return list(zip(*ways, strict=True))
