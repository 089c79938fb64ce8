"""The initiator's side of a conversation: its moves, and what it hears."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from ....protocol.content import Content
from ....protocol.ends import INITIATOR, START, End
from ....protocol.message import Message
from ....protocol.table import Protocol
from .gathering import Cancels, Gathered, Gatherer, Said, Then, ignore
from .port import Port, is_notice

_REFUSALS = frozenset({"refuse", "failure", "not-understood", "reject-proposal"})


class Answers(Gathered[Said]):
    """The answers that came in time, as a list of messages in the order delivered.

    Attributes:
        conversation: The conversation that they belong to, in which to make the next move.
        refused: Each `refuse`, `failure`, `not-understood` or `reject-proposal`. These are not in
            the list itself.
        silent: The names of those who had not answered by the deadline, or by the quorum.
    """

    __slots__ = ()

    conversation: "Conversation"

    @property
    def content(self) -> NoReturn:
        """There is none, and asking for it explains that."""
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
        """Accept some of the bids, and reject the rest.

        Args:
            winners: One bid, several, or None.
            content: What the winners are told.
            within: The number of steps that they have to report.
            then: Is given their reports. Without it, these go to your handlers.

        Raises:
            ProtocolViolation: If the bids have been answered already.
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
        """In an iterated contract net, ask some bidders anew and reject the rest.

        Args:
            shortlist: The bids whose senders are asked again.
            content: The new call.
            within: The number of steps that they have to answer.
            then: Is given the new bids.

        Raises:
            ProtocolViolation: If the contract net is not an iterated one.
        """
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
        losers = conversation.ends.copy()
        for name in kept:
            losers.pop(name, None)
        conversation.move(kept, performative, content, within, then, in_reply_to, kind)
        if losers:
            conversation.move(tuple(losers), "reject-proposal")


