"""The reward and role figures, with the published means beside those of a full study."""

from typing import Any

from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..figures import COLOURS, Gallery, plain_ticks
from ..inference import Estimate, estimate
from ..page import Block
from ..results import Results
from .mechanisms_published import STRATEGIES, published_mean

_ROLES = {"ais": "own tasks (ais)", "aic": "in charge (aic)", "aicoop": "helping (aicoop)"}
_PUBLISHED: dict[str, Any] = {"marker": "D", "mfc": "white", "ms": 6, "ls": "none", "zorder": 3}


def draw_rewards(results: Results, full: bool) -> list[Block]:
    """The paper's Figures 4 and 6."""
    blocks: list[Block] = []
    caption = "Reward against joint tasks, as in the paper's Figures 4 and 6."
    with _gallery(results).draw("mechanisms-rewards", caption, blocks, (8.4, 3.7)) as figure:
        for scenario, axes in zip((1, 2), figure.subplots(1, 2), strict=True):
            for strategy, colour in zip(STRATEGIES, COLOURS, strict=False):
                au, tct = (_ours(results, scenario, m, strategy) for m in ("au", "tct"))
                if au.mean is not None:
                    axes.errorbar(au.mean, tct.mean, tct.margin, au.margin, "o", c=colour)
                if full:
                    x, y = (published_mean(scenario, m, strategy) for m in ("au", "tct"))
                    axes.plot(x, y, c=colour, **_PUBLISHED)
                    if au.mean is not None:
                        axes.plot([x, au.mean], [y, tct.mean], ":", c=colour, lw=1)
            axes.set(title=f"Scenario {scenario}", xlabel="reward for each agent (au)")
            plain_ticks(axes)
        figure.axes[0].set_ylabel("joint tasks for each agent (tct)")
        ours = Line2D([], [], marker="o", c="#444", label="ours, with 95% intervals")
        figure.legend(handles=[*_keys(full), ours], loc="outside lower center", ncols=5)
    return blocks


def draw_roles(results: Results, full: bool) -> list[Block]:
    """The paper's Figures 5 and 7."""
    blocks: list[Block] = []
    caption = "Reward by role, as in the paper's Figures 5 and 7. The bars are ours."
    with _gallery(results).draw("mechanisms-roles", caption, blocks, (8.4, 3.5)) as figure:
        for scenario, axes in zip((1, 2), figure.subplots(1, 2, sharey=True), strict=True):
            for shift, strategy in enumerate(STRATEGIES):
                for place, role in enumerate(_ROLES):
                    x, ours = place + (shift - 1) * 0.27, _ours(results, scenario, role, strategy)
                    if ours.mean is not None:
                        axes.bar(x, ours.mean, 0.25, yerr=ours.margin, color=COLOURS[shift])
                    if full:
                        theirs = published_mean(scenario, role, strategy)
                        axes.plot(x, theirs, c="#444", **_PUBLISHED)
            axes.set_xticks(range(len(_ROLES)), list(_ROLES.values()))
            axes.set_title(f"Scenario {scenario}")
            axes.grid(False, axis="x")
            plain_ticks(axes, "y")
        figure.axes[0].set_ylabel("reward for each agent")
        figure.legend(handles=_keys(full), loc="outside lower center", ncols=4)
    return blocks


def _gallery(results: Results) -> Gallery:
    return Gallery(results.folder / "figures")


def _ours(results: Results, scenario: int, metric: str, strategy: str) -> Estimate:
    return estimate(results.sample(metric, {"scenario": scenario, "strategy": strategy}))


def _keys(full: bool) -> list[Patch | Line2D]:
    colours = [Patch(color=c, label=name) for name, c in zip(STRATEGIES, COLOURS, strict=False)]
    published = [Line2D([], [], c="#444", label="published", **_PUBLISHED)] if full else []
    return [*colours, *published]
