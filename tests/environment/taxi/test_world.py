import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shortcuts import local, rows

import comity
from comity.environment.taxi.maze import STANDARD, Maze
from comity.environment.taxi.world import ACTIONS, Rules, TaxiWorld

R, G, Y, B = (0, 0), (0, 4), (4, 0), (4, 3)


def world_of(cells, passengers, **options):
    starts = {f"taxi-{number}": cell for number, cell in enumerate(cells)}
    rules = Rules(Maze(STANDARD), passengers.split(), len(cells))
    world = TaxiWorld(rules, starts, 1, 100, 100, **options)
    world.rng = Random(0)
    world.start()
    return world


def test_the_standard_map():
    maze = Maze(STANDARD)
    assert (maze.height, maze.width) == (5, 5)
    assert maze.sites == {"R": R, "G": G, "Y": Y, "B": B}
    assert maze.walls == [(0, 1), (1, 1), (3, 0), (3, 2), (4, 0), (4, 2)]
    assert [maze.distances(R)[site] for site in (G, Y, B)] == [8, 4, 7]


LINES = STANDARD.splitlines()
FRAMED = [f"|{line:<9}|" for line in LINES]


@pytest.mark.parametrize(
    "text",
    [
        "\r\n".join(LINES) + "\r\n",
        "\n\n" + "\n\n".join(LINES) + "\n  \n",
        "\n".join(f"\t  {line}   " for line in LINES),
        "\n".join(line.strip() for line in LINES),
        STANDARD.replace(" ", ""),
        STANDARD.replace(" ", "\N{NO-BREAK SPACE}"),
        STANDARD.replace(":", " : ").replace("|", " | "),
        STANDARD.replace(" ", "."),
        "\\n".join(LINES),
        "\ufeff" + STANDARD,
        "\n".join(FRAMED),
        "\n".join(["+---------+", *FRAMED, "+---------+"]),
    ],
)
def test_a_map_reads_the_same_however_it_is_typed(text):
    assert vars(Maze(text)) == vars(Maze(STANDARD))


def test_a_map_may_be_a_list_of_rows():
    assert comity.models()["cvi"](maze=LINES).maze == STANDARD


def test_a_map_of_one_column_keeps_its_blank_cells():
    assert Maze("\nA\n \n\nB\n").sites == {"A": (0, 0), "B": (3, 0)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ("+--+", "empty"),
        ("A: :B\n : ", "row 1 has 2 cells, and row 0 has 3"),
        ("A: :A", "the site A is on the map twice"),
        ("A:#:B", "row 0 has '#'"),
        ("maze.txt", "give the map itself"),
        ("+-+-+\n|A: |\n+-+ +\n| :B|\n+-+-+", "walls run only north to south"),
        ("A . B", "row 0 has 'A . B'"),
        (":" * 10_000, "limit of 10,000 cells"),
    ],
)
def test_a_bad_map_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        Maze(text)


@pytest.mark.parametrize(
    ("cell", "move", "after"),
    [
        ((2, 2), "N", (1, 2)),
        ((2, 2), "E", (2, 3)),
        ((2, 2), "S", (3, 2)),
        ((2, 2), "W", (2, 1)),
        ((0, 1), "E", (0, 1)),
        ((0, 2), "W", (0, 2)),
        (R, "N", R),
        (G, "E", G),
        (R, None, R),
    ],
)
def test_a_move_costs_one_even_into_a_wall(cell, move, after):
    world = world_of([cell], "RG")
    assert world.play([move]) == [-1]
    assert world.observation(0) == (*after, 0)


def test_pick_and_put_serve_the_lowest_numbered_passenger_that_they_can():
    world = world_of([R], "GY RY RB RY")
    assert [world.play(["pick"]) for _ in range(4)] == [[-1], [-1], [-1], [-10]]
    assert world.statuses == (0, 1, 1, 1)
    assert world.play(["put"]) == [-10]
    world.cells[0] = Y
    assert world.play(["put"]) == [20]
    assert world.statuses == (0, -1, 1, 1)


