"""A participant's end of the runtime: it stamps what is sent, and checks it against the protocol.

`views` holds each open conversation: a `Conversation` where this end began it, and otherwise a
plain tuple, which costs less. A conversation is dropped as it reaches a final state.
"""

from collections.abc import Callable
from heapq import heappush
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ....errors import ProtocolViolation, unknown
from ....protocol.content import PLAIN, Content, vet
from ....protocol.message import PERFORMATIVES, Departed, Message, NotUnderstood
from ....protocol.table import CANCELLING, Protocol, State
from .agenda import DEADLINE, PHASES, Timer
from .conversation import Conversation
from .handlers import handlers_of

if TYPE_CHECKING:
    from ..host.host import Host

#: The state, the last message heard, and the step after which the view may be dropped.
View = tuple[State, Message[Any], int | None]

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
        "name", "rank", "host", "agent", "handlers", "views", "sent", "timers", "sweep_at",
        "broken_off", "forgotten_up_to",
    )  # fmt: skip

    def __init__(self, name: str, rank: int, host: "Host", agent: object) -> None:
        self.name = name
        self.rank = rank
        self.host = host
        self.agent = agent
        self.handlers = handlers_of(type(agent))  # type: ignore[arg-type]
        self.views: dict[str, Any] = {}
        self.sent = 0
        self.timers = 0
        self.sweep_at = _FIRST_SWEEP
        #: The step in which each was broken off, and the latest of those no longer listed.
        self.broken_off: dict[str, int] = {}
        self.forgotten_up_to = -1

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
        host = self.host
        self.sent = number = self.sent + 1
        id = f"{self.name}:{number}"
        message = Message(
            id, self.name, receivers, performative, content, protocol, conversation or id,
            in_reply_to, reply_by, host.step, host.round, host.cause, self.rank,
        )  # fmt: skip
        host.outbox.append(message)
        host.sent += len(receivers)

    def reply(
        self, to: Message[Any], performative: str, content: Content | None, within: int | None
    ) -> None:
        """Answer a message's sender, in its conversation."""
        conversation = to.conversation
        reply_by = None if within is None else self.step_in(within)
        view = self.views.get(conversation)
        if type(view) is tuple:
            state = view[0].sends.get(performative)
            if state is None:
                self.illegal(performative, conversation, view[0])
            elif state.final:
                del self.views[conversation]
            else:
                self.views[conversation] = view = (state, view[1], None)
                if reply_by is not None:
                    self.set_timer(reply_by, DEADLINE, self._expire, (conversation, view))
        elif view is not None and to.sender in view.states:
            view.move((to.sender,), performative, content, within, None, to.id)
            return
        else:
            self._check_outside_views(to, performative)
        self.post((to.sender,), performative, content, to.protocol, conversation, to.id, reply_by)

    def answer(self, to: Message[Any], performative: str, content: Content | None = None) -> None:
        """Reply for the runtime itself, which no table binds."""
        self.post((to.sender,), performative, content, to.protocol, to.conversation, to.id)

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
        host.timers_set = order = host.timers_set + 1
        heappush(host.agenda, (step * PHASES + phase, order, timer))
        return timer

    def illegal(self, performative: str, conversation: str, state: State | None) -> None:
        """Refuse a move, or only count it where the model has turned the check off."""
        check_performative(performative)
        problem = f"{self.name} may not send {performative} in conversation {conversation}"
        if state is None:
            problem += ", which has ended for that receiver; no move is legal"
        else:
            problem += (
                f" ({state.protocol.name}): its state is {state.name!r}, where the "
                f"{state.role}'s legal moves are {', '.join(sorted(state.sends)) or 'none'}"
            )
        if self.host.rules.check_protocols:
            raise ProtocolViolation(problem)
        self.host.journal.warn("violation", self, problem=problem)

    def stray(self, message: Message[Any]) -> bool:
        """Deal with a message that fits no open view. True if its handler should still run."""
        view = self.views.get(message.conversation)
        if type(message.content) is Departed and type(view) is tuple:
            del self.views[message.conversation]
            self.break_off(message.conversation)
            return True
        still_open = type(view) is Conversation and message.sender in view.states
        if not still_open and message.protocol is not None:
            refusal = message.protocol.late.get(message.performative)
            if refusal and self._began(message):
                self._turn_away(message, refusal)
        self.host.journal.fate(message, self.name, "late")
        return False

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

    def break_off(self, conversation: str) -> None:
        """Note that the other end gave up, so that work under way may still send its result."""
        self.broken_off[conversation] = self.host.step
        if len(self.broken_off) > _BROKEN_OFF_KEPT:
            step = self.broken_off.pop(next(iter(self.broken_off)))
            self.forgotten_up_to = max(step, self.forgotten_up_to)

    def note_refusal(self) -> None:
        """Note that the last message sent calls something off, so its answer needs no other."""
        self.break_off(f"{self.name}:{self.sent}")

    def sweep(self) -> None:
        """Drop the views whose deadline has passed."""
        now = self.host.step
        for conversation, view in list(self.views.items()):
            if type(view) is tuple and view[2] is not None and view[2] < now:
                del self.views[conversation]
        self.sweep_at = max(_FIRST_SWEEP, 2 * len(self.views))

    def open_ends(self) -> list[tuple[str, Protocol, tuple[str, ...]]]:
        """Each open conversation, with its protocol and those at its other end."""
        return [
            (id, view[0].protocol, (view[1].sender,))
            if type(view) is tuple
            else (id, view.protocol, tuple(view.states))
            for id, view in self.views.items()
        ]

    def _began(self, message: Message[Any]) -> bool:
        return message.conversation.rpartition(":")[0] == self.name

    def _turn_away(self, message: Message[Any], refusal: str) -> None:
        # Once a step, not once for all: the network may lose a refusal.
        mark = f"{message.conversation} {message.sender} {self.host.step}"
        if mark not in self.broken_off and message.in_reply_to not in self.broken_off:
            self.break_off(mark)
            self.answer(message, refusal)
            self.note_refusal()

    def _expire(self, conversation: str, view: View) -> None:
        if self.views.get(conversation) is view:
            del self.views[conversation]
            self.break_off(conversation)
            self.host.journal.warn("timeout", self, of=conversation, silent=(view[1].sender,))

    def _check_outside_views(self, to: Message[Any], performative: str) -> None:
        check_performative(performative)
        protocol = to.protocol
        if protocol is None or performative == "not-understood":
            return
        if to.conversation in self.broken_off:
            return
        if self._began(to) and to.sender not in self.host.directory.present:
            return
        if to.reply_by is None or to.reply_by >= self.host.step:
            if to.step > self.forgotten_up_to:  # an older one may have been broken off
                self.illegal(performative, to.conversation, None)
        elif to.id == to.conversation and performative in protocol.late:
            # The view was swept. It is needed again, to hear this answer being turned away.
            opened = protocol.after_receiving.get(to.performative)
            state = opened and opened.sends.get(performative)
            if state and not state.final:
                self.views[to.conversation] = (state, to, None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__ if name != "handlers"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)
        self.handlers = handlers_of(type(self.agent))  # type: ignore[arg-type]


def check_performative(performative: str) -> None:
    if performative not in PERFORMATIVES:
        raise ProtocolViolation(unknown("performative", performative, sorted(PERFORMATIVES)))
