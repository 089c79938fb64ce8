"""The FIPA envelope."""

from typing import Generic, TypeVar

from msgspec import Struct

from .content import Content
from .table import Protocol

#: The environment's address.
ENVIRONMENT = "environment"

Said = TypeVar("Said", covariant=True)


# A Struct, which is made and read twice as fast as a named tuple, and is no work for the collector.
class Message(Struct, Generic[Said], frozen=True, gc=False):
    """One message, shared by all its receivers. `Message[Job]` is one whose content is a Job.

    Attributes:
        id: The sender's name and its count of messages so far, such as `buyer:12`.
        sender: The name of the agent that sent it.
        receivers: The names of all who were sent it.
        performative: What kind of act it is, such as `inform` or `request`.
        content: What it says: a `Content`, or None.
        protocol: The table that its conversation follows, or None.
        conversation: The id of the conversation's first message.
        in_reply_to: The id of the message that it answers, or None.
        reply_by: The last step in which an answer is on time, or None.
        step: The step in which it was sent.
        round: The round of that step in which it was sent.
        cause: The id of the message or timer whose handler sent it.
        rank: The sender's place in the model's order of participants.
        delay: The number of steps for which the network held it.
        copy: 1 if it is a duplicate that the network made, and otherwise 0.
    """

    id: str
    sender: str
    receivers: tuple[str, ...]
    performative: str
    content: Said
    protocol: Protocol | None
    conversation: str
    in_reply_to: str | None
    reply_by: int | None
    step: int
    round: int
    cause: str | None
    rank: int
    delay: int = 0
    copy: int = 0


FIELDS = Message.__struct_fields__


class NotUnderstood(Content):
    """The runtime's answer to a message that has no handler."""

    reason: str


class Departed(Content):
    """The runtime's `failure` on behalf of an agent that has left."""

    agent: str


class TooLate(Content):
    """The runtime's reason for rejecting a bid that came after the deadline."""

    reason: str = "late"
