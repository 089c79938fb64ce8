"""A study's results come from one model, one set of data and seeds alone."""

import importlib
import math
import subprocess
import sys
from pathlib import Path

import pytest

import comity

SHOP = """
import comity, pathlib, numpy, pyarrow.parquet
{top}
class Till(comity.Agent):
    def __init__(self, demand): self.demand = demand
    def results(self): return {{"demand": {result}}}
class Shop(comity.Model):
    def build(self): return comity.System({{"till": Till({built})}}, steps=3)
"""
HANDLER = """
class Till(Till):
    def on_start(self): self.send("till", "inform")
    @comity.on("inform")
    def hear(self, message): pass
"""
UNCHECKED = {"check_slips": False}


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path.cwd()), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in ("shop", "rates"):
        sys.modules.pop(name, None)


def shop(top="", built="1", result="self.demand"):
    Path("shop.py").write_text(SHOP.format(top=top, built=built, result=result))
    importlib.invalidate_caches()
    return "shop.py"


def study(model, runs=1, settings=UNCHECKED, **options):
    options = {"workers": 0, "out": "out", "metrics": ["messages"]} | options
    return comity.study(model, runs=runs, settings=settings, **options)


def write_data(value):
    import pyarrow.parquet

    Path("demand.csv").write_text(str(value))
    pyarrow.parquet.write_table(pyarrow.table({"n": [value]}), "demand.parquet")


@pytest.mark.slow
@pytest.mark.parametrize(
    "reading",
    [
        {"built": "pathlib.Path('demand.csv').read_text()"},
        {"built": "float(numpy.loadtxt('demand.csv'))"},
        {"built": "pyarrow.parquet.read_table('demand.parquet')['n'][0].as_py()"},
        {"top": "DATA = [pathlib.Path('demand.csv').read_text()]", "built": "DATA[0]"},
    ],
)
def test_changed_data_stops_a_study_and_a_resume(reading):
    write_data(10)
    model = shop(**reading)
    study(model)
    comity.start(model, out="run").close()
    write_data(50)
    with pytest.raises(comity.BadInput, match=r"what differs: demand\."):
        study(model, runs=2)
    with pytest.raises(comity.BadInput, match=r"demand\.\w+ has changed"):
        comity.resume("run")
    write_data(10)
    assert len(study(model, runs=2).table) == 2 and comity.resume("run").status == "finished"


def test_results_are_stored_under_the_code_that_gave_them():
    shop(built="1")
    loaded = importlib.import_module("shop").Shop
    shop(built="200")
    assert study(loaded).sample("demand") == [1]
    reloaded = importlib.reload(sys.modules["shop"]).Shop
    with pytest.raises(comity.BadInput, match="what differs: code"):
        study(reloaded, runs=2)
    with pytest.raises(comity.BadInput, match="from before shop was edited"):
        study(loaded, runs=2)


def test_a_module_that_was_edited_before_comity_saw_it_is_refused():
    Path("rates.py").write_text("RATE = 1")
    shop(top="import rates", built="rates.RATE")
    importlib.import_module("rates")
    Path("rates.py").write_text("RATE = 20")
    with pytest.raises(comity.BadInput, match=r"rates\.py was edited after it was imported"):
        study(importlib.import_module("shop").Shop)


def test_a_module_in_another_folder_is_part_of_the_code(tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("library")
    sys.path.append(str(elsewhere))
    (elsewhere / "rates.py").write_text("RATE = 1")
    model = shop(top="import rates", built="rates.RATE")
    study(model)
    (elsewhere / "rates.py").write_text("RATE = 20")
    with pytest.raises(comity.BadInput, match="what differs: code"):
        study(model, runs=2)


@pytest.mark.slow
def test_classes_that_are_in_no_file_are_hashed_too():
    def session(runs, rate, cached):
        top = f"import functools\nRATES = [{rate}]\n@functools.cache\ndef rate(): return {cached}"
        source = SHOP.format(top=top, built="rate()", result="self.demand") + HANDLER
        for more in (0, 1):  # a run must leave the hash as it was
            source += f"comity.study(Shop, runs={runs + more}, workers=0, out='out')\n"
        return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True).stderr

    assert session(1, 1, "RATES[0]") == session(2, 1, "RATES[0]") == ""
    assert "what differs: code" in session(4, 1, "-RATES[0]")
    assert "what differs: code" in session(4, 2, "RATES[0]")


def test_how_a_study_is_operated_is_no_part_of_what_it_is():
    study(shop())
    assert len(study("shop.py", 2, UNCHECKED | {"handler_timeout": 5}).table) == 2


@pytest.mark.slow
def test_a_run_that_comes_out_otherwise_in_a_fresh_process_fails_the_study_every_time():
    model = shop(result="''.join(set('abcdefghijklmnop'))")
    for _ in range(2):
        with pytest.raises(comity.RunFailed, match=r"run 1 .* fresh process: demand was"):
            study(model, runs=2, settings={})
    assert not Path("out/results.csv").exists()


@pytest.mark.slow
def test_no_run_is_added_to_runs_that_the_model_no_longer_gives():
    write_data(10)
    model = shop(result="pathlib.Path('demand.csv').read_text()")
    study(model)
    write_data(50)
    with pytest.raises(comity.RunFailed, match="none was added"):
        study(model, runs=2, settings={})
    assert study(model).sample("demand") == ["10"]


@pytest.mark.parametrize("seeds", ["paired", "independent"])
@pytest.mark.parametrize("odd", ["inf", "nan"])
def test_infinite_and_nan_results_count_in_their_means(odd, seeds):
    model = shop(result=f"float('{odd}') if self.rng.random() < 0.5 else 1.0")
    grid = {"max_rounds": [7, 8, 9]}
    results = study(model, runs=9, grid=grid, metrics=["demand"], seeds=seeds)
    spoilt = sum(not math.isfinite(value) for value in results.table["demand"].to_pylist())
    assert 0 < spoilt < 27
    assert {(row["n"], str(row["mean"])) for row in results.summary().to_pylist()} == {(9, odd)}
    assert f"{spoilt} of the 27 values of demand are infinite or NaN" in results.report.read_text()
