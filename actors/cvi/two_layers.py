"""The individual and collective layers, for any episodic world and any hierarchies."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ... import Agent, BadInput, Model, System
from ...environment.episodic import EpisodicWorld
from ...errors import unknown
from ...learning.options import Option
from ...learning.readings import by_reading
from ...learning.teamwork import TeamTask
from .collective import Collective
from .coordinator import Coordinator
from .member import Member
from .reports import COLLECTIVE, Charter
from .shares import Workload
from .teammate import Teammate

#: The collective weighs every joint option at each epoch, so their number is limited.
MAX_JOINT_OPTIONS = 100_000

#: A value in a table. Far larger ones would swallow the rewards, and their sums overflow.
Value = Annotated[float, Field(ge=-1e12, le=1e12)]


class TwoLayers(Model):
    """Subclass this for a domain of your own, and give its `world` and `hierarchies`."""

    tables_depend_on: ClassVar[tuple[str, ...]] = ("mode",)

    reading: Literal["advised", "paper"] = "advised"
    """Whose defaults to use. Both were fitted to the paper's results; advice is not its own."""
    mode: Literal["cvi", "individual", "collective"] = "cvi"
    """Both layers, or a baseline: no collective, or one that picks every primitive action."""
    abstraction: bool = False
    """Whether the collective shares out tasks by abstract values, in place of its Joint table."""
    load: int = Field(2, ge=1, le=4)
    """With abstraction, the most tasks that one agent is given at a time."""
    kappa: float = Field(1.0, ge=0)
    """The regulatory threshold. At 0 an agent always asks; from 1 it decides alone when it can."""
    chi: float = Field(0.25, gt=0)
    """The steepness of f in the regulatory condition."""
    epsilon: float = Field(0.15, ge=0, le=1)
    """The chance of exploring, which falls in the last third of the episodes."""
    episodes: int = Field(100, ge=0)
    """How many episodes to learn from. One more is then played greedily."""
    alpha: float = by_reading({"advised": 0.7, "paper": 1.0}, gt=0, le=1)
    """The step size."""
    gamma: float = by_reading({"advised": 0.97, "paper": 0.9}, gt=0, le=1)
    """The discount."""
    joint_start: Value = by_reading({"advised": 10.0, "paper": 0.0})
    """The first value of every entry in the collective's Joint table."""
    advice: bool = by_reading({"advised": True, "paper": False})
    """Whether agents report their Root values to the collective."""
    termination: Literal["continue", "any", "all"] = "continue"
    """When one option ends, the others go on, are interrupted, or are waited for."""
    patience: int | None = Field(None, ge=0, le=1_000_000)
    """The steps that an agent waits for the collective. Unless set, the longest round trip."""
    episode_cap: int = Field(100_000, ge=1)
    """The most steps in an episode of learning."""
    greedy_cap: int = Field(200, ge=1)
    """The most steps in the greedy episode. Past it, greedy_steps is null."""

    @model_validator(mode="after")
    def _suits_abstraction(self) -> Self:
        if self.abstraction and self.mode == "collective":
            raise ValueError("mode: with abstraction there are only 'cvi' and 'individual'")
        if self.abstraction and self.termination != "continue":
            raise ValueError("termination: with abstraction there is only 'continue'")
        return self

    def world(self) -> EpisodicWorld:
        """Make the world. It runs at the build.

        Returns:
            The world. Unless it was given its own, it gets the agents of `hierarchies`, and
            the settings `episodes`, `episode_cap` and `greedy_cap`.
        """
        raise BadInput(f"{type(self).__name__} has no world() method")

    def hierarchies(self) -> Mapping[str, Option]:
        """Make the agents' options. It runs at the build.

        Returns:
            Each agent's root option, by the agent's name.
        """
        raise BadInput(f"{type(self).__name__} has no hierarchies() method")

    def tasks(self) -> Sequence[TeamTask]:
        """List the team's tasks. It runs at the build, and only with `abstraction`.

        Returns:
            The tasks, which hold the rules of abstraction and of teamwork.
        """
        raise BadInput(f"abstraction: {type(self).__name__} has no tasks() method")

    def build(self) -> System:
        world, roots = self.world(), self.hierarchies()
        if not isinstance(world, EpisodicWorld):
            raise BadInput(f"world() must give an EpisodicWorld instance, not {world!r:.60}")
        EpisodicWorld.__init__(
            world,
            getattr(world, "agents", list(roots)),
            getattr(world, "episodes", self.episodes),
            getattr(world, "cap", self.episode_cap),
            getattr(world, "greedy_cap", self.greedy_cap),
        )
        _check_fit(roots, world)
        if self.abstraction:
            return System(self._team({name: roots[name] for name in world.agents}), world)
        if self.mode == "collective":
            roots = {name: _flattened(root) for name, root in roots.items()}
        levels = () if self.mode == "individual" else _collective_levels(roots)
        charter = self.charter(levels)
        agents: dict[str, Agent] = {name: Member(roots[name], charter) for name in world.agents}
        if levels:
            agents[COLLECTIVE] = Collective(charter, self.joint_start)
        return System(agents, world)

    def _team(self, roots: Mapping[str, Option]) -> dict[str, Agent]:
        work = Workload(self.tasks(), roots)
        charter = self.charter((1,) if self.mode == "cvi" else ())
        agents: dict[str, Agent] = {
            name: Teammate(root, work, charter) for name, root in roots.items()
        }
        if charter.levels:
            agents[COLLECTIVE] = Coordinator(roots, work, self.load, charter)
        return agents

    def charter(self, levels: tuple[int, ...]) -> Charter:
        """The settings that every participant is given."""
        return Charter(
            alpha=self.alpha,
            gamma=self.gamma,
            epsilon=self.epsilon,
            episodes=self.episodes,
            kappa=self.kappa,
            chi=self.chi,
            advice=self.advice and self.mode == "cvi",
            termination=self.termination,
            patience=self.network.round_trip if self.patience is None else self.patience,
            lag=sum(rule.delay + rule.jitter for rule in self.network.lasting if rule.environment),
            levels=levels,
        )

    def metrics(self, results: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
        alone, asked, unanswered = (
            sum(result.get(way, 0) for result in results.values())
            for way in ("alone", "asked", "unanswered")
        )
        steps = results["environment"]["episode_steps"]
        last_third = steps[2 * len(steps) // 3 :]
        return {
            **results["environment"],
            "learning_steps": sum(steps),
            "late_steps": sum(last_third) / len(last_third) if steps else None,
            "share_alone": alone / (alone + asked) if asked else 1.0,
            "share_unanswered": unanswered / asked if asked else 0.0,
        }


def _check_fit(roots: Mapping[str, Option], world: EpisodicWorld) -> None:
    if COLLECTIVE in world.agents:
        raise BadInput(f"the name {COLLECTIVE!r} is the collective layer's; give the agent another")
    for name, root in roots.items():
        if name not in world.agents:
            raise BadInput("hierarchies: " + unknown("agent", name, world.agents))
        if not isinstance(root, Option):
            raise BadInput(f"{name}'s hierarchy must be one root Option, not {root!r:.60}")
        for action in root.primitives():
            if world.actions is not None and action not in world.actions:
                raise BadInput(f"{name}'s hierarchy: " + unknown("action", action, world.actions))
    for name in world.agents:
        if name not in roots:
            raise BadInput(f"hierarchies: there is none for {name}")


def _flattened(root: Option) -> Option:
    return Option("root", [Option(action, collective=True) for action in root.primitives()])


def _collective_levels(roots: Mapping[str, Option]) -> tuple[int, ...]:
    placed = [list(root.descendants()) for root in roots.values()]
    levels = sorted({level for each in placed for level, o in each if level and o.collective})
    for level in levels:
        widths = [
            max((_components(option) for above, option in each if above == level - 1), default=1)
            for each in placed
        ]
        if prod(widths) > MAX_JOINT_OPTIONS:
            raise BadInput(
                f"{len(widths)} agents with up to {max(widths)} components each have more than "
                f"the limit of {MAX_JOINT_OPTIONS:,} joint options; abstraction = true has no limit"
            )
    return tuple(levels)


def _components(chooser: Option) -> int:
    collective = sum(choice.collective for choice in chooser.choices.values())
    return max(1, collective + (collective < len(chooser.choices)))
