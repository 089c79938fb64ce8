"""A PettingZoo environment as a world."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pettingzoo import AECEnv
from pettingzoo.utils.conversions import turn_based_aec_to_parallel_wrapper as TurnTaking

from ..environment.contract import Environment
from ..errors import BadInput, ContentError, unknown
from ..protocol.array import Array
from ..protocol.content import Content


class Packed(Content):
    """A value from a Gymnasium space: arrays, numbers and text, in any nest of dicts and tuples."""

    #: The nest as JSON, with each array's place in `arrays` standing for it.
    layout: str
    arrays: tuple[Array, ...]

    @classmethod
    def of(cls, value: Any) -> Self:
        """Pack a value."""
        arrays: list[NDArray[Any]] = []
        return cls(layout=json.dumps(_pack(value, arrays)), arrays=tuple(arrays))

    @property
    def value(self) -> Any:
        """The value again. Its arrays are read-only."""
        return _unpack(json.loads(self.layout), self.arrays)


class Action(Packed):
    """What an agent does in this step: `Action.of(2)`."""


class Percept(Content):
    """What `reset` or `step` gave for one agent."""

    seen: Packed
    extra: Packed | None
    reward: float
    terminated: bool
    truncated: bool
    episode: int

    @property
    def observation(self) -> Any:
        """As the environment gave it."""
        return self.seen.value

    @property
    def info(self) -> Any:
        """Empty unless the world was made with `infos=True`."""
        return {} if self.extra is None else self.extra.value

    @property
    def over(self) -> bool:
        """Whether the episode has ended for this agent, which then does not act."""
        return self.terminated or self.truncated


class ZooWorld(Environment):
    """Plays `episodes` of the `ParallelEnv` that `make()` gives, each seeded from the run's seed.

    Every live agent gets a `Percept` as a step opens, and answers with an `Action`. One that
    gives none takes `default_action`, or else fails the run. An episode's end takes a step.

    A turn-based game (an `AECEnv`) takes a step for each move. Only the agent whose turn it is
    gets a percept, whose reward is all that it has earned since its last one.

    Args:
        make: A function that makes the environment, which must have `possible_agents`.
        episodes: How many to play.
        default_action: What an agent does if it gives no action.
        infos: Whether percepts carry the environment's infos.

    Raises:
        BadInput: If `make` gives no PettingZoo environment, or `episodes` is not a whole number.
    """

    def __init__(
        self,
        make: Callable[[], Any],
        episodes: int = 1,
        *,
        default_action: Any = None,
        infos: bool = False,
    ) -> None:
        if not callable(make):
            raise BadInput("ZooWorld takes a function that makes the ParallelEnv, not the env")
        if episodes < 1 or episodes % 1:
            raise BadInput(f"ZooWorld needs at least one episode, and whole ones, got {episodes!r}")
        self.make = make
        self.episodes = episodes
        self.default_action = default_action
        self.infos = infos
        #: The sum of all agents' rewards in each episode so far.
        self.returns: list[float] = []
        self._env: Any = None
        self._seed = 0
        self._played: list[dict[Any, Any]] = []
        self._percepts: list[tuple[str, Percept]] = []
        #: In a turn-based game: the rewards not yet told, and who has heard of the episode's end.
        self._owed: dict[Any, float] = {}
        self._out: set[Any] = set()
        env = self._made()
        if not hasattr(env, "possible_agents"):
            raise BadInput(f"{env!r:.60} is not a ParallelEnv with possible_agents")
        try:
            self._spaces = {
                str(id): (env.observation_space(id), env.action_space(id))
                for id in env.possible_agents
            }
        finally:
            env.close()

    @property
    def agents(self) -> list[str]:
        """The names that the environment's possible agents must have in the run."""
        return list(self._spaces)

    def observation_space(self, agent: str) -> Any:
        """A copy of an agent's observation space.

        Args:
            agent: Its name.
        """
        return self._spaces_of(agent)[0]

    def action_space(self, agent: str) -> Any:
        """A copy of an agent's action space, which it may seed and sample.

        Args:
            agent: Its name.
        """
        return self._spaces_of(agent)[1]

    @property
    def env(self) -> Any:
        """The live `ParallelEnv`. After a checkpoint it is made anew, and the episode replayed."""
        if self._env is None:
            self._env = self._made()
            self._env.reset(seed=self._seed)
            for actions in self._played:
                self._env.step(_unpacked(actions))
        return self._env

    def start(self) -> None:
        """Begin an episode."""
        # A new one for each episode, so that the seed and the actions are its whole state.
        self._seed, self._played, self._env = self.rng.getrandbits(31), [], self._made()
        self._owed, self._out = {}, set()
        self.returns.append(0.0)
        observations, infos = self._env.reset(seed=self._seed)
        self._perceive(self._env.agents, observations, {}, {}, {}, infos)

    def begin(self) -> None:
        """Tell the agents their percepts, as a step opens."""
        for name, percept in self._percepts:
            self.tell(name, percept)

    def apply(self, actions: list[tuple[str, Content]]) -> None:
        """Step the environment with the agents' actions, as a step closes.

        Args:
            actions: Each agent's name and its `Action`.
        """
        env = self.env
        if not env.agents:
            self._end_episode()
            return
        given = dict(actions)
        chosen = {id: self._action(str(id), given.get(str(id))) for id in _to_act(env)}
        self._played.append(chosen)
        playing = list(env.agents)
        observations, rewards, *rest = env.step(_unpacked(chosen))
        rewards = {id: _reward(id, reward) for id, reward in rewards.items()}
        self.returns[-1] += float(sum(rewards.values()))
        self._perceive(list(dict.fromkeys([*playing, *env.agents])), observations, rewards, *rest)

    def results(self) -> dict[str, Any]:
        """Give `returns`, the sum of all rewards in each episode, and `mean_return`."""
        return {"returns": self.returns, "mean_return": sum(self.returns) / len(self.returns)}

    def _made(self) -> Any:
        env = self.make()
        return TurnTaking(env) if isinstance(env, AECEnv) else env

    def _spaces_of(self, agent: str) -> tuple[Any, Any]:
        if agent not in self._spaces:
            raise BadInput(unknown("agent", agent, self._spaces))
        return deepcopy(self._spaces[agent])

    def _action(self, name: str, action: Content | None) -> Action:
        if action is None and self.default_action is None:
            raise ValueError(f"{name} did not act, and the ZooWorld has no default_action")
        if not isinstance(action, Action | None):
            raise TypeError(f"{name} acted with {action!r}; use Action.of(value)")
        return Action.of(self.default_action) if action is None else action

    def _perceive(self, agents: list[Any], observations: Any, *outcome: Mapping[Any, Any]) -> None:
        rewards, terminations, truncations, infos = outcome
        self._percepts = []
        if isinstance(self._env, TurnTaking):
            ended = [id for id in agents if terminations.get(id) or truncations.get(id)]
            agents, rewards = self._take_turn(ended, rewards)
            turn = {"active_agent": self._env.aec_env.agent_selection}  # which its reset omits
            infos = {id: {**({} if id in ended else turn), **infos.get(id, {})} for id in agents}
        for id in agents:
            percept = Percept(
                seen=Packed.of(observations.get(id)),
                extra=Packed.of(infos.get(id, {})) if self.infos else None,
                reward=float(rewards.get(id, 0.0)),
                terminated=bool(terminations.get(id)),
                truncated=bool(truncations.get(id)),
                episode=len(self.returns) - 1,
            )
            self._percepts.append((str(id), percept))

    def _take_turn(
        self, ended: list[Any], rewards: Mapping[Any, Any]
    ) -> tuple[list[Any], dict[Any, float]]:
        """Who gets a percept in a turn-based game, and what each has earned since its last."""
        for id, reward in rewards.items():
            self._owed[id] = self._owed.get(id, 0.0) + float(reward)
        told = [id for id in ended if id not in self._out] + _to_act(self._env)
        self._out.update(ended)
        return told, {id: self._owed.pop(id, 0.0) for id in told}

    def _end_episode(self) -> None:
        self.record("return", self.returns[-1])
        self.env.close()
        self.finished = len(self.returns) == self.episodes
        if not self.finished:
            self.start()

    def __getstate__(self) -> dict[str, Any]:
        # Many environments pickle only their constructor's arguments, and lose their state.
        return {**vars(self), "_env": None}


