"""Going on with a run that did not finish."""

import errno
import json
import os
import shutil
import signal
import subprocess
import threading

import pytest
from bazaar import Bazaar
from chaos import gated_bazaar
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import COMMAND, background, command, local, model_of, needs, record_of, wait_for

import comity
from comity.actors.runtime.driver.checkpoints import Checkpoints
from comity.running import resuming
from comity.tracing import writer

ROUGH = {"loss": 0.1, "duplication": 0.2, "jitter": 3}
MODELS = {
    Bazaar: {"network": ROUGH},
    "mechanisms": {"steps": 900, "strategy": "rl2", "changes": [{"step": 400, "agents": 7}]},
    "cvi": {"episodes": 2, "episode_cap": 60, "greedy_cap": 20},
}


def interrupted(model, given, steps, **options):
    with comity.start(model, given, **options) as simulation:
        simulation.step(steps)
    return simulation.close()


def with_two_checkpoints():
    with comity.start(Bazaar, {"checkpoint_seconds": 0}) as simulation:
        for _ in range(3):
            simulation.step(8)
    run = simulation.close()
    return run, sorted((run.folder / "checkpoints").iterdir())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def went_back_to(run):
    records = map(json.loads, (run.folder / "log.jsonl").read_text().splitlines())
    return [record["step"] for record in records if record["event"] == "went back"]


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=6)
@given(share=st.floats(0.01, 0.99), seed=st.integers(0, 99))
def test_a_run_stopped_at_any_step_ends_as_if_it_had_not_been(model, share, seed):
    whole = local(model, seed, **MODELS[model])
    step = max(1, int(share * whole.steps))
    part = interrupted(model, MODELS[model], step, seed=seed)
    assert (part.status, part.steps) == ("interrupted", step)
    resumed = comity.resume(part.folder)
    assert record_of(resumed) == record_of(whole) == record_of(comity.load(part.folder))
    assert went_back_to(resumed) == [step]
    assert not (part.folder / "checkpoints").exists()


def test_a_run_resumes_under_another_placement(shared_ray):
    part = interrupted(Bazaar, MODELS[Bazaar], 20)
    resumed = comity.resume(part.folder, placement="packed", hosts=3, link="ray")
    assert (resumed.placement, went_back_to(resumed)) == ("packed", [20])
    assert record_of(resumed) == record_of(local(Bazaar, **MODELS[Bazaar]))


def test_a_damaged_checkpoint_is_passed_over_for_the_one_before():
    run, (older, newest) = with_two_checkpoints()
    newest.write_bytes(newest.read_bytes()[:-20])
    resumed = comity.resume(run.folder)
    assert went_back_to(resumed) == [int(older.stem)] != [0]
    assert record_of(resumed) == record_of(local(Bazaar))


def test_with_a_damaged_trace_the_run_begins_again():
    run, _ = with_two_checkpoints()
    run.parts("messages")[1].write_bytes(b"cut off")
    resumed = comity.resume(run.folder)
    assert went_back_to(resumed) == [0]
    assert record_of(resumed) == record_of(local(Bazaar))


def test_checkpoints_carry_their_format():
    _, paths = with_two_checkpoints()
    assert [json.loads(path.read_bytes().partition(b"\n")[0])["format"] for path in paths] == [1, 1]


def test_a_checkpoint_of_other_settings_is_not_used():
    part = interrupted(Bazaar, {}, 8)
    record = json.loads((part.folder / "run.json").read_text())
    record["settings"]["sellers"] = 3
    (part.folder / "run.json").write_text(json.dumps(record))
    assert record_of(comity.resume(part.folder)) == record_of(local(Bazaar, sellers=3))


def test_a_resume_that_cannot_load_its_checkpoint_changes_nothing():
    class Grievance(Exception):
        def __init__(self, who, why):
            super().__init__(who)

    class Aggrieved(comity.Agent):
        def on_start(self):
            self.last = Grievance("them", "all")

    model = model_of({"ann": Aggrieved()}, steps=9)
    folder = interrupted(model, {}, 4).folder
    before = contents(folder)
    with pytest.raises(comity.BadInput, match=r"cannot be loaded \(TypeError"):
        comity.resume(folder, model=model)
    assert contents(folder) == before
    shutil.rmtree(folder / "checkpoints")
    resumed = comity.resume(folder, model=model)
    assert (resumed.status, went_back_to(resumed)) == ("finished", [0])


