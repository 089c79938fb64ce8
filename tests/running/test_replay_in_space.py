"""A replayed agent sees the others move all at once, as it did in the run."""

from shortcuts import local, model_of

import comity


class Dancer(comity.Agent):
    watch = ("crowd",)

    @property
    def crowd(self):
        return len(self.nearby())

    def on_start(self):
        self.every(1, self.dance)

    def dance(self):
        self.move_to(self.space.random_place(self.rng))
        if self.name == "a" and self.now % 3 == 0:
            self.spawn(Dancer())
        if self.name == "c" and self.now == 4:
            self.leave()


def test_a_watched_property_that_looks_around_replays():
    dancers = {name: Dancer() for name in "abcd"}
    places = dict.fromkeys(dancers, (0, 0))
    model = model_of(dancers, space=comity.Grid(3), at=places, steps=8)
    run = local(model)
    for name in ("a", "d"):
        assert (replay := comity.replay(run, name, model=model)), str(replay)
