"""Draws picture.png: stores in doubt, while the coordinator is down."""

from pathlib import Path

import matplotlib.pyplot as plt

import comity

here = Path(__file__).parent
network = {"delay": 1, "crashes": [["coordinator", 13, 30]]}
run = comity.run(here / "model.py", {"network": network, "steps": 50}, placement="local")
points = [row for row in run.table("metrics").to_pylist() if row["metric"] == "in_doubt"]
figure, panel = plt.subplots(figsize=(8, 2.6), layout="constrained")
panel.axvspan(13, 30, color="0.9", label="the coordinator is down")
panel.step([row["step"] for row in points], [row["value"] for row in points], where="post")
panel.set(xlabel="step", ylabel="stores in doubt", yticks=range(4), xlim=(0, 49))
figure.legend(loc="outside upper center", frameon=False)
figure.savefig(here / "picture.png")
