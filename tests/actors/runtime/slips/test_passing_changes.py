"""A global that is changed and put back within each step is a slip too."""

import pytest
from shortcuts import model_of

import comity
from comity import Agent, RunFailed

BOARD = []


class Scribbler(Agent):
    def on_start(self):
        self.every(1, self.write)

    def write(self):
        BOARD.append(self.name)
        self.record("before me", len(BOARD))
        self.when_quiet(BOARD.clear)


@pytest.mark.parametrize("placement", ["local", pytest.param("packed", marks=pytest.mark.ray)])
def test_a_board_that_is_wiped_in_each_step_stops_the_run(placement, request):
    if placement != "local":
        request.getfixturevalue("shared_ray")
    model = model_of({"ann": Scribbler(), "bob": Scribbler()}, steps=3)
    with pytest.raises(RunFailed, match=r"Scribbler\.write.*changed.*BOARD"):
        comity.run(model, placement=placement)
