"""The ways in which an agent begins a conversation."""

from collections.abc import Callable
from typing import Any

from ....errors import unknown
from ....protocol import fipa
from ....protocol.content import Content
from ....protocol.message import Message
from ....protocol.table import Protocol
from .conversation import Answers, Bids, Conversation
from .participant import Participant, To

Then = Callable[[Answers[Any]], object] | None


class Conversing(Participant):
    """The part of `Agent` that holds conversations by a protocol."""

    def request(
        self,
        to: To,
        content: Content | None = None,
        *,
        within: int | None = None,
        then: Then = None,
        quorum: int | None = None,
    ) -> Conversation:
        """Ask for something to be done. An `agree` meets the deadline, and the result may follow.

        Args:
            to: One agent's name, or several.
            content: What is asked for.
            within: The deadline, in steps. 0 is the end of this step, and None is no deadline.
            then: Is given the `Answers` once, when all have come or the deadline has passed.
                Without it, each answer goes to your handlers.
            quorum: The number of answers that is enough, such as 1 for the first. Refusals do
                not count. The conversation then ends with the rest, as at a deadline.
        """
        return Conversation(self._port, fipa.REQUEST, to, "request", content, within, then, quorum)

    def query(
        self,
        to: To,
        content: Content | None = None,
        *,
        whether: bool = False,
        within: int | None = None,
        then: Then = None,
        quorum: int | None = None,
    ) -> Conversation:
        """Ask for a value, or whether something holds.

        Args:
            to: One agent's name, or several.
            content: The question.
            whether: Send `query-if` in place of `query-ref`.
            within: The deadline, in steps, as for `request`.
            then: Is given the `Answers`, as for `request`.
            quorum: The number of answers that is enough, as for `request`.
        """
        verb = "query-if" if whether else "query-ref"
        return Conversation(self._port, fipa.QUERY, to, verb, content, within, then, quorum)

    def propose(
        self,
        to: To,
        content: Content | None = None,
        *,
        within: int | None = None,
        then: Then = None,
        quorum: int | None = None,
    ) -> Conversation:
        """Offer to do something, for each receiver to accept or reject.

        Args:
            to: One agent's name, or several.
            content: The offer.
            within: The deadline, in steps, as for `request`.
            then: Is given the acceptances as `Answers`. The rejections are in its `refused`.
            quorum: The number of acceptances that is enough, as for `request`.
        """
        return Conversation(self._port, fipa.PROPOSE, to, "propose", content, within, then, quorum)

    def call_for_proposals(
        self,
        to: To,
        content: Content | None = None,
        *,
        within: int | None = 0,
        then: Callable[[Bids[Any]], object],
        iterated: bool = False,
        quorum: int | None = None,
    ) -> Conversation:
        """Open a contract net.

        Args:
            to: The bidders' names.
            content: What they are to bid for.
            within: The deadline, in steps. By default it is the end of this step.
            then: Is given the `Bids`, and should accept some or none of them.
            iterated: Allow `Bids.call_again`.
            quorum: The number of bids that is enough. Later ones are rejected as late.
        """
        protocol = fipa.ITERATED_CONTRACT_NET if iterated else fipa.CONTRACT_NET
        return Conversation(self._port, protocol, to, "cfp", content, within, then, quorum, Bids)

    def subscribe(
        self, to: To, topic: Content | None = None, *, within: int | None = None
    ) -> Conversation:
        """Ask to be informed from now on. Cancel the conversation to stop.

        Args:
            to: One agent's name, or several.
            topic: What the news is to be about. None asks for all of it.
            within: The deadline for their first answer, in steps.
        """
        return Conversation(self._port, fipa.SUBSCRIBE, to, "subscribe", topic, within, None)

    def publish(self, content: Content, topic: Content | None = None) -> None:
        """Inform this agent's subscribers.

        Args:
            content: The news.
            topic: Inform only those who asked for an equal topic, or for everything.
        """
        port = self._port
        for view in list(port.views.values()):
            if type(view) is not tuple or (asked := view[1]).performative != "subscribe":
                continue
            if topic is None or asked.content in (None, topic):
                port.reply(asked, "inform", content, None)

    def open(
        self,
        protocol: Protocol | str,
        to: To,
        performative: str,
        content: Content | None = None,
        *,
        within: int | None = None,
        then: Then = None,
        quorum: int | None = None,
    ) -> Conversation:
        """Begin a conversation by any table.

        Args:
            protocol: The table, or the name of one that was made before the run started.
            to: One agent's name, or several.
            performative: The first move.
            content: What the first message says.
            within: The deadline, in steps, as for `request`.
            then: Is given the `Answers`, as for `request`.
            quorum: The number of answers that is enough, as for `request`.

        Raises:
            LookupError: If no table has that name.
            ProtocolViolation: If the table does not begin with that move.
        """
        port = self._port
        if not isinstance(protocol, Protocol):
            if not isinstance(protocol, str) or protocol not in port.host.protocols:
                raise LookupError(unknown("protocol", protocol, sorted(port.host.protocols)))
            protocol = port.host.protocols[protocol]
        return Conversation(port, protocol, to, performative, content, within, then, quorum)

    def legal_moves(self, message: Message[Any]) -> tuple[str, ...]:
        """The performatives with which this agent may now reply, in alphabetical order.

        Args:
            message: Any message that it got in the conversation. If that conversation is over,
                or follows no protocol, there are none.
        """
        end = self._port.end_towards(message)
        return () if end is None else tuple(sorted(end.sends))

    def open_conversations(self) -> tuple[str, ...]:
        """The ids of the conversations that have not ended for this agent, oldest first."""
        return tuple(self._port.views)
