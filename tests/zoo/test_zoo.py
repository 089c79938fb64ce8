"""PettingZoo, in both directions."""

import warnings
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from mpe2 import simple_spread_v4
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.utils import turn_based_aec_to_parallel
from shortcuts import ROOT, local, model_of, play

import comity
from comity import BadInput, RunFailed
from comity.protocol.content import to_json, vet
from comity.testing import check_model
from comity.zoo import Action, TasksEnv, TaxiEnv, ZooAgent, ZooWorld

SPREAD = f"{ROOT}/examples/spread.py"
ENVS = {
    "taxi": TaxiEnv,
    "slippery taxi": partial(TaxiEnv, slip=0.2, random_starts=True),
    "tasks": partial(TasksEnv, 300),
    "crowded tasks": partial(
        TasksEnv, 300, reading="printed", grid=(3, 3), tasks=6, mechanisms=[(0, 0.5), (2, 1.0)]
    ),
}


@pytest.mark.parametrize("make", ENVS.values(), ids=ENVS)
def test_both_worlds_pass_pettingzoos_own_tests(make):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        parallel_api_test(make(), num_cycles=400)
        parallel_seed_test(make)


def episode(env, seed):
    """Everything that an episode of random actions gives."""
    history, rng = [env.reset(seed=seed)], np.random.default_rng(0)
    while env.agents:
        history.append(env.step({n: rng.integers(env.action_space(n).n) for n in env.agents}))
    return history


@pytest.mark.parametrize("name", ["slippery taxi", "tasks", "crowded tasks"])
def test_a_seed_fixes_a_whole_episode_which_stays_in_its_spaces(name):
    env = ENVS[name]()
    first, other, again = episode(env, 1), episode(env, 2), episode(env, 1)
    assert data_equivalence(first, again, exact=True)
    assert not data_equivalence(first, other)
    for observations, *_ in first:
        assert all(env.observation_space(n).contains(seen) for n, seen in observations.items())


def test_the_taxi_env_ends_when_its_passenger_is_delivered():
    env = TaxiEnv(maze="A: :B", taxis=[(0, 1)], passengers=[("A", "B")])
    assert env.reset()[0]["taxi-0"].tolist() == [0, 1, 0, 0]
    moves = ["put", "W", "pick", "E", "E", "put"]
    steps = [env.step({"taxi-0": env.actions.index(move)}) for move in moves]
    seen, rewards, ended, cut_off, _ = (
        [part["taxi-0"] for part in all] for all in zip(*steps, strict=True)
    )
    assert (seen[3].tolist(), seen[5].tolist()) == ([0, 1, 1, 0], [0, 2, -1, 1])
    assert rewards == [-10, -1, -1, -1, -1, 20]
    assert (ended, any(cut_off), env.agents) == ([False] * 5 + [True], False, [])


@pytest.mark.parametrize("helpful", [True, False])
def test_the_task_envs_rewards_are_the_worlds_own(helpful):
    env, found = TasksEnv(500), TasksEnv.features.index("found_helpers")
    (observations, _), total = env.reset(seed=0), 0
    while env.agents:
        actions = {n: 1 if o[found] else env.volunteer * helpful for n, o in observations.items()}
        observations, rewards, *_ = env.step(actions)
        total += sum(rewards.values())
    world = env.world
    world.now -= 1
    assert total / 5 == pytest.approx(world.results()["au"])
    assert (world.settled > 0) == helpful
    # Mechanism 1 pays 0.6 of 20, and each of three helpers gets a quarter.
    assert 5 * world.results()["aicoop"] == pytest.approx(world.settled * 9)


