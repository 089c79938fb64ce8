"""A run's messages in the FIPA string form."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from heapq import heappop, heappush
from itertools import groupby, islice
from operator import itemgetter
from types import SimpleNamespace
from typing import Any

from ...protocol.acl import AclMessage, AgentId, read_messages, write_message
from ...protocol.acl.envelope import FIPA_PERFORMATIVES
from ...protocol.timing import departure, sending_order
from ..conversations import protocols_of
from ..query import IMPORTED, among, records, scalar
from .selecting import Selection

Row = dict[str, Any]

#: The `X-` parameter that says what became of a message that was not simply delivered.
FATE = "comity-fate"
CONTENT_TYPE = "comity-content-type"
PERFORMATIVE = "comity-performative"
#: Marks a message as sent again, which would otherwise pass for a Sniffer's repeat of the first.
AGAIN = "comity-again"
_IDS_AT_A_TIME = 10_000


def as_acl(chosen: Selection, rows: Iterable[Row]) -> Iterator[str]:
    """One message for all the receivers that met one fate, without the network's copies."""
    if chosen.run.placement == IMPORTED:
        yield from _as_imported(chosen, rows)
        return
    with_bids = {
        name
        for name, protocol in protocols_of(chosen.run).items()
        if any(move.performative == "bid" for move in protocol.moves)
    }
    originals: Iterator[Row] = (row for row in rows if not row["copy"])
    with chosen.database.cursor() as cursor:
        if delay := scalar(cursor, "SELECT max(delay) FROM messages"):
            originals = _as_sent(originals, delay)
    for _, group in groupby(originals, itemgetter("id", "fate", "content")):
        same = list(group)
        yield write_message(_message(same, same[0]["protocol"] in with_bids)) + "\n"


def _as_sent(rows: Iterable[Row], longest_delay: int) -> Iterator[Row]:
    """Rows in the order of sending. A log has no times, so its order must tell who spoke first."""
    held: list[tuple[Any, ...]] = []
    for row in rows:
        now, _ = departure(row["step"], row["round"], row["delay"])
        while held and held[0][0] + longest_delay < now:
            yield heappop(held)[-1]
        heappush(held, (*sending_order(SimpleNamespace(**row)), row["seq"], row))
    yield from (entry[-1] for entry in sorted(held))


def _message(rows: list[Row], with_bids: bool) -> AclMessage:
    row = rows[0]
    # FIPA has no bid. Where a table answers propose with bid, the two are its cfp and propose.
    renamed = {"bid": "propose", "propose": "cfp" if with_bids else "propose"}
    performative: str = renamed.get(row["performative"]) or row["performative"]
    if performative not in FIPA_PERFORMATIVES:  # a table's own
        performative = "inform"
    extras = {
        "comity-step": row["step"],
        "comity-reply-by": row["reply_by"],
        CONTENT_TYPE: row["content_type"],
        PERFORMATIVE: None if performative == row["performative"] else row["performative"],
        FATE: None if row["fate"] == "delivered" else row["fate"],
    }
    return AclMessage(
        performative,
        AgentId(row["sender"]),
        tuple(AgentId(each["receiver"]) for each in rows),
        content=row["content"],
        language=None if row["content"] is None else "json",
        protocol=row["protocol"],
        conversation_id=row["conversation"],
        reply_with=row["id"],
        in_reply_to=row["in_reply_to"],
        user={name: str(value) for name, value in extras.items() if value is not None},
    )


def _as_imported(chosen: Selection, rows: Iterable[Row]) -> Iterator[str]:
    """The whole messages as they were read, with their addresses, dates and the rest."""
    ids = (id for id, _ in groupby(rows, itemgetter("id")))
    written: set[bytes] = set()
    with chosen.database.cursor() as cursor:
        while some := list(islice(ids, _IDS_AT_A_TIME)):
            for found in records(cursor, f"SELECT text FROM acl WHERE {among('id', some)}"):
                text = found["text"]
                if (key := blake2b(text.encode(), digest_size=16).digest()) in written:
                    message = next(read_messages(text))
                    if len(message.receiver) > 1:
                        message.user[AGAIN] = "true"
                        text = write_message(message)
                written.add(key)
                yield text + "\n"
