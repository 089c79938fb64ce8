"""What the page shows of the whole run, whichever steps it holds."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import BadInput
from ..conversations import protocols_of
from ..drawings import drawing_of
from ..folder import Run
from ..patterns.scalars import MEASURES
from ..patterns.steps import last_step
from ..query import Database, records
from ..trace.comparing import diff
from ..writer import is_being_written

if TYPE_CHECKING:
    from ..patterns.span import Span

#: The matrix shows the busiest agents, and the graph the busiest links of all agents.
MATRIX_AGENTS, GRAPH_LINKS, MOST_VARIANTS = 24, 4000, 200

#: Each crash and exit, with the step in which the agent is back, if it ever is.
_ABSENCES = """
    SELECT kind, agent, step AS start,
        lead(step) OVER (PARTITION BY agent ORDER BY step, kind IN ('crash', 'leave')) AS "end"
    FROM events WHERE kind IN ('crash', 'restart', 'leave', 'join')
    QUALIFY kind IN ('crash', 'leave') ORDER BY step, agent"""


def overview(database: Database, run: Run) -> dict[str, Any]:
    """The run's record, its protocols, how its world is drawn and what befell its network."""
    names = "SELECT agent FROM events WHERE kind = 'join' GROUP BY agent ORDER BY agent"
    return {
        "name": Path(run.folder or "").resolve().name,
        # A user's model is recorded with its file's path, which a shared page should not carry.
        "model": run.model.rpartition(":")[2],
        **run.model_dump(include={"placement", "failure", "digest", "space"}),
        **progress(run),
        # As text, since a browser's own reading of JSON changes large whole numbers.
        "seed": str(run.seed),
        "settings": json.dumps(run.settings),
        "metrics": json.dumps(run.metrics),
        "last": last_step(database, run),
        "agents": [row["agent"] for row in records(database, names)],
        "protocols": [(name, table.moves) for name, table in protocols_of(run).items()],
        "used": list(run.protocols),
        "drawing": drawing_of(database, run),
        "partitions": _partitions(run),
        "absences": records(database, _ABSENCES),
        "measures": MEASURES,
    }


def progress(run: Run) -> dict[str, Any]:
    """How far a run has got. One that says it is running, with no process behind it, was killed."""
    killed = run.status == "running" and not is_being_written(Path(run.folder or ""))
    status = "killed" if killed else run.status
    return {"status": status, "steps": run.steps, "messages": run.messages}


def episodes(database: Database) -> list[dict[str, Any]]:
    """Each `episode` that the snapshots name, with the `step` in which it begins."""
    query = """
        FROM (
            SELECT step, state ->> '$.episode' AS episode FROM world
            WHERE contains(state, '"episode":') AND json_valid(state)
        ) WHERE episode NOTNULL
        QUALIFY episode IS DISTINCT FROM lag(episode) OVER (ORDER BY step)
        ORDER BY step"""
    return records(database, query)


def parting(first: Run, second: Run) -> dict[str, Any] | None:
    """Where two runs part, as `diff` finds it. None if they do not."""
    found = diff(first, second)
    if found is None:
        return None
    text = str(found)
    for run in (first, second):
        text = text.replace(f"  {run.folder}\n", f"  {Path(run.folder or '').resolve().name}\n")
    ids = [row and row["id"] for row in found.rows]
    return {"step": found.step, "ids": ids, "columns": found.columns, "text": text}


def patterns_shown(run: Run, environment: bool) -> dict[str, Any]:
    """The whole run's patterns and then each window's, cut to what the page draws."""
    from ..patterns.patterns import patterns  # NetworkX would delay the first paint

    try:
        whole = patterns(run, environment=environment)
    except BadInput as problem:
        return {"problem": str(problem)}
    return {"whole": _span_shown(whole), "windows": list(map(_span_shown, whole.windows))}


def _span_shown(span: "Span") -> dict[str, Any]:
    agents = span.agents.to_pylist()
    places = {row["agent"]: place for place, row in enumerate(agents)}
    columns = (span.links[name].to_pylist() for name in ("sender", "receiver", "messages"))
    links = [(places[a], places[b], count) for a, b, count in zip(*columns, strict=True)]
    # Each agent keeps its busiest link, so that none seems to be alone.
    busiest = {end: link for link in reversed(links) for end in link[:2]}
    return {
        "first": span.first,
        "last": span.last,
        "summary": span.summary,
        "estimated": span.network.sources is not None,
        "matrix": span.matrix(list(places)[:MATRIX_AGENTS]),
        "agents": agents,
        "links": list(dict.fromkeys([*links[:GRAPH_LINKS], *busiest.values()])),
        "all_links": len(links),
        "performatives": span.performatives.to_pylist(),
        "protocols": span.protocols.to_pylist(),
        "outcomes": span.outcomes.to_pylist(),
        "variants": span.variants[:MOST_VARIANTS].to_pylist(),
    }


def _partitions(run: Run) -> list[dict[str, Any]]:
    network = run.settings.get("network") or {}
    scopes = ("links", "performatives", "protocols", "ids")
    return [
        partition
        | {"within": [rule.get("start"), rule.get("end")]}
        | {"only": {name: rule[name] for name in scopes if rule.get(name)}}
        for rule in (network, *network.get("rules", ()))
        for partition in rule.get("partitions", ())
    ]
