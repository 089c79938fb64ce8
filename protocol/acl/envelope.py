"""A message as the string form has it."""

from msgspec import Struct

from ..performatives import PERFORMATIVES

FIPA_PERFORMATIVES = PERFORMATIVES - {"bid"}
#: The parameters whose value is any word, string or expression.
TEXT_PARAMETERS = (
    "language", "encoding", "ontology", "protocol", "conversation-id", "reply-with", "in-reply-to",
)  # fmt: skip
#: JADE's mark on content that stands for bytes, less its `X-`.
BYTES_MARK = "JADE-Encoding"


class AgentId(Struct):
    """An agent's name, and the ways to reach it."""

    name: str
    addresses: tuple[str, ...] = ()
    resolvers: tuple["AgentId", ...] = ()
    #: The `X-` parameters, by what follows that prefix.
    user: dict[str, str] = {}


class AclMessage(Struct):
    """A performative in lower case, and its parameters."""

    performative: str
    sender: AgentId | None = None
    receiver: tuple[AgentId, ...] = ()
    reply_to: tuple[AgentId, ...] = ()
    content: str | bytes | None = None
    language: str | None = None
    encoding: str | None = None
    ontology: str | None = None
    protocol: str | None = None
    conversation_id: str | None = None
    reply_with: str | None = None
    in_reply_to: str | None = None
    #: Such as 2030-12-31T23:59:59.999Z. With no Z it is local time, and with a sign a duration.
    reply_by: str | None = None
    #: The `X-` parameters, by what follows that prefix.
    user: dict[str, str] = {}