@pytest.mark.parametrize(
    ("misuse", "problem"),
    [
        (lambda: TaxiEnv(slipp=0.1), "did you mean 'slip'"),
        (lambda: TaxiEnv(max_steps=0), "max_steps"),
        (lambda: TasksEnv(steps=5), "max_steps"),
        (lambda: TasksEnv(changes=[{"step": 5, "agents": 6}]), "same agents"),
        (lambda: (env := TaxiEnv(), env.reset(), env.step({"taxi-0": -1})), "not in Discrete"),
        (lambda: (env := TaxiEnv(), env.reset(), env.step({"taxi0": 1})), "did you mean"),
        (lambda: ZooWorld(TaxiEnv()), "a function that makes"),
        (lambda: ZooWorld(object), "is not a ParallelEnv"),
        (lambda: ZooWorld(TaxiEnv, episodes=1.5), "whole ones, got 1.5"),
        (lambda: ZooWorld(TaxiEnv).action_space("taxi_0"), "did you mean 'taxi-0'"),
    ],
)
def test_misuse_is_refused_with_its_cause(misuse, problem):
    with pytest.raises(BadInput, match=problem):
        misuse()


SPACES = st.recursive(
    st.sampled_from(
        [
            spaces.Discrete(5),
            spaces.Box(-np.inf, np.inf, (2, 3)),
            spaces.Box(0, 255, (), np.uint8),
            spaces.MultiBinary(3),
            spaces.MultiDiscrete([2, 3]),
            spaces.Text(4),
        ]
    ),
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from(["array", "b"]), inner, min_size=1).map(spaces.Dict)
        | inner.map(spaces.Sequence)
    ),
    max_leaves=4,
)


@given(SPACES, st.integers(0, 99))
def test_a_value_of_any_space_comes_back_exactly(space, seed):
    space.seed(seed)
    value = space.sample()
    vet(packed := Action.of(value))
    assert data_equivalence(Action.model_validate_json(to_json(packed)).value, value, exact=True)


def test_infinities_come_back_too():
    value = {1: np.array([[-np.inf, 0.1]], np.float32), None: [float("inf"), np.float64("inf")]}
    assert repr(Action.model_validate_json(to_json(Action.of(value))).value) == repr(value)


class Relay(ParallelEnv):
    """Runner 0 leaves after a step, as runner 1 comes on for two."""

    possible_agents = (0, 1)

    def observation_space(self, agent):
        return spaces.Discrete(4)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents, self.steps = [0], 0
        return {0: 0}, {0: {"baton": True}}

    def step(self, actions):
        assert list(actions) == self.agents
        self.steps += 1
        self.agents = [1] if self.steps < 3 else []
        told = [*actions, *self.agents]
        ended = {runner: runner not in self.agents for runner in told}
        return dict.fromkeys(told, self.steps), dict(actions), ended, {}, {}


class Runner(ZooAgent):
    def __init__(self, action):
        self.action, self.seen = action, []

    def policy(self, percept):
        self.seen.append((self.now, percept.observation, *percept.info))
        return self.action

    def episode_ended(self, percept):
        self.seen.append((self.now, f"end of {percept.episode}"))


def test_agents_come_and_go_within_episodes():
    agents, run = play({"0": Runner(0), "1": Runner(3)}, ZooWorld(Relay, 2, infos=True))
    assert agents["0"].seen == [(0, 0, "baton"), (1, "end of 0"), (4, 0, "baton"), (5, "end of 1")]
    assert agents["1"].seen[:3] == [(1, 1), (2, 2), (3, "end of 0")]
    assert (run.metrics, run.steps) == ({"returns": [6, 6], "mean_return": 6}, 8)


def test_a_missing_action_takes_the_default_or_fails_the_run():
    agents = {"0": Runner(None), "1": Runner(1)}
    assert local(model_of(agents, ZooWorld(Relay, default_action=2))).metrics["returns"] == [4]
    with pytest.raises(RunFailed, match="0 did not act"):
        play(agents, ZooWorld(Relay))


def test_a_third_partys_env_has_one_history_local_and_on_actors(shared_ray):
    here = local(SPREAD, episodes=2)
    there = comity.run(SPREAD, {"episodes": 2}, placement="actors")
    assert (there.digest, there.metrics) == (here.digest, here.metrics)
    assert local(SPREAD, seed=1, episodes=2).digest != here.digest