def test_actions_apply_in_taxi_order():
    world = world_of([R, R], "RY")
    assert world.play(["pick", "pick"]) == [-1, -10]
    world.cells = [Y, Y]
    assert world.play([None, "put"]) == [-1, -10]


@pytest.mark.parametrize(
    ("statuses", "parked"),
    [
        ((0, 0, 0), [False, False]),
        ((-1, 0, 0), [True, False]),
        ((-1, 1, 0), [False, False]),
        ((-1, -2, 0), [False, False]),
        ((-1, -2, 2), [True, False]),
        ((-1, -2, -2), [True, True]),
    ],
)
def test_an_empty_taxi_that_has_delivered_parks_unless_all_would_while_one_waits(statuses, parked):
    assert world_of([R, R], "RY RY RY").rules.parked(statuses) == parked


def test_a_parked_taxi_does_nothing_and_earns_nothing():
    world = world_of([R, G], "RY GB")
    world.play(["pick", "pick"])
    world.cells[0] = Y
    assert world.play(["put", "S"]) == [20, -1]
    assert world.play(["N", "S"]) == [0, -1]
    assert world.snapshot() == {
        "episode": 0,
        "taxis": {"taxi-0": Y, "taxi-1": (2, 4)},
        "passengers": (-1, 2),
        "parked": [True, False],
    }


@given(st.lists(st.lists(st.sampled_from(ACTIONS), min_size=2, max_size=2), max_size=60))
def test_a_passenger_only_moves_on_and_someone_can_always_act(steps):
    world = TaxiWorld(
        Rules(Maze("A:B"), ["AB", "BA", "AB"], 2), {"a": (0, 0), "b": (0, 1)}, 1, 100, 100
    )
    world.start()
    for actions in steps:
        before = world.statuses
        world.play(actions)
        for was, now in zip(before, world.statuses, strict=True):
            assert now == was or (was == 0 and now > 0) or (was > 0 and now == -was)
        assert world.solved() or not (world.parked(0) and world.parked(1))


def test_moves_slip_at_the_set_rate_and_picks_never():
    world, stayed = world_of([R], "RG", slip=0.25), 0
    for _ in range(2000):
        world.reset()
        assert world.play(["pick"]) == world.play(["S"]) == [-1]
        assert world.statuses == (1,)
        stayed += world.cells == [R]
    assert stayed / 2000 == pytest.approx(0.25, abs=0.03)  # three standard errors


def starts_of(run):
    first = {}
    for (state,) in rows(run, "state", table="world"):
        snapshot = json.loads(state)
        first.setdefault(snapshot["episode"], list(snapshot["taxis"].values()))
    return list(first.values())


def test_random_starts_follow_from_the_seed_alone():
    world = {"random_starts": True, "episodes": 8, "episode_cap": 30}
    run = local("cvi", **world)
    starts = starts_of(run)
    assert len(set(map(str, starts))) == 9
    assert starts_of(local("cvi", learner="planning", slip=0.3, **world)) == starts
    assert starts_of(local("cvi", seed=1, **world)) != starts
    last = local("cvi", taxis=starts[-1], episodes=0, greedy_cap=1)
    assert run.metrics["optimal_steps"] == last.metrics["optimal_steps"]


def test_random_starts_avoid_cells_that_are_walled_off():
    walled = {"maze": "A:B| ", "taxis": [[0, 0]], "passengers": [["A", "B"]]}
    starts = starts_of(local("cvi", random_starts=True, episodes=20, **walled))
    assert {column for [[_, column]] in starts} == {0, 1}


def test_episodes_stop_at_their_caps():
    metrics = local("cvi", episodes=2, episode_cap=7, greedy_cap=5).metrics
    assert metrics["episode_steps"] == [7, 7]
    assert metrics["greedy_steps"] is None
