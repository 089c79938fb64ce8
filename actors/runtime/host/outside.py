"""Messages that somebody sends in an agent's name while the run is paused.

They are an input of the run, as its settings are. The record lists them, and a replay, fork or
resume sends them again at the same point.
"""

from typing import Any, NamedTuple

from msgspec.structs import replace

from ....protocol.content import Content
from ....protocol.message import Message
from ....protocol.table import Protocol
from ..agent.agenda import OPENING
from ..agent.conversation import Conversation
from ..agent.port import Port
from .host import Host


class Outside(NamedTuple):
    """One such message. It sets out as `step` opens."""

    step: int
    sender: str
    receivers: tuple[str, ...]
    performative: str
    content: Content | None
    protocol: Protocol | None
    #: None for the first message of a conversation.
    conversation: str | None
    in_reply_to: str | None
    within: int | None


def adopt(host: Host) -> list[Outside]:
    """Have what lies in the outbox, between two steps, set out as the next one opens."""
    mail, host.outbox = host.outbox, []
    for message in mail:
        host.sent -= len(message.receivers)
        port = host.ports[message.sender]
        timer = port.set_timer(message.step, OPENING, sent_from_outside)
        timer.arguments = (port, replace(message, cause=f"{port.name}@{timer.number}"))
    return [
        Outside(
            m.step, m.sender, m.receivers, m.performative, m.content, m.protocol,
            None if m.conversation == m.id else m.conversation,
            m.in_reply_to, None if m.reply_by is None else m.reply_by - m.step,
        )
        for m in mail
    ]  # fmt: skip


def repeat(host: Host, messages: list[Outside]) -> None:
    """Send again those of one pause's messages whose senders live here."""
    for each in messages:
        if port := host.ports.get(each.sender):
            host.begin_step(each.step)
            _send(port, each)
    adopt(host)


def sent_from_outside(port: Port, message: Message[Any]) -> None:
    """The callback of the timer that is such a message's cause."""
    port.host.outbox.append(message)
    port.host.sent += len(message.receivers)


def _send(port: Port, each: Outside) -> None:
    said = (each.performative, each.content)
    if each.conversation is None:
        if each.protocol is None:
            port.post(each.receivers, *said)
        else:
            Conversation(port, each.protocol, each.receivers, *said, each.within, None)
    elif each.in_reply_to is None:
        port.views[each.conversation].move(each.receivers, *said, each.within)
    else:
        view = port.views.get(each.conversation)
        heard = view[1] if type(view) is tuple and view[1].id == each.in_reply_to else None
        answered = heard or Message(
            each.in_reply_to, each.receivers[0], (port.name,), "inform", None, each.protocol,
            each.conversation, None, None, -1, 0, None, 0,
        )  # fmt: skip
        port.reply(answered, *said, each.within)
