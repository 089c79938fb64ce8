"""Reading run files and study files."""

import os
from pathlib import Path

import networkx
import pytest

import comity
from comity.running.catalog import merged
from comity.running.runfile import parse_assignments, read_run_file
from comity.studies.design import Design, StudyFile


def read(text):
    Path("files").mkdir()
    Path("files/run.toml").write_text(f"model = 'cvi'\n{text}")
    return read_run_file(Path("files/run.toml"))


@pytest.mark.parametrize("start", [comity.run, comity.study])
@pytest.mark.parametrize(
    "text",
    [
        # These three break off, so only a check made before parsing can call them deep.
        "a." * 60,
        "[" + "a." * 60,
        "x = { y = 1, " + "'a' . " * 60,
        '"' + "a." * 5000 + 'b" = 1',
        "x = " + "[" * 60 + "]" * 60,
    ],
    ids=["key", "header", "inline", "quoted", "lists"],
)
def test_a_file_that_is_nested_too_deeply_is_refused(start, text):
    Path("deep.toml").write_text(f"model = 'cvi'\n[settings]\n{text}")
    with pytest.raises(comity.BadInput, match="deeper than the limit of 50"):
        start("deep.toml")


def test_an_assignment_that_is_nested_too_deeply_is_refused():
    with pytest.raises(comity.BadInput, match="deeper than the limit of 50"):
        parse_assignments(["a." * 5000 + "b=1"])


def test_only_a_topology_is_taken_for_a_file():
    settings = read(
        "[settings]\nnote = 'a.graphml'\ntopology = 'ring'\n"
        "network.topology = [['a.graphml', 'b']]\nnetwork.rules = [{ topology = 'b.xml' }]"
    ).settings
    assert (settings["note"], settings["topology"]) == ("a.graphml", "ring")
    assert settings["network"]["topology"] == [["a.graphml", "b"]]
    assert Path(settings["network"]["rules"][0]["topology"]) == Path("files/b.xml").resolve()


def test_a_quoted_key_reaches_into_a_table():
    assert read("settings.'network.loss' = 0.5").settings == {"network": {"loss": 0.5}}


def test_a_dot_in_a_key_within_a_value_is_part_of_that_key():
    found = merged({"odds": {"0.5": 1, "0.9": 2}}, {"odds": {"0.5": 3}})
    assert found == {"odds": {"0.5": 3, "0.9": 2}}


def test_a_study_file_given_to_run_is_called_one():
    with pytest.raises(comity.BadInput, match="give it to `comity study`"):
        read("[grid]\nkappa = [0, 1]")


_WIDE = "\n".join(f"{name} = {list(range(1, 101))}" for name in ("steps", "tasks", "agents"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"[grid]\n{_WIDE}", "10,000,000 runs.*limit is 1,000,000"),
        ("[grid]\nstrategi = ['nl']", "did you mean 'strategy'"),
        ("[grid]\nstrategy = 'nl'", "needs a list"),
        ("[grid]\nstrategy = []", "needs a list"),
        ("[grid]\nstrategy = ['nl', 'nl']", "lists a value twice"),
        ("[grid]\nnetwork.loss = [0.5, 1.5]", r"network\.loss = 1\.5"),
        ("[grid]\nsteps = [5]\n[settings]\nsteps = 9", "varied by the grid"),
        ("[cases.a]\nnetwork.partitions = [{groups = [['agent-9']]}]", "unknown agent 'agent-9'"),
        ("[grid]\nnetwork.loss = [0, 0.0]", "lists a value twice"),
        ("[grid]\nseed = [1, 2]", "`runs` says how many seeds"),
        ("[settings]\nruns = 2", "goes above the first table"),
        ("metrics = ['patterns.agent']", "did you mean 'patterns.agents'"),
        ("pretrain = true\nsettings.strategy = 'nl'", "no agent in this study has tables"),
        ("compare = 'step'\n[grid]\nsteps = [5]", "did you mean 'steps'"),
        ("seeds = 10", "paired"),
        ("runs = 0", "runs = 0"),
        ("placement = 'locl'", "did you mean 'local'"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(text, said):
    Path("s.toml").write_text(f"model = 'mechanisms'\n{text}")
    with pytest.raises(comity.BadInput, match=said):
        comity.study("s.toml", workers=0)
    assert os.listdir() == ["s.toml"]


def test_a_topology_is_read_once_where_the_command_runs():
    networkx.write_graphml(networkx.star_graph(2), "star.graphml")
    design = Design(StudyFile(model="contract-net", grid={"network.topology": ["star.graphml"]}))
    design.check()
    os.remove("star.graphml")
    assert design.model(3).network.topology == ((0, 1), (0, 2))
