"""A run removes only what it wrote, and goes on after a failure that was not the model's."""

import errno
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from shortcuts import local, record_of

import comity
from comity.actors.runtime.operation import Operation
from comity.tracing.operation import OPERATION_SETTINGS
from comity.tracing.writer import is_being_written

USERS_FILES = (
    "checkpoints/policy.pt",
    "checkpoints/best.checkpoint",
    "checkpoints/.best.checkpoint.draft",
    ".thesis.draft",
    "other-run/.run.json.draft",
)


def wrapped():
    try:
        raise ConnectionResetError
    except OSError as error:
        raise RuntimeError("the service is down") from error


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


class Writer(comity.Agent):
    """Meets, in step 5, the trouble that the file `trouble` names."""

    def on_start(self):
        self.record("step", self.now)
        self.after(1, self.on_start)
        trouble = Path("trouble").read_text() if Path("trouble").exists() else None
        if self.now == 5 and trouble:
            {
                "disk": full_disk,
                "wrapped": wrapped,
                "database": lambda: sqlite3.connect("no/such/folder"),
                "library": lambda: __import__("not_installed"),
                "slow": lambda: time.sleep(0.3),
                "bug": lambda: 1 / 0,
            }[trouble]()


class Writing(comity.Model):
    length: int = 9

    def build(self):
        return comity.System(
            {"ann": Writer(), "bob": Writer()}, steps=self.length, leaves={"bob": 3}
        )


def failed(trouble, **settings):
    Path("trouble").write_text(trouble)
    with pytest.raises(comity.RunFailed) as failure:
        local(Writing, checkpoint_seconds=0, **settings)
    return comity.load(failure.value.folder)


def test_a_users_files_in_the_folder_outlast_a_run_and_its_resume():
    for name in USERS_FILES:
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).write_text("mine")
    with comity.start(Writing, {"checkpoint_seconds": 0}, out="out") as simulation:
        for _ in range(5):
            simulation.step()
    assert comity.resume("out").status == "finished"
    assert [Path("out", name).read_text() for name in USERS_FILES] == ["mine"] * len(USERS_FILES)
    assert len(list(Path("out/checkpoints").iterdir())) == 3


@pytest.mark.parametrize("name", [".lock", "checkpoints", "checkpoints/000000000004.checkpoint"])
def test_a_file_that_a_run_would_take_for_its_own_is_refused(name):
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("mine")
    with pytest.raises(comity.BadInput, match=name):
        comity.run(Writing, placement="local", out="out")
    assert Path("out", name).read_text() == "mine"


@pytest.mark.parametrize("trouble", ["disk", "wrapped", "database", "library"])
def test_a_run_that_failed_from_outside_resumes(trouble):
    run = failed(trouble)
    assert run.failure["kind"] == "outside"
    Path("trouble").unlink()
    assert record_of(comity.resume(run.folder)) == record_of(local(Writing))


@pytest.mark.slow
def test_a_run_that_timed_out_resumes_from_its_checkpoint_with_more_time(capsys):
    run = failed("slow", handler_timeout=0.1)
    assert run.failure["kind"] == "timeout"
    comity.resume(run.folder, {"handler_timeout": 60})
    assert "passing over" not in capsys.readouterr().err
    Path("trouble").unlink()
    resumed = comity.load(run.folder)
    assert resumed.settings["handler_timeout"] == 60
    assert record_of(resumed) == record_of(local(Writing))


def test_the_models_own_failure_resumes_only_when_asked_to_retry():
    run = failed("bug")
    assert run.failure["kind"] == "model"
    Path("trouble").unlink()
    with pytest.raises(comity.BadInput, match="would again"):
        comity.resume(run.folder)
    assert comity.resume(run.folder, retry=True).status == "finished"


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"length": 20}, "cannot change length"),
        ({"network.loss": 0.1}, "cannot change network.loss"),
        ({"handler_timout": 5}, "did you mean 'handler_timeout'"),
        ({"handler_timeout": -1}, "greater than 0"),
        ({"check_slips": True}, "were not checked"),
    ],
)
def test_a_resume_changes_only_how_the_run_is_operated(change, refusal):
    run = failed("disk", check_slips=False)
    with pytest.raises(comity.BadInput, match=refusal):
        comity.resume(run.folder, change)
    assert comity.load(run.folder) == run


def test_readers_of_a_folder_know_every_operation_setting():
    assert Operation.model_fields.keys() == OPERATION_SETTINGS


def test_a_folder_is_known_to_be_written_only_while_its_run_goes():
    with comity.start(Writing, out="out"):
        assert is_being_written(Path("out"))
    assert not is_being_written(Path("out"))
    Path("out/.lock").touch()  # as a killed run leaves it
    assert not is_being_written(Path("out"))


@pytest.mark.slow
def test_the_local_placement_needs_nothing_that_only_unix_has():
    program = """
import os, signal, sys
import filelock  # it chooses its own way to lock
for name in ("fcntl", "resource", "termios", "pwd", "grp", "pty", "tty"):
    sys.modules[name] = None
for name in ("SIGALRM", "SIGKILL", "SIGHUP", "SIGCONT", "SIGTSTP", "setitimer", "alarm"):
    delattr(signal, name)
for name in ("fork", "setsid", "killpg", "sched_yield", "sched_getaffinity"):
    vars(os).pop(name, None)
import comity
with comity.start("contract-net", out="out") as simulation:
    simulation.step(3)
assert comity.resume("out").digest == comity.run("contract-net", placement="local").digest
assert comity.trace.check("out")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
