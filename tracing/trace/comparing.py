"""`diff`: the first message, decision or metric at which two runs part."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...protocol.timing import departure
from ..batch import spelt_out
from ..folder import Run
from ..operation import without_operation
from ..query import IMPORTED, Database, Source, among, batches, connect, scalar, traced
from .causes import Chain, chain_of
from .selecting import participants
from .wording import counted, one_line, parsed, reasons, sentence

Row = dict[str, Any]
Pair = tuple[Row | None, Row | None]
#: A step, and a round of it.
Moment = tuple[int, int]

_DEPTH = 6
_NETWORK = {"fate", "dropped_by", "delay", "copy"}
#: As text, since NaN equals no number.
_METRICS = "SELECT * REPLACE (value::VARCHAR AS value) FROM metrics"


@dataclass
class Difference:
    """Where two runs part. `str()` tells it. Each pair holds the first run's, then the second's."""

    runs: tuple[Run, Run]
    #: How many rows of `messages` are the same before it.
    seq: int
    #: The row at that place, or None where a run has no more. Both are None if all are the same.
    rows: Pair
    #: The columns in which those differ.
    columns: list[str]
    #: Who sent, decided or recorded the first thing that differs, and in which step.
    agent: str
    step: int
    #: Why the earlier of `rows` was sent, and which run it is in: 0 or 1.
    causes: Chain | None
    side: int
    #: The model, seed, settings and versions that are not the same.
    inputs: dict[str, tuple[Any, Any]]
    #: The first decisions that differ, if they come no later than the message.
    decisions: Pair | None
    #: The first rows of `metrics` that differ, likewise.
    metrics: Pair | None = None
    #: The final metrics that differ, by name, if both runs finished.
    final: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    def as_data(self) -> dict[str, Any]:
        """Plain data, with contents parsed."""
        return {
            **vars(self),
            "runs": [str(run.folder) for run in self.runs],
            "rows": [row and {**row, "content": parsed(row["content"])} for row in self.rows],
            "causes": self.causes and self.causes.as_data(),
            "final": {name: spelt_out(list(pair)) for name, pair in self.final.items()},
        }

    def __str__(self) -> str:
        same = counted(self.seq, "equal message")
        if any(self.rows) or self.decisions or self.metrics:
            where = f"in step {self.step}, at {self.agent}"
        else:
            where = "in their final metrics"
        later = any(self.rows) and all(row["step"] > self.step for row in self.rows if row)
        after = f"after {same}" if any(self.rows) else f"with {same} and no other"
        after = f"and their messages part later, {after}" if later else after
        lines = [one_line(f"The runs part {where}, {after}.")]
        for letter, run, row in zip("AB", self.runs, self.rows, strict=True):
            lines.append(one_line(f"  {letter}  {run.folder}"))
            if row is not None:
                when = f"step {row['step']}, round {row['round']}"
                lines.append(f"     {one_line(row['id'])}  {when}  {sentence(row, 1000)}")
            elif any(self.rows):
                lines.append(
                    f"     has no more messages ({run.status}, {counted(run.steps, 'step')})"
                )
        if self.columns:
            lines.append(f"  They differ in: {', '.join(self.columns)}")
        if self.decisions is not None:
            lines += ["", "The first decisions that differ:", *map(_noted, "AB", self.decisions)]
        if self.metrics is not None:
            lines += ["", "The first metrics that differ:", *map(_noted, "AB", self.metrics)]
        if self.final and not any(self.rows):
            lines += ["", "The final metrics that differ:"]
            lines += [
                one_line(f"  {name}: {a!r:.200} and {b!r:.200}")
                for name, (a, b) in self.final.items()
            ]
        if self.causes is not None:
            lines += ["", f"Causes, in {'AB'[self.side]}:"]
            lines += [f"  {line}" for line in str(self.causes).split("\n")]
        return "\n".join([*lines, "", *self._verdict()])

    def _verdict(self) -> list[str]:
        if self.inputs:
            return ["The runs were given different inputs:"] + [
                one_line(f"  {name}: {_set_keys(a)!r:.200} and {_set_keys(b)!r:.200}")
                for name, (a, b) in self.inputs.items()
            ]
        rows = self.rows if any(self.rows) else self.decisions or self.metrics or self.rows
        cut_short = [
            run.status != "finished" and (row is None or row.get("fate") == "pending")
            for run, row in zip(self.runs, rows, strict=True)
        ]
        if any(cut_short):
            return [f"{'AB'[cut_short.index(True)]} stopped there, and is the same until then."]
        if self.columns and _NETWORK.issuperset(self.columns):
            return ["The same message was sent, and met a different fate."]
        if self.runs[0].placement == IMPORTED:
            return ["The logs are the same until then."]
        whose = f"{self.agent}'s" if self.agent else "all the"
        return [
            one_line(f"The model, settings, seed and code are the same, and so was {whose} mail."),
            "Look there for a draw not from self.rng, the time, a set's order or shared state.",
        ]


def diff(a: Source, b: Source) -> Difference | None:
    """Find where two runs part: in their messages, decisions, metrics or final metrics.

    Args:
        a: A traced run, or its folder.
        b: Another.

    Returns:
        The first difference, with its causes. None if there is none.

    Raises:
        BadInput: If either is no run, or has no trace.
    """
    return _compared((traced(a), traced(b)), "FROM messages", "true", "true", whole=True)


def diff_until(a: Run, b: Run, last: Moment, changed: Sequence[str] = ()) -> Difference | None:
    """Find where two runs part in what was sent, decided and recorded up to some moment.

    What became of each message is left out, since that may be settled later.

    Args:
        a: A traced run.
        b: Another.
        last: The last step and round to compare.
        changed: The ids of messages whose content is meant to differ.
    """
    early = f"(step, round) <= ({last[0]:d}, {last[1]:d})"
    content = (
        f"CASE WHEN {among('id', changed)} THEN NULL ELSE content END" if changed else "content"
    )
    sent = f"""
        SELECT * REPLACE (
            0 AS seq, 'delivered' AS fate, NULL::VARCHAR AS dropped_by, 0 AS delay,
            {content} AS content
        )
        FROM messages WHERE {early} AND copy = 0
        ORDER BY step, round, sender, length(id), id, receiver
    """
    # Measures are stored as of round 0, but are worked out after their step's last round.
    noted = f"{early} AND NOT (agent = 'clock' AND step = {last[0]:d})"
    return _compared((a, b), sent, early, noted, whole=False)


def _compared(
    runs: tuple[Run, Run], sent: str, when_sent: str, when: str, whole: bool
) -> Difference | None:
    played = all(run.placement != IMPORTED for run in runs)  # a log has only messages
    finished = whole and played and all(run.status == "finished" for run in runs)
    final = _unequal(runs[0].metrics, runs[1].metrics) if finished else {}
    with connect(runs[0]) as first, connect(runs[1]) as second:
        seq, rows = _first_unequal(first, second, sent) or (None, (None, None))
        side, causes, columns, firsts = 0, None, [], []
        if seq is None:
            seq = scalar(first, f"SELECT count(*) FROM messages WHERE {when_sent}")
        else:
            ranks = {name: rank for rank, name in enumerate(participants(first))}
            side, row = min(
                ((side, row) for side, row in enumerate(rows) if row is not None),
                key=lambda pair: _place(pair[1], ranks),
            )
            ours, theirs = rows
            columns = [name for name in row if ours and theirs and ours[name] != theirs[name]]
            causes = chain_of((first, second)[side], row["id"], _DEPTH)
            firsts.append((row["step"], row["sender"]))
            when += f" AND step <= {row['step']}"
        decisions, metrics = (
            found[1]
            if played and (found := _first_unequal(first, second, f"{table} WHERE {when}"))
            else None
            for table in ("FROM decisions", _METRICS)
        )
        noted = [row for pair in (decisions, metrics) for row in pair or () if row]
        noted.sort(key=lambda row: (row["step"], row["round"]))
        firsts += [(row["step"], row["agent"]) for row in noted]
        if not (firsts or final):
            return None
        inputs = _unequal(_inputs(runs[0]), _inputs(runs[1]))
        hashing = tuple(run.versions.get("hash_seed") for run in runs)
        if None not in hashing and hashing[0] != hashing[1]:
            inputs["hash seed"] = hashing
        if _first_unequal(first, second, "FROM learnt_at_start"):
            inputs["starting tables"] = (str(runs[0].folder), str(runs[1].folder))
    step, agent = min(firsts, key=lambda first: first[0], default=(runs[0].steps, ""))
    return Difference(
        runs, seq, rows, columns, agent, step, causes, side, inputs, decisions, metrics, final
    )


def _first_unequal(
    first: Database, second: Database, query: str
) -> tuple[int, tuple[Row | None, Row | None]] | None:
    """The number of equal rows that the two results begin with, and the rows that come next."""
    with first.cursor() as left, second.cursor() as right:
        streams = batches(left, query), batches(right, query)
        a, b = map(_next_rows, streams)
        passed = 0
        while a is not None and b is not None:
            size = min(len(a), len(b))
            if not a[:size].equals(b[:size]):
                size = next(n for n in range(size) if not a[n : n + 1].equals(b[n : n + 1]))
                a, b, passed = a[size:], b[size:], passed + size
                break
            passed += size
            a = a[size:] if size < len(a) else _next_rows(streams[0])
            b = b[size:] if size < len(b) else _next_rows(streams[1])
        if a is None and b is None:
            return None
        return passed, (_top(a), _top(b))


def _next_rows(stream: Iterator[pa.RecordBatch]) -> pa.RecordBatch | None:
    return next(filter(len, stream), None)


def _top(batch: pa.RecordBatch | None) -> Row | None:
    return None if batch is None else batch[:1].to_pylist()[0]


def _place(row: Row, ranks: Mapping[str, int]) -> tuple[int, int, int]:
    """A row's place in the order of delivery. Of two, the earlier is what the other run lacks."""
    step, round = departure(row["step"], row["round"], row["delay"])
    return step, round, ranks.get(row["sender"], len(ranks))


