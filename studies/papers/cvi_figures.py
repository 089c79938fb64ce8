"""The CvI study's figures."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...actors.cvi.model import CvI
from ...environment.taxi.maze import Maze
from ...environment.taxi.planner import best_plan
from ...environment.taxi.routes import Route, route_from_text
from ...environment.taxi.world import Rules
from ..figures import COLOURS, Gallery, along, bands, intervals, legend, plain_ticks
from ..inference import estimate
from ..page import Block
from .cvi_cases import CASES, COLLECTIVE, HIGHEST, INDIVIDUAL, KAPPAS, Reading

_REWARD = "cumulative_reward.curve"
_CURVES = (
    ("steps", "episode_steps", KAPPAS, "steps in the episode", "by kappa, as in Figure 2"),
    ("reward-by-kappa", _REWARD, KAPPAS, "cumulative reward", "by kappa, as in Figure 3"),
    (
        "reward-by-baseline",
        _REWARD,
        (HIGHEST, INDIVIDUAL, COLLECTIVE),
        "cumulative reward",
        "against the baselines, as in Figure 4",
    ),
)


def draw_learning(readings: Sequence[Reading]) -> list[Block]:
    """Steps and cumulative reward over the episodes."""
    blocks: list[Block] = []
    colours = dict(zip(CASES, COLOURS, strict=False))
    for name, curve, cases, quantity, what in _CURVES:
        caption = f"Mean {quantity} {what} of the paper."
        with _gallery(readings).draw(f"cvi-{name}", caption, blocks, (8.4, 3.2)) as figure:
            panels = figure.subplots(1, len(readings), sharey=True, squeeze=False)[0]
            for reading, axes in zip(readings, panels, strict=True):
                lines = {case: along(reading.curves(curve, case)) for case in cases}
                bands(axes, lines, colours=[colours[case] for case in cases])
                axes.set(title=f"{reading.name} reading", xlabel="episode")
            if curve == "episode_steps" and panels[0].lines:
                panels[0].set_yscale("log")
                panels[0].set_ylim(bottom=10)
                plain_ticks(panels[0])
            panels[0].set_ylabel(quantity)
            legend(figure, panels[0])
    return blocks


def draw_share_alone(readings: Sequence[Reading]) -> list[Block]:
    """How often a taxi decides without asking."""
    blocks: list[Block] = []
    caption = "The share of a taxi's decisions that it takes without asking the collective."
    with _gallery(readings).draw("cvi-alone", caption, blocks, (8.4, 2.1)) as figure:
        panels = figure.subplots(1, len(readings), sharex=True, squeeze=False)[0]
        for reading, axes in zip(readings, panels, strict=True):
            intervals(axes, [(k, estimate(reading.sample("share_alone", k))) for k in KAPPAS])
            axes.set(title=f"{reading.name} reading", xlabel="share taken alone")
    return blocks


def draw_routes(readings: Sequence[Reading]) -> list[Block]:
    """The final routes of one run of each team, beside the planner's."""
    blocks: list[Block] = []
    for reading in readings:
        design = reading.results.design
        model = design.model(0)
        assert isinstance(model, CvI)
        maze = Maze(model.maze)
        best = best_plan(Rules(maze, model.passengers, len(model.taxis)), model.taxis)
        routes = {f"optimum: {len(best)} steps": [model.taxis, *best]} if best else {}
        for case in CASES:
            if plans := reading.plan_by_run(case):
                run = sorted(plans, key=plans.__getitem__)[len(plans) // 2]
                length = "unfinished" if plans[run] == inf else f"{plans[run]} steps"
                text = reading.results.table["greedy_route"][run].as_py()
                routes[f"{case}: {length}\nrun {run}"] = route_from_text(text)
        trips = " and from ".join(f"{origin} to {goal}" for origin, goal in model.passengers)
        caption = (
            f"Final routes under the {reading.name} reading, as in Figure 5 of the paper: for "
            f"each team, the run with the median plan. Passengers go from {trips}."
        )
        name = f"cvi-routes-{reading.name}"
        with _gallery(readings).draw(name, caption, blocks, (8.4, 5.2)) as figure:
            panels = figure.subplots(2, 4).flatten()
            for axes in panels:
                axes.set_axis_off()
            for axes, (title, route) in zip(panels, routes.items(), strict=False):
                _draw_maze(axes, maze)
                _draw_route(axes, route)
                axes.set_title(title)
            keys = [
                Line2D([], [], c=colour, marker="o", label=f"taxi-{taxi}, from the dot")
                for taxi, colour in enumerate(COLOURS[: len(model.taxis)])
            ]
            panels[-1].legend(handles=keys, loc="center")
    return blocks


def _gallery(readings: Sequence[Reading]) -> Gallery:
    return Gallery(readings[0].results.folder / "figures")


def _draw_maze(axes: Axes, maze: Maze) -> None:
    right, bottom = maze.width - 0.5, maze.height - 0.5
    axes.hlines([row - 0.5 for row in range(maze.height)], -0.5, right, "#e4e4e4", lw=0.8)
    axes.vlines([column - 0.5 for column in range(maze.width)], -0.5, bottom, "#e4e4e4", lw=0.8)
    axes.plot([-0.5, right, right, -0.5, -0.5], [-0.5, -0.5, bottom, bottom, -0.5], c="#333")
    for row, column in maze.walls:
        axes.plot([column + 0.5] * 2, [row - 0.5, row + 0.5], c="#333", lw=2)
    for site, (row, column) in maze.sites.items():
        axes.text(column - 0.43, row + 0.44, site, size=8, weight="bold", color="#333")
    axes.set(xlim=(-0.6, right + 0.1), ylim=(bottom + 0.1, -0.6), aspect="equal")


def _draw_route(axes: Axes, route: Route) -> None:
    taxis = len(route[0])
    for taxi, cells in enumerate(zip(*route, strict=True)):
        # Each taxi keeps to a lane of its own, and drifts in it so that a way back shows.
        colour, lane = COLOURS[taxi % len(COLOURS)], (taxi + 0.5) / taxis - 0.5
        visited = [cells[0], *(after for before, after in pairwise(cells) if after != before)]
        shifts = [0.6 * lane + 0.4 / taxis * (n / len(visited) - 0.5) for n in range(len(visited))]
        points = [(c + shift, r + shift) for (r, c), shift in zip(visited, shifts, strict=True)]
        axes.plot(*zip(*points, strict=True), c=colour, lw=1.3, marker="o", ms=5, markevery=[0])
        if len(points) > 1:
            arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", points[-1], points[-2], arrowprops=arrow)
