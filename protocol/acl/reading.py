"""From text to messages."""

import re
from base64 import b64decode
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from ...errors import unknown
from .envelope import BYTES_MARK, FIPA_PERFORMATIVES, TEXT_PARAMETERS, AclMessage, AgentId
from .syntax import AclError, Node, expressions, is_key

_OF_A_MESSAGE = ("sender", "receiver", "reply-to", "content", "reply-by", *TEXT_PARAMETERS)
#: What PADE calls a performative and a parameter.
PADE_WORDS = {"call-for-proposal": "cfp", "conversationid": "conversation-id"}
_OF_AN_AGENT = ("name", "addresses", "resolvers")
_DATE = re.compile(r"([+-]?)(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)(\d{3})([A-Z]?)", re.ASCII)


class _Fault(Exception):
    """A node, and what is wrong with it."""


def read_messages(text: str) -> Iterator[AclMessage]:
    """The messages that follow one another in a text. Raises `AclError` at the first fault."""
    for node in expressions(text):
        yield _checked(text, node)


def read_message(text: str, start: int) -> tuple[AclMessage, int]:
    """The message that opens at an offset, and the offset of its end. May raise `AclError`."""
    node = next(expressions(text, start))
    return _checked(text, node), node.start + len(node.text)


def _checked(text: str, node: Node) -> AclMessage:
    try:
        return _message(node)
    except _Fault as fault:
        raise AclError(text, fault.args[0].start, fault.args[1]) from None


def _message(node: Node) -> AclMessage:
    if not node.items or node.items[0].items is not None:
        raise _Fault(node, "a message must begin with its performative")
    performative = node.items[0].text.lower()
    performative = PADE_WORDS.get(performative, performative)
    if performative not in FIPA_PERFORMATIVES:
        problem = unknown("performative", performative[:60], sorted(FIPA_PERFORMATIVES))
        raise _Fault(node.items[0], problem)
    given, user = _parameters(node.items, _OF_A_MESSAGE)
    fields: dict[str, Any] = {}
    for name, value in given.items():
        if name == "sender":
            fields[name] = _agent(value)
        elif name in ("receiver", "reply-to"):
            fields[name.replace("-", "_")] = tuple(map(_agent, _members(value)))
        elif name == "reply-by" and value.quoted and not _DATE.fullmatch(value.text.upper()):
            user[name] = value.text  # PADE takes any text for it
        else:
            fields[name.replace("-", "_")] = _date(value) if name == "reply-by" else value.text
    mark = next((name for name in user if name.lower() == BYTES_MARK.lower()), None)
    if mark and user[mark].lower() == "base64" and "content" in given:
        del user[mark]
        fields["content"] = _bytes(given["content"])
    return AclMessage(performative, user=user, **fields)


def _parameters(
    items: list[Node], known: tuple[str, ...]
) -> tuple[dict[str, Node], dict[str, str]]:
    """The standard parameters and the `X-` ones, which follow a list's first word."""
    given: dict[str, Node] = {}
    user: dict[str, str] = {}
    for place in range(1, len(items), 2):
        key = items[place]
        if not is_key(key):
            hint = "is a ')' missing before it?" if key.items else "quote text that has spaces"
            raise _Fault(key, f"expected a :parameter, not {key.text[:30]!r}; {hint}")
        # JADE leaves a value that begins with a colon unquoted. Then a key or the end follows it.
        if [*map(is_key, items[place + 1 : place + 3])] in ([], [True, False]):
            raise _Fault(key, f"{key.text[:60]} has no value")
        name = key.text[1:].lower()
        name = PADE_WORDS.get(name, name)
        if name in given or (name.startswith("x-") and key.text[3:] in user):
            raise _Fault(key, f"{key.text[:60]} is given twice")
        if name in known:
            given[name] = items[place + 1]
        elif name.startswith("x-"):
            user[key.text[3:]] = items[place + 1].text
        else:
            raise _Fault(key, unknown("parameter", name[:60], known) + " (your own begin with X-)")
    return given, user


def _head(node: Node) -> str | None:
    return node.items[0].text.lower() if node.items else None


def _members(node: Node) -> list[Node]:
    """What a set or sequence holds. One value may stand alone."""
    return node.items[1:] if node.items and _head(node) in ("set", "sequence") else [node]


def _agent(node: Node) -> AgentId:
    if node.items is None:
        return AgentId(node.text)
    if _head(node) != "agent-identifier":
        raise _Fault(node, f"expected (agent-identifier :name ...), not {node.text[:30]!r}")
    given, user = _parameters(node.items, _OF_AN_AGENT)
    if "name" not in given:
        raise _Fault(node, "this agent-identifier has no :name")
    agent = AgentId(given["name"].text, user=user)
    if "addresses" in given:
        agent.addresses = tuple(address.text for address in _members(given["addresses"]))
    if "resolvers" in given:
        agent.resolvers = tuple(map(_agent, _members(given["resolvers"])))
    return agent


def _date(node: Node) -> str:
    parts = _DATE.fullmatch(node.text.upper())
    if parts is None:
        raise _Fault(node, f"{node.text[:30]!r} is not a date such as 20301231T235959999Z")
    sign, year, month, day, hour, minute, second, milli, zone = parts.groups()
    date = f"{year}-{month}-{day}T{hour}:{minute}:{second}.{milli}"
    if not sign:
        try:
            datetime.fromisoformat(date)
        except ValueError as error:
            raise _Fault(node, f"{node.text} is not a date: {error}") from None
    return sign + date + zone


def _bytes(node: Node) -> bytes:
    try:
        return b64decode("".join(node.text.split()), validate=True)
    except ValueError:
        raise _Fault(node, "the content is marked as Base64, and is not") from None
