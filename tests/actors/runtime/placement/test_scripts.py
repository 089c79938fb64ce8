"""Classes that no worker can import: those of a script, and of a notebook."""

import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from shortcuts import ROOT

AUCTION = (ROOT / "examples" / "auction.py").read_text()
COMPARE = """
import comity
here = comity.run(Auction, {"lots": 3}, placement="local")
there = comity.run(Auction, {"lots": 3}, placement="packed", hosts=2)
assert here.messages > 20 and (here.digest, here.metrics) == (there.digest, there.metrics)
assert comity.trace.check(here).ok
"""


@pytest.mark.slow
def test_a_scripts_classes_work_on_ray():
    Path("script.py").write_text(f"from __future__ import annotations\n{AUCTION}{COMPARE}")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_notebooks_classes_work_on_ray_also_when_a_cell_is_run_again(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    edited = AUCTION.replace("amount: float", "amount: float\n    currency: str = 'EUR'")
    cells = [AUCTION, edited, COMPARE, "there"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, kernel_name="python3", startup_timeout=300).execute()
    (shown,) = notebook.cells[-1].outputs
    assert all(word in shown.data["text/html"] for word in ("<table>", "finished", "revenue"))
