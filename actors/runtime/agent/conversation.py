"""The initiator's side of a conversation: a state for each participant, and the awaited answers."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ....protocol.content import Content
from ....protocol.message import Departed, Message
from ....protocol.table import CANCELLING, INITIATOR, Protocol, State
from .agenda import DEADLINE, QUIET, Timer

if TYPE_CHECKING:
    from .port import Port

Said = TypeVar("Said")
Then = Callable[[Any], object]

_REFUSALS = frozenset({"refuse", "failure", "not-understood", "reject-proposal"})


class Answers(list[Message[Said]]):
    """The answers that came in time, in the order delivered, without the refusals."""

    __slots__ = ("conversation", "refused", "silent", "_then", "_missing", "_deadline")

    conversation: "Conversation"
    #: Each refuse, failure, not-understood or reject-proposal.
    refused: list[Message[Any]]
    #: The names of those who had said nothing by the deadline.
    silent: tuple[str, ...]
    _then: Then | None
    _missing: int
    _deadline: Timer | None

    @property
    def content(self) -> NoReturn:
        raise AttributeError("`then` is given a list of messages; use answers[0].content, if any")


class Bids(Answers[Said]):
    """The proposals that answered a call."""

    __slots__ = ()

    def accept(
        self,
        winners: Message[Said] | Iterable[Message[Said]] | None,
        content: Content | None = None,
        *,
        within: int | None = None,
        then: Callable[[Answers[Any]], object] | None = None,
    ) -> None:
        """Accept one bid, several or none, and reject the rest.

        The winners' reports go to `then`, or else to your `inform` and `failure` handlers.
        """
        self._keep(winners, "accept-proposal", content, within, then, Answers)

    def call_again(
        self,
        shortlist: Iterable[Message[Said]],
        content: Content | None = None,
        *,
        within: int | None = 0,
        then: Callable[["Bids[Any]"], object],
    ) -> None:
        """In an iterated contract net, ask some bidders anew and reject the rest."""
        self._keep(shortlist, "cfp", content, within, then, Bids)

    def _keep(
        self,
        bids: Message[Said] | Iterable[Message[Said]] | None,
        performative: str,
        content: Content | None,
        within: int | None,
        then: Then | None,
        kind: type[Answers[Any]],
    ) -> None:
        if isinstance(bids, Message):
            kept: tuple[str, ...] = (bids.sender,)
            in_reply_to = bids.id
        else:
            try:
                kept, in_reply_to = tuple({bid.sender: None for bid in bids or ()}), None
            except (AttributeError, TypeError):
                raise TypeError(f"choose among the bids themselves, not {bids!r:.60}") from None
        conversation = self.conversation
        losers = dict(conversation.states)
        for name in kept:
            losers.pop(name, None)
        conversation.move(kept, performative, content, within, then, in_reply_to, kind)
        if losers:
            conversation.move(tuple(losers), "reject-proposal")


class Conversation:
    """A conversation that this agent began."""

    __slots__ = ("id", "protocol", "states", "awaited", "port")

    def __init__(
        self,
        port: "Port",
        protocol: Protocol,
        to: str | Iterable[str],
        performative: str,
        content: Content | None,
        within: int | None,
        then: Then | None,
        kind: type[Answers[Any]] = Answers,
    ) -> None:
        self.port = port
        self.protocol = protocol
        self.id = f"{port.name}:{port.sent + 1}"
        self.awaited: dict[str, Answers[Any]] = {}
        receivers = port.host.directory.addresses(to)
        state = protocol.after_sending.get(performative)
        if state is None:
            port.illegal(performative, self.id, protocol.state(INITIATOR, "start"))
        #: The state of each participant with whom it is still open.
        self.states: dict[str, State] = (
            {} if state is None or state.final else dict.fromkeys(receivers, state)
        )
        if port.name in self.states:
            raise ValueError(f"{port.name} cannot hold a conversation with itself")
        reply_by = None if within is None else port.step_in(within)
        if receivers:
            port.post(receivers, performative, content, protocol, self.id, None, reply_by)
        else:
            # No message took that id, so the agent's next conversation will.
            self.id = f"{port.name}:0"
        if self.states:
            port.views[self.id] = self
        if then is not None or reply_by is not None:
            self._await(receivers if self.states else (), reply_by, then, kind)

    @property
    def participants(self) -> tuple[str, ...]:
        """Those with whom the conversation is still open."""
        return tuple(self.states)

    def send(
        self,
        to: str | Iterable[str],
        performative: str,
        content: Content | None = None,
        *,
        within: int | None = None,
        then: Callable[[Answers[Any]], object] | None = None,
    ) -> None:
        """Make the next move towards some participants, and gather their answers for `then`."""
        self.move(self.port.host.directory.addresses(to), performative, content, within, then)

    def expect(
        self,
        senders: str | Iterable[str],
        *,
        within: int | None = None,
        then: Callable[[Answers[Any]], object],
    ) -> None:
        """Gather the next answer from some participants, without sending anything.

        Only the answer itself meets this deadline, not an `agree`.
        """
        names = self.port.host.directory.addresses(senders)
        reply_by = None if within is None else self.port.step_in(within)
        still_open = tuple([name for name in names if name in self.states])
        self._await(still_open, reply_by, then, Answers, firm=True)

    def cancel(
        self, *, within: int | None = None, then: Callable[[Answers[Any]], object] | None = None
    ) -> None:
        """Call it off with everyone. Your handlers and earlier callbacks hear no more of it."""
        for answers in self.awaited.values():
            answers._then = _ignore
        self.move(self.participants, "cancel", None, within, then)

    def move(
        self,
        receivers: tuple[str, ...],
        performative: str,
        content: Content | None = None,
        within: int | None = None,
        then: Then | None = None,
        in_reply_to: str | None = None,
        kind: type[Answers[Any]] = Answers,
    ) -> None:
        """`send`, to names that are already checked."""
        port, states = self.port, self.states
        for name in receivers:
            try:
                state = states[name].sends[performative]
            except KeyError:
                if not self._has_left(name):
                    port.illegal(performative, self.id, states.get(name))
                    continue
                # It left after its last word, so this comes back as a failure.
                state = self.protocol.state(INITIATOR, CANCELLING)
            if state.final:
                del states[name]
            else:
                states[name] = state
        if self.awaited:
            self._stop_awaiting(receivers)
        reply_by = None if within is None else port.step_in(within)
        if receivers:
            port.post(
                receivers, performative, content, self.protocol, self.id, in_reply_to, reply_by
            )
        if performative == "cancel":
            then = then or _ignore
            if receivers:
                port.note_refusal()
        if then is not None or reply_by is not None:
            self._await(tuple(filter(states.__contains__, receivers)), reply_by, then, kind)
        if states:
            port.views[self.id] = self
        else:
            port.views.pop(self.id, None)

    def hear(self, message: Message[Any]) -> bool:
        """Take a participant's message. True if a handler should get it too."""
        sender = message.sender
        try:
            state = self.states[sender].receives[message.performative]
        except KeyError:
            if sender not in self.states or type(message.content) is not Departed:
                return self.port.stray(message)
            state = self.protocol.state(INITIATOR, "departed")
        if state.final:
            states = self.states
            del states[sender]
            if not states:
                del self.port.views[self.id]
        else:
            self.states[sender] = state
            if state.interim:
                return sender not in self.awaited or self.awaited[sender]._then is None
        answers = self.awaited.pop(sender, None)
        if answers is None:
            return True
        if message.performative in _REFUSALS:
            answers.refused.append(message)
        else:
            answers.append(message)
        answers._missing = missing = answers._missing - 1
        then = answers._then
        if not missing:
            if answers._deadline is not None:
                answers._deadline.cancel()
                answers._deadline = None
            if then is not None:
                then(answers)
        return then is None

    def _has_left(self, name: str) -> bool:
        return name not in self.port.host.directory.present

    def _await(
        self,
        senders: tuple[str, ...],
        reply_by: int | None,
        then: Then | None,
        kind: type[Answers[Any]],
        firm: bool = False,
    ) -> None:
        answers = kind()
        answers.conversation = self
        answers.refused = []
        answers.silent = ()
        answers._then = then
        answers._missing = len(senders)
        answers._deadline = None
        if not senders:
            self._finish_soon(answers)
            return
        if self.awaited:
            self._stop_awaiting(senders)
            self.awaited.update(dict.fromkeys(senders, answers))
        else:
            self.awaited = dict.fromkeys(senders, answers)
        if reply_by is not None:
            arguments = (answers, firm)
            answers._deadline = self.port.set_timer(reply_by, DEADLINE, self._expire, arguments)

    def _stop_awaiting(self, senders: tuple[str, ...]) -> None:
        for name in senders:
            answers = self.awaited.pop(name, None)
            if answers is not None:
                answers._missing -= 1
                if not answers._missing:
                    self._finish_soon(answers)

    def _finish_soon(self, answers: Answers[Any]) -> None:
        # Never at once: the caller's own handler has not returned yet.
        if answers._deadline is not None:
            answers._deadline.cancel()
        if answers._then is not None and answers._then is not _ignore:
            self.port.set_timer(self.port.host.step, QUIET, answers._then, (answers,))

    def _expire(self, answers: Answers[Any], firm: bool) -> None:
        port = self.port
        answers._deadline = None
        answers.silent = tuple(
            name
            for name, awaited in self.awaited.items()
            if awaited is answers and (firm or not self.states[name].interim)
        )
        for name in answers.silent:
            del self.awaited[name], self.states[name]
        if not self.states:
            del port.views[self.id]
        answers._missing -= len(answers.silent)
        if answers._then is None and answers.silent:
            port.host.journal.warn("timeout", port, of=self.id, silent=answers.silent)
        elif answers._then is not None and not answers._missing:
            answers._then(answers)

    def __repr__(self) -> str:
        return f"<Conversation {self.id} ({self.protocol.name})>"


def _ignore(answers: Answers[Any]) -> None:
    """Takes the answers that nobody asked to hear."""
