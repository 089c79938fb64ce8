"""One end of a conversation, with no I/O. Live runs, saved traces and imported logs all use it.

An `End` is a state of a protocol's table as one role sees it. It never changes: each event gives
the `End` that follows. There are three events: this end sends, it hears, or its deadline passes.

The two ends of a conversation move apart from each other, each when it sends and when mail
reaches it, so they can disagree while messages cross. A move is judged only by its sender's end.
Mail that fits no move of its receiver's end is late, which is nobody's fault.

Besides its own rows, every table has these moves in every open state:

- Either end may say `not-understood`, which ends the conversation.
- The initiator may `cancel`. `inform` confirms that. `failure` refuses it, and both ends go back
  to the state that they were in. A participant's last word that crosses the cancel ends it too.
- The other end may leave the run, of which the runtime tells by a `failure`: its notice.

A participant whose conversation was broken off in one of these ways, or whose deadline has passed,
may have work under way. Whatever it still sends is therefore excused.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

INITIATOR = "initiator"
PARTICIPANT = "participant"
START = "start"
CANCELLING = "cancelling"
DEPARTED = "departed"
#: Where the moves that all tables share end a conversation.
BROKEN_OFF = ("misunderstood", "cancelled", "uncancelled", DEPARTED)
#: Ends that no row can name: one whose deadline passed, and one of which only that it is over is
#: still known.
_TIMED_OUT, _OVER = "(timed out)", "(over)"


class Move(NamedTuple):
    """In `state`, `role` may send `performative`, which leads to `then`."""

    state: str
    role: str
    performative: str
    then: str


class End:
    """A state as one role sees it, and where each event leads from there."""

    __slots__ = (
        "table", "role", "name", "resumes", "sends", "receives", "quick_sends", "quick_receives",
        "final", "interim", "optional", "excused",
    )  # fmt: skip

    def __init__(self, table: "Ends", role: str, name: str, resumes: str | None) -> None:
        self.table = table
        self.role = role
        self.name = name
        #: While cancelling: the state to go back to, if the cancel is refused.
        self.resumes = resumes
        self.sends: dict[str, End] = {}
        self.receives: dict[str, End] = {}
        #: The moves whose outcome depends on nothing else, for hot loops to look up directly.
        self.quick_sends: dict[str, End] = {}
        self.quick_receives: dict[str, End] = {}
        self.final = True
        self.interim = name in table.interim
        self.optional = name in table.optional
        self.excused = role == PARTICIPANT and name in (*BROKEN_OFF, _TIMED_OUT)

    def send(
        self,
        performative: str,
        *,
        answers_cancel: bool = False,
        overdue: bool = False,
        deserted: bool = False,
    ) -> "End | None":
        """The end after sending, or None if that is illegal.

        Args:
            performative: What is sent.
            answers_cancel: Whether it is sent in reply to a `cancel`.
            overdue: Whether the deadline that this end was given has passed.
            deserted: Whether the other end has left the run.
        """
        if answers_cancel and performative == "failure" and self.resumes:
            return self.table.end(self.role, self.resumes)
        if performative in self.sends:
            return self.sends[performative]
        if deserted and self.role == INITIATOR:  # it stays open, for the notice that comes back
            return self.table.end(INITIATOR, CANCELLING)
        too_late = overdue and (self.final or self.role == PARTICIPANT)
        return self if self.excused or too_late or performative == "not-understood" else None

    def hear(
        self, performative: str, *, answers_cancel: bool = False, notice: bool = False
    ) -> tuple["End", bool]:
        """The end after hearing, and whether the message came in time to be handled.

        Args:
            performative: What is heard.
            answers_cancel: Whether it was sent in reply to a `cancel`.
            notice: Whether it is the runtime's word that the other end has left.
        """
        if notice and not self.final:
            return self.table.end(self.role, DEPARTED), True
        if answers_cancel and performative == "failure" and self.resumes:
            return self.table.end(self.role, self.resumes), True
        if performative in self.receives:
            return self.receives[performative], True
        if self.resumes and self.role == INITIATOR:
            # It crossed the cancel. Should that be refused, the work goes on from after it.
            moved = self.table.end(INITIATOR, self.resumes).receives.get(performative)
            if moved is not None:
                return self.table.end(INITIATOR, CANCELLING, moved.name), False
        return self, False

    def time_out(self) -> "End":
        """The end after a deadline that it set has passed in silence."""
        return self.table.end(self.role, _TIMED_OUT)

    def answer_to_late(self, performative: str) -> str | None:
        """What this end sends back for a message that came too late, if anything."""
        return self.table.late.get(performative) if self.role == INITIATOR else None

    def legal_moves(self) -> str:
        """Its state and what it may send, in words."""
        moves = ", ".join(sorted(self.sends)) or "none"
        return f"{self.name!r}, where the {self.role}'s legal moves are {moves}"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.table.end, (self.role, self.name, self.resumes)


class Ends:
    """Every end that a table's rows give rise to."""

    def __init__(
        self,
        name: str,
        moves: Iterable[Move],
        interim: Iterable[str],
        optional: Iterable[str],
        late: Mapping[str, str],
    ) -> None:
        self.name = name
        self.moves = tuple(moves)
        self.interim = tuple(interim)
        self.optional = tuple(optional)
        self.late = dict(late)
        self._ends: dict[tuple[str, str, str | None], End] = {}
        open_states = [*dict.fromkeys(move.state for move in self.moves if move.state != START)]
        for role in (INITIATOR, PARTICIPANT):
            for state in open_states:
                self._add_common_moves(self.end(role, state), state)
            for move in self.moves:
                self._add(self.end(role, move.state), move.role, move.performative, move.then)
            for resumes in (None, *open_states):
                self._add_cancelling(self.end(role, CANCELLING, resumes))
        for end in list(self._ends.values()):
            end.quick_sends = _quick(end.sends)
            end.quick_receives = _quick(end.receives)
        #: Each end after the first message, by its performative.
        self.after_sending = self.end(INITIATOR, START).sends
        self.after_receiving = self.end(PARTICIPANT, START).receives
        #: Those of the participant's in which the conversation is still open.
        self.opened_by = {said: end for said, end in self.after_receiving.items() if not end.final}

    def end(self, role: str, name: str, resumes: str | None = None) -> End:
        """The state of that name, as that role sees it."""
        key = (role, name, resumes)
        if key not in self._ends:
            self._ends[key] = End(self, *key)
        return self._ends[key]

    def ended(self, role: str, broken_off: bool = False) -> End:
        """The end of a conversation that is over, and whose last state has been forgotten."""
        return self.end(role, "cancelled" if broken_off else _OVER)

    def _add(
        self, end: End, mover: str, performative: str, then: str, resumes: str | None = None
    ) -> None:
        end.final = False
        moves = end.sends if mover == end.role else end.receives
        moves[performative] = self.end(end.role, then, resumes)

    def _add_common_moves(self, end: End, resumes: str | None) -> None:
        for mover in (INITIATOR, PARTICIPANT):
            self._add(end, mover, "not-understood", "misunderstood")
        self._add(end, INITIATOR, "cancel", CANCELLING, resumes)

    def _add_cancelling(self, end: End) -> None:
        self._add_common_moves(end, end.resumes)
        self._add(end, PARTICIPANT, "inform", "cancelled")
        self._add(end, PARTICIPANT, "failure", "uncancelled")
        for state, role, performative, then in self.moves:
            if state == CANCELLING:
                self._add(end, role, performative, then)
        for _, role, performative, then in self.moves if end.role == INITIATOR else ():
            # Its sender has already closed, and will never answer the cancel.
            if role == PARTICIPANT and then != CANCELLING and self.end(INITIATOR, then).final:
                end.receives.setdefault(performative, self.end(INITIATOR, then))


def _quick(moves: Mapping[str, End]) -> dict[str, End]:
    return {
        performative: end
        for performative, end in moves.items()
        if performative not in ("failure", "cancel") and end.name not in BROKEN_OFF
    }
