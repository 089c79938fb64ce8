"""The lazily walked trail, against walking a step at a time."""

import json
import pickle
from collections import Counter
from itertools import pairwise
from random import Random

from hypothesis import given
from hypothesis import strategies as st
from shortcuts import local, rows

from comity.environment.tasks.trail import Board
from comity.environment.tasks.walker import FREE, HELPING, Walker


def towards(at, goal):
    dx, dy = goal[0] - at[0], goal[1] - at[1]
    if abs(dx) >= abs(dy):
        return at[0] + (dx > 0) - (dx < 0), at[1]
    return at[0], at[1] + (dy > 0) - (dy < 0)


def specific_tasks(grid, rng, at):
    while True:
        if (goal := grid.places[rng.choices(grid.cells)[0]]) != at:
            yield (at := goal)


@given(st.integers(1, 7), st.integers(2, 7), st.integers(0, 999), st.sampled_from([0, 0.05, 0.4]))
def test_a_walker_is_where_single_steps_would_take_it(width, height, seed, interruptions):
    grid, rng, events = Board(width, height), Random(seed), Random(seed + 1)
    walker, places = Walker("w", grid, Random(seed), now=7), grid.places
    at = places[rng.choice(grid.cells)]
    goals = specific_tasks(grid, rng, at)
    goal, errand, earned = next(goals), None, 0
    for now in range(7, 400):
        if errand is not None and events.random() < 0.3:
            errand = None
            walker.go_on(now)
        opening = earned
        if errand is None and at == goal:
            goal, earned = next(goals), earned + 2
        cell, next_task, total = walker.state(now, price=2)
        assert (places[cell], places[next_task], total) == (at, goal, opening)
        if errand is None and events.random() < interruptions:
            walker.stop(now, HELPING, destination := events.choice(grid.cells))
            errand = places[destination]
        at = towards(at, errand or goal)
        if walker.role == FREE:
            reading, wanted = now + 1 - walker.lag, {events.choice(grid.cells)}
            walker.trail.reach(reading + 1)
            found = walker.trail.first_among(wanted, reading, reading + 1)
            assert (found == reading) == (at == places[wanted.pop()])


def test_a_large_grid_holds_only_the_places_that_were_asked_for():
    grid = pickle.loads(pickle.dumps(Board(300, 200)))
    assert grid.places[grid.cells[-1]] == (299, 199)
    assert len(grid.places) == 1


def test_specific_tasks_are_uniform_over_the_other_cells():
    trail = Walker("w", Board(2, 2), Random(0), 0).trail
    trail.reach(16_000)
    hops = Counter(pairwise(trail.cells[goal] for goal in trail.goals))
    assert len(hops) == 12
    assert all(start != end for start, end in hops)
    assert max(hops.values()) < 1.2 * min(hops.values())


def test_snapshots_give_the_cells_of_the_steps_passed_over():
    def cells(**settings):
        changes = [{"step": 200, "agents": 7}, {"step": 400, "agents": 4}]
        run, seen = local("mechanisms", steps=800, changes=changes, **settings), {}
        for step, text in rows(run, "step", "state", table="world"):
            state = json.loads(text)
            for name, (at, _, _) in state["agents"].items():
                for back, cell in enumerate([at, *reversed(state["passed"][name])]):
                    seen[name, step - back] = cell
        return seen, run.table("world").num_rows

    (lazy, few), (stepped, many) = cells(), cells(skip_idle_steps=False)
    assert few < many / 3
    assert lazy.items() <= stepped.items()
    assert all(("agent-0", step) in lazy for step in range(max(step for _, step in lazy)))