def test_a_run_that_has_lost_its_starting_tables_is_refused():
    options = {"start_from": local(Bazaar, spawns=[]).folder}
    whole = comity.run(Bazaar, placement="local", **options)
    part = interrupted(Bazaar, {"checkpoints": False}, 8, **options)
    shutil.copytree(part.folder, "copy")
    assert record_of(comity.resume("copy")) == record_of(whole)
    (part.folder / "learnt_at_start.parquet").unlink()
    with pytest.raises(comity.BadInput, match=r"learnt_at_start\.parquet is missing"):
        comity.resume(part.folder)


def test_of_two_resumes_the_slower_leaves_the_finished_run_alone(monkeypatch):
    folder = interrupted(Bazaar, {}, 8).folder
    read_too_soon = comity.load(folder)
    comity.resume(folder)
    monkeypatch.setattr(resuming, "load", lambda _: read_too_soon)
    with pytest.raises(comity.BadInput, match="just been finished"):
        comity.resume(folder)
    assert went_back_to(comity.load(folder)) == [8]


def test_a_run_is_never_recorded_as_finished_before_its_rows_are_written(monkeypatch):
    statuses, write_json = [], writer.write_json

    def full(path, data):
        if path.parent.name == "messages" and int(path.stem):
            raise OSError(errno.ENOSPC, "full")
        path.write_bytes(data)

    monkeypatch.setattr(writer, "write_bytes", full)
    monkeypatch.setattr(
        writer,
        "write_json",
        lambda *given: (statuses.append(given[1]["status"]), write_json(*given)),
    )
    with pytest.raises(comity.RunFailed, match="is full"):
        local(Bazaar)
    assert set(statuses) == {"running", "failed"}


def test_ctrl_c_while_a_finished_run_is_cleared_up_leaves_it_finished(monkeypatch):
    def interrupt(checkpoints):
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "clear", interrupt)
    with pytest.raises(KeyboardInterrupt):
        comity.run("contract-net", placement="local", out="run")
    assert comity.load("run").status == "finished"


@pytest.mark.slow
def test_a_run_that_is_still_going_is_refused():
    with comity.start("contract-net", out="live") as simulation:
        simulation.step(3)
        refused = command("resume", "live")
        assert (refused.returncode, "is still going" in refused.stderr) == (2, True)
        simulation.run()
    assert comity.load("live").digest == local("contract-net").digest


def test_state_that_cannot_be_pickled_costs_only_the_checkpoints(capsys):
    class Locked(comity.Agent):
        def on_start(self):
            self.lock = threading.Lock()

    model = model_of({"locked": Locked()}, steps=9)
    part = interrupted(model, {}, 4)
    assert "the state of locked cannot be pickled" in capsys.readouterr().err
    assert comity.resume(part.folder, model=model).steps == 9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "status", "code"),
    [(signal.SIGINT, "interrupted", 130), (signal.SIGTERM, "interrupted", 130), (9, "running", -9)],
)
def test_a_command_that_is_stopped_leaves_a_readable_run_that_resumes(how, status, code, tmp_path):
    model = gated_bazaar(tmp_path, tmp_path / "gate")
    process = background("run", model, "--placement", "local", "--out", "run")
    wait_for(lambda: list(tmp_path.glob("run/checkpoints/*.checkpoint")))
    process.send_signal(how)
    (tmp_path / "gate").touch()
    assert "Traceback" not in process.communicate()[1]
    part = comity.load("run")
    assert (process.returncode, part.status) == (code, status)
    assert len(part.table("messages")) > 0
    assert record_of(comity.resume("run")) == record_of(local(model))


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_it_can_be_resumed(tmp_path):
    needs(os.geteuid() == 0 and shutil.which("unshare"), "root, to mount a small tmpfs")
    script = """
        mount -t tmpfs -o size=160k small disk
        "$@" run mechanisms --set steps=6000 --placement local --out disk/run
        echo "exit $?"
        mount -o remount,size=50m disk
        "$@" resume disk/run >/dev/null && cp -r disk/run resumed
    """
    (tmp_path / "disk").mkdir()
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, "sh", *COMMAND], capture_output=True, text=True
    )
    assert done.stdout == "exit 1\n"
    assert "disk/run is full" in done.stderr
    assert "Traceback" not in done.stderr
    assert record_of(comity.load("resumed")) == record_of(local("mechanisms", steps=6000))
