"""Negotiations of a user's own."""

import json

import pytest
from shortcuts import ROOT

import comity
from comity.actors.mechanisms import Mechanisms, Negotiation

AUCTION = f"{ROOT}/examples/mechanisms/rising_price.py:WithAuction"


def run(model, out=None, **settings):
    settings = {"steps": 1200, "strategy": 1, **settings}
    return comity.run(model, settings, seed=1, placement="local", out=out)


def negotiating(way):
    class Own(Mechanisms):
        negotiation: str = "own"

        def own_negotiations(self):
            return {"own": way}

    return Own


def teams(done):
    rows = done.table("decisions").to_pylist()
    return [json.loads(row["reasons"]) for row in rows if row["kind"] == "team"]


def test_the_rising_price_auction_hires_each_team_at_one_price_that_has_risen_as_needed():
    done = run(AUCTION, "out", negotiation="rising-price")
    hired = [{price for _, price, _ in team["bids"]} for team in teams(done) if team["hiring"]]
    assert done.metrics["tct"] > 0 and all(len(prices) == 1 for prices in hired)
    rises = {round(prices.pop() / (20 / 3 / 8), 6) for prices in hired}
    assert len(rises) > 1 and rises <= set(range(1, 9))


@pytest.mark.slow
def test_the_world_waits_for_every_round_of_a_slow_negotiation():
    class Slow(Negotiation):
        rounds = 12

    assert run(negotiating(Slow()), network={"delay": 1}, cooperative_reward=200).metrics["tct"] > 0


def test_an_auction_goes_on_hiring_on_a_faulty_network():
    network = {"loss": 0.1, "duplication": 0.1, "jitter": 1}
    done = run(AUCTION, negotiation="rising-price", helpers=1, network=network)
    assert done.metrics["tct"] > 1


@pytest.mark.slow
def test_each_mechanism_may_have_a_negotiation_of_its_own():
    mixed = ["sealed-bid", *["rising-price"] * 4]
    assert run(AUCTION, negotiation=mixed).digest == run("mechanisms").digest
    assert run(AUCTION, negotiation=mixed, strategy=2).digest != run(AUCTION, strategy=2).digest


def test_a_negotiation_that_overrides_nothing_earns_what_the_papers_does():
    assert run(negotiating(Negotiation())).metrics == run("mechanisms").metrics


def test_helpers_are_paid_the_closing_prices():
    class Unpaid(Negotiation):
        def close(self, found, quotes):
            return {name: 0 for name, *_ in quotes[:3]}

    metrics = run(negotiating(Unpaid()), waiting_rate=0).metrics
    assert metrics["tct"] > 0 and metrics["aicoop"] == 0


@pytest.mark.parametrize(
    ("method", "gives", "said"),
    [
        ("call", 2.5, r"call\(\) gave 2.5; it must give a dict"),
        ("call", None, "once there has been a round"),
        ("close", {"nobody": 1}, "nobody, who did not bid"),
    ],
)
def test_a_method_that_gives_the_wrong_thing_is_named(method, gives, said):
    wrong = type("Wrong", (Negotiation,), {method: lambda *_: gives})
    with pytest.raises(comity.RunFailed, match=said):
        run(negotiating(wrong()))


@pytest.mark.parametrize(
    ("names", "said"),
    [("rising-prise", "did you mean 'rising-price'"), (["sealed-bid"], "1 for 5 mechanisms")],
)
def test_a_bad_setting_is_refused(names, said):
    with pytest.raises(comity.BadInput, match=said):
        run(AUCTION, negotiation=names)
