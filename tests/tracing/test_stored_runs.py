"""Run folders of each format, as they were written, open without their models."""

from shortcuts import ROOT

import comity


def test_a_run_of_format_1_still_opens_whole():
    run = comity.load(ROOT / "tests/fixtures/run-format-1")
    assert (run.format, run.status, run.model, run.steps) == (1, "finished", "mechanisms", 300)
    assert len(run.table("messages")) == run.messages > 0
    for table in ("metrics", "decisions", "events", "world", "learnt"):
        assert len(run.table(table)) > 0
    assert len(run.table("states")) == len(run.table("calls")) == 0
    assert comity.trace.check(run)


def test_a_run_of_format_2_still_opens_whole():
    run = comity.load(ROOT / "tests/fixtures/run-format-2")
    assert (run.format, run.status, run.steps) == (2, "finished", 8)
    assert len(run.table("messages")) == run.messages == 209
    for table in ("metrics", "decisions", "events", "states"):
        assert len(run.table(table)) > 0
    assert run.table("calls")["result"].to_pylist() == ['{"go":true}']
    assert ("w1" in run.at(3), "w1" in run.at(4)) == (False, True)
    assert comity.trace.check(run)
