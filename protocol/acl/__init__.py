"""FIPA ACL messages in their standard string form, which is also what JADE prints."""

from .console import Console
from .envelope import AclMessage, AgentId
from .reading import read_messages
from .syntax import AclError
from .writing import write_message

__all__ = ["AclError", "AclMessage", "AgentId", "Console", "read_messages", "write_message"]
