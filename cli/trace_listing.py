"""The `comity trace` commands that list rows: show, sql and export."""

import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Context, Option

from ..errors import BadInput
from ..tracing.text import columns, printable
from .options import AsJson, reporting_interrupts

if TYPE_CHECKING:
    from ..tracing.conversations import SavedConversation
    from ..tracing.trace.selecting import Filters

Row = dict[str, Any]

#: How many rows a person is shown, unless they ask for more.
_SHOWN = 50
_ALIGNED_TOGETHER = 1000
_CONVERSATION_HEAD = ("id", "steps", "protocol", "opening", "participants", "messages", "outcome")
_MESSAGE_HEAD = ("step", "round", "id", "receiver", "performative", "fate", "content")


def _several(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=f"{help} May be repeated.")


Folder = Annotated[Path, Argument(metavar="DIR", help="A run folder.")]
Agents = Annotated[list[str] | None, _several("NAME", "As sender or receiver.")]
Step = Annotated[str | None, Option(metavar="N|A:B", help="Sent in a step, or from A to B.")]
Protocols = Annotated[list[str] | None, _several("NAME", "Such as fipa-contract-net.")]
Performatives = Annotated[list[str] | None, _several("NAME", "Such as cfp.")]
Outcomes = Annotated[list[str] | None, _several("NAME", "Such as done, refused or timed-out.")]
Conversations = Annotated[list[str] | None, _several("ID", "That of this message.")]
Fates = Annotated[list[str] | None, _several("NAME", "Such as dropped or late.")]
Environment = Annotated[bool, Option("--environment", help="Include the environment's traffic.")]
Limit = Annotated[
    int | None,
    Option(min=0, help=f"Rows at most; 0 is all. The default is {_SHOWN}, or all as JSON."),
]


