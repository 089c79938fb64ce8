"""How the viewer draws the taxi world's snapshots."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .maze import Cell, Maze

Shape = dict[str, Any]

_COLOURS = ("blue", "red", "green", "pink", "orange", "sky")
_TRAIL = 60


def drawing(
    maze: Maze,
    trips: Sequence[tuple[Cell, Cell]],
    taxis: Sequence[str],
    stations: Mapping[str, Cell],
) -> dict[str, Any]:
    """The shapes that stand for the maze and for everyone in it.

    Args:
        maze: The map.
        trips: Each passenger's origin and destination.
        taxis: The taxis' names, in order.
        stations: Where the participants other than taxis stand.

    Returns:
        The `drawing` of the world's first snapshot.
    """
    shapes = [*_map(maze), *_taxis(taxis)]
    for name, (row, column) in stations.items():
        corner = {"at": (row - 0.5, column - 0.5), "size": 0.36, "label": name[:1].upper()}
        shapes.append({"kind": "circle", "colour": "pink", "agent": name, **corner})
    for number, trip in enumerate(trips):
        shapes += _passenger(maze, number, trip, taxis, len(trips))
    legend = [("parked", "grey", "rect"), ("passenger", "black"), ("delivered", "green")]
    return {
        "size": (maze.width, maze.height),
        "grid": True,
        "rows_first": True,
        "shapes": shapes,
        "legend": legend + [(name, "pink") for name in stations],
    }


def _map(maze: Maze) -> Iterator[Shape]:
    for name, (row, column) in maze.sites.items():
        yield {
            "kind": "rect",
            "at": (row, column),
            "size": 0.98,
            "colour": "orange",
            "opacity": 0.2,
        }
        yield {"kind": "text", "at": (row - 0.33, column - 0.33), "size": 0.22, "label": name}
    for row, column in maze.walls:
        ends = [(row - 0.5, column + 0.5), (row + 0.5, column + 0.5)]
        yield {"kind": "line", "points": ends, "size": 0.07}


def _taxis(names: Sequence[str]) -> Iterator[Shape]:
    for number, name in enumerate(names):
        cab = {"kind": "rect", "at": f"{{taxis.{name}}}", "size": 0.52, "agent": name}
        cab |= {"label": str(number), "trail": _TRAIL}
        parked = {f"parked.{number}": True}
        yield cab | {"unless": parked, "colour": _COLOURS[number % len(_COLOURS)]}
        yield cab | {"when": parked, "colour": "grey", "title": f"{name}, parked"}


def _passenger(
    maze: Maze, number: int, trip: tuple[Cell, Cell], taxis: Sequence[str], passengers: int
) -> Iterator[Shape]:
    sites = {cell: name for name, cell in maze.sites.items()}
    (origin, destination), status = trip, f"passengers.{number}"
    who = f"a passenger from {sites[origin]} to {sites[destination]}"
    # Each has a place of its own along a cell's edge, so that none hides another.
    size = min(0.3, 0.9 / passengers)
    along = 0.33 - number * size
    rider = {"kind": "circle", "size": size, "label": sites[destination]}
    waiting = {"when": {status: 0}, "title": f"{who}, waiting"}
    yield rider | waiting | {"at": origin, "offset": (0.33, along)}
    for place, taxi in enumerate(taxis):
        aboard = {"when": {status: place + 1}, "title": f"{who}, aboard {taxi}"}
        yield rider | aboard | {"on": taxi, "offset": (-0.28, along - 0.1)}
    done = {"when": {status: list(range(-len(taxis), 0))}, "title": f"{who}, delivered"}
    yield (
        rider | done | {"at": destination, "offset": (0.33, along), "colour": "green", "label": "✓"}
    )
