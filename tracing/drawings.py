"""The `drawing` that a run's world gave with its first snapshot."""

from typing import Any

from pydantic_core import from_json

from ..environment.tasks.shapes import drawing as task_drawing
from ..environment.taxi.maze import Maze
from ..environment.taxi.shapes import drawing as taxi_drawing
from .folder import Run
from .query import Database, scalar


def drawing_of(database: Database, run: Run) -> Any:
    """How a run's snapshots are drawn.

    Args:
        database: The run's tables.
        run: Its record.

    Returns:
        The drawing as it was stored, or None if the world gave none.
    """
    text = scalar(database, "SELECT state FROM world LIMIT 1")
    try:
        first = from_json(text or "{}")
        return first["drawing"] if "drawing" in first else _of_release_0_1(database, run, first)
    except (KeyError, TypeError, ValueError):
        return None


def _of_release_0_1(database: Database, run: Run, first: dict[str, Any]) -> Any:
    """That release stored no drawing, so those of its two worlds are made from the settings."""
    if run.format > 1:
        return None
    if list(first) == ["agents", "tasks", "passed"]:
        note = "In a step with no snapshot, roles and tasks are as last recorded."
        return task_drawing(run.settings["grid"]) | {"note": note}
    if list(first) == ["episode", "taxis", "passengers", "parked"]:
        maze = Maze(run.settings["maze"])
        trips = [(maze.sites[start], maze.sites[end]) for start, end in run.settings["passengers"]]
        joined = scalar(database, "SELECT true FROM events WHERE agent = 'collective' LIMIT 1")
        stations = {"collective": (maze.height // 2, maze.width // 2)} if joined else {}
        return taxi_drawing(maze, trips, list(first["taxis"]), stations)
    return None
