"""A study folder that version 0.1.0 wrote."""

import shutil
from pathlib import Path

import pandas
import pytest
from shortcuts import ROOT

import comity
from comity.studies.store import open_store


@pytest.fixture
def folder():
    return Path(shutil.copytree(ROOT / "tests/fixtures/study-format-1", "old"))


def test_a_study_of_format_1_opens_whole_without_its_model(folder):
    frame = pandas.read_parquet(folder / "results.parquet")
    assert list(frame.bidders) == [2, 3, 2, 3] and list(frame.messages) == [14, 20, 14, 20]
    assert list(pandas.read_csv(folder / "summary.csv")["mean"]) == [14, 20]
    with open_store(folder) as store:
        assert [outcome.metrics["messages"] for outcome in store.outcomes()] == [14, 20, 14, 20]


def test_newer_code_adds_nothing_to_it(folder):
    before = (folder / "results.parquet").read_bytes()
    with pytest.raises(comity.BadInput, match=r"different study.*code"):
        comity.study(
            "contract-net", {"bidders": [2, 3]}, settings={"rounds": 2}, runs=3, out=folder
        )
    assert (folder / "results.parquet").read_bytes() == before
