"""What the page shows of the whole run, whichever steps it holds."""

from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from ...environment.taxi.maze import Maze
from ...errors import BadInput
from ..conversations import protocols_of
from ..folder import Run
from ..patterns.scalars import MEASURES
from ..query import Database, records, scalar

#: A longer curve is averaged down to about this many points.
CURVE_POINTS = 600
MOST_METRICS, MOST_SERIES = 24, 6
#: The matrix and the graph show the busiest agents.
MOST_AGENTS, MOST_VARIANTS = 24, 8

_RECORD = {
    *("seed", "status", "placement", "steps", "messages"),
    *("settings", "metrics", "failure", "digest"),
}


def overview(database: Database, run: Run, end: int) -> dict[str, Any]:
    """The run's record, its protocols, its map and its curves. `end` is its last step."""
    return {
        "name": Path(run.folder or "").resolve().name,
        # A user's model is recorded with its file's path, which a shared page should not carry.
        "run": run.model_dump(include=_RECORD) | {"model": run.model.rpartition(":")[2]},
        "last": end,
        "protocols": [(name, table.moves) for name, table in protocols_of(run).items()],
        "maze": _maze(run.settings),
        "metrics": scalar(database, "SELECT count(DISTINCT metric) FROM metrics"),
        "curves": _curves(database, end),
        "measures": MEASURES,
    }


def patterns_shown(run: Run, environment: bool) -> dict[str, Any]:
    """The whole run's patterns and then each window's, cut to what the page draws."""
    from ..patterns.patterns import patterns  # NetworkX would delay the first paint

    try:
        whole = patterns(run, environment=environment)
    except BadInput as problem:
        return {"problem": str(problem)}
    names = whole.agents["agent"][:MOST_AGENTS].to_pylist()
    spans = [
        {
            "first": span.first,
            "last": span.last,
            "summary": span.summary,
            "estimated": span.network.sources is not None,
            "matrix": span.matrix(names),
            "agents": [row for row in span.agents.to_pylist() if row["agent"] in names],
            "performatives": span.performatives.to_pylist(),
            "protocols": span.protocols.to_pylist(),
            "outcomes": span.outcomes.to_pylist(),
            "variants": span.variants[:MOST_VARIANTS].to_pylist(),
        }
        for span in (whole, *whole.windows)
    ]
    return {"names": names, "agents": len(whole.agents), "whole": spans[0], "windows": spans[1:]}


def _maze(settings: dict[str, Any]) -> dict[str, Any] | None:
    """The taxi world's map. Another model may well have settings of the same names."""
    try:
        maze = Maze(str(settings["maze"]))
        trips = [[maze.sites[site] for site in trip] for trip in settings["passengers"]]
    except (KeyError, TypeError, ValueError):
        return None
    size = (maze.width, maze.height)
    return {"size": size, "walls": maze.walls, "sites": list(maze.sites.items()), "trips": trips}


def _curves(database: Database, end: int) -> list[dict[str, Any]]:
    series = records(
        database,
        f"""WITH series AS (
                SELECT metric, agent, count(*) > {CURVE_POINTS} AS averaged,
                    count(*) OVER (PARTITION BY metric) AS agents
                FROM metrics WHERE isfinite(value) GROUP BY metric, agent
                QUALIFY dense_rank() OVER (ORDER BY metric) <= {MOST_METRICS} AND row_number()
                    OVER (PARTITION BY metric ORDER BY length(agent), agent) <= {MOST_SERIES}
            ), points AS (
                SELECT metric, agent, averaged, agents, min(step) AS at, avg(value) AS value
                FROM metrics JOIN series USING (metric, agent) WHERE isfinite(value)
                GROUP BY metric, agent, averaged, agents,
                    if(averaged, step // {end // CURVE_POINTS + 1}, step)
            )
            SELECT metric, agent, averaged, agents, list("at" ORDER BY "at") AS steps,
                list(value ORDER BY "at") AS "values"
            FROM points GROUP BY metric, agent, averaged, agents
            ORDER BY metric, length(agent), agent""",
    )
    return [
        {"metric": metric, "series": list(own)}
        for metric, own in groupby(series, itemgetter("metric"))
    ]
