"""Which files are a model's own, and that a run uses them as they are now."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from shortcuts import ROOT, command, local

import comity

MODEL = """
import comity
{top}

class Teller(comity.Agent):
    def results(self):
        {inside}
        return {{"rate": RATE}}

class Bank(comity.Model):
    def build(self):
        return comity.System({{"teller": Teller()}}, steps=9)
"""


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def bank(top="", inside=""):
    return MODEL.format(top=top, inside=inside)


@pytest.mark.parametrize(
    ("model", "files", "edited"),
    [
        ("bank.py", {"bank.py": bank(top="from rates import RATE")}, "rates.py"),
        ("bank.py", {"bank.py": bank(inside="from rates import RATE")}, "rates.py"),
        ("bank.py", {"bank.py": bank(top="from books.rates import *")}, "books/rates.py"),
        (
            "city.bank:Bank",
            {"city/__init__.py": "", "city/bank.py": bank(top="from .rates import RATE")},
            "city/rates.py",
        ),
        ("town.bank:Bank", {"town/bank.py": bank(top="from tolls import RATE")}, "tolls.py"),
    ],
)
def test_an_edit_to_any_file_that_the_model_imports_stops_a_resume(model, files, edited):
    write({**files, edited: "RATE = 1"})
    with comity.start(model, out="run") as simulation:
        simulation.step(2)
    write({edited: "RATE = 20"})
    with pytest.raises(comity.BadInput, match="has changed"):
        comity.resume("run")
    write({edited: "RATE = 1", "unused.py": ""})
    assert comity.resume("run").metrics == {"rate": 1}


@pytest.mark.parametrize("where", ["top", "inside"])
def test_a_model_gets_its_own_siblings_as_they_are_now(where):
    source = bank(**{where: "from rates import RATE"})
    write({"a/bank.py": source, "a/rates.py": "RATE = 1"})
    write({"b/fund.py": source, "b/rates.py": "RATE = 2"})
    assert [local(name).metrics["rate"] for name in ("a/bank.py", "b/fund.py")] == [1, 2]
    write({"b/rates.py": "RATE = 30"})
    assert [local(name).metrics["rate"] for name in ("b/fund.py", "a/bank.py")] == [30, 1]


@pytest.mark.slow
def test_a_scripts_run_resumes_after_its_project_has_moved():
    main = "if __name__ == '__main__':\n    with comity.start(Bank, out='run') as s: s.step(2)"
    write({"old/script.py": bank(top="from rates import RATE") + main, "old/rates.py": "RATE = 4"})
    subprocess.run([sys.executable, "script.py"], cwd="old", check=True)
    Path("old").rename("new")
    with pytest.raises(comity.BadInput, match=r"script\.py.*--model"):
        comity.resume("new/run")
    with pytest.raises(comity.BadInput, match="not of cvi"):
        comity.resume("new/run", model="cvi")
    done = command("resume", "new/run", "--model", "new/script.py")
    assert done.returncode == 0, done.stderr
    assert comity.load("new/run").metrics == {"rate": 4}


@pytest.mark.slow
def test_only_comitys_code_that_can_change_a_history_is_hashed():
    shutil.copytree(ROOT, "copy/comity", ignore=shutil.ignore_patterns(".*", "tests", "docs"))

    def hash_after_editing(*files):
        for file in files:
            with Path("copy/comity", file).open("a") as source:
                source.write("\nEDITED = True\n")
        code = "import comity.actors.runtime.versions as v; print(v.fingerprint())"
        return subprocess.check_output([sys.executable, "-c", code], cwd="copy")

    before = hash_after_editing()
    around = ("tracing/viewer/server.py", "cli/run.py", "studies/report.py")
    assert hash_after_editing(*around, "protocol/acl/writing.py") == before
    assert hash_after_editing("actors/runtime/clock.py") != before
