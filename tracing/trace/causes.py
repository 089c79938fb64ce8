"""`why`: the chain of messages and timers behind a message, and the decisions on the way."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import islice, pairwise
from typing import Any

import pyarrow as pa

from ...errors import BadInput, unknown
from ...protocol.message import ENVIRONMENT
from ...protocol.timing import ARRIVAL_SQL, ARRIVAL_STEP_SQL
from ..query import Database, Source, among, connect, literal, records, scalar, traced
from .chain import Chain as Chain
from .chain import Link, RecordedChange, RecordedDecision
from .selecting import no_such_id
from .wording import parsed

DEPTH = 20
#: Causes lie close together, so each search also reads so many of the rows before its find.
_READ_AHEAD = 20_000
_ID = re.compile(r".+[:@]\d+", re.DOTALL)
_TIMER = re.compile(r"(.+)@(\d+)", re.DOTALL)
#: An agent's last action is sought in so many steps first, to spare reading a long run.
_RECENT_STEPS = 1000

#: The step and cause of each id.
_Causes = dict[str, tuple[int, str | None]]
#: The step in which the world told some news, and who heard it.
_News = tuple[int, str | None]


def why(run: Source, id: str, *, depth: int | None = DEPTH, step: int | None = None) -> Chain:
    """The causes of a message, a timer or the value of a watched attribute.

    The world's news is followed back to an action once, and the chain ends at the news before.

    Args:
        run: A run, or its folder.
        id: A message's id, such as `buyer:12`, or a timer's, such as `buyer@3`; or an agent's
            watched attribute, such as `ann.colour`, whose last change is then explained.
        depth: How many causes to go back. 0 or None gives all of them.
        step: For an attribute, the step by the end of which it had the value. None is the last.

    Returns:
        The chain, which `print` tells in words.

    Raises:
        BadInput: If the run has no such id, attribute or trace, or the depth or step is not a
            whole number from 0.
    """
    for name, given in (("depth", depth), ("step", step)):
        if given is not None and not str(given).isdecimal():
            raise BadInput(f"the {name} must be a whole number from 0, got {given!r}")
    depth = int(depth or 0) or None
    with connect(traced(run)) as database:
        if "." in id and not _ID.fullmatch(id):
            return _chain_of_change(database, id, step, depth)
        if step is not None:
            raise BadInput(f"a step goes with an attribute, such as ann.colour, and not with {id}")
        return chain_of(database, id, depth)


def _chain_of_change(database: Database, name: str, step: int | None, depth: int | None) -> Chain:
    own = f"agent || '.' || attribute = {literal(name)}"
    by_then = "true" if step is None else f"step <= {step}"
    found = records(
        database,
        f"""FROM (SELECT *, row_number() OVER () AS place FROM states WHERE {own} AND {by_then})
            ORDER BY place DESC LIMIT 1""",
    )
    if not found:
        if (first := scalar(database, f"SELECT min(step) FROM states WHERE {own}")) is not None:
            raise BadInput(f"{name} has no value before step {first:,}")
        watched = "SELECT DISTINCT agent || '.' || attribute AS name FROM states ORDER BY name"
        known = [row["name"] for row in records(database, watched)]
        raise BadInput(unknown("watched attribute", name, known))
    (row,) = found
    if row["cause"] is not None:
        return chain_of(database, row["cause"], depth, row["agent"])
    start = Link(name, "start", row["step"], row["agent"], "begins", changes=[_change(row)])
    return Chain([start], None, [])


def _change(row: dict[str, Any]) -> RecordedChange:
    return RecordedChange(row["agent"], row["step"], row["attribute"], parsed(row["value"]))


def chain_of(database: Database, id: str, depth: int | None, actor: str | None = None) -> Chain:
    """`why`, in a database that is open. With `actor`, only as that agent handled the id."""
    messages: _Causes = {}
    timers: _Causes = {}
    steps: dict[str, int] = {}
    cause: str | None = id
    while cause is not None and cause not in steps and (depth is None or len(steps) <= depth):
        known = timers if _TIMER.fullmatch(cause) else messages
        if cause not in known:
            known.clear()
            known |= _read_back(database, cause, next(reversed(steps.values()), None))
        if cause not in known:
            if not steps:
                raise no_such_id(database, id)
            break
        step, earlier = known[cause]
        if _is_opening(cause):
            news = (step, _hearer(database, steps))
            earlier = _last_actions(database, [news]).get(news)
            if any(map(_is_opening, steps)):  # one guess is a help, and a row of them is not
                depth = 0
        steps[cause], cause = step, earlier
    links = _links(database, dict(reversed(steps.items())), actor)
    asked = f"step = {links[-1].step} AND id = {literal(id)}"
    answers = records(database, f"SELECT answer.* FROM ({_answers(asked)}) ORDER BY answer.seq")
    return Chain(links, cause, answers)


def unrecorded_causes(database: Database, first: int, last: int) -> dict[str, Any]:
    """What `why` adds to the `cause` column, for all the messages of some steps at once.

    Args:
        database: The run's tables.
        first: The first of the steps.
        last: The last of them.

    Returns:
        `actions` has the step of the world's news, its hearer and the action that it may follow
        from. `answers` has the conversation, sender, step and round of an initiator's move, and
        the ids of the answers that it had had since its last.
    """
    steps = f"step BETWEEN {first} AND {last}"
    told = f"""SELECT DISTINCT step, receiver FROM messages
        WHERE {steps} AND cause = '{ENVIRONMENT}@' || step"""
    news = [(row["step"], row["receiver"]) for row in records(database, told)]
    answers = f"""SELECT talk, mover, at_step, at_round, list(answer.id ORDER BY answer.seq)
        FROM ({_answers(steps)}) GROUP BY ALL ORDER BY ALL"""
    return {
        "actions": sorted((*heard, id) for heard, id in _last_actions(database, news).items()),
        "answers": [list(row.values()) for row in records(database, answers)],
    }


def _last_actions(database: Database, news: Collection[_News]) -> dict[_News, str]:
    """Each hearer's last action before the step, or else anybody's last in the step before."""
    if not news:
        return {}
    steps = [step for step, _ in news]
    found: dict[_News, str] = {}
    own = "ASOF JOIN actions ON hearer = sender AND told > arrived"
    anybodys = """JOIN (
        SELECT arrived, arg_max(id, seq) AS id FROM actions WHERE sent = arrived GROUP BY arrived
    ) ON told = arrived + 1"""
    for first, join in ((min(steps) - _RECENT_STEPS, own), (0, own), (min(steps) - 1, anybodys)):
        if not (left := [heard for heard in news if heard not in found]):
            break
        told, hearers = zip(*left, strict=True)
        database.register("news", pa.table({"told": told, "hearer": pa.array(hearers, "string")}))
        whose = "sender IN (SELECT hearer FROM news)" if join == own else "true"
        query = f"""
            WITH actions AS (
                SELECT sender, {ARRIVAL_STEP_SQL} AS arrived, arg_max(id, seq) AS id,
                    max(seq) AS seq, max(step) AS sent
                FROM messages WHERE step >= {first} AND step < {max(steps)}
                    AND receiver = '{ENVIRONMENT}' AND performative = 'request'
                    AND fate = 'delivered' AND {whose}
                GROUP BY ALL
            ) SELECT told, hearer, id FROM news {join}"""
        found |= {(row["told"], row["hearer"]): row["id"] for row in records(database, query)}
    return found


def _hearer(database: Database, steps: dict[str, int]) -> str | None:
    """Who was told the news at which this chain, the latest link first, has arrived."""
    if not steps:
        return None
    news, *reaction = islice(reversed(steps), 2)
    if reaction:
        return _owner(reaction[0])
    told = f"SELECT receiver FROM messages WHERE step = {steps[news]} AND id = {literal(news)}"
    return str(scalar(database, told))


def _read_back(database: Database, id: str, latest: int | None) -> _Causes:
    """The step and cause of this id, and of those just before it."""
    timer = _TIMER.fullmatch(id)
    if timer and (timer[1] == ENVIRONMENT or timer[2] == "0"):
        # The runtime's own timers are not recorded, and are known only by what they caused.
        if latest is None:
            latest = scalar(database, f"SELECT min(step) FROM messages WHERE cause = {literal(id)}")
        return {} if latest is None else {id: (latest, None)}
    table, order = ("events", "step") if timer else ("messages", "seq")
    bound = "true" if latest is None else f"step <= {latest}"
    place = scalar(
        database, f"SELECT {order} FROM {table} WHERE id = {literal(id)} AND {bound} LIMIT 1"
    )
    if place is None:
        return {}
    near = records(
        database,
        f"""SELECT DISTINCT id, step, cause FROM (
                FROM {table} WHERE {order} BETWEEN {place - _READ_AHEAD} AND {place}
                ORDER BY {order} DESC, id = {literal(id)} DESC LIMIT {_READ_AHEAD})""",
    )
    return {row["id"]: (row["step"], row["cause"]) for row in near}


def _links(database: Database, steps: dict[str, int], last_actor: str | None) -> list[Link]:
    ids = list(steps)
    span = f"step BETWEEN {min(steps.values())} AND {max(steps.values())}"
    # Each link but the last matters only to the agent whose link comes next.
    actors = {id: _owner(effect) for id, effect in pairwise(ids)}
    if last_actor is not None:
        actors[ids[-1]] = last_actor
    pairs = ", ".join(f"({literal(id)}, {literal(actor)})" for id, actor in actors.items())
    wanted = f"id = {literal(ids[-1])}" if last_actor is None else "false"
    wanted += f" OR (id, receiver) IN (VALUES {pairs})" if pairs else ""
    rows = defaultdict(list)
    mail = f"FROM messages WHERE {span} AND ({wanted}) ORDER BY seq"
    for row in records(database, mail):
        rows[row["id"]].append(row)
    fired = f"SELECT id, detail FROM events WHERE kind = 'timer' AND {span} AND {among('id', ids)}"
    callbacks = {row["id"]: f"timer runs {row['detail']}" for row in records(database, fired)}
    calls = {row["id"]: row for row in records(database, f"FROM calls WHERE {among('id', ids)}")}
    links = {}
    for id, step in steps.items():
        if call := calls.get(id):
            links[id] = Link(id, "call", step, _owner(id), call["function"], call=call)
        elif not _TIMER.fullmatch(id):
            # In an imported log, a message can be answered by someone it was not sent to.
            sent = rows[id] or records(database, f"FROM messages WHERE id = {literal(id)}")
            links[id] = Link(id, "message", step, _owner(id), sent[0]["performative"], sent)
        else:
            what = f"opens step {step}" if _is_opening(id) else callbacks.get(id, "has left")
            inferred = _is_opening(id) and id != ids[0]
            links[id] = Link(id, "timer", step, _owner(id), what, inferred=inferred)
    handled = f"step >= {steps[ids[0]]} AND {among('cause', ids)}"

    def noted(table: str) -> list[dict[str, Any]]:
        found = records(database, f"FROM {table} WHERE {handled}")
        return [row for row in found if actors.get(row["cause"], row["agent"]) == row["agent"]]

    for row in noted("decisions"):
        decision = RecordedDecision(row["agent"], row["step"], row["kind"], parsed(row["reasons"]))
        links[row["cause"]].decisions.append(decision)
    for row in noted("states"):
        links[row["cause"]].changes.append(_change(row))
    return list(links.values())


def _answers(which: str) -> str:
    """A query for the answers that came between each of these initiators' moves and its last."""
    # By when they were sent and arrived. With delays, the order of the rows says neither.
    return f"""
        WITH asked AS MATERIALIZED (
            SELECT DISTINCT conversation AS talk, sender AS mover, step AS at_step,
                round AS at_round
            FROM messages WHERE {which} AND id <> conversation
                AND rtrim(conversation, '0123456789') = sender || ':'
        ), said AS MATERIALIZED (
            FROM messages WHERE conversation IN (SELECT talk FROM asked)
                AND step <= (SELECT max(at_step) FROM asked)
        ), moves AS (
            SELECT *, lag(moment) OVER (PARTITION BY talk, mover ORDER BY moment) AS previous
            FROM (
                SELECT DISTINCT conversation AS talk, sender AS mover, step AS at_step,
                    round AS at_round, (step, round) AS moment
                FROM said
            )
        ), heard AS (
            SELECT said AS answer, conversation, receiver, {ARRIVAL_SQL} AS arrival
            FROM said WHERE fate = 'delivered'
        )
        FROM (
            FROM heard ASOF JOIN moves
                ON conversation = talk AND receiver = mover AND arrival <= moment
        ) SEMI JOIN asked USING (talk, mover, at_step, at_round) WHERE previous NOTNULL"""


def _is_opening(id: str) -> bool:
    return id.rstrip("0123456789") == f"{ENVIRONMENT}@"


def _owner(id: str) -> str:
    return id.rstrip("0123456789")[:-1]
