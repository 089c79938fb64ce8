"""Draws picture.png: each server's role over time, while servers crash at random."""

from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.patches import Patch

import comity

COLOURS = {"follower": "#c6dbef", "candidate": "#fdae6b", "leader": "#2171b5", "down": "#555555"}

here = Path(__file__).parent
settings = {"servers": 5, "steps": 80, "network": {"crash": 0.02, "downtime": [8, 16]}}
run = comity.run(here / "model.py", settings, placement="local")
names = [f"s{number}" for number in range(1, 6)]
figure, panel = plt.subplots(figsize=(8, 2.8), layout="constrained")
committed = dict.fromkeys(names, 0)
for step in range(run.steps):
    servers = run.at(step)
    for row, name in enumerate(names):
        role = servers[name].role if name in servers else "down"
        panel.barh(row, 1, left=step, height=0.7, color=COLOURS[role])
        if name in servers and committed[name] != (now := servers[name].committed):
            committed[name], ink = now, "white" if role == "leader" else "black"
            panel.text(step + 0.5, row, now, ha="center", va="center", size=7, color=ink)
panel.set(xlabel="step (the numbers are committed entries)", xlim=(0, run.steps))
panel.set_yticks(range(len(names)), names)
keys = [Patch(color=colour, label=role) for role, colour in COLOURS.items()]
figure.legend(handles=keys, loc="outside upper center", ncols=4, frameon=False)
figure.savefig(here / "picture.png")
