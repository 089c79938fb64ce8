"""Sharing out tasks."""

from collections import Counter
from itertools import product
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from comity.learning.teamwork import allocate


def random_worth(seed):
    return lambda agent, share: -Random(f"{seed} {agent} {share}").randint(1, 20) * bool(share)


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_two_agents_get_the_best_of_all_divisions(seed, count):
    tasks, worth = range(count), random_worth(seed)
    shares = allocate({"a": tasks, "b": tasks}, dict.fromkeys(tasks, 1), 4, worth, {})
    best = max(
        min(worth(agent, tuple(t for t in tasks if owners[t] == agent)) for agent in "ab")
        for owners in product("ab", repeat=count)
    )
    assert min(map(worth, shares, shares.values())) == best


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_shares_keep_the_teamwork_rules(seed, load):
    rng = Random(seed)
    open_to = {agent: sorted(rng.sample(range(6), rng.randint(0, 6))) for agent in "abcd"}
    held = {agent: tuple(sorted(rng.sample(range(6), 2))) for agent in "abc"}
    places = {task: rng.randint(1, 2) for task in range(6)}
    shares = allocate(open_to, places, load, random_worth(seed), held)
    given_to = Counter(task for share in shares.values() for task in share)
    assert all(given_to[task] <= places[task] for task in places)
    for agent, share in shares.items():
        assert len(set(share)) == len(share) <= load and set(share) <= set(open_to[agent])


def test_a_task_that_only_one_agent_can_take_is_not_crowded_out():
    shares = allocate({"a": [0, 1], "b": [0]}, {0: 1, 1: 1}, 1, lambda *_: 0.0, {"a": (0,)})
    assert shares == {"a": (1,), "b": (0,)}


def test_the_work_of_a_joint_choice_grows_polynomially():
    def evaluations(size):
        rng, calls = Random(size), Counter()
        places = [rng.random() for _ in range(2 * size)]

        def worth(agent, share):
            calls["worth"] += 1
            return -sum(abs(places[int(agent)] - places[size + task]) for task in share)

        everything = {str(agent): range(size) for agent in range(size)}
        allocate(everything, dict.fromkeys(range(size), 1), 2, worth, {})
        return calls["worth"]

    assert evaluations(40) <= 4**3 * evaluations(10)
