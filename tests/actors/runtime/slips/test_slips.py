"""A slip fails its run, under every placement, and what only looks like one does not."""

import dataclasses
import functools
import inspect
import itertools
import logging
import random
import re
import sys
import tempfile
import threading
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from shortcuts import local, model_of

import comity
from comity import Agent, Environment, Model, RunFailed, System

SEEN = {"names": []}
COUNT = 0
TABLE = np.zeros(100_000)
ROADS = nx.path_graph(3)
PRICES = pd.DataFrame({"day": [1, 2], "price": [0.5, 0.7], "name": ["a", "b"]})
LOG = logging.getLogger("slips")
LOCK = threading.Lock()
WORD = re.compile(r"\w+")
WORLD = Environment()
UNRELATED = []
json = None


@dataclasses.dataclass
class Rates:
    tax: float = 0.0


RATES = Rates()


@functools.cache
def square(number):
    return number * number


class Doer(Agent):
    """Calls `act` in step 2."""

    def on_start(self):
        self.after(2, self.act)


def draw():
    return random.random()  # here


class DrawsInAHelper(Doer):
    culprit, place = draw, "random module's generator"

    def act(self):
        draw()


class DrawsFromNumpy(Doer):
    place = "NumPy's global generator"

    def act(self):
        np.random.normal()  # here


class SeedsAndDraws(Doer):
    place = "random module's generator"

    def act(self):
        random.seed(1)  # here


class DrawsThroughNetworkx(Doer):
    place = "random module's generator"

    def act(self):
        self.graph = nx.gnp_random_graph(4, 0.5)  # here


class DrawsThroughPandas(Doer):
    place = "NumPy's global generator"

    def act(self):
        self.rows = PRICES.sample(1)  # here


class AppendsToItsClass(Doer):
    place, sales = "AppendsToItsClass.sales", []

    def act(self):
        self.sales.append(1)  # here
        self.sold = len(self.sales)


class CountsInItsClass(Doer):
    place, ids = "CountsInItsClass.ids", itertools.count()

    def act(self):
        self.id = next(self.ids)  # here


class AddsToItsClass(Doer):
    place = "by adding last"

    def act(self):
        type(self).last = "me"  # here


class AssignsAGlobal(Doer):
    place = "COUNT"

    def act(self):
        global COUNT
        COUNT += 1  # here


class ChangesANestedGlobal(Doer):
    place = "SEEN"

    def act(self):
        SEEN["names"].append(self.name)  # here


class ChangesALargeTable(Doer):
    place = "TABLE"

    def act(self):
        TABLE[77_777] += 1  # here


class ChangesADefault(Doer):
    place = "default argument"

    def act(self, history=[]):  # noqa: B006
        history.append(1)  # here


class Careful(Doer):
    def act(self):
        global json
        import json

        with LOCK, tempfile.TemporaryFile():
            LOG.info("%s", json.dumps(WORD.findall("a b")))
        self.read = square(self.now), ROADS.degree[1], PRICES.values, PRICES["day"], TABLE.sum()
        self.own = random.Random(1).random(), np.random.default_rng(1).random(), SEEN["names"][:0]
        self.graph = nx.gnp_random_graph(4, 0.5, seed=self.rng)


SLIPS = [kind for kind in Doer.__subclasses__() if kind is not Careful]


def refusal(model, **options):
    with pytest.raises(RunFailed) as failure:
        comity.run(model, **{"placement": "local", **options})
    assert failure.value.kind == "slip"
    return failure.value.reason


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(n for n, text in enumerate(lines) if text.rstrip().endswith("# here"))


@pytest.mark.parametrize("kind", SLIPS)
def test_a_handlers_slip_fails_each_run_and_its_line_is_named(kind):
    line = marked_line(getattr(kind, "culprit", kind.act))
    for _ in range(2):  # the second finds what the first has left
        reason = refusal(model_of({"a": kind()}, steps=5))
        assert kind.place in reason
        assert f"(test_slips.py, line {line})" in reason
        assert " or " not in reason.partition(kind.place)[0]