def _to_act(env: Any) -> list[Any]:
    turns = isinstance(env, TurnTaking) and env.agents
    return [env.aec_env.agent_selection] if turns else list(env.agents)


def _reward(id: Any, reward: Any) -> Any:
    if np.size(reward) != 1:
        raise ValueError(f"{id}'s reward must be one number, and the environment gave {reward!r}")
    return np.ravel(reward)[0] if np.ndim(reward) else reward


def _unpacked(actions: Mapping[Any, Action]) -> dict[Any, Any]:
    # Writable copies, since some environments scale an action in place.
    return {
        id: _unpack(json.loads(action.layout), [array.copy() for array in action.arrays])
        for id, action in actions.items()
    }


def _pack(value: Any, arrays: list[NDArray[Any]]) -> Any:
    if isinstance(value, np.ndarray | np.number | np.bool_):
        array, kind = np.asarray(value), "array" if isinstance(value, np.ndarray) else "scalar"
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            return {kind: [array.tolist(), array.dtype.name]}  # no Array holds NaN
        arrays.append(array)
        return {kind: len(arrays) - 1}
    if isinstance(value, Mapping):
        return {"dict": [[_pack(key, arrays), _pack(part, arrays)] for key, part in value.items()]}
    if isinstance(value, tuple | list):
        parts = [_pack(part, arrays) for part in value]
        return parts if isinstance(value, list) else {"tuple": parts}
    if isinstance(value, int | float | str | None):
        return value
    raise ContentError(f"a {type(value).__name__} cannot be sent: use arrays, numbers and text")


def _unpack(layout: Any, arrays: Any) -> Any:
    if isinstance(layout, list):
        return [_unpack(part, arrays) for part in layout]
    if not isinstance(layout, dict):
        return layout
    ((kind, held),) = layout.items()
    if kind in ("dict", "tuple"):
        parts = _unpack(held, arrays)
        return dict(parts) if kind == "dict" else tuple(parts)
    array = arrays[held] if isinstance(held, int) else np.array(*held)
    return array if kind == "array" else array[()]
