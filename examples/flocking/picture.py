"""Draws picture.png: the birds at the start and at the end of one run."""

from pathlib import Path

import matplotlib.pyplot as plt

import comity

here = Path(__file__).parent
run = comity.run(here / "model.py", placement="local")
figure, panels = plt.subplots(1, 2, figsize=(8, 4.2), layout="constrained")
for panel, step in zip(panels, (0, run.steps - 1), strict=True):
    birds = [(*bird.position, *bird.heading) for bird in run.at(step).values()]
    panel.quiver(*zip(*birds, strict=True), color="tab:blue", scale=28, width=0.005)
    panel.set(title=f"step {step}", xlim=(0, 100), ylim=(0, 100), aspect=1, xticks=[], yticks=[])
figure.savefig(here / "picture.png")