class Conversation(Gatherer):
    """A conversation that this agent began. `request`, `open` and the like give one.

    Attributes:
        id: The id of its first message.
        protocol: The table that it follows.
    """

    __slots__ = ("protocol",)

    def __init__(
        self,
        port: Port,
        protocol: Protocol,
        to: str | Iterable[str],
        performative: str,
        content: Content | None,
        within: int | None,
        then: Then | None,
        quorum: int | None = None,
        kind: type[Answers[Any]] = Answers,
    ) -> None:
        self._port = port
        self.protocol = protocol
        self.id = f"{port.name}:{port.sent + 1}"
        self._awaited = {}
        self._cancels = None
        receivers = port.host.directory.addresses(to)
        end = protocol.after_sending.get(performative)
        if end is None:
            port.illegal(performative, self.id, protocol.end(INITIATOR, START))
        self.ends = {} if end is None or end.final else dict.fromkeys(receivers, end)
        if port.name in self.ends:
            raise ValueError(f"{port.name} cannot hold a conversation with itself")
        reply_by = None if within is None else port.step_in(within)
        if receivers:
            port.post(receivers, performative, content, protocol, self.id, None, reply_by)
        else:
            # No message took that id, so the agent's next conversation will.
            self.id = f"{port.name}:0"
        if self.ends:
            port.views[self.id] = self
        if then is not None or reply_by is not None or quorum is not None:
            self._await(receivers if self.ends else (), reply_by, then, kind, quorum)

    @property
    def participants(self) -> tuple[str, ...]:
        """Those with whom the conversation is still open."""
        return tuple(self.ends)

    def legal_moves(self, participant: str) -> tuple[str, ...]:
        """The performatives that may now be sent to one participant, in alphabetical order.

        Args:
            participant: Its name. If the conversation with it is over, there are none.
        """
        return tuple(sorted(self.ends[participant].sends)) if participant in self.ends else ()

    def send(
        self,
        to: str | Iterable[str],
        performative: str,
        content: Content | None = None,
        *,
        within: int | None = None,
        then: Callable[[Answers[Any]], object] | None = None,
        quorum: int | None = None,
    ) -> None:
        """Make the next move towards some participants.

        Args:
            to: One name, or several.
            performative: The move.
            content: What the message says.
            within: The number of steps that they have to answer.
            then: Is given their `Answers`. Without it, each answer goes to your handlers.
            quorum: The number of answers that is enough. The rest then come too late.

        Raises:
            ProtocolViolation: If the table does not allow that move.
        """
        receivers = self._port.host.directory.addresses(to)
        self.move(receivers, performative, content, within, then, quorum=quorum)

    def expect(
        self,
        senders: str | Iterable[str],
        *,
        within: int | None = None,
        then: Callable[[Answers[Any]], object],
        quorum: int | None = None,
    ) -> None:
        """Gather the next answer from some participants, without sending anything.

        Args:
            senders: One name, or several.
            within: The number of steps that they have. An `agree` does not meet this deadline.
            then: Is given their `Answers`.
            quorum: The number of answers that is enough. The rest then come too late.
        """
        names = self._port.host.directory.addresses(senders)
        reply_by = None if within is None else self._port.step_in(within)
        still_open = tuple([name for name in names if name in self.ends])
        self._await(still_open, reply_by, then, Answers, quorum, firm=True)

    def cancel(
        self, *, within: int | None = None, then: Callable[[Answers[Any]], object] | None = None
    ) -> None:
        """Call it off with everyone.

        A participant confirms with `inform`, and you hear no more from it. If it answers
        `failure`, its work goes on, and the result goes where it would have gone before.

        Args:
            within: The number of steps that they have to answer.
            then: Is given their answers to the cancel.
        """
        self._suspend()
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
        quorum: int | None = None,
    ) -> None:
        """For the runtime: `send`, to names that are already checked."""
        port, ends = self._port, self.ends
        for name in receivers:
            try:
                end = ends[name].quick_sends[performative]
            except KeyError:
                end = self._after_sending(name, performative)
            if end.final:
                ends.pop(name, None)
            else:
                ends[name] = end
        if self._awaited:
            self._stop_awaiting(receivers)
        reply_by = None if within is None else port.step_in(within)
        if receivers:
            port.post(
                receivers, performative, content, self.protocol, self.id, in_reply_to, reply_by
            )
        if performative == "cancel":
            then = then or ignore
            if receivers:
                self._cancels = self._cancels or Cancels()
                self._cancels.ids.add(f"{port.name}:{port.sent}")
                port.note_refusal()
        if then is not None or reply_by is not None or quorum is not None:
            self._await(tuple(filter(ends.__contains__, receivers)), reply_by, then, kind, quorum)
        if ends:
            port.views[self.id] = self
        else:
            port.views.pop(self.id, None)

    def hear(self, message: Message[Any]) -> bool:
        """For the runtime: take a participant's message. True if a handler is due."""
        sender, ends, resumed = message.sender, self.ends, None
        try:
            end = ends[sender].quick_receives[message.performative]
        except KeyError:
            heard, resumed = self._hear_plainly(message)
            if heard is None:
                return self._port.too_late(message, still_open=sender in ends)
            end = heard
        if end.final:
            del ends[sender]
            if not ends:
                del self._port.views[self.id]
        else:
            ends[sender] = end
            if end.interim and resumed is None:
                return self._passes_on(message, self._awaited.get(sender))
        answers = self._awaited.pop(sender, None)
        if resumed:
            self._resume(sender, *resumed)
        if answers is None:
            return self._cancels is None or self._passes_on(message, None)
        (answers.refused if message.performative in _REFUSALS else answers).append(message)
        answers._missing = missing = answers._missing - 1
        if missing and (answers._quorum is None or len(answers) != answers._quorum):
            return answers._then is None and self._passes_on(message, None)
        return self._complete(answers, message)

    def _after_sending(self, name: str, performative: str) -> End:
        port = self._port
        before = self.ends.get(name) or self.protocol.ended(INITIATOR)
        end = before.send(performative, deserted=name not in port.host.directory.present)
        if end is None:
            port.illegal(performative, self.id, before)
        return end or before

    def _hear_plainly(self, message: Message[Any]) -> tuple[End | None, list[Gathered[Any]] | None]:
        """The end after a message, or None if it is late; and what a refused cancel resumes."""
        sender, cancels = message.sender, self._cancels
        before = self.ends.get(sender)
        if before is None:
            return None, None
        answers_cancel = cancels is not None and message.in_reply_to in cancels.ids
        end, in_time = before.hear(
            message.performative, answers_cancel=answers_cancel, notice=is_notice(message)
        )
        self.ends[sender] = end
        if in_time and cancels and before.resumes == end.name and not end.final:
            return end, [cancels.suspended.pop(sender)] if sender in cancels.suspended else []
        return end if in_time else None, None

    def __repr__(self) -> str:
        return f"<Conversation {self.id} ({self.protocol.name})>"
