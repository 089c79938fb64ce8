"""Searching a whole run for what the page shows, under the page's filters."""

from collections.abc import Mapping
from typing import Any

from ...protocol.message import ENVIRONMENT
from ..query import Database, Filter, literal, records, scalar

#: What a search passes over, so that `task: 7` finds `{"task":7}`. The page uses it too.
UNSEARCHED = r'\\+[nrt]?|[ \t\n\r"{}]'


def count_matches(database: Database, filters: Mapping[str, str]) -> dict[str, int]:
    """How many of the whole run's messages, and of its decisions and changes, pass the filters."""
    (counts,) = records(
        database,
        f"""SELECT count(id) AS messages, count(*) - count(id) AS decisions
            FROM ({_matches(filters)})""",
    )
    return counts


def next_match(
    database: Database, filters: Mapping[str, str], place: list[int], backwards: bool
) -> dict[str, Any] | None:
    """The nearest match beyond a place, going round at the run's end.

    Args:
        database: The run's tables.
        filters: The page's filters by name, with its `search`.
        place: A step, a round and a `seq`.
        backwards: Whether to look before the place, and not after it.

    Returns:
        The match's `step`, its `id` or for a decision None, and whether the search `wrapped`.
        None if nothing matches.
    """
    sign, way = ("<", "DESC") if backwards else (">", "ASC")
    beyond = f"step {sign}= {place[0]} AND [step, round, seq] {sign} {place}"
    for wrapped, where in ((False, beyond), (True, "true")):
        query = f"""SELECT step, id FROM ({_matches(filters)}) WHERE {where}
            ORDER BY step {way}, round {way}, seq {way} LIMIT 1"""
        for row in records(database, query):
            return row | {"wrapped": wrapped}
    return None


def is_id(database: Database, text: str) -> bool:
    """Whether a message has exactly this id."""
    return bool(scalar(database, f"SELECT true FROM messages WHERE id = {literal(text)} LIMIT 1"))


def _matches(filters: Mapping[str, str]) -> str:
    names = ("agent", "protocol", "performative", "conversation", "fate")
    given = {name: (filters[name],) for name in names if filters.get(name)}
    where = Filter(
        agents=given.get("agent", ()),
        protocols=given.get("protocol", ()),
        performatives=given.get("performative", ()),
        conversations=given.get("conversation", ()),
        fates=given.get("fate", ()),
        environment=filters.get("environment") == "true" or filters.get("agent") == ENVIRONMENT,
    )
    text = filters.get("search", "")
    said = "concat(performative, content_type, content)"
    query = f"""SELECT step, round, seq, id
        FROM messages LEFT JOIN (SELECT id, text FROM acl) USING (id)
        WHERE {where.sql()} AND {_holds(text, "id", "sender", "receiver", said, "text")}"""
    if filters.get("decisions") == "true" and given.keys() <= {"agent"}:
        whose = f"agent = {literal(filters['agent'])}" if given else "true"
        query += f""" UNION ALL SELECT step, round, -1, NULL FROM decisions
            WHERE {whose} AND {_holds(text, "agent", "concat(kind, reasons)")}
            UNION ALL SELECT step, round, -1, NULL FROM calls
            WHERE {whose} AND {_holds(text, "agent", "function", "arguments", "result", "error")}
            UNION ALL SELECT step, round, -1, NULL FROM states
            WHERE attribute <> 'position' AND {whose}
                AND {_holds(text, "agent", "concat(attribute, '=', value)")}"""
    return query


def _holds(text: str, *columns: str) -> str:
    def bare(value: str) -> str:
        return f"lower(regexp_replace({value}, {literal(UNSEARCHED)}, '', 'g'))"

    words = f"concat_ws(chr(1), {', '.join(columns)})"
    return f"contains({bare(words)}, {bare(literal(text))})" if text else "true"