class Sampler(ZooAgent):
    def __init__(self, space):
        self.space = space

    def on_start(self):
        self.space.seed(self.rng.getrandbits(32))

    def policy(self, percept):
        return self.space.sample()


class Sampling(comity.Model):
    def build(self):
        make = partial(simple_spread_v4.parallel_env, max_cycles=5, continuous_actions=True)
        world = ZooWorld(make, episodes=2)
        return comity.System({n: Sampler(world.action_space(n)) for n in world.agents}, world)


@pytest.mark.slow
def test_a_third_partys_env_goes_through_checkpoints():
    check_model(Sampling)


class Nim(AECEnv):
    """Two players take sticks from five. Each move costs 1, and the last stick wins 10."""

    metadata, render_mode, possible_agents = {}, None, ("a", "b")

    def observation_space(self, agent):
        return spaces.Discrete(6)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.sticks = ["a", "b"], "a", 5
        self.rewards, self._cumulative_rewards = ({"a": 0, "b": 0} for _ in range(2))
        self.terminations, self.truncations = ({"a": False, "b": False} for _ in range(2))
        self.infos = {"a": {}, "b": {}}

    def observe(self, agent):
        return self.sticks

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
            return
        self.sticks -= action
        self.agent_selection = "b" if mover == "a" else "a"
        self.rewards = {mover: -1 + 10 * (not self.sticks), self.agent_selection: 0}
        self.terminations = dict.fromkeys(self.agents, not self.sticks)


class Counter(Runner):
    def policy(self, percept):
        self.seen.append((percept.observation, percept.reward))
        return self.action

    def episode_ended(self, percept):
        self.seen.append(("end", percept.reward))


@pytest.mark.parametrize("make", [Nim, lambda: turn_based_aec_to_parallel(Nim())])
def test_in_a_turn_based_game_only_the_mover_is_asked_and_no_reward_is_lost(make):
    agents, run = play({"a": Counter(2), "b": Counter(1)}, ZooWorld(make, 2, infos=True))
    assert agents["a"].seen == [(5, 0), (2, -1), ("end", 9)] * 2
    assert agents["b"].seen == [(3, 0), ("end", -1)] * 2
    assert run.metrics["returns"] == [7, 7]


@pytest.mark.slow
def test_a_turn_based_game_goes_through_checkpoints():
    check_model(model_of({"a": Counter(2), "b": Counter(1)}, ZooWorld(Nim, 2)))


def rewarding(wrap):
    class Wrapped(Relay):
        def step(self, actions):
            seen, rewards, *rest = super().step(actions)
            return seen, {id: wrap(reward) for id, reward in rewards.items()}, *rest

    return play({"0": Runner(0), "1": Runner(3)}, ZooWorld(Wrapped))[1]


def test_a_reward_may_be_any_one_number():
    assert rewarding(lambda reward: np.float32([reward])).metrics["returns"] == [6]
    assert rewarding(lambda reward: [[reward]]).metrics["returns"] == [6]
    with pytest.raises(RunFailed, match="reward must be one number"):
        rewarding(lambda reward: np.array([reward, reward]))


@pytest.mark.parametrize("make", [TaxiEnv, partial(TasksEnv, grid=(7, 4))])
def test_the_shipped_worlds_draw_themselves_in_each_mode(make, capsys):
    drawn = {}
    for mode in (None, *make().metadata["render_modes"]):
        env = make(render_mode=mode)
        env.reset(seed=0)
        drawn[env.render_mode] = env.render()
    assert drawn[None] is drawn["human"] is None
    assert "@" in drawn["ansi"] and "*" in drawn["ansi"]
    assert capsys.readouterr().out == (drawn["ansi"] + "\n") * 2
    assert (drawn["rgb_array"].dtype, drawn["rgb_array"].shape[2]) == (np.uint8, 3)
    with pytest.raises(BadInput, match="did you mean 'ansi'"):
        make(render_mode="ansii")
