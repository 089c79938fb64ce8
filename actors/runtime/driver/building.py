"""Building a plan's system, and the participants that will take part in it."""

from copy import copy

from ....environment.contract import Environment
from ....environment.space import Area
from ....errors import BadInput
from ....protocol.message import ENVIRONMENT
from ....protocol.table import DEFINED
from ..agent.agent import Agent
from ..agent.copying import code_among
from ..agent.environment_agent import EnvironmentAgent
from ..agent.isolation import holding, isolated, path_to
from ..monitoring import marks_in_force
from ..rules import RunRules
from ..system import System
from .guard import Guard
from .plan import Plan

_SET_AT_START = ("rng", "now", "_news", "_measures", "_inhabitants")


def build(plan: Plan, guard: Guard | None = None) -> tuple[System, dict[str, Agent]]:
    """Build the system, and the copies of its participants that will take part."""
    try:
        system = copy(guard.calling(plan.build) if guard else plan.build())
    except AttributeError as error:
        in_world = isinstance(error.obj, Environment) and error.name in _SET_AT_START
        if error.name != "_port" and not in_world:
            raise
        kind, hook = type(error.obj).__name__, "start" if in_world else "on_start"
        raise BadInput(f"{kind} is not yet part of a run in __init__; use {hook}") from error
    if not isinstance(system, System):
        raise BadInput(f"{type(plan.model).__name__}.build() must return a comity.System")
    placed = (
        isinstance(system.space, Area)
        or type(system.environment).positions is not Environment.positions
    )
    if plan.model.network.ranged and not placed:
        raise BadInput(
            "network: a range needs a space, or an environment that gives its agents' positions"
        )
    plan.placement.check_room(1 + len(system.agents))
    participants = _copies(system, guard if guard and guard.on else None)
    plan.fill_tables(participants)
    system.agents = {}  # the originals can be freed
    return system, participants


def rules_of(plan: Plan, system: System, participants: dict[str, Agent]) -> RunRules:
    """What the hosts must know."""
    model, filled = plan.model, dict[str, tuple[str, ...]]()
    for agent, table in dict.fromkeys(row[:2] for row in plan.learnt):
        filled[agent] = (*filled.get(agent, ()), table)
    return RunRules(
        seed=plan.seed,
        tracing=plan.trace,
        shuffled=model.order == "shuffled",
        check_protocols=model.check_protocols,
        max_rounds=model.max_rounds,
        network=model.network.faults(list(participants)[1:], plan.seed),
        ranged=model.network.ranged and not isinstance(system.space, Area),
        space=system.space,
        monitored=bool(marks_in_force(type(model), model.check_invariants)),
        bounded=system.steps is not None,
        check_slips=model.check_slips,
        protocols=tuple(DEFINED.values()),
        reseeds=model.network.reseeds,
        filled=filled,
    )


def _copies(system: System, guard: Guard | None) -> dict[str, Agent]:
    originals = {id(agent): name for name, agent in system.agents.items()} if guard else {}
    originals[id(system.environment)] = ENVIRONMENT
    shared: dict[int, object] = {}

    def copy_of(name: str, participant: Agent, original: object) -> Agent:
        met: dict[int, object] = {}
        copy = isolated(name, participant, met, check=False)
        if guard:
            met.pop(id(original), None)
            if not originals.keys().isdisjoint(met):
                other = next(originals[key] for key in met if key in originals)
                found = path_to(name.removeprefix("the "), original, originals)
                raise holding(*found or (f"something that {name} holds", other))
            shared.update(met)
        return copy

    world = system.environment
    copies = {ENVIRONMENT: copy_of("the environment", EnvironmentAgent(world), world)}
    copies.update((name, copy_of(name, agent, agent)) for name, agent in system.agents.items())
    if guard:
        guard.take_in(code_among(shared.values()), originals)
    return copies
