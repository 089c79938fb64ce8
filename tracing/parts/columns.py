"""Messages as plain columns. This needs no Arrow, which a host of one agent should not load."""

import json
from functools import cache
from types import NoneType
from typing import Any

from msgspec.structs import astuple

from ...protocol.content import all_to_json
from ...protocol.message import FIELDS, Message
from ...protocol.timing import arrival, shuffled_place
from ..batch import Batch, transposed


def columns_of(sent: list[Message[Any]], batch: Batch) -> dict[str, Any]:
    """The columns of some of a batch's messages. The protocols that they use are noted in it."""
    fields = transposed(map(astuple, sent), len(FIELDS))
    columns: dict[str, Any] = dict(zip(FIELDS, fields, strict=True))
    contents, protocols = columns["content"], columns["protocol"]
    kinds = list(map(type, contents))
    names = {kind: kind.__name__ for kind in set(kinds)} | {NoneType: None}
    columns["content_type"] = list(map(names.__getitem__, kinds))
    columns["content"] = _texts(contents)
    if any(protocols):
        columns["protocol"] = [None if table is None else table.name for table in protocols]
        for name, table in dict(zip(columns["protocol"], protocols, strict=True)).items():
            if table is not None:
                batch.protocols[name] = json.loads(table.definition)
    if batch.shuffled_by is not None:
        seed_at = cache(batch.shuffled_by)
        arrivals = ((*arrival(m.step, m.round, m.delay), m.sender) for m in sent)
        columns["rank"] = [shuffled_place(seed_at(each[0]), *each) for each in arrivals]
    return columns


def make_plain(batch: Batch) -> None:
    """Turn a batch's messages into columns, so that a process without the model can take it."""
    if batch.sent:
        batch.messages = columns_of(batch.sent, batch)
    batch.sent, batch.shuffled_by = [], None


def _texts(contents: list[Any]) -> list[bytes | None]:
    # One content may be sent many times, and is encoded and held once.
    ids = list(map(id, contents))
    if len(set(ids)) == len(ids):
        return all_to_json(contents)
    distinct = dict(zip(ids, contents, strict=True))
    texts = dict(zip(distinct, all_to_json(list(distinct.values())), strict=True))
    return list(map(texts.__getitem__, ids))
