"""Settings, placements, learnt tables and users' own strategies."""

import numpy as np
import pytest
from shortcuts import ROOT, local, rows

import comity
from comity.actors.mechanisms.model import Mechanisms
from comity.learning.bidding import Team
from comity.learning.mechanism_choice import Fixed

OWN = f"{ROOT / 'examples/mechanisms/own_strategy.py'}:WithGenerous"
EVENTFUL = {
    "steps": 600,
    "grid": (6, 6),
    "helpers": (1, 2),
    "scenario": 2,
    "payoff": "drawn",
    "mechanisms": [(0, 0.6), (4, 0.9)],
    "changes": [{"step": 200, "agents": 3, "specific_reward": 2}, {"step": 300, "agents": 4}],
}
FAULTY = {"loss": 0.05, "jitter": 1, "duplication": 0.1, "range": 5}


def learnt(run, table="learnt"):
    return rows(run, "agent", "table", "state", "action", "value", table=table)


@pytest.mark.slow
@pytest.mark.parametrize("network", [{}, FAULTY, {"loss": 0.1, "environment": True}])
@pytest.mark.parametrize("strategy", ["nl", "rl2", "adaptive"])
def test_skipping_idle_steps_changes_nothing(strategy, network):
    skipping, stepping = (
        local("mechanisms", **EVENTFUL, strategy=strategy, network=network, skip_idle_steps=skip)
        for skip in (True, False)
    )
    assert (skipping.digest, skipping.metrics) == (stepping.digest, stepping.metrics)


@pytest.mark.parametrize(("placement", "network"), [("actors", {}), ("packed", FAULTY)])
def test_every_strategy_gives_the_same_history_on_ray(shared_ray, placement, network):
    strategies = ["adaptive", "generous", "rl2", "nl", "rl1", "adaptive"]
    settings = {**EVENTFUL, "strategy": strategies, "network": network}
    here, there = local(OWN, **settings), comity.run(OWN, settings, placement=placement)
    assert (there.digest, there.metrics, learnt(there)) == (here.digest, here.metrics, learnt(here))
    assert here.metrics["tct"] > 0


@pytest.mark.slow
def test_a_users_strategy_decides_with_the_users_own_setting():
    def finished(allowance):
        return local(OWN, steps=1500, strategy="generous", allowance=allowance).metrics["tct"]

    assert finished(0) == local("mechanisms", steps=1500, strategy=1).metrics["tct"]
    assert finished(-99) == 0 < finished(0) < finished(99)


@pytest.mark.parametrize(
    ("strategy", "name", "cause"),
    [(Fixed(1), "mien", "did you mean 'mine'"), (Fixed, "mine", "not a Strategy instance")],
)
def test_a_users_strategy_is_checked(strategy, name, cause):
    class Mine(Mechanisms):
        def own_strategies(self, mechanisms):
            return {"mine": strategy}

    with pytest.raises(comity.BadInput, match=cause):
        local(Mine, strategy=name)


def run_answering(method, answer):
    """A run whose strategy always takes the first mechanism, but for one method's answer."""
    odd = type("Odd", (Fixed,), {method: lambda *_: answer})

    class Mine(Mechanisms):
        def own_strategies(self, mechanisms):
            return {"odd": odd(1)}

    return local(Mine, strategy="odd", steps=300)


@pytest.mark.slow
def test_scores_may_be_an_array():
    run = run_answering("scores", np.array([0, 1, 0, 0, 0, 0]))
    assert run.metrics == local("mechanisms", strategy=1, steps=300).metrics


@pytest.mark.parametrize(
    ("method", "answer"),
    [
        *[("scores", scores) for scores in (None, 1, [], [0] * 7, [float("nan"), 1])],
        ("team", []),
        ("team", Team(1.0, 1, {})),
        ("team", Team(1.0, 1, dict.fromkeys(["ann", "bob", "eve"], 1.0))),
    ],
)
def test_a_strategys_useless_answer_fails_the_run_and_is_named(method, answer):
    with pytest.raises(comity.RunFailed, match=rf"Odd\.{method}\(\) gave .* it must give"):
        run_answering(method, answer)


def test_each_agent_learns_in_tables_of_its_own():
    run = local("mechanisms", steps=2000, strategy="rl1")
    tried = [{row[2:] for row in learnt(run) if row[0] == name} for name in ("agent-0", "agent-1")]
    assert tried[0] != tried[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "counted"), [("rl1", "tries"), ("rl2", "tries"), ("adaptive", "counts")]
)
def test_a_run_goes_on_from_an_earlier_runs_tables(strategy, counted):
    def experience(run):
        return sum(value for _, table, _, _, value in learnt(run) if table == counted)

    settings = {"strategy": strategy, "steps": 3000, "grid": (4, 4), "helpers": 1}
    first = local("mechanisms", **settings)
    unplayed = comity.run(
        "mechanisms", settings | {"tasks": 0}, placement="local", start_from=first.folder
    )
    second = comity.run("mechanisms", settings, placement="local", start_from=first.folder)
    assert learnt(unplayed) == learnt(second, "learnt_at_start") == learnt(first)
    assert experience(second) > experience(first) > 0
    assert second.digest != first.digest
    with pytest.raises(comity.BadInput, match="learnt with grid"):
        comity.run("mechanisms", settings | {"grid": (5, 4)}, start_from=first.folder)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"strategy": "rl3"}, "unknown strategy 'rl3'; did you mean 'rl"),
        ({"strategy": "adaptve"}, "did you mean 'adaptive'"),
        ({"strategy": 6}, "there is no mechanism 6"),
        ({"strategy": -1}, "there is no mechanism -1"),
        ({"strategy": ["nl", "rl1"]}, "the list has 2 for 5 agents"),
        ({"helpers": 5}, "at least 6 agents, and there are 5"),
        ({"helpers": [3, 1]}, r"must be \[least, most\]"),
        ({"helpers": 0}, "helpers"),
        ({"grid": [1, 1]}, "at least two cells"),
        ({"grid": [10]}, "grid"),
        ({"mechanisms": []}, "mechanisms"),
        ({"mechanisms": [[1, 0]]}, r"mechanisms\[0\]\[1\]"),
        ({"mechanisms": [[-1, 0.5]]}, r"mechanisms\[0\]\[0\]"),
        ({"mechanisms": [[10**30, 0.5]]}, r"mechanisms\[0\]\[0\]"),
        ({"scenario": 3}, "scenario"),
        ({"reading": "print"}, "did you mean 'printed'"),
        ({"bid_noise": [3, 1]}, "rising order"),
        ({"cooperative_reward": float("nan")}, "cooperative_reward"),
        ({"patience": -1}, "patience"),
        ({"changes": [{"step": 9, "agents": 3}]}, "there are 3 from step 9"),
        ({"agents": 1, "tasks": 0, "changes": [{"step": 9, "tasks": 1}]}, "are 1 from step 9"),
        ({"changes": [{"step": 9, "task": 3}]}, "did you mean 'tasks'"),
        ({"changes": [{"step": 9}, {"step": 9}]}, "same step"),
        ({"changes": [{"step": 500_000, "tasks": 1}]}, "past the run's last"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(settings, cause, tmp_path):
    with pytest.raises(comity.BadInput, match=cause):
        local("mechanisms", **settings)
    assert list(tmp_path.iterdir()) == []
