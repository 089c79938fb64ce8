"""The short models in examples/."""

import pytest
from shortcuts import ROOT, local, rows

import comity
from comity.testing import assert_dialogues, dialogues

EXAMPLES = ROOT / "examples"


def example(name, **settings):
    return local(f"{EXAMPLES / name}.py", **settings)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs_cleanly_with_one_history_on_ray(path, shared_ray):
    here = local(str(path))
    assert (here.status, comity.trace.check(here).ok) == ("finished", True)
    assert here.counts.keys() <= {"dead-letter", "late"}
    there = comity.run(path, placement="packed", hosts=2)
    assert (there.digest, there.metrics) == (here.digest, here.metrics)


def test_two_agents_in_a_contract_net_take_under_30_lines():
    assert len((EXAMPLES / "first_deal.py").read_text().splitlines()) < 30
    assert dialogues(example("first_deal")) == {"cfp propose accept-proposal inform": 1}


@pytest.mark.parametrize("increment", [1, 10])
def test_the_auction_sells_within_an_increment_of_the_second_highest_worth(increment):
    run = example("auction", increment=increment, lots=10)
    assert_dialogues(run, "(cfp bid)* cfp refuse", "(cfp bid)+ accept-proposal")
    sales = comity.trace.sql(
        run,
        """SELECT any_value(content->>'price')::DOUBLE AS price,
                  list_sort(list((content->>'worth')::DOUBLE), 'DESC') AS worths
           FROM messages GROUP BY step""",
    ).to_pylist()
    assert len(sales) == 10
    assert all(abs(sale["price"] - sale["worths"][1]) <= increment for sale in sales)
    assert run.metrics["revenue"] == sum(sale["price"] for sale in sales)


@pytest.mark.parametrize("graph", ["ring", "line", "star", "complete"])
def test_consensus_is_reached_on_the_mean(graph):
    metrics = example("consensus", graph=graph, steps=200).metrics
    assert metrics == pytest.approx({"spread": 0, "drift": 0}, abs=1e-4)


def test_lost_mail_moves_the_consensus():
    assert example("consensus", network={"loss": 0.3}).metrics["drift"] > 1e-4


def test_every_letter_is_typed_although_temps_leave():
    run = example("temps", letters=40)
    assert run.metrics["typed"] == 40
    assert dialogues(run)["request agree failure"] == run.metrics["returned"] > 0
    kinds = [kind for (kind,) in rows(run, "kind", table="events")]
    assert kinds.count("leave") == run.metrics["hired"]


def test_talking_covers_the_landmarks_better():
    talking, silent = (
        example("spread", talk=talk).metrics["mean_return"] for talk in (True, False)
    )
    assert talking > silent
