"""Nothing finished is paid for twice, by the oracle's own count."""

import json

import pytest
from oracle import Seekers, asked
from shortcuts import record_of, rows
from splitting import SplitDeployment

import comity
from comity.actors.runtime.placement.choice import Deployer

FAULTS = {"network": {"loss": 0.2, "jitter": 1, "crash": 0.1}, "order": "shuffled"}


def run(settings=None, **options):
    return comity.run(Seekers, settings, **{"placement": "local", **options})


def test_each_call_is_made_once_and_is_a_row_of_the_table(oracle):
    done = run()
    table = done.table("calls").to_pylist()
    assert len(table) == len(asked(oracle)) == done.calls["made"]
    first, second = table[:2]
    assert (first["agent"], first["step"], first["function"]) == ("s0", 0, "consult")
    assert first["arguments"] == second["arguments"] == '["the same"]'
    assert first["result"] != second["result"]
    assert (0, float(second["result"])) in rows(done, "step", "value", table="metrics")
    assert {row["error"] for row in table} == {None, "LookupError: no idea"}
    assert sorted(path.name for path in done.folder.glob("calls*")) == ["calls.parquet"]


def test_an_answer_meets_a_deadline_of_the_same_step(oracle):
    points = rows(run({"seekers": 3}), "metric", "value", table="metrics")
    assert {value for metric, value in points if metric == "answered"} == {1}


@pytest.mark.parametrize("hosts", [2, 5])
@pytest.mark.parametrize("settings", [{}, FAULTS])
def test_offline_on_other_hosts_gives_the_same_record(oracle, monkeypatch, settings, hosts):
    first = run(settings)
    paid = asked(oracle)
    monkeypatch.setattr(Deployer, "open", lambda _, rules, watch: SplitDeployment(rules, hosts))
    again = run(settings, calls_from=first.folder, offline=True)
    assert record_of(again) == record_of(first)
    assert asked(oracle) == paid
    assert again.calls == {"made": 0, "reused": len(paid), "seconds": 0}
    assert rows(again, "id", "round", table="calls") == rows(first, "id", "round", table="calls")


@pytest.mark.parametrize("placement", ["packed", "actors"])
def test_a_run_on_ray_is_repeated_offline_in_one_process(shared_ray, oracle, placement):
    first = run(placement=placement)
    assert record_of(run(calls_from=first.folder, offline=True)) == record_of(first)
    assert len(asked(oracle)) == first.calls["made"]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, FAULTS])
def test_replay_and_an_unchanged_fork_make_no_call(oracle, settings):
    first = run(settings)
    paid = asked(oracle)
    for name in ("s0", "s3"):
        assert (replay := comity.replay(first, name)), str(replay)
    assert comity.fork(first.folder).run.digest == first.digest
    assert asked(oracle) == paid


def test_a_fork_pays_only_for_the_calls_that_changed(oracle):
    first = run()
    paid = len(asked(oracle))
    sent = rows(first, "id", "step", "performative", "protocol")
    id = next(id for id, *rest in sent if rest == [4, "inform", None])
    fork = comity.fork(first.folder, drop=id).run
    new = asked(oracle)[paid:]
    assert new
    assert all(question.isdecimal() for question in new)  # only those about what was heard
    assert fork.calls["made"] == len(new)


def test_offline_names_the_call_that_it_refuses(oracle):
    with pytest.raises(comity.RunFailed, match=r'offline.* consult\("the same"\), the call s0@'):
        run(offline=True)
    assert not asked(oracle)


@pytest.mark.slow
@pytest.mark.parametrize("checkpoints", [True, False])
def test_a_budget_stops_the_run_and_a_resume_goes_on(oracle, checkpoints):
    with pytest.raises(comity.RunFailed, match="budget of 60 calls") as stop:
        run({"checkpoint_seconds": 0, "checkpoints": checkpoints}, max_calls=60)
    folder = stop.value.folder
    assert len(asked(oracle)) == len(comity.load(folder).table("calls")) == 60
    assert (replay := comity.replay(folder, "s0")), str(replay)
    with pytest.raises(comity.RunFailed, match="budget of 60 calls"):
        comity.resume(folder)
    done = comity.resume(folder, max_calls=1000)
    assert len(asked(oracle)) == len(done.table("calls"))
    assert record_of(run(calls_from=folder, offline=True)) == record_of(done)


def test_a_line_that_a_kill_cut_off_is_passed_over(oracle):
    with pytest.raises(comity.RunFailed) as stop:
        run(max_calls=10)
    log = stop.value.folder / "calls.jsonl"
    log.write_bytes(log.read_bytes()[:-20])
    with pytest.raises(comity.RunFailed):
        comity.resume(stop.value.folder)
    assert len(asked(oracle)) == 11
    assert len(list(map(json.loads, log.read_text().splitlines()))) == 10


@pytest.mark.slow
def test_a_branch_pays_for_nothing_of_its_past(oracle):
    with comity.start(Seekers) as simulation:
        simulation.step(3)
        with simulation.branch() as twin:
            assert twin.record.calls["made"] == 0
            assert len(asked(oracle)) == twin.record.calls["reused"]


@pytest.mark.slow
def test_a_study_on_workers_makes_each_call_once_in_its_own_process(shared_ray, oracle):
    results = comity.study(Seekers, {"seekers": [2, 3]}, settings={"steps": 2}, runs=1, workers=2)
    assert not results.failures
    stored = [line for log in results.folder.glob("calls/*") for line in asked(log)]
    assert len(asked(oracle)) == len(stored) > 0
