"""Draws picture.png: each robot's first choice of task, and the one that it ends with."""

from collections import Counter
from pathlib import Path

import matplotlib.pyplot as plt

import comity

here = Path(__file__).parent
with comity.start(here / "model.py") as simulation:
    robots = simulation.agents
    starts = {name: robot.position for name, robot in robots.items()}
    sites = {task: site for robot in robots.values() for task, site in robot.sites.items()}
    first = {name: max(r.scores, key=r.scores.get, default=None) for name, r in robots.items()}
    simulation.run()
    last = {name: robot.task for name, robot in simulation.agents.items()}

figure, panels = plt.subplots(1, 2, figsize=(8, 4.5), layout="constrained")
titles = ("first bids, with conflicts in red", "the allocation at the end")
for panel, tasks, title in zip(panels, (first, last), titles, strict=True):
    claims = Counter(tasks.values())
    for name, task in tasks.items():
        if task is not None:
            colour = "tab:red" if claims[task] > 1 else "tab:gray"
            panel.plot(*zip(starts[name], sites[task], strict=True), color=colour, zorder=0)
    panel.scatter(*zip(*starts.values(), strict=True), s=16, label="a robot's start")
    panel.scatter(*zip(*sites.values(), strict=True), s=16, marker="s", c="black", label="a task")
    panel.set(title=title, aspect=1, xticks=[], yticks=[])
figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=2)
figure.savefig(here / "picture.png")
