"""A participant's end of the runtime: it stamps what is sent, and keeps its open conversations.

`views` holds each open conversation: a `Conversation` where this participant began it, and
otherwise a plain tuple, which costs less. The rules are those of `protocol.ends`. A conversation
is dropped as it ends, and only those that were broken off are remembered, for a while.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any

from ....errors import ProtocolViolation
from ....protocol.content import PLAIN, Content, vet
from ....protocol.ends import CANCELLING, INITIATOR, PARTICIPANT, End
from ....protocol.message import Departed, Message, NotUnderstood, TooLate
from ....protocol.performatives import plain_text
from ....protocol.table import Protocol
from .agenda import DEADLINE, OPENING, PHASES, Timer
from .handlers import handlers_of
from .platform import Platform
from .watching import Watcher

#: A participant's end, the last message heard, and the step after which the view may be dropped.
View = tuple[End, Message[Any], int | None]
#: An open conversation's id and protocol, and those at its other end.
OpenEnd = tuple[str, Protocol | None, tuple[str, ...]]

#: Expired views are swept when there are this many, and then each time the count doubles.
_FIRST_SWEEP = 64
#: How many conversations that the other end broke off are remembered.
_BROKEN_OFF_KEPT = 1000
#: Far below what a moment or the trace can hold.
_LONGEST_WAIT = 10**15
_NEVER_ANSWERED = ("not-understood", "failure")


class Port:
    """The runtime's state for one participant."""

    __slots__ = (
        "name", "rank", "host", "agent", "handlers", "open", "views", "sent", "timers", "sweep_at",
        "watcher", "spawned", "addressed",
        "_broken_off", "_forgotten_up_to",
    )  # fmt: skip

    def __init__(self, name: str, rank: int, host: Platform, agent: Any) -> None:
        self.name = name
        self.rank = rank
        self.host = host
        self.agent = agent
        self.handlers = handlers_of(type(agent))  # type: ignore[arg-type]
        #: False once the participant has left or crashed, so that its timers do not fire.
        self.open = True
        self.views: dict[str, Any] = {}
        self.sent = 0
        self.timers = 0
        self.spawned = 0
        #: The last tuple of names that it sent to, which needs no check if it comes again.
        self.addressed: tuple[str, ...] = ()
        self.watcher: Watcher | None = None
        self.sweep_at = _FIRST_SWEEP
        #: The step in which each was broken off, and the latest of those no longer listed.
        self._broken_off: dict[str, int] = {}
        self._forgotten_up_to = -1

    def post(
        self,
        receivers: tuple[str, ...],
        performative: str,
        content: Content | None,
        protocol: Protocol | None = None,
        conversation: str | None = None,
        in_reply_to: str | None = None,
        reply_by: int | None = None,
    ) -> None:
        """Stamp a message and queue it for the next round."""
        if type(content) not in PLAIN:
            vet(content)
        if type(performative) is not str:
            performative = plain_text(performative)
        host = self.host
        self.sent = number = self.sent + 1
        id = f"{self.name}:{number}"
        host.outbox.append(Message(
            id, self.name, receivers, performative, content, protocol, conversation or id,
            in_reply_to, reply_by, host.step, host.round, host.cause, self.rank,
        ))  # fmt: skip
        host.sent += len(receivers)

    def reply(
        self, to: Message[Any], performative: str, content: Content | None, within: int | None
    ) -> None:
        """Answer a message's sender, in its conversation."""
        conversation = to.conversation
        reply_by = None if within is None else self.step_in(within)
        view = self.views.get(conversation)
        if type(view) is tuple:
            end = self._send(view, to, performative)
            if end is None:
                pass
            elif end.final:
                del self.views[conversation]
            else:
                self.views[conversation] = view = (end, view[1], None)
                if reply_by is not None:
                    self.set_timer(reply_by, DEADLINE, self._expire, (conversation, view))
        elif view is not None and to.sender in view.ends:
            view.move((to.sender,), performative, content, within, None, to.id)
            return
        else:
            self._send_after_the_end(to, performative)
        self.post((to.sender,), performative, content, to.protocol, conversation, to.id, reply_by)

    def answer(self, to: Message[Any], performative: str, content: Content | None = None) -> None:
        """Reply for the runtime itself, which no table binds."""
        self.post((to.sender,), performative, content, to.protocol, to.conversation, to.id)

    def hear(self, message: Message[Any]) -> bool:
        """Take a message that is in a protocol, and not its first. True if a handler is due."""
        conversation = message.conversation
        view = self.views.get(conversation)
        if view is None:
            return self.too_late(message)
        if type(view) is not tuple:
            return bool(view.hear(message))
        end, in_time = view[0].hear(message.performative, notice=is_notice(message))
        if not in_time:
            return self.too_late(message)
        if end.final:
            del self.views[conversation]
        else:
            self.views[conversation] = (end, message, message.reply_by)
        if end.excused:
            self._remember(conversation)
        return True

    def too_late(self, message: Message[Any], still_open: bool = False) -> bool:
        """Deal with a message that fits no move. False, since no handler is to get it."""
        if not still_open and message.protocol is not None:
            end = message.protocol.ended(self._role_in(message))
            if refusal := end.answer_to_late(message.performative):
                self._turn_away(message, refusal)
        self.host.journal.fate(message, self.name, "late")
        return False

    def step_in(self, steps: int) -> int:
        """The step that comes so many from now."""
        if type(steps) is int and 0 <= steps <= _LONGEST_WAIT:
            return self.host.step + steps
        if not isinstance(steps, Integral):
            raise TypeError(f"a wait or deadline is a whole number of steps, got {steps!r}")
        if not 0 <= int(steps) <= _LONGEST_WAIT:
            raise ValueError(
                f"a wait or deadline cannot be negative or over {_LONGEST_WAIT:.0e}, got {steps}; "
                "within=None sets no deadline"
            )
        return self.host.step + int(steps)

    def set_timer(
        self,
        step: int,
        phase: int,
        callback: Callable[..., object],
        arguments: tuple[Any, ...] = (),
        number: int | None = None,
    ) -> Timer:
        """Have a callback run at one phase of a step."""
        if number is None:
            self.timers = number = self.timers + 1
        host = self.host
        timer = Timer(self, number, host.cause, callback, arguments)
        host.agenda.add(step * PHASES + phase, timer)
        return timer

    def illegal(self, performative: str, conversation: str, end: End) -> None:
        """Refuse a move, or only count it where the model has turned the check off."""
        if performative not in getattr(end.table, "performatives", ()):
            self.host.check_performative(performative)
        problem = f"{self.name} may not send {plain_text(performative)}"
        problem += f" in conversation {conversation}"
        if end.final:
            problem += ", which has ended for that receiver; no move is legal"
        else:
            problem += f" ({end.table.name}): its state is {end.legal_moves()}"
        if self.host.rules.check_protocols:
            raise ProtocolViolation(problem)
        self.host.journal.warn("violation", self, problem=problem)

    def not_understood(self, message: Message[Any]) -> None:
        """Deal with a message that no handler takes."""
        view = self.views.get(message.conversation)
        if type(view) is tuple and view[0].name == CANCELLING and message.performative == "cancel":
            self.reply(message, "inform", None, None)
            return
        what = f"{message.performative} with {type(message.content).__name__}"
        kind = "unhandled" if message.performative in _NEVER_ANSWERED else "not-understood"
        self.host.journal.warn(kind, self, sender=message.sender, message=what)
        if kind == "unhandled":
            return
        reason = NotUnderstood(reason=f"{type(self.agent).__name__} has no handler for {what}")
        if view is not None:
            self.reply(message, "not-understood", reason, None)
        else:
            self.answer(message, "not-understood", reason)

    def note_refusal(self) -> None:
        """Note that the last message sent calls something off, so its answer needs no other."""
        self._remember(f"{self.name}:{self.sent}")

    def sweep(self) -> None:
        """Drop the views whose deadline has passed."""
        now = self.host.step
        for conversation, view in list(self.views.items()):
            if type(view) is tuple and view[2] is not None and view[2] < now:
                del self.views[conversation]
        self.sweep_at = max(_FIRST_SWEEP, 2 * len(self.views))

    def end_towards(self, message: Message[Any]) -> End | None:
        """This participant's end of its conversation with a message's sender, if that is open."""
        view = self.views.get(message.conversation)
        if view is None:
            return None
        end: End | None = view[0] if type(view) is tuple else view.ends.get(message.sender)
        return end

    def open_ends(self) -> list[OpenEnd]:
        """Each open conversation."""
        return [
            (id, view[1].protocol, (view[1].sender,))
            if type(view) is tuple
            else (id, view.protocol, tuple(view.ends))
            for id, view in self.views.items()
        ]

    def successor(self) -> "Port":
        """Close this port, and give one that goes on with its counts, but has nothing open."""
        self.open = False
        port = Port(self.name, self.rank, self.host, self.agent)
        port.sent, port.timers, port.spawned = self.sent, self.timers, self.spawned
        port.watcher, port._forgotten_up_to = self.watcher, self.host.step - 1
        return port

    def _send(self, view: View, to: Message[Any], performative: str) -> End | None:
        """A participant's end after a move, or None if the move leaves it as it is."""
        before, _, deadline = view
        end = before.send(
            performative,
            answers_cancel=to.performative == "cancel",
            overdue=deadline is not None and deadline < self.host.step,
        )
        if end is None:
            self.illegal(performative, to.conversation, before)
        elif end is before and performative not in before.sends:
            self.host.check_performative(performative)
            return None
        elif end.excused:
            self._remember(to.conversation)
        return end

    def _send_after_the_end(self, to: Message[Any], performative: str) -> None:
        host, protocol = self.host, to.protocol
        if performative not in getattr(protocol, "performatives", ()):
            host.check_performative(performative)
        if protocol is None:
            return
        overdue = to.reply_by is not None and to.reply_by < host.step
        remembered = to.conversation in self._broken_off
        end = protocol.ended(self._role_in(to), remembered)
        deserted = to.sender not in host.directory.present
        if end.send(performative, overdue=overdue, deserted=deserted) is None:
            if to.step > self._forgotten_up_to:  # an older one may have been broken off
                self.illegal(performative, to.conversation, end)
        elif overdue and not remembered and to.id == to.conversation:
            # The view was swept. It is needed again, to hear this answer being turned away.
            opened = protocol.after_receiving.get(to.performative)
            answered = opened and opened.sends.get(performative)
            if performative in protocol.late and answered and not answered.final:
                self.views[to.conversation] = (answered, to, None)

    def _role_in(self, message: Message[Any]) -> str:
        return INITIATOR if message.conversation.rpartition(":")[0] == self.name else PARTICIPANT

    def _turn_away(self, message: Message[Any], refusal: str) -> None:
        # Once a step, not once for all: the network may lose a refusal.
        mark = f"{message.conversation} {message.sender} {self.host.step}"
        if mark not in self._broken_off and message.in_reply_to not in self._broken_off:
            self._remember(mark)
            self.answer(message, refusal, TooLate() if refusal == "reject-proposal" else None)
            self.note_refusal()

    def _expire(self, conversation: str, view: View) -> None:
        if self.views.get(conversation) is view:
            del self.views[conversation]
            if view[0].time_out().excused:
                self._remember(conversation)
            self.host.journal.warn("timeout", self, of=conversation, silent=(view[1].sender,))

    def _remember(self, broken_off: str) -> None:
        self._broken_off[broken_off] = self.host.step
        if len(self._broken_off) > _BROKEN_OFF_KEPT:
            step = self._broken_off.pop(next(iter(self._broken_off)))
            self._forgotten_up_to = max(step, self._forgotten_up_to)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__ if name != "handlers"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)
        self.handlers = handlers_of(type(self.agent))  # type: ignore[arg-type]


def is_notice(message: Message[Any]) -> bool:
    """Whether the runtime sent a message, to say that its sender has left."""
    return type(message.content) is Departed


def look(port: Port) -> None:
    """Note changes of a participant's watched state that no handler has made."""
    if port.watcher is not None:
        port.watcher.look(port, port.host.journal, None)


def look_again(port: Port) -> None:
    """A timer's callback that has a property which reads the time looked at in every step."""
    port.set_timer(port.host.step + 1, OPENING, look_again, (port,), 0)
