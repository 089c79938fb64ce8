"""A script that runs its own model, with no guard, is loaded without that run."""

import subprocess
import sys
from pathlib import Path

import pytest

import comity
from comity.running.catalog import find_model

TOP = """
from __future__ import annotations
import comity, pathlib
RATE = 1
class Seller(comity.Agent):
    def on_start(self): self.send("seller", "inform")
    @comity.on("inform")
    def hear(self, message): pass
    def results(self): return {"rate": RATE}
class Market(comity.Model):
    def build(self): return comity.System({"seller": Seller()}, steps=3)
"""
AFTER = "\nnotes = pathlib.Path('notes').write_text('ran')\n"
LATER = """
import math
SIZE = math.floor(2.5)
def size(): return SIZE
class Bigger(Market):
    def metrics(self, results): return {"size": size()}
comity.run(Bigger, placement="local")
"""


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("fair", "main"):
        sys.modules.pop(name, None)


def only(*folders):
    return {path.name for path in Path().iterdir() if path.suffix != ".py"} <= {
        *folders,
        "__pycache__",
    }


@pytest.mark.slow
def test_its_run_resumes_forks_and_replays_and_the_script_does_not_go_on():
    Path("fair.py").write_text(f"{TOP}comity.start(Market, out='run').close(){AFTER}")
    subprocess.run([sys.executable, "fair.py"], check=True)
    Path("notes").unlink()
    assert comity.resume("run").status == "finished"
    assert comity.replay("run", "seller") and not comity.fork("run", out="fork").difference
    assert only("run", "fork")


@pytest.mark.parametrize("name", ["fair.py", "fair:Market", "main.py:Market"])
@pytest.mark.parametrize(
    "call",
    [
        "run = comity.run(Market)",
        "comity.study(Market, workers=0)",
        "try:\n    [comity.run(Market, seed=n) for n in range(3)]\nexcept Exception:\n    pass",
    ],
)
def test_no_kind_of_run_starts_however_the_script_is_reached(call, name):
    Path("fair.py").write_text(TOP + call + AFTER)
    Path("main.py").write_text("from fair import Market")
    assert comity.run(name, placement="local", out="run").metrics == {"rate": 1}
    assert only("run")


def test_a_model_that_is_defined_after_the_first_run_is_found():
    Path("fair.py").write_text(f"{TOP}comity.run(Market){AFTER}{LATER}")
    assert comity.run("fair.py:Bigger", placement="local", out="run").metrics == {"size": 2}
    assert only("run")


def test_rays_workers_import_it_without_its_run(shared_ray):
    here = Path.cwd()
    call = f"comity.run(Market, placement='local', out={str(here / 'own')!r})"
    Path("fair.py").write_text(f"{TOP}{call}\nopen({str(here / 'notes')!r}, 'w')")
    assert comity.run("fair.py", placement="packed", hosts=1, out="run").metrics == {"rate": 1}
    assert not comity.study("fair.py", runs=1, out="study").failures
    assert only("run", "study")


@pytest.mark.slow
def test_a_run_made_with_another_value_of_a_global_is_refused_by_that_name():
    Path("fair.py").write_text(TOP)
    kind = find_model("fair.py")
    sys.modules["fair"].RATE = 2
    comity.start(kind, out="run").close()
    with pytest.raises(comity.BadInput, match="the global RATE has changed"):
        comity.resume("run")
