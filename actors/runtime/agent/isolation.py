"""Taking an agent into a run, as a copy that shares no state."""

from pickle import PicklingError
from typing import TypeVar

from ....errors import BadInput
from ....protocol.message import ENVIRONMENT
from .copying import copied
from .handlers import handlers_of

Participant = TypeVar("Participant")


def isolated(name: str, agent: Participant) -> Participant:
    """A checked copy of an agent, which shares no state with anything else."""
    if not (isinstance(name, str) and name.isprintable() and name.strip()):
        raise BadInput(f"an agent's name must be printable text, not {name!r}")
    if name in (ENVIRONMENT, "clock"):
        raise BadInput(f"the name {name!r} is the runtime's own; give the agent another")
    if not hasattr(type(agent), "_listed_as"):
        raise BadInput(f"{name} is {agent!r}, which is not an instance of comity.Agent")
    if hasattr(agent, "_port"):
        raise BadInput(f"{name} is already part of a run; make a new agent")
    handlers_of(type(agent))  # type: ignore[arg-type]
    try:
        return copied(agent)
    except (TypeError, PicklingError) as error:
        raise BadInput(f"{name} holds state that cannot be copied: {error}") from None
