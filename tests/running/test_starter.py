"""`comity new`, and what a new user does next."""

import subprocess
import sys
from pathlib import Path

import pytest
from shortcuts import command, local

import comity
from comity import BadInput


@pytest.mark.slow
def test_the_starters_own_tests_pass():
    made = command("new", "my market")
    assert made.returncode == 0
    assert "cd 'my market'" in made.stdout
    tested = subprocess.run(
        [sys.executable, "-P", "-m", "pytest", "-q"],
        cwd="my market",
        capture_output=True,
        text=True,
    )
    assert "3 passed" in tested.stdout, tested.stdout


def test_the_starter_runs_traces_views_and_sweeps_unchanged(shared_ray):
    folder = comity.new("market")
    run = comity.run(folder / "model.py")
    assert (run.placement, run.counts) == ("actors", {})
    assert run.digest == local("market/model.py:Market").digest
    assert comity.trace.check(run).ok
    assert comity.view(run, "page.html").read_text(encoding="utf-8").endswith("</html>")
    assert (
        command("study", "market/study.toml", "--runs=2", "--workers=0", "--out=s").returncode == 0
    )
    assert len(Path("s/results.csv").read_text().splitlines()) == 1 + 3 * 3 * 2


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("deep/job_market-2", "JobMarket2"),
        ("marché", "Marché"),
        ("worker", "MyWorker"),
        ("model", "MyModel"),
        ("none", "MyNone"),
        ("harness", "MyHarness"),
        ("2030", "My2030"),
        ("$x\"'", "X"),
        ("---", "MyModel"),
        ("x²", "MyModel"),
    ],
)
def test_any_name_gives_a_working_class(name, model):
    comity.new(name)
    assert local(f"{name}/model.py:{model}", steps=3).status == "finished"


def test_nothing_is_overwritten_or_half_written():
    Path("here").mkdir()
    Path("here/study.toml").write_text("mine")
    refused = command("new", "here")
    assert (refused.returncode, "already holds study.toml" in refused.stderr) == (2, True)
    assert [(path.name, path.read_text()) for path in Path("here").iterdir()] == [
        ("study.toml", "mine")
    ]
    with pytest.raises(BadInput, match="cannot write to"):
        comity.new("here/study.toml")
