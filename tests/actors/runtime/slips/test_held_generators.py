"""A global generator that `build` hands to an agent is not copied out of sight."""

import random

import numpy as np
import pytest
import scipy.stats
from shortcuts import local, model_of

from comity import Agent, RunFailed


class Drawer(Agent):
    def __init__(self, draw):
        self.draw = draw

    def on_start(self):
        self.drawn = self.draw()


@pytest.mark.parametrize(
    "draw", [random.random, random.gauss, np.random.rand, scipy.stats.norm(0, 1).rvs]
)
def test_a_draw_from_a_global_generator_that_an_agent_holds_is_a_slip(draw):
    with pytest.raises(RunFailed, match=r"^Drawer.on_start \(.* used .* generator"):
        local(model_of({"a": Drawer(draw)}, steps=3))
