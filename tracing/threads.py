"""Following one participant's thread of a conversation through its protocol's table.

The rules are those of `protocol.ends`. This module works out what each end had heard as it sent.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Mapping, Sequence
from math import inf

from msgspec import Struct

from ..protocol.ends import CANCELLING, DEPARTED, INITIATOR, PARTICIPANT, START, End
from ..protocol.message import ENVIRONMENT
from ..protocol.table import Protocol
from ..protocol.timing import arrival
from . import waiting

#: How a thread can stand, besides in one of its table's final states.
OUTCOMES = (
    "violation", "departed", "lost", "timed-out", "unanswered", "open", "partial",
    "answered", "delivered", "misunderstood", "cancelled", "uncancelled",
)  # fmt: skip

#: The fates of mail that the network lost, or whose receiver had crashed.
LOST = ("dropped", "down")

#: Outside a protocol, these still ask for an answer.
_ASKING = ("request", "query-if", "query-ref", "cfp", "propose", "subscribe")


class Row(Struct, gc=False):
    """The columns of `messages` that a thread is judged by."""

    id: str
    step: int
    round: int
    sender: str
    receiver: str
    performative: str
    protocol: str | None
    conversation: str
    in_reply_to: str | None
    reply_by: int | None
    cause: str | None
    fate: str
    delay: int


class Thread(Struct, gc=False):
    """What passed between the initiator and one participant."""

    participant: str
    #: In the order of sending.
    messages: list[Row]
    #: For each message, the state that it led to as its sender saw it. None if no table
    #: lists the move: the runtime's own answers, late ones and illegal ones.
    path: list[str | None]
    #: A final state's name, or one of `OUTCOMES`.
    outcome: str
    #: Each illegal move's id, and what was wrong with it.
    violations: list[tuple[str, str]]
    #: The role whose move the other end is waiting for, with no deadline to end the wait.
    awaited: str | None = None


class Ending(Struct):
    """How far the trace goes."""

    #: The number of steps played to their end.
    steps: int
    #: Whether silence is final, since no more steps will come.
    over: bool
    #: The first step without each agent that left.
    left: Mapping[str, int]
    #: Another system's log. It may begin in mid-conversation, and does not show what crossed.
    imported: bool = False
    #: The ids of the messages in which that system's platform says that it found no receiver.
    notices: set[str] = set()
    #: The steps in which each agent crashed, in order.
    crashes: Mapping[str, Sequence[int]] = {}

    def has_forgotten(self, agent: str, opening: Row, step: float = inf) -> bool:
        """Whether an agent crashed after it joined the thread with that opening, and by a step."""
        if agent not in self.crashes:
            return False
        steps, delay = self.crashes[agent], 0 if agent == opening.sender else opening.delay
        joined, _ = arrival(opening.step, opening.round, delay)
        return bisect_right(steps, joined) < bisect_right(steps, step)

    def has_left(self, agent: str, step: int) -> bool:
        """Whether an agent was gone by that step."""
        return self.left.get(agent, step + 1) <= step

    def is_notice(self, row: Row) -> bool:
        """Whether the runtime sent a message, on behalf of an agent that had left."""
        return self.has_left(row.sender, row.step) or row.id in self.notices


class _Side:
    """One end of a thread, and the mail on its way there."""

    __slots__ = ("end", "ending", "cancels", "inbox", "given", "waits_until", "came_late")

    def __init__(self, end: End, ending: Ending, cancels: set[str | None]) -> None:
        self.end = end
        self.ending = ending
        self.cancels = cancels
        #: Each message with its step and round of arrival.
        self.inbox: deque[tuple[tuple[int, int], Row]] = deque()
        #: The earliest deadline that it was given, and the one that a participant has set.
        self.given = self.waits_until = inf
        #: The performatives of the mail that came too late.
        self.came_late: set[str] = set()

    def expect(self, row: Row) -> None:
        when = arrival(row.step, row.round, row.delay)
        place = len(self.inbox)
        while place and self.inbox[place - 1][0] > when:
            place -= 1
        self.inbox.insert(place, (when, row))

    def catch_up(self, sending: Row | None) -> None:
        """Take the mail that came before this end sent a message, or else all of it."""
        inbox = self.inbox
        while inbox:
            when, row = inbox[0]
            if sending is not None:
                now = (sending.step, sending.round)
                if when > now or (when == now and self._sent_first(sending, row)):
                    return
            inbox.popleft()
            end, in_time = self.end.hear(
                row.performative,
                answers_cancel=row.in_reply_to in self.cancels,
                notice=self.ending.is_notice(row),
            )
            if row.fate == "late":
                self.came_late.add(row.performative)
                self.end = self.end if in_time else end  # then it was late by a deadline
            else:
                self.end, self.waits_until = end, inf
                self.given = min(self.given, inf if row.reply_by is None else row.reply_by)

    def send(self, row: Row) -> tuple[bool, str | None]:
        """Whether a move is allowed, and the state that it leads to if the table lists it."""
        end, ending = self.end, self.ending
        if ending.is_notice(row):
            return True, None
        listed = row.performative in end.sends
        if not listed and self.waits_until < row.step:
            end = end.time_out()
        after = end.send(
            row.performative,
            answers_cancel=row.in_reply_to in self.cancels,
            overdue=self.given < row.step,
            deserted=ending.has_left(row.receiver, row.step),
        )
        if listed and after is not None:
            self.end = after
            waits = end.role == PARTICIPANT and row.reply_by is not None
            self.waits_until = row.reply_by or 0 if waits else inf
            return True, after.name
        turned_away = row.performative in map(end.answer_to_late, self.came_late)
        # A log does not show whether a cancel crossed the result.
        crossed = ending.imported and row.performative == "cancel" and end.role == INITIATOR
        return after is not None or turned_away or crossed, None

    def _sent_first(self, sending: Row, arriving: Row) -> bool:
        # Within one round either may have come first, so take the order that is legal.
        after = self.end.receives.get(arriving.performative)
        return (
            sending.cause != arriving.id
            and sending.performative in self.end.sends
            and arriving.fate != "late"
            and (after is None or sending.performative not in after.sends)
        )


def follow(
    protocol: Protocol | None, initiator: str, participant: str, rows: list[Row], ending: Ending
) -> Thread:
    """Judge a thread from its messages, in the order of sending."""
    if protocol is None:
        return Thread(participant, rows, [None] * len(rows), _loose(rows, initiator, ending), [])
    if ending.imported and rows[0].performative not in protocol.after_sending:
        return Thread(participant, rows, [None] * len(rows), "partial", [])
    cancels: set[str | None] = {row.id for row in rows if row.performative == "cancel"}
    if ending.imported:  # many logs do not say what a message answers
        cancels.add(None)
    asker = _Side(protocol.end(INITIATOR, START), ending, cancels)
    asked = _Side(protocol.end(PARTICIPANT, START), ending, cancels)
    thread = Thread(participant, rows, [], "", [])
    for row in rows:
        side, other = (asker, asked) if row.sender == initiator else (asked, asker)
        if side.inbox:
            side.catch_up(row)
        allowed, state = side.send(row)
        if not (allowed or ending.has_forgotten(row.sender, rows[0], row.step)):
            thread.violations.append((row.id, _illegal(row, side.end)))
        thread.path.append(state)
        if row.fate in ("delivered", "late"):
            other.expect(row)
    asker.catch_up(None)
    last = rows[-1]
    if thread.violations:
        thread.outcome = "violation"
    elif asker.end.final:
        gone = ending.is_notice(last) and last.fate == "delivered"
        thread.outcome = DEPARTED if gone else asker.end.name
    elif (last.performative, last.fate) == ("failure", "delivered") and last.in_reply_to in cancels:
        thread.outcome = DEPARTED if ending.is_notice(last) else "uncancelled"
    else:
        asked.catch_up(None)
        _leave_unfinished(thread, asker, asked, protocol)
    return thread


def _illegal(row: Row, end: End) -> str:
    problem = f"{row.sender} sent {row.performative} to {row.receiver}"
    if end.final:
        return f"{problem} after the conversation had ended as {end.name!r}"
    return f"{problem} in state {end.legal_moves()}"


def _leave_unfinished(thread: Thread, asker: _Side, asked: _Side, protocol: Protocol) -> None:
    rows, state, ending = thread.messages, asker.end.name, asker.ending
    last = rows[-1]
    mover = waiting.mover(protocol, state)
    cut_short = last.fate == "pending" or last.step >= ending.steps
    if any(ending.is_notice(row) or row.fate == "dead-letter" for row in rows):
        thread.outcome = DEPARTED
    elif state == CANCELLING and asked.end.final and last.fate == "late":
        thread.outcome = asked.end.name
    elif (mover or state != asked.end.name) and _lost(rows, last, apart=state != asked.end.name):
        thread.outcome = "lost"
    elif asker.came_late or asked.came_late or _overdue(last, ending):
        thread.outcome = "timed-out"
    elif any(ending.has_forgotten(name, rows[0]) for name in (last.sender, last.receiver)):
        thread.outcome = "lost"
    elif cut_short or last.reply_by is not None or mover is None:
        thread.outcome = "open"
    else:
        silent = mover == PARTICIPANT and last.receiver == thread.participant
        thread.outcome = "unanswered" if silent and ending.over else "open"
        thread.awaited = mover


def _lost(rows: Sequence[Row], last: Row, apart: bool) -> bool:
    return last.fate in LOST or (apart and any(row.fate in LOST for row in rows))


def _overdue(last: Row, ending: Ending) -> bool:
    return last.reply_by is not None and last.reply_by < ending.steps


def _loose(rows: Sequence[Row], initiator: str, ending: Ending) -> str:
    """The outcome of a thread that follows no table."""
    last = rows[-1]
    if ending.is_notice(last) or last.fate == "dead-letter":
        return DEPARTED
    if last.fate in (*LOST, "pending"):
        return "lost" if last.fate in LOST else "open"
    if last.performative == "not-understood":
        return "misunderstood"
    if any(row.sender != initiator for row in rows):
        return "answered"
    if last.performative in _ASKING and last.receiver != ENVIRONMENT:  # an action has no answer
        return "unanswered" if ending.over else "open"
    return "delivered"