def test_the_check_can_be_turned_off_and_the_record_says_so():
    run = local(model_of({"a": DrawsFromNumpy()}, steps=5), check_slips=False)
    assert comity.load(run.folder).settings["check_slips"] is False
    assert "check_slips is off" in str(run.summary())


def test_a_run_that_failed_by_a_slip_resumes_only_with_the_check_off():
    model = model_of({"a": DrawsFromNumpy()}, steps=5)
    refusal(model, out="run")
    with pytest.raises(comity.BadInput, match="would again"):
        comity.resume("run", model=model)
    assert comity.resume("run", {"check_slips": False}, model=model).status == "finished"


def test_what_build_changes_is_caught_even_when_it_sets_the_same_again():
    class Taxed(Model):
        def build(self):
            RATES.tax = 0.5
            return System({"a": Agent()})

    assert re.search(r"Taxed.build .* changed the global \S+RATES", refusal(Taxed))
    assert "in an earlier run" in refusal(Taxed)
    RATES.tax = 0.0


@pytest.mark.parametrize("hook", ["build", "metrics"])
def test_a_librarys_draw_in_the_models_own_methods_is_caught(hook):
    class Wired(Model):
        def build(self):
            nx.gnp_random_graph(4, 0.5, seed=None if hook == "build" else 1)
            return System({"a": Agent()})

        def metrics(self, results):
            return {"edges": nx.gnp_random_graph(4, 0.5).size()}

    assert refusal(Wired).startswith(f"Wired.{hook} (")


class Holder(Agent):
    def __init__(self, held=None):
        self.held = held


def test_a_participant_that_holds_another_is_refused():
    world, other, town = Environment(), Agent(), Environment()
    town.people = [other]
    cases = {
        "a.held is the environment": ({"a": Holder(world)}, world),
        "a.held['x'][0] is the agent b": ({"a": Holder({"x": [other]}), "b": other}, world),
        "a.held.__self__ is the agent b": ({"a": Holder(other.results), "b": other}, world),
        "the function a.held is the environment": ({"a": Holder(lambda: world.now)}, world),
        "environment.people[0] is the agent b": ({"b": other}, town),
    }
    for expected, system in cases.items():
        assert expected in refusal(model_of(*system))


def test_a_global_that_is_also_the_environment_is_refused():
    class Peeker(Agent):
        def on_start(self):
            self.saw = WORLD.finished

    assert "WORLD is the environment" in refusal(model_of({"a": Peeker()}, WORLD))


def test_a_spawned_agent_that_holds_its_parent_is_refused():
    class Parent(Agent):
        def on_start(self):
            self.spawn("child", Holder(self))

    assert "child.held is the agent parent" in refusal(model_of({"parent": Parent()}, steps=3))


def test_a_distribution_that_is_given_a_generator_of_its_own_is_no_slip():
    class Drawer(Holder):
        def on_start(self):
            self.record("drawn", self.held.rvs(random_state=np.random.default_rng(1)))

    model = model_of({"a": Drawer(scipy.stats.norm(0, 1))}, steps=3)
    assert local(model, checkpoint_seconds=0).status == "finished"


def test_a_template_a_private_world_and_oneself_may_be_held():
    class Breeder(Holder):
        def on_start(self):
            self.spawn("child", self.held[0])

    breeder = Breeder([Holder(), Environment()])
    breeder.held.append(breeder)
    assert local(model_of({"a": breeder}, steps=3)).status == "finished"


def test_reading_tables_caching_logging_and_importing_are_no_slips():
    assert local(model_of({"a": Careful()}, steps=5)).status == "finished"


def test_an_import_that_draws_for_itself_is_no_slip(monkeypatch):
    Path("drawn_at_import.py").write_text("import random\nKEY = random.random()\n")
    monkeypatch.syspath_prepend(".")

    class Importer(Doer):
        def act(self):
            import drawn_at_import  # noqa: F401

    assert local(model_of({"a": Importer()}, steps=5)).status == "finished"
    del sys.modules["drawn_at_import"]


