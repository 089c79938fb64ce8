from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shortcuts import local

from comity.environment.taxi.maze import STANDARD, Maze
from comity.environment.taxi.planner import best_plan
from comity.environment.taxi.world import ACTIONS, Rules

# Taxis, passengers as origin and destination, and the optimum by two other searches.
OPTIMA = [
    ([(0, 3), (0, 4)], "BY YB", 16),
    ([(3, 2), (2, 2)], "RY RG", 15),
    ([(4, 1), (0, 2)], "GB YB", 14),
    ([(3, 4), (4, 0)], "GR RG", 14),
    ([(3, 1), (0, 2)], "BG BY", 14),
    ([(1, 3), (3, 1)], "GY RY", 12),
    ([(4, 3), (3, 2)], "BY YB", 14),
    ([(4, 1), (1, 0)], "YB RG", 14),
    ([(2, 4), (3, 4)], "BG BY", 12),
    ([(1, 4), (1, 1)], "GR RB", 11),
    ([(1, 3), (0, 0)], "GY GY", 14),
    ([(2, 0), (1, 2)], "GY YB BG", 18),
    ([(0, 3), (3, 3)], "BG RB YB", 21),
    ([(0, 4), (4, 2)], "GY BG BR", 20),
    ([(2, 3), (1, 0)], "RB GR GY", 19),
    ([(0, 1), (2, 1), (4, 3)], "RG YG", 13),
    ([(3, 1), (1, 0), (3, 2)], "BG GR", 15),
    ([(1, 3), (1, 1), (2, 1)], "BR YR", 12),
    ([(0, 1), (2, 3), (3, 1)], "RB YR", 10),
    ([(4, 0), (0, 3), (2, 2)], "BY GY RY", 12),
    ([(4, 1), (1, 3), (2, 4)], "GY RG GB", 15),
]


@pytest.mark.parametrize(("taxis", "passengers", "steps"), OPTIMA)
def test_known_optima(taxis, passengers, steps):
    maze = Maze(STANDARD)
    plan = best_plan(Rules(maze, passengers.split(), len(taxis)), taxis)
    assert len(plan) == steps
    for before, after in pairwise([taxis, *plan]):
        for cell, following in zip(before, after, strict=True):
            assert following in (cell, *maze.exits[cell].values())


def breadth_first(rules, starts):
    frontier = {(tuple(starts), (0,) * len(rules.origins))}
    seen, steps = set(frontier), 0
    while all(max(statuses) >= 0 for _, statuses in frontier):
        following = set()
        for cells, statuses in frontier:
            for actions in product(*[[None] if p else ACTIONS for p in rules.parked(statuses)]):
                moved, now = list(cells), statuses
                for taxi, action in enumerate(actions):
                    moved[taxi], now, _ = rules.act(taxi, moved[taxi], now, action)
                following.add((tuple(moved), now))
        frontier = following - seen
        seen |= frontier
        steps += 1
    return steps


@given(
    st.sampled_from(["A: :B\n :C: ", "A|B: \n : |C", "A:B:C\n | : "]),
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), min_size=1, max_size=2),
    st.lists(st.sampled_from(["AB", "BA", "AC", "CA", "BC", "CB"]), min_size=1, max_size=3),
)
def test_it_agrees_with_breadth_first_search(text, taxis, passengers):
    rules = Rules(Maze(text), passengers, len(taxis))
    assert len(best_plan(rules, taxis)) == breadth_first(rules, taxis)


def test_four_taxis_share_four_passengers():
    rules = Rules(Maze("A:B: : : :C:D"), ["AB", "BA", "CD", "DC"], 4)
    assert len(best_plan(rules, [(0, 0), (0, 1), (0, 5), (0, 6)])) == 3


def test_past_its_size_limit_the_optimum_is_null():
    run = local("cvi", episodes=0, greedy_cap=1, passengers=[["R", "G"]] * 5)
    assert run.metrics["optimal_steps"] is None
