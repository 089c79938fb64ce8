"""Building a plan's system, and the participants that will take part in it."""

from copy import copy

from ....environment.contract import Environment
from ....errors import BadInput
from ....protocol.message import ENVIRONMENT
from ....tracing.learnt import fill_tables
from ..agent.agent import Agent
from ..agent.environment_agent import EnvironmentAgent
from ..agent.isolation import isolated
from ..system import System
from .plan import Plan

_SET_AT_START = ("rng", "now", "_news", "_measures")


def build(plan: Plan) -> tuple[System, dict[str, Agent]]:
    """Build the system, and the copies of its participants that will take part."""
    try:
        system = copy(plan.model.build())
    except AttributeError as error:
        in_world = isinstance(error.obj, Environment) and error.name in _SET_AT_START
        if error.name != "_port" and not in_world:
            raise
        kind, hook = type(error.obj).__name__, "start" if in_world else "on_start"
        raise BadInput(f"{kind} is not yet part of a run in __init__; use {hook}") from error
    if not isinstance(system, System):
        raise BadInput(f"{type(plan.model).__name__}.build() must return a comity.System")
    if plan.model.network.ranged and type(system.environment).positions is Environment.positions:
        raise BadInput("network: a range needs an environment that gives its agents' positions")
    plan.placement.check_room(1 + len(system.agents))
    participants: dict[str, Agent] = {
        ENVIRONMENT: isolated("the environment", EnvironmentAgent(system.environment))
    }
    for name, agent in system.agents.items():
        participants[name] = isolated(name, agent)
    if plan.learnt:
        fill_tables({name: agent.tables() for name, agent in participants.items()}, plan.learnt)
    system.agents = {}  # the originals can be freed
    return system, participants
