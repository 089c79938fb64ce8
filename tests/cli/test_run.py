"""`comity run` and `comity models`."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shortcuts import COMMAND, command, local

import comity
from comity.running.runfile import parse_assignments

# Reports the exit status, and whether Ray had been imported by then.
WATCHED = """
import sys
from comity.cli.main import main
try:
    main()
except SystemExit as exit:
    print(exit.code, "ray" in sys.modules)
"""


def watched(*words):
    return subprocess.run([sys.executable, "-c", WATCHED, *words], capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["mechanism"], "did you mean 'mechanisms'"),
        (["cvi", "--set", "kapa=1"], "did you mean 'kappa'"),
        (["cvi", "--set", "kappa=-1"], "kappa = -1: input should be greater than or equal to 0"),
        (["cvi", "--set", "reading=papr"], "did you mean 'paper'"),
        (["mechanisms", "--set", "helpers=7"], "at least 8 agents, and there are 5"),
        (["mechanisms", "--set", "helpers=0"], "helpers = 0"),
        (["cvi", "--set", "taxis=[[5, 0]]"], "[5, 0] is off the map"),
        (["cvi", "--set", "maze=B:Y|G", "--set", "taxis=[[0,0]]"], "site G is unreachable"),
        (["cvi", "--set", "taxis=[[0, 0]"], "is not a TOML value"),
        (["cvi", "--set", "taxis=3"], "should be a list"),
        (["cvi", "--set", "kappa"], "KEY=VALUE"),
        (["cvi", "--placement", "actor"], "did you mean 'actors'"),
        (["cvi", "--hosts", "2"], "hosts is for the packed placement"),
        (["cvi", "--seed", "-1"], "seed"),
        (["cvi", "--set", "network.loss=2"], "network.loss = 2"),
        (["cvi", "--address", "ray://head:10001"], "HOST:PORT"),
        (["contract-net", "--set", "bidders=20000"], "packed"),
        (["broken.toml"], "line 2"),
        (["brokn.toml"], "did you mean 'broken.toml'"),
        (["flat.toml"], "go under [settings]"),
        (["faulty.py"], "NameError: name 'oops' is not defined (faulty.py, line 1)"),
        (["nowhere:Model"], "No module named 'nowhere'"),
    ],
)
def test_bad_input_exits_2_with_its_cause_before_ray_starts(words, cause, tmp_path):
    (tmp_path / "broken.toml").write_text('model = "cvi"\nseed 3\n')
    (tmp_path / "flat.toml").write_text('model = "cvi"\nkappa = 0.3\n')
    (tmp_path / "faulty.py").write_text("oops\n")
    done = watched("run", *words)
    assert done.stdout == "2 False\n"
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
def test_a_folder_that_holds_a_run_is_never_overwritten():
    folder = local("contract-net").folder
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    done = watched("run", "cvi", "--out", str(folder))
    assert (done.stdout, "already holds a run" in done.stderr) == ("2 False\n", True)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


@pytest.mark.slow
def test_a_local_run_prints_its_summary_and_never_imports_ray():
    done = watched("run", "contract-net", "--placement", "local", "--out", "here")
    assert done.stdout.endswith("0 False\n")
    assert "100 steps, 1,300 messages" in done.stdout
    assert comity.load("here").digest in done.stdout
    assert done.stderr == ""


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_options_override_a_run_file_whose_paths_are_its_own(encoding, tmp_path):
    (tmp_path / "files").mkdir()
    text = (
        'model = "contract-net"\nseed = 4\nplacement = "local"\nout = "here"\n'
        "[settings]\nbidders = 2\nrounds = 9\nnetwork.loss = 0.1\n"
    )
    (tmp_path / "files/net.toml").write_text(text, encoding=encoding, newline="\r\n")
    command("run", "files/net.toml", "--set", "rounds=5", "--set", "network.delay=1")
    run = comity.load("files/here")
    assert (run.seed, run.settings["bidders"], run.settings["rounds"]) == (4, 2, 5)
    assert (run.settings["network"]["loss"], run.settings["network"]["delay"]) == (0.1, 1)


@given(st.recursive(st.integers() | st.booleans() | st.text("ab =,#é"), st.lists, max_leaves=6))
def test_a_value_is_read_as_toml(value):
    assert parse_assignments([f"key={json.dumps(value)}"]) == {"key": value}


def test_a_bare_word_is_text():
    assert parse_assignments(["strategy = rl1", "a.b=x=y"]) == {
        "strategy": "rl1",
        "a": {"b": "x=y"},
    }


@pytest.mark.slow
def test_a_failed_run_exits_1_with_the_handlers_traceback(tmp_path):
    (tmp_path / "crash.py").write_text(
        "import comity\n"
        "class Crash(comity.Agent):\n"
        "    def on_start(self): raise KeyError('\\x1b[2J')\n"
        "class Wreck(comity.Model):\n"
        "    def build(self): return comity.System({'crash': Crash()})\n"
    )
    done = command("run", "crash.py", "--placement", "local")
    assert done.returncode == 1
    assert "crash failed in step 0" in done.stderr
    assert 'crash.py", line 3' in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.slow
def test_json_stays_clean_when_agents_print(tmp_path):
    (tmp_path / "loud.py").write_text(
        "import comity\n"
        "class Crier(comity.Agent):\n"
        "    def on_start(self): print('oyez')\n"
        "class Loud(comity.Model):\n"
        "    def build(self): return comity.System({'crier': Crier()})\n"
    )
    done = command("run", "loud.py", "--placement", "local", "--json")
    assert (json.loads(done.stdout)["status"], done.stderr) == ("finished", "oyez\n")


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar():
    reader, terminal = pty.openpty()
    words = ["run", "mechanisms", "--set", "steps=2000", "--placement", "local", "--no-trace"]
    process = subprocess.Popen(
        [*COMMAND, *words],
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        env={**os.environ, "TERM": "xterm"},
    )
    os.close(terminal)
    shown = b""
    with open(reader, "rb", buffering=0) as screen, suppress(OSError):  # Linux's end of a terminal
        while piece := screen.read(4096):
            shown += piece
    assert b" messages" in shown
    assert process.wait() == 0
    assert "━".encode() in shown


def test_models_gives_every_setting_with_its_default_and_meaning():
    listing = " ".join(command("models").stdout.split())
    for model in comity.models().values():
        for name, field in model.model_fields.items():
            assert f" {name} = " in listing
            assert field.description.split()[0] in listing
    assert "alpha = 0.7 (advised), 1.0 (paper)" in listing
