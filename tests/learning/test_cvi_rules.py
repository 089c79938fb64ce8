from collections import Counter
from math import exp
from random import Random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from comity.actors.cvi import Navigate, Option
from comity.learning.cvi import JointLearner, decides_alone
from comity.learning.options import OptionLearner
from comity.learning.q_learning import QTable, epsilon_greedy, exploration_rate


@pytest.mark.parametrize(
    ("collective", "individual", "kappa", "alone"),
    [
        # With chi 0.25, f(0)/f(4) = 0.5/0.7311 = 0.684.
        (0, 4, 0.69, True),
        (0, 4, 0.68, False),
        (0, 4, 0, False),
        (0, 1e-9, 1, True),
        (4, 4, 1, False),
        (5, 4, 2, False),
        # Both underflow as they stand; their ratio is 1/e = 0.368.
        (-100_004, -100_000, 0.37, True),
        (-100_004, -100_000, 0.36, False),
        (1e6, 2e6, 1, True),
    ],
)
def test_the_regulatory_rule(collective, individual, kappa, alone):
    assert decides_alone(collective, individual, kappa, 0.25) == alone


@given(st.floats(-50, 50), st.floats(-50, 50), st.floats(0, 2), st.floats(0.01, 2))
def test_the_rule_is_its_formula(c, i, kappa, chi):
    ratio = (1 + exp(-chi * i)) / (1 + exp(-chi * c))
    assume(abs(ratio - kappa) > 1e-9 * ratio)
    assert decides_alone(c, i, kappa, chi) == (i > c and ratio < kappa)


def test_exploration_falls_in_the_last_third():
    rates = [exploration_rate(0.15, episode, 100) for episode in (0, 68, 69, 72, 99, 100)]
    assert rates == pytest.approx([0.15, 0.15, 0.146, 0.142, 0.106, 0])
    assert exploration_rate(0.15, 999, 1000) == 0


def test_choices_are_epsilon_greedy_with_uniform_ties():
    rng = Random(0)
    counts = Counter(epsilon_greedy({"a": 1, "b": 1, "c": 0}, 0.3, rng) for _ in range(4000))
    assert [counts[name] / 4000 for name in "abc"] == pytest.approx([0.45, 0.45, 0.1], abs=0.025)


def test_a_table_holds_only_what_was_updated():
    table = QTable(start=-10, alpha=0.25)
    assert table.values("s", "ab") == {"a": -10, "b": -10}
    table.update("s", "a", 2)
    assert table.rows == {"s": {"a": -7}}


def taxi(**traits):
    """In a row of three cells, with alpha and gamma of one half."""
    sites = [Navigate("A", (0, 0)), Navigate("B", (0, 2), bonus=20, **traits)]
    return OptionLearner(Option("root", [*sites, Option("put")], start=-8), 0.5, 0.5)


def drive_to_b(learner, learning=True):
    learner.begin("navigate(B)", (0, 0, 1))
    for column in (1, 2):
        learner.begin("E", (0, column - 1, 1))
        learner.step((0, column, 1), -1, False, learning)


def test_navigate_is_not_admissible_on_its_own_site():
    learner = taxi()
    assert list(learner.values(learner.root, (0, 0, 1))) == ["navigate(B)", "put"]


def test_smdp_updates_worked_out_by_hand():
    learner = taxi()
    navigate, root = learner.tables["navigate(B)"].rows, learner.tables["root"].rows
    drive_to_b(learner)
    assert navigate == {(0, 0): {"E": -0.5}, (0, 1): {"E": 9.5}}  # targets −1, and 20 − 1
    assert root == {(0, 0, 1): {"navigate(B)": -5.75}}  # target −1 − 0.5 + 0.25·−8
    learner.begin("put", (0, 2, 1))
    learner.step((0, 2, -1), 20, True, True)
    assert root[0, 2, 1] == {"put": 6}  # target 20, with nothing to follow
    drive_to_b(learner)
    assert navigate[0, 0] == {"E": 1.625}  # target −1 + 0.5·9.5
    assert root[0, 0, 1] == {"navigate(B)": -2.875}  # target −1.5 + 0.25·6
    assert learner.tables["navigate(A)"].rows == {}


def test_an_episodes_end_cuts_root_off_but_not_navigate():
    learner = taxi()
    learner.tables["navigate(B)"].rows[0, 1] = {"E": 10}
    learner.begin("navigate(B)", (0, 0, 1))
    learner.begin("E", (0, 0, 1))
    learner.step((0, 1, 1), -1, True, True)
    assert learner.tables["navigate(B)"].rows[0, 0] == {"E": 2}  # target −1 + 0.5·10
    assert learner.tables["root"].rows == {(0, 0, 1): {"navigate(B)": -4.5}}  # target −1
    assert learner.running == []


def test_an_option_may_have_a_step_size_of_its_own():
    learner = taxi(alpha=1)
    drive_to_b(learner)
    assert learner.tables["navigate(B)"].rows[0, 1] == {"E": 19}
    assert learner.tables["root"].rows[0, 0, 1] == {"navigate(B)": -5.75}


def test_nothing_is_learnt_in_the_greedy_episode():
    learner = taxi()
    drive_to_b(learner, learning=False)
    assert not any(table.rows for table in learner.tables.values())


def test_the_joint_update_worked_out_by_hand():
    learner = JointLearner(start=10, alpha=0.5, gamma=0.5)
    learner.reach(3)
    learner.choose("s", {("a", "b"): 0}, 0, Random(0))
    learner.count(-1.5)
    learner.count(-1.5)
    learner.reach(5)  # an epoch with no choice, as under "all"
    learner.count(20)
    learner.reach(6)
    learner.learn(best_now=8)
    assert learner.table.rows == {"s": {("a", "b"): 6.5}}  # target −3 + 0.25·20 + 0.125·8


def test_advice_can_only_raise_a_joint_option():
    learner = JointLearner(start=0, alpha=1, gamma=1)
    learner.table.update("s", ("a", "x"), 9)
    values = learner.values("s", [("a", "b", "c"), ("x",)], [(1, 2, -7), (3,)])
    assert values == {("a", "x"): 9, ("b", "x"): 5, ("c", "x"): 0}