def show(
    context: Context,
    folder: Folder,
    messages: Annotated[bool, Option("--messages", help="List messages instead.")] = False,
    agent: Agents = None,
    step: Step = None,
    protocol: Protocols = None,
    performative: Performatives = None,
    outcome: Outcomes = None,
    conversation: Conversations = None,
    fate: Fates = None,
    environment: Environment = False,
    limit: Limit = None,
    follow: Annotated[
        bool, Option("--follow", help="List the last messages, then new ones until the run ends.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List a run's conversations, or its messages. With --conversation, list its messages."""
    from ..tracing import trace
    from ..tracing.folder import load
    from ..tracing.trace.selecting import select

    filters, most = _filters(context), _most(limit, as_json)
    if follow:
        with reporting_interrupts():
            for number, batch in enumerate(trace.follow(folder, last=most, **filters)):
                _print_messages(batch.to_pylist(), as_json, headed=not number)
                sys.stdout.flush()
        if (status := load(folder).status) != "finished":
            ending = "was killed" if status == "running" else f"ended as {status}"
            print(f"comity: the run {ending}", file=sys.stderr)
        return
    with select(folder, **filters) as chosen:
        if messages or conversation:
            found = (
                row for batch in chosen.messages(most and most + 1) for row in batch.to_pylist()
            )
            _print_messages(_up_to(most, found), as_json)
        elif as_json:
            _print_json(each.as_row() for each in _up_to(most, chosen.conversations()))
        else:
            _print_table(_CONVERSATION_HEAD, map(_summary, _up_to(most, chosen.conversations())))


def sql(
    folder: Folder,
    query: Annotated[
        str, Argument(help="Over messages, decisions, metrics, events, states, world, learnt.")
    ],
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Run a DuckDB query over the run's tables."""
    from ..tracing.trace.showing import sql_batches

    results = sql_batches(folder, query)
    first = next(results, None)
    batches = chain([] if first is None else [first], results)
    # By position, since a query may give two columns one name.
    rows = (
        row
        for batch in batches
        for row in zip(*(c.to_pylist() for c in batch.columns), strict=True)
    )
    head = [] if first is None else first.schema.names
    shown = _up_to(_most(limit, as_json), rows)
    if as_json:
        if twice := [name for name in head if head.count(name) > 1]:
            raise BadInput(f"JSON cannot hold two columns named {twice[0]!r}; rename one with AS")
        _print_json(dict(zip(head, row, strict=True)) for row in shown)
    else:
        _print_table(head, shown)


def export(
    context: Context,
    folder: Folder,
    format: Annotated[str, Option(help="mermaid, perfetto, jsonl, csv or acl.")],
    out: Annotated[Path | None, Option(help="A new file. The default is standard output.")] = None,
    agent: Agents = None,
    step: Step = None,
    protocol: Protocols = None,
    performative: Performatives = None,
    outcome: Outcomes = None,
    conversation: Conversations = None,
    fate: Fates = None,
    environment: Environment = False,
    limit: Annotated[int, Option(min=0, help="Messages at most; 0 is all.")] = 0,
) -> None:
    """Write a run's messages for another tool."""
    from ..tracing.trace.exporting import export, exported

    filters = _filters(context)
    if out is not None:
        print(printable(str(export(folder, format, out=out, limit=limit or None, **filters))))
        return
    terminal = sys.stdout.isatty()
    for piece in exported(folder, format, limit or None, **filters):
        # ACL has no escapes for control characters. They stay exact unless they meet a terminal.
        sys.stdout.buffer.write((printable(piece) if terminal else piece).encode())


def _filters(context: Context) -> "Filters":
    from ..tracing.trace.selecting import Filters

    return cast(Filters, {name: context.params[name] for name in Filters.__annotations__})


def _most(limit: int | None, as_json: bool) -> int | None:
    return (None if as_json else _SHOWN) if limit is None else limit or None


def _up_to(most: int | None, rows: Iterator[Any]) -> Iterator[Any]:
    """So many of the rows, with a warning if there are more."""
    if most is None:
        return rows
    shown = list(islice(rows, most + 1))
    if len(shown) > most:
        print(f"comity: these are the first {most:,}; --limit 0 gives all", file=sys.stderr)
    return iter(shown[:most])


def _summary(conversation: "SavedConversation") -> Sequence[object]:
    from ..tracing.trace.wording import names

    first, last = conversation.first_step, conversation.last_step
    outcomes = conversation.outcomes
    return (
        conversation.id,
        first if first == last else f"{first}-{last}",
        conversation.protocol or "-",
        conversation.performative,
        names(conversation.participants),
        sum(len(thread.messages) for thread in conversation.threads),
        conversation.outcome
        if len(conversation.threads) == 1
        else ", ".join(f"{outcome} {number:,}" for outcome, number in outcomes.items()),
    )


def _print_messages(rows: Iterable[Row], as_json: bool, headed: bool = True) -> None:
    from ..tracing.trace.wording import befell, parsed, said

    if as_json:
        _print_json({**row, "content": parsed(row["content"])} for row in rows)
        return
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    cells = (
        [*(row[name] for name in _MESSAGE_HEAD[:5]), befell(row) or "delivered", said(row, width)]
        for row in rows
    )
    _print_table(_MESSAGE_HEAD if headed else (), cells)


def _print_json(rows: Iterable[Row]) -> None:
    from ..tracing.trace.wording import json_line

    sys.stdout.writelines(json_line(row) + "\n" for row in rows)


def _print_table(head: Sequence[str], rows: Iterator[Sequence[object]]) -> None:
    from ..tracing.trace.wording import one_line

    block = list(islice(rows, _ALIGNED_TOGETHER))
    if not block:
        print("comity: nothing matches", file=sys.stderr)
        return
    block = [head, *block] if head else block
    while block:
        print(
            columns([one_line("" if cell is None else str(cell)) for cell in row] for row in block)
        )
        block = list(islice(rows, _ALIGNED_TOGETHER))
