"""The short form of the search for a model with two histories. See support/random_models.py."""

import model_parts as parts
import pytest
from random_models import Case, judge, random_case, shrink

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(30))
def test_a_random_model_has_one_history_or_is_refused_by_name(seed, tmp_path):
    verdict = judge(random_case(seed), tmp_path)
    assert verdict.fine, verdict


@pytest.mark.parametrize("seed", range(30, 34))
def test_so_does_it_on_ray(seed, tmp_path, shared_ray):
    verdict = judge(random_case(seed), tmp_path, ray=True)
    assert verdict.fine, verdict


def test_a_slip_that_is_let_through_is_found_and_shrunk(tmp_path):
    unchecked = (parts.Part("settings", "SETTINGS['check_slips'] = False"),)
    slip = (parts.Part("turn", "self.note(random.random())"),)
    case = Case(0, [(parts.MOVES[0],), slip, (parts.NETWORKS[0],), unchecked], hosts=2, stop=3)
    assert judge(case, tmp_path).kind == "silently different"
    assert shrink(case, "silently different", tmp_path).groups == [slip, unchecked]


@pytest.mark.xfail(strict=True, reason="comity does not notice these")
@pytest.mark.parametrize("part", parts.GAPS, ids=["set given", "set kept"])
def test_a_known_gap_is_closed(part, tmp_path):
    assert judge(Case(3, [(part,)], hosts=2, stop=5), tmp_path).fine
