"""`export`: a run's messages as text for other tools."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count, groupby, islice
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from ...errors import BadInput, unknown
from ...protocol.timing import arrival
from ..files import creating
from ..query import IMPORTED, Source, traced
from ..schema import MESSAGES
from ..text import printable
from .acl_text import as_acl
from .selecting import Filters, Selection, participants, select
from .wording import befell, json_line, parsed, said

Row = dict[str, Any]

#: More messages are no longer a diagram, and Mermaid refuses more characters.
MERMAID_MESSAGES, MERMAID_CHARACTERS = 300, 50_000
_MERMAID_CONTENT = 60
_MERMAID_UNSAFE = re.compile(r'[^\w ",.=/()\[\]{}-]')
#: A spreadsheet would run a cell that begins with one of these.
_FORMULA = ("=", "+", "-", "@")


def export(
    run: Source,
    format: str,
    out: str | PathLike[str] | None = None,
    *,
    limit: int | None = None,
    **filters: Unpack[Filters],
) -> str | Path:
    """Write a run's messages for another tool.

    Args:
        run: A run, or its folder.
        format: One of mermaid, perfetto, jsonl, csv and acl.
        out: A new file to write.
        limit: The most rows to take. With None or 0, all are taken.
        **filters: Those of `show`.

    Returns:
        The text, or the file's path if `out` is given.

    Raises:
        BadInput: If the format or a filter is unknown, or `out` exists.
    """
    pieces = exported(run, format, limit, **filters)
    if out is None:
        return "".join(pieces)
    with creating(Path(out)) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)
    return Path(out)


def exported(
    run: Source, format: str, limit: int | None, **filters: Unpack[Filters]
) -> Iterator[str]:
    """`export`, a piece at a time."""
    if format not in _FORMATS:
        raise BadInput(unknown("format", format, _FORMATS))
    if format == "acl" and traced(run).placement == IMPORTED:
        filters["environment"] = True  # in another system's log, that name is like any other
    with select(run, **filters) as chosen:
        rows = (row for batch in chosen.messages(limit) for row in batch.to_pylist())
        yield from _FORMATS[format](chosen, rows)


def _jsonl(chosen: Selection, rows: Iterable[Row]) -> Iterator[str]:
    for row in rows:
        yield json_line({**row, "content": parsed(row["content"])}) + "\n"


def _csv(chosen: Selection, rows: Iterable[Row]) -> Iterator[str]:
    yield ",".join(MESSAGES.names) + "\n"
    for row in rows:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(map(_cell, row.values()))
        yield line.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    # JSON's escapes, so that a content stays the same JSON.
    text = value if value.isprintable() else "".join(map(_escaped, value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA) else text


def _escaped(character: str) -> str:
    return character if character.isprintable() else json.dumps(character)[1:-1]


def _mermaid(chosen: Selection, rows: Iterable[Row]) -> Iterator[str]:
    shown = list(islice(rows, MERMAID_MESSAGES + 1))
    text = "".join(_diagram(chosen, shown))
    if len(shown) > MERMAID_MESSAGES or len(text) > MERMAID_CHARACTERS:
        raise BadInput(
            f"a Mermaid diagram takes at most {MERMAID_MESSAGES} messages and "
            f"{MERMAID_CHARACTERS:,} characters: choose some messages with "
            "--step, --agent, --conversation or --limit"
        )
    yield text


def _diagram(chosen: Selection, shown: list[Row]) -> Iterator[str]:
    used = dict.fromkeys(name for row in shown for name in (row["sender"], row["receiver"]))
    with chosen.database.cursor() as cursor:
        ordered = {name: None for name in participants(cursor) if name in used} | used
    alias = {name: f"p{number}" for number, name in enumerate(ordered)}
    yield "sequenceDiagram\n"
    for name in ordered:
        yield f"    participant {alias[name]} as {_label(name)}\n"
    for step, group in groupby(shown, itemgetter("step")):
        yield f"    Note over p0{f',p{len(alias) - 1}' if len(alias) > 1 else ''}: step {step}\n"
        for row in group:
            arrow = (
                "->>" if row["fate"] == "delivered" else "-->>" if row["fate"] == "late" else "-x"
            )
            fate = befell(row)
            words = [row["performative"], said(row, _MERMAID_CONTENT), fate and f"[{fate}]"]
            text = _label(" ".join(filter(None, words)))
            yield f"    {alias[row['sender']]}{arrow}{alias[row['receiver']]}: {text}\n"


def _label(text: str) -> str:
    """Text in which Mermaid can find no markup, by its own codes for characters."""
    return _MERMAID_UNSAFE.sub(lambda found: f"#{ord(found[0])};", printable(text))


def _arrival_step(row: Row) -> Any:
    return arrival(row["step"], row["round"], row["delay"])[0]


def _perfetto(chosen: Selection, rows: Iterable[Row]) -> Iterator[str]:
    """Chrome's trace events. A run has no wall time, so each message takes 10 µs, in order."""
    tracks: dict[str, int] = {}

    def event(kind: str, name: str, track: int, **fields: Any) -> str:
        return ",\n" + json_line({"ph": kind, "name": name, "pid": 1, "tid": track, **fields})

    process = {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": chosen.run.model}}
    yield '{"traceEvents": [\n' + json.dumps(process)
    yield event("M", "thread_name", 1, args={"name": "steps"})
    times = count(0, 10)
    for step, group in groupby(rows, _arrival_step):
        began = None
        for row, time in zip(group, times, strict=False):
            began = time if began is None else began
            for name in (row["sender"], row["receiver"]):
                if name not in tracks:
                    tracks[name] = len(tracks) + 2
                    yield event("M", "thread_name", tracks[name], args={"name": name})
            verb, source, target = (
                row["performative"],
                tracks[row["sender"]],
                tracks[row["receiver"]],
            )
            details = {**row, "content": parsed(row["content"])}
            yield event("X", f"send {verb}", source, ts=time, dur=4, cat="message", args=details)
            if row["fate"] in ("delivered", "late"):
                flow = {"cat": "message", "id": row["seq"] + 1}
                yield event("s", verb, source, ts=time, **flow)
                yield event("X", f"take {verb}", target, ts=time + 5, dur=4, cat="message")
                yield event("f", verb, target, ts=time + 5, bp="e", **flow)
        assert began is not None
        yield event("X", f"step {step}", 1, ts=began, dur=time + 10 - began, cat="step")
    yield "\n]}\n"


_FORMATS: dict[str, Callable[[Selection, Iterable[Row]], Iterator[str]]] = {
    "mermaid": _mermaid,
    "perfetto": _perfetto,
    "jsonl": _jsonl,
    "csv": _csv,
    "acl": as_acl,
}
