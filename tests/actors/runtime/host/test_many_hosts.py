"""Random runs on several hosts against the same on one. In this process, so that there are many."""

import pytest
from hubbub import SETTINGS, Hubbub
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import local, record_of
from splitting import SplitDeployment
from village import Village

from comity.actors.runtime.driver import driver
from comity.actors.runtime.placement.choice import Deployer
from comity.tracing.parts import chunks, encoding


@pytest.mark.slow
@settings(max_examples=60)
@given(st.integers(0, 10_000), st.sampled_from([2, 3, 20]), SETTINGS)
def test_any_split_over_hosts_leaves_the_record_of_one_host(seed, hosts, chosen):
    expected = record_of(local(Hubbub, seed, **chosen))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Deployer, "open", lambda _, rules, watch: SplitDeployment(rules, hosts))
        assert record_of(local(Hubbub, seed, **chosen)) == expected


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(0, 10_000), st.sampled_from([2, 5]), SETTINGS, st.sampled_from([0, 0.1]))
def test_so_does_a_model_with_a_space_services_and_crashes(seed, hosts, chosen, crash):
    chosen = {**chosen, "steps": 8, "network": {**chosen["network"], "crash": crash}}
    expected = record_of(local(Village, seed, **chosen))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Deployer, "open", lambda _, rules, watch: SplitDeployment(rules, hosts))
        patch.setattr(chunks, "_LEAST_PART_SIZE", 1)
        patch.setattr(encoding, "_ROWS", 50)
        patch.setattr(driver, "SLICE_SECONDS", 0)
        assert record_of(local(Village, seed, **chosen)) == expected