def test_the_users_program_may_change_anything_while_a_run_is_paused():
    with comity.start(model_of({"a": Careful()}, steps=5)) as simulation:
        while not simulation.done:
            SEEN["names"].append(random.random() + np.random.rand())
            TABLE[0] += 1
            Careful.note = simulation.now
            simulation.step()
    assert simulation.close().status == "finished"


def test_a_slip_in_a_paused_run_is_caught_in_its_step():
    simulation = comity.start(model_of({"a": DrawsFromNumpy()}, steps=9))
    with pytest.raises(RunFailed, match="by step 2"):
        simulation.run(until=lambda _: random.random() > 1)


@pytest.mark.slow
def test_another_thread_is_not_taken_for_the_model():
    class Sleeper(Doer):
        def act(self):
            time.sleep(0.02)

    stop = threading.Event()

    def chatter():
        while not stop.wait(0.001):
            UNRELATED.append(random.random() + np.random.rand())

    thread = threading.Thread(target=chatter)
    thread.start()
    try:
        assert local(model_of({"a": Sleeper()}, steps=5)).status == "finished"
        assert "DrawsThroughPandas" in refusal(model_of({"a": DrawsThroughPandas()}, steps=5))
    finally:
        stop.set()
        thread.join()


@pytest.mark.slow
def test_a_large_table_is_not_read_for_each_of_many_short_runs():
    class Counted(list):
        def __reduce__(self):
            with open("reads", "a") as file:
                file.write("x")
            time.sleep(0.05)
            return bytes, (bytes(100_000),)

    table = Counted()

    class Reader(Agent):
        def on_start(self):
            self.size = len(table)

    model = model_of({"a": Reader()}, steps=1)
    for _ in range(20):
        local(model)
    # Each run could read it twice for its build, and twice for its participants.
    assert 4 <= len(Path("reads").read_text()) < 20


def test_slips_are_caught_on_ray_in_classes_that_travel_by_value(shared_ray):
    class Shop(Agent):
        sales = []  # noqa: RUF012

        def on_start(self):
            self.sales.append(1)

    class Town(Environment):
        def start(self):
            self.graph = nx.gnp_random_graph(4, 0.5)

    assert "Shop.sales" in refusal(model_of({"a": Shop()}, steps=3), placement="actors")
    assert refusal(model_of({}, Town(), steps=3), placement="packed", hosts=1).startswith(
        "Town.start"
    )


def test_a_class_that_arrives_again_by_value_is_no_slip(shared_ray):
    class Cell(Agent):
        kinds = {"red", "green", "blue"}  # noqa: RUF012

        def on_start(self):
            if self.now < 3:
                self.spawn(f"cell-{self.now}", Cell())
                self.leave()

    run = comity.run(model_of({"first": Cell()}, steps=6), placement="packed", hosts=2)
    assert run.status == "finished"


TAXED = """
import time
from comity import Agent, Model, System
STARTED = time.time()
class Trader(Agent):
    tax = 0.0
    def results(self):
        return {"kept": 1 - self.tax, "late": time.time() < STARTED}
class Taxed(Model):
    def build(self):
        return System({"a": Trader()})
"""


def test_a_value_that_a_script_assigned_and_a_ray_actor_would_not_see_is_refused(
    shared_ray, monkeypatch
):
    Path("taxed.py").write_text(TAXED)
    monkeypatch.syspath_prepend(".")
    taxed = __import__("taxed")
    assert comity.run(taxed.Taxed, placement="packed", hosts=1).metrics["kept"] == 1
    taxed.Trader.tax = 0.5
    reason = refusal(taxed.Taxed, placement="packed", hosts=1)
    assert "Trader.tax is 0.5 in this program, but 0.0 in a Ray actor" in reason
    del sys.modules["taxed"]