def _inputs(run: Run) -> dict[str, Any]:
    versions = {f"version of {name}": version for name, version in run.versions.items()}
    versions.pop("version of hash_seed", None)
    settings = without_operation(run.settings)
    return {**settings, "model": run.model, "seed": run.seed, **versions, **run.inputs}


def _unequal(a: Mapping[str, Any], b: Mapping[str, Any], within: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in {**a, **b}:
        ours, theirs = a.get(name), b.get(name)
        if isinstance(ours, dict) and isinstance(theirs, dict):
            found |= _unequal(ours, theirs, f"{within}{name}.")
        elif ours != theirs and json.dumps(ours) != json.dumps(theirs):  # NaN is NaN
            found[within + name] = (ours, theirs)
    return found


def _set_keys(value: Any) -> Any:
    """A list of tables, such as a network's rules, without the keys that are null or off."""
    if isinstance(value, list):
        return list(map(_set_keys, value))
    if isinstance(value, dict):
        return {k: v for k, v in value.items() if v is not None and v is not False and v != []}
    return value


def _noted(letter: str, row: Row | None) -> str:
    if row is None:
        return f"  {letter}  has no more by then"
    if "metric" in row:
        what = f"recorded {row['metric']} = {row['value']}"
    else:
        what = f"decided {row['kind']}: {reasons(parsed(row['reasons']))}"
    return one_line(f"  {letter}  step {row['step']}  {row['agent']} {what}")
