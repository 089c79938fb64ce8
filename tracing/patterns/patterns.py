"""`comity.patterns`: who says what to whom, over a run and window by window."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import BadInput
from ..query import Database, Filter, Source, connect, fetch, traced
from ..trace.selecting import Steps
from .span import Span
from .steps import last_step, span_of
from .variants import tally_conversations

DEFAULT_WINDOWS = 10
MAX_WINDOWS = 1000
#: NetworkX needs about a kilobyte for each.
MAX_LINKS = 500_000


@dataclass(repr=False, eq=False)
class Patterns(Span):
    """The measures of a span of steps, and of each of its `windows`."""

    windows: list[Span]
    #: What outside calls cost, by function: `calls`, of which `reused` and `failed`, their
    #: `attempts` and `seconds`, and the `bytes` of their arguments and results.
    calls: pa.Table

    @property
    def shift(self) -> pa.Table:
        """A row for each window, with its `first` and `last` step and its summary."""
        return pa.Table.from_pylist(
            [{"first": span.first, "last": span.last, **span.summary} for span in self.windows]
        )

    def as_dict(self) -> dict[str, Any]:
        windows = [span.as_dict() for span in self.windows]
        return {**super().as_dict(), "calls": self.calls.to_pylist(), "windows": windows}


def patterns(
    folder: Source,
    *,
    step: Steps = None,
    window: int | None = None,
    environment: bool = False,
) -> Patterns:
    """Measure a run's communication: all of it, or that in `step`, such as `(100, 200)`.

    Args:
        folder: A run, or its folder.
        step: The steps to measure: one, or the first and last. None is the whole run.
        window: The width in steps of each of the result's `windows`. None makes about ten.
        environment: Whether to measure the environment's traffic instead of the agents' talk.

    Returns:
        The measures of those steps, and of each window.

    Raises:
        BadInput: If the run has no trace or no such step, or there are too many windows or links.
    """
    run = traced(folder)
    with connect(run) as database:
        end = last_step(database, run)
        first, last = span_of(step, end)
        width = _width(window, last - first + 1)
        outside = f"NOT ({Filter().sql()})"
        scope = outside if environment else Filter().sql()
        span = Filter(first=first, last=last, environment=True)
        traffic = _tally_traffic(database, outside, span, width)
        query = f"SELECT DISTINCT step FROM messages WHERE {scope} AND {span.sql()} ORDER BY step"
        active = fetch(database, query)["step"].to_numpy()
        talks = tally_conversations(database, run, scope, span, width)
        calls = _tally_calls(database, first, last)
    windows = []
    for number, start in enumerate(range(first, last + 1, width)):
        own, stop = pc.field("window") == number, min(start + width - 1, last)
        steps = active[slice(*active.searchsorted([start, stop + 1]))]
        tallies = traffic.filter(own), talks.filter(own), steps
        windows.append(Span(start, stop, environment, *tallies, {}, 1 / DEFAULT_WINDOWS))
    totals = run.totals if (first, last) == (0, end) else {}
    return Patterns(first, last, environment, traffic, talks, active, totals, 1.0, windows, calls)


def _width(window: int | None, steps: int) -> int:
    if window is None:
        return -(-steps // DEFAULT_WINDOWS)
    if window < 1:
        raise BadInput(f"a window is at least 1 step wide, not {window}")
    if steps > window * MAX_WINDOWS:
        raise BadInput(
            f"{steps:,} steps in windows of {window:,} are more than the limit of "
            f"{MAX_WINDOWS:,} windows; make them at least {-(-steps // MAX_WINDOWS):,} steps wide"
        )
    return min(window, steps)


def _tally_calls(database: Database, first: int, last: int) -> pa.Table:
    return fetch(
        database,
        f"""SELECT function, count(*) AS calls, sum(reused)::BIGINT AS reused,
                count(error) AS failed, sum(attempts)::BIGINT AS attempts, sum(seconds) AS seconds,
                sum(strlen(arguments) + coalesce(strlen(result), 0))::BIGINT AS bytes
            FROM calls WHERE step BETWEEN {first} AND {last}
            GROUP BY function ORDER BY calls DESC, function""",
    )


def _tally_traffic(database: Database, outside: str, span: Filter, width: int) -> pa.Table:
    traffic = fetch(
        database,
        f"""SELECT *, {outside} AS outside FROM (
                SELECT (step - {span.first}) // {width} AS "window", sender, receiver,
                    performative, protocol, count(*) AS messages,
                    coalesce(sum(strlen(content)), 0)::BIGINT AS bytes,
                    count(*) FILTER (fate IN ('dropped', 'dead-letter', 'down')) AS lost
                FROM messages WHERE copy = 0 AND {span.sql()} GROUP BY ALL)""",
    )
    links = len(traffic.group_by(["sender", "receiver"]).aggregate([]))
    if links > MAX_LINKS:
        raise BadInput(
            f"these steps use {links:,} links, more than the limit of {MAX_LINKS:,}; "
            "take fewer steps"
        )
    return traffic
