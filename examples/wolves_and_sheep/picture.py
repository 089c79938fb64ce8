"""Draws picture.png: the numbers of sheep and wolves in one run."""

from pathlib import Path

import comity

here = Path(__file__).parent
run = comity.run(here / "model.py", placement="local", trace=False)
numbers = run.table("metrics").to_pandas().pivot(index="step", columns="metric", values="value")
axes = numbers.plot(figsize=(8, 4), ylabel="animals", ylim=0)
axes.legend(["sheep", "wolves"])
axes.figure.savefig(here / "picture.png", bbox_inches="tight")
