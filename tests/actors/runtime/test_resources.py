"""What a class may ask for. `placement/test_cluster.py` has it reserved on real nodes."""

import numpy as np
import pytest
from shortcuts import local, model_of, record_of

import comity
from comity.actors.runtime.resources import Resources, for_one_process


class Trainer(comity.Agent):
    resources = Resources(gpus=64, custom={"licence": 1})

    def results(self):
        return {"trained": True}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"cpus": -1}, "cpus must be"),
        ({"cpus": True}, "cpus must be"),
        ({"cpus": 1e-9}, "from 0.0001"),
        ({"memory": "2GB"}, "memory must be"),
        ({"memory": float("inf")}, "memory must be"),
        ({"gpus": 1.5}, "whole number"),
        ({"custom": {"GPU": 1}}, "use gpus="),
        ({"custom": {"licence": float("nan")}}, "licence must be"),
        ({"custom": ["licence"]}, "names to amounts"),
    ],
)
def test_an_amount_that_ray_cannot_reserve_is_refused(given, cause):
    with pytest.raises(comity.BadInput, match=cause):
        Resources(**given)


def test_numpy_amounts_are_taken():
    assert Resources(cpus=np.int64(2), gpus=np.float32(0.5)) == Resources(cpus=2, gpus=0.5)


def test_agents_in_one_process_take_turns_at_all_but_memory():
    bundles = [{"GPU": 1, "memory": 5}, {"GPU": 0.5, "CPU": 2, "memory": 7}]
    assert for_one_process(bundles) == {"GPU": 1, "CPU": 2, "memory": 12}


def test_the_local_placement_reserves_nothing():
    assert local(model_of({"trainer": Trainer()})).metrics == {"trained": True}


def test_what_this_machine_lacks_is_refused_before_a_folder_is_made(shared_ray, tmp_path):
    with pytest.raises(comity.BadInput, match="trainer asks for 64 GPU, 1 licence, which no"):
        comity.run(model_of({"trainer": Trainer()}), out="never")
    assert not (tmp_path / "never").exists()


def test_a_spawned_agent_that_no_node_can_take_stops_the_run_resumably(shared_ray):
    class Costly(comity.Agent):
        resources = Resources(gpus=64)

    class Parent(comity.Agent):
        def on_start(self):
            self.spawn("child", Costly())

    model = model_of({"parent": Parent()}, steps=3)
    with pytest.raises(comity.RunFailed, match="child asks for 64 GPU") as caught:
        comity.run(model, placement="packed", hosts=1)
    assert caught.value.kind == "outside"


def test_a_model_that_has_its_own_use_for_the_name_is_left_alone(shared_ray):
    class Farmer(comity.Agent):
        resources = (("GPU", 64), ("wheat", 3))

    class Miner(comity.Agent):
        @property
        def resources(self):
            return {"GPU": 64}

        def results(self):
            return self.resources

    model = model_of({"farmer": Farmer(), "miner": Miner()})
    assert record_of(comity.run(model, placement="packed", hosts=1)) == record_of(local(model))
