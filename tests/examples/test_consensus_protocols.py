"""Raft and two-phase commit do their work, survive a hunt, and have invariants that can fail."""

import sys
import tomllib

import pytest
from shortcuts import ROOT, local, record_of, rows

import comity
from comity.running.catalog import find_model

RAFT, COMMIT = (ROOT / "examples" / name / "model.py" for name in ("raft", "two_phase_commit"))
both = pytest.mark.parametrize("model", [RAFT, COMMIT], ids=["raft", "commit"])


def test_raft_elects_another_leader_and_keeps_the_log_when_one_crashes():
    calm = local(RAFT)
    (leader,) = (name for name, server in calm.at(30).items() if server.role == "leader")
    run = local(RAFT, network={"crashes": [[leader, 30, 60]]})
    assert (calm.metrics["committed"], run.metrics["committed"]) == (2, 4)
    assert run.at(-1)[leader].entries[:2] == calm.at(-1)[leader].entries


def test_stores_are_in_doubt_for_as_long_as_the_coordinator_is_down():
    run = local(COMMIT, willing=1, network={"delay": 1, "crashes": [["coordinator", 2, 30]]})
    doubt = dict(rows(run, "step", "value", table="metrics"))
    assert {doubt[step] for step in range(2, 31)} == {3}
    assert (run.metrics["in_doubt"], run.metrics["committed"]) == (0, 5)


@both
def test_it_has_one_history_under_faults(model, shared_ray):
    settings = {"steps": 30, "network": {"crash": 0.03, "loss": 0.1, "jitter": 2}}
    there = comity.run(model, settings, placement="packed", hosts=2)
    assert record_of(there) == record_of(local(model, **settings))


@both
def test_its_study_file_names_its_settings_and_metrics(model):
    study = tomllib.loads(model.with_name("study.toml").read_text())
    run = local(model, **{name: values[-1] for name, values in study["grid"].items()})
    assert {*study["metrics"], *study["curves"]} <= {*run.metrics, "messages"}


@both
@pytest.mark.slow
def test_it_survives_a_hunt(model):
    assert len(comity.testing.hunt(model, trials=100).tried) == 6


@pytest.mark.slow
def test_a_hunt_finds_a_server_that_truncates_its_log_on_an_old_append():
    raft = find_model(str(RAFT))

    class Hasty(sys.modules[raft.__module__].Server):
        def store(self, append):
            self.entries[append.after :] = append.entries

    class Planted(raft):
        def server(self):
            return Hasty(self.timeout, self.heartbeat, self.commands)

    with pytest.raises(AssertionError, match="committed_entries_never_change"):
        comity.testing.hunt(Planted, trials=1000, out="found")
