"""Every recorded metric, and every number in a decision, over the whole run."""

from typing import Any

from ..query import Database, explaining, literal, records

#: A longer curve is averaged down to about this many points.
CURVE_POINTS = 600
#: What all the curves may hold together; and as much again, all the single agents' curves.
_ALL_POINTS = 300_000
_FEWEST_POINTS = 10

_READINGS = """
    SELECT false AS decided, metric AS name, agent, step, value FROM metrics
    UNION ALL
    SELECT true, kind || ': ' || replace(substr(fullkey, 3), '"', ''), agent, step,
        if(type = 'BOOLEAN', (atom::TEXT = 'true')::DOUBLE, try_cast(atom::TEXT AS DOUBLE))
    FROM (FROM decisions WHERE json_valid(reasons)), json_tree(reasons)
    WHERE type IN ('BIGINT', 'UBIGINT', 'DOUBLE', 'BOOLEAN')"""


def curves(database: Database, end: int, agent: str | None = None) -> list[dict[str, Any]]:
    """A curve for each metric, and then for each number of each kind of decision.

    Args:
        database: The run's tables.
        end: The run's last step.
        agent: The one agent to give curves of, which can then be finer. None gives everyone's.

    Returns:
        For each curve, its `name`, the count of values that are `not_finite`, the `spread` over
        all the agents, and a curve of its `own` for each agent. A point stands for `width` steps.
    """
    whose = "true" if agent is None else f"agent = {literal(agent)}"
    with explaining():
        database.execute(
            f"CREATE OR REPLACE TEMP TABLE readings AS FROM ({_READINGS}) WHERE {whose}"
        )
        database.execute(
            f"""CREATE OR REPLACE TEMP TABLE named AS
                SELECT decided, name, count(*) FILTER (NOT isfinite(value)) AS not_finite,
                    count(DISTINCT step) AS steps, count(DISTINCT agent) AS agents,
                    {_width(end, "count(*) OVER ()")} AS width,
                    {_width(end, "sum(agents) OVER ()")} AS own_width
                FROM readings GROUP BY decided, name"""
        )
    found: dict[tuple[bool, str], dict[str, Any]] = {
        (row["decided"], row["name"]): row | {"own": [], "spread": None}
        for row in records(database, "FROM named ORDER BY decided, name")
    }
    own = f"""SELECT decided, name, agent, max(merged) > 1 AS averaged, {_lists("step", "value")}
        FROM ({_binned("own_width")}) GROUP BY decided, name, agent"""
    for row in records(database, own):
        found[row.pop("decided"), row.pop("name")]["own"].append(row)
    spread = f"""
        SELECT decided, name, max(merged) > 1 AS averaged,
            {_lists("step", "mean", "low", "lower", "upper", "high")}
        FROM (
            SELECT decided, name, min(step) AS step, max(merged) AS merged, avg(value) AS mean,
                min(value) AS low, quantile_cont(value, 0.25) AS lower,
                quantile_cont(value, 0.75) AS upper, max(value) AS high
            FROM ({_binned("width")}) GROUP BY decided, name, bin
        ) GROUP BY decided, name"""
    for row in records(database, spread):
        found[row.pop("decided"), row.pop("name")]["spread"] = row
    return list(found.values())


def _width(end: int, sharing: str) -> str:
    points = f"greatest({_FEWEST_POINTS}, least({CURVE_POINTS}, {_ALL_POINTS} // {sharing}))"
    return f"if(steps <= {points}, 1, {end} // {points} + 1)::BIGINT"


def _binned(width: str) -> str:
    return f"""SELECT decided, name, agent, step // {width} AS bin, min(step) AS step,
            avg(value) AS value, count(*) AS merged
        FROM readings JOIN named USING (decided, name) WHERE isfinite(value)
        GROUP BY decided, name, agent, bin"""


def _lists(*columns: str) -> str:
    return ", ".join(f'list("{column}" ORDER BY step) AS "{column}"' for column in columns)
