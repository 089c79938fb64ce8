"""Taking an agent into a run, as a copy that shares no state."""

from collections.abc import Mapping
from pickle import PicklingError
from types import FunctionType
from typing import TypeVar

from ....errors import BadInput, RunFailed
from ....protocol.message import ENVIRONMENT
from ..failures import slip
from ..slips.state import held_in, inside, parts
from .copying import copied
from .handlers import handlers_of

Participant = TypeVar("Participant")


def isolated(
    name: str, agent: Participant, met: dict[int, object] | None = None, *, check: bool = True
) -> Participant:
    """A checked copy of an agent, which shares no state with anything else.

    `met` is as for `copied`. With `check`, an agent that holds one of a run's agents is a slip.
    """
    if not (isinstance(name, str) and name.isprintable() and name.strip()):
        raise BadInput(f"an agent's name must be printable text, not {name!r}")
    if name in (ENVIRONMENT, "clock"):
        raise BadInput(f"the name {name!r} is the runtime's own; give the agent another")
    if not hasattr(type(agent), "_listed_as"):
        raise BadInput(f"{name} is {agent!r}, which is not an instance of comity.Agent")
    if hasattr(agent, "_port"):
        raise BadInput(f"{name} is already part of a run; make a new agent")
    handlers_of(type(agent))  # type: ignore[arg-type]
    met = {} if met is None else met
    try:
        copy = copied(agent, met)
    except (TypeError, PicklingError) as error:
        raise BadInput(f"{name} holds state that cannot be copied: {error}") from None
    if check:
        live = {id(each): each.name for each in met.values() if _is_live(each)}  # type: ignore[attr-defined]
        # Only by a path of its own: answers that it was given lead to their asker too.
        if live and (found := path_to(name, agent, live)):
            raise holding(*found)
    return copy


def path_to(name: str, holder: object, others: Mapping[int, str]) -> tuple[str, str] | None:
    """Where a participant holds one of some others, which are given by id, and that one's name."""
    waiting, passed = [(name, holder)], set[int]()
    for start, root in waiting:
        for path, part in parts(root, start):
            if part is not holder and id(part) in others:
                return path, others[id(part)]
            for step, each in inside(part):
                if type(each) is FunctionType and id(each) not in passed:
                    passed.add(id(each))
                    closed = (*map(held_in, each.__closure__ or ()), *(each.__defaults__ or ()))
                    waiting += [(f"a variable of the function {path}{step}", one) for one in closed]
    return None


def holding(path: str, other: str) -> RunFailed:
    """The slip of a participant that holds another."""
    world = other == ENVIRONMENT
    means = "Use self.observe, or have it tell the agent" if world else "Use messages"
    return slip(
        f"{path} is {'the environment' if world else f'the agent {other}'}. Each participant is "
        f"copied as it joins, so this would be a stale copy. {means}"
    )


def _is_live(value: object) -> bool:
    """Whether it is an agent of a run that looks for slips."""
    is_agent = hasattr(type(value), "_listed_as")
    return is_agent and hasattr(value, "_port") and value._port.host.rules.check_slips
