"""Spaces, watched state, measures and the directory of services, as a model's author meets them."""

import json
from random import Random

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import local, model_of, play, record_of, rows
from village import Village

import comity
from comity import Agent, BadInput, Environment, Graph, Grid, Plane, RunFailed, System, on
from comity.testing import Harness


class Looker(Agent):
    def __init__(self, reach=None, to=None):
        self.reach, self.to = reach, to

    def on_start(self):
        self.seen = []
        self.every(1, self.look)

    def look(self):
        if self.to is not None:
            self.move_to(self.to)
        self.seen.append(self.nearby(reach=self.reach))


def apart(space, a, b):
    gaps = [abs(p - q) for p, q in zip(a, b, strict=True)]
    if space.torus:
        gaps = [min(gap, side - gap) for gap, side in zip(gaps, space.size, strict=True)]
    if isinstance(space, Plane):
        return np.hypot(*gaps)
    return max(gaps) if space.diagonals else sum(gaps)


SIDES = st.tuples(st.integers(1, 14), st.integers(1, 14))
SPACES = st.one_of(
    st.builds(Plane, SIDES, st.sampled_from([0, 0.7, 2, 5.5, np.inf]), st.booleans()),
    st.builds(Grid, SIDES, st.integers(0, 5), st.booleans(), st.booleans()),
)


@pytest.mark.slow
@settings(max_examples=150)
@given(SPACES, st.sampled_from([None, None, 0, 1, 3.5]), st.integers(0, 1000))
def test_nearby_is_everyone_within_reach_as_the_step_opened_in_order(space, reach, seed):
    rng = Random(seed)
    before, after = ({f"a{n}": space.random_place(rng) for n in range(25)} for _ in range(2))
    model = model_of({n: Looker(reach, after[n]) for n in before}, space=space, at=before, steps=2)
    with comity.start(model, {"check_slips": False}, trace=False) as simulation:
        simulation.run()
        agents = simulation.agents
    limit = space.reach if reach is None else reach
    for name, agent in agents.items():
        assert agent.position == after[name]
        assert agent.seen == [
            tuple(o for o in at if o != name and apart(space, at[name], at[o]) <= limit)
            for at in (before, after)
        ]


class Caller(Agent):
    heard = ()

    def on_start(self):
        self.broadcast("inform")

    @on("inform")
    def hear(self, message):
        self.heard += (message.sender,)


def test_a_broadcast_has_only_those_in_reach_as_receivers_and_moving_is_no_message():
    at = {"a": (0, 0), "b": np.array([9.5, 0]), "c": [5, 5]}
    agents, run = play({name: Caller() for name in at}, space=Plane(10, 1, torus=True), at=at)
    assert rows(run, "sender", "receiver", "fate") == [
        ("a", "b", "delivered"),
        ("b", "a", "delivered"),
    ]
    assert (run.counts, agents["b"].position) == ({}, (9.5, 0.0))


def test_in_a_graph_the_neighbours_that_are_present_are_nearby():
    graph = nx.DiGraph([("a", "c"), ("a", "b"), ("b", "c")])
    agents, _ = play({n: Looker() for n in "abc"}, space=Graph(graph), steps=2, leaves={"b": 1})
    assert (agents["a"].seen, agents["c"].seen) == ([("b", "c"), ("c",)], [(), ()])
    with pytest.raises(BadInput, match="nodes are agents' names: unknown agent 'd'"):
        System({"a": Agent()}, space=Graph(nx.Graph([("a", "d")])))


@pytest.mark.parametrize(
    ("space", "place"),
    [(Plane(5, 1), (5.1, 0)), (Plane(5, 1, True), (np.nan, 0)), (Grid(5), (5, 0)),
     (Grid(5), (0.5, 0)), (Grid(5), "ab"), (Plane(5, 1), (1, 2, 3))],
)  # fmt: skip
def test_a_place_outside_the_space_is_refused_by_name(space, place):
    with pytest.raises(BadInput, match=r"ann: .* is not a place in the 5 by 5"):
        System({"ann": Agent()}, space=space, at={"ann": place})
    with pytest.raises(RunFailed, match=r"ann failed in step 0.* is not a place in the 5 by 5"):
        play({"ann": Looker(to=place)}, space=space, at={"ann": (0, 0)}, steps=1)


def test_an_agent_cannot_move_by_setting_its_position():
    class Jumper(Agent):
        def on_start(self):
            self.position = (3, 3)

    with pytest.raises(RunFailed, match=r"only move_to\(\) moves an agent"):
        play({"ann": Jumper()}, space=Grid(5), at={"ann": (0, 0)})


def test_a_model_with_no_space_may_use_the_same_names_for_itself():
    class Trader(Agent):
        watch = ("ACME", "BIG CO")
        durable = True

        def __init__(self):
            assert not hasattr(self, "position") and not hasattr(self, "space")
            self.position, self.space, self.nearby, self.offer = 100, "desk", [], 3

        def on_start(self):
            self.position += self.broadcast()

        def broadcast(self):
            return self.offer

    class Guard(Environment):
        def start(self):
            self.space = self.move = self.near = None

        def watch(self):
            pass

    agents, run = play({"ann": Trader()}, Guard())
    assert (agents["ann"].position, len(run.table("states"))) == (103, 0)


def test_the_world_reads_the_space_and_spawns_moves_and_removes():
    class Herder(Environment):
        def begin(self):
            if self.now == 0:
                self.lamb = self.spawn(Looker(), at=(1, 1))
                self.move("ann", (2, 2))
                self.remove("bob")
            self.seen = (dict(self.positions()), self.near((2, 1), Looker), self.space.size)

    agents = {"ann": Looker(to=(4, 4)), "bob": Looker()}
    model = model_of(agents, Herder(), space=Grid(5), at=dict.fromkeys(agents, (0, 0)), steps=2)
    with comity.start(model) as simulation:
        simulation.run()
        world = simulation.environment
    assert world.seen == ({"ann": (2, 2), world.lamb: (1, 1)}, ("ann", world.lamb), (5, 5))
    assert simulation.close().at(0)["ann"].position == (2, 2)


class Diarist(Agent):
    watch = ("mood", "diary", "pages", "age", "weights", "friends")

    def __init__(self):
        self.diary, self.weights, self.friends = [], np.zeros(2), {"y", "x"}

    @property
    def pages(self):
        return len(self.diary)

    @property
    def age(self):
        return self.now // 2

    def on_start(self):
        self.mood = float("inf")
        self.after(1, self.send, self.name, "inform")

    @on("inform")
    def write(self, message):
        self.diary.append((self.now, "post"))
        self.weights += 1


def test_each_change_of_watched_state_is_stored_once_with_its_cause():
    _, run = play({"ann": Diarist()}, steps=4)
    stored = rows(run, "step", "attribute", "value", "cause", table="states")
    assert [(step, name, json.loads(value), cause) for step, name, value, cause in stored][5:] == [
        (0, "mood", "Infinity", "ann@1"),
        (1, "diary", [[1, "post"]], "ann:1"),
        (1, "pages", 1, "ann:1"),
        (1, "weights", [1, 1], "ann:1"),
        (2, "age", 1, None),
    ]
    assert comity.load(run.folder).at(0) == {
        "ann": {"diary": [], "pages": 0, "age": 0, "weights": [0, 0], "friends": ["x", "y"],
                "mood": float("inf")}
    }  # fmt: skip
    assert run.at(-1)["ann"].pages == 1
    with pytest.raises(BadInput, match="steps 0 to 3, and not 4"):
        run.at(4)


@pytest.mark.parametrize("trace", [True, False])
def test_a_measure_sees_each_steps_state_and_sends_nothing(trace):
    class Diaries(model_of({"ann": Diarist(), "bob": Diarist()}, steps=5, joins={"bob": 2})):
        @comity.measure
        def pages(self, agents):
            return sum(len(agent.diary) for agent in agents.values())

        @comity.measure(every=3)
        def count(self, agents):
            return {"all": len(agents), "diarists": np.int64(len(agents.of(Diarist)))}

    run = comity.run(Diaries, placement="local", trace=trace)
    points = rows(run, "metric", "step", "value", table="metrics")
    assert [value for name, _, value in points if name == "pages"] == [0, 1, 1, 2, 2]
    assert [point[1:] for point in points if point[0] == "count.all"] == [(0, 1), (3, 2)]
    assert (run.messages, run.metrics) == (2, {"pages": 2, "count.all": 2, "count.diarists": 2})


@pytest.mark.parametrize(
    ("meddle", "error"),
    [
        (lambda view: setattr(view, "mood", 1), "read-only"),
        (lambda view: view.diary.append(1), "read-only"),
        (lambda view: view.weights.fill(1), "read-only"),
        (lambda view: view.moood, "no value for 'moood'.*did you mean 'mood'"),
    ],
)
def test_a_measure_can_only_read_what_is_watched(meddle, error):
    class Meddling(model_of({"ann": Diarist()}, steps=1)):
        @comity.measure
        def nosy(self, agents):
            return meddle(agents["ann"])

    with pytest.raises(RunFailed, match=f"in the measure nosy.*{error}"):
        local(Meddling)


def test_services_are_found_by_their_properties_from_the_next_step_until_withdrawn():
    class Shop(Agent):
        def on_start(self):
            self.offer("books", titles=("Emma", self.name), price=np.int64(len(self.name)))
            if self.name == "ab":
                self.after(1, self.withdraw, "books")

    class Reader(Agent):
        found = ()

        def on_start(self):
            self.every(1, self.search)

        def search(self):
            cheap = self.find("books", titles="Emma", price=lambda price: price < 3)
            self.found += ((cheap, self.find("books", titles="abc"), self.find("maps")),)
            self.offered = self.providers("books")

    shops = {name: Shop() for name in ("abc", "ab", "a")}
    agents, _ = play({**shops, "reader": Reader()}, steps=3, leaves={"abc": 2})
    assert agents["reader"].found == (((), (), ()), (("ab", "a"), ("abc",), ()), (("a",), (), ()))
    assert agents["reader"].offered == {"a": {"titles": ["Emma", "a"], "price": 1}}


def test_build_draws_its_instance_from_the_seed():
    def start_of(seed, **settings):
        return local(Village, seed, steps=1, **settings).at(0)

    assert start_of(1) == start_of(1, order="shuffled") != start_of(2)


@pytest.mark.parametrize(
    "data",
    [tuple((n, n) for n in range(99)), comity.read_only({"a": [1, {2}], "b": np.ones(3)}),
     comity.read_only(nx.path_graph(5))],
    ids=["tuples", "nested", "graph"],
)  # fmt: skip
def test_read_only_data_is_held_once_and_the_rest_is_copied(data):
    class Holder(Agent):
        def __init__(self, own):
            self.data, self.own = data, own

    own = [np.ones(3)]
    agents, _ = play({"a": Holder(own), "b": Holder(own)})
    assert agents["a"].data is agents["b"].data
    assert agents["a"].own[0] is not agents["b"].own[0]


def test_a_read_only_graph_reads_as_the_graph_does_and_cannot_be_changed():
    graph = comity.read_only(nx.path_graph(4, nx.DiGraph))
    assert (nx.shortest_path(graph, 0, 3), list(graph.predecessors(2))) == ([0, 1, 2, 3], [1])
    for change in (lambda: graph.nodes[0].update(x=1), lambda: graph[0][1].update(weight=2)):
        with pytest.raises(TypeError, match="read-only"):
            change()


def test_find_among_many_behaves_as_a_tuple_does():
    class Finder(Agent):
        def results(self):
            if self.name == "a3":
                found, whole = self.find(Finder), tuple(f"a{n}" for n in range(600) if n != 3)
                assert found == whole and list(found) == list(whole) and "a3" not in found
                assert (found[3], found[-1], found[2:5]) == (whole[3], whole[-1], whole[2:5])
                assert Random(1).sample(found, 3) == Random(1).sample(whole, 3)
                assert np.random.default_rng(1).choice(found) in found
                return {"found": found, "more": found + ("z",)}  # noqa: RUF005
            return {}

    run = local(model_of({f"a{n}": Finder() for n in range(600)}))
    assert run.metrics["more"] == [*run.metrics["found"], "z"]


@pytest.mark.parametrize("where", [{"placement": "packed", "hosts": 3}, {}], ids=len)
def test_a_model_that_uses_it_all_has_one_history(where, shared_ray):
    chosen = {"walkers": 12 if where else 3, "steps": 12 if where else 5, "network.crash": 0.05}
    assert record_of(comity.run(Village, chosen, seed=4, **where)) == record_of(
        local(Village, 4, **chosen)
    )


@pytest.mark.slow
def test_such_a_model_is_resumed_forked_and_replayed():
    chosen = {"network": {"crash": 0.05, "jitter": 1}}
    whole = local(Village, 2, **chosen)
    with comity.start(Village, chosen, seed=2) as simulation:
        simulation.step(7)
    assert record_of(comity.resume(simulation.close().folder)) == record_of(whole)
    assert not comity.fork(whole.folder).difference
    assert comity.trace.check(whole)
    events = rows(whole, "kind", "agent", table="events")
    assert {"crash", "restart", "spawn", "leave", "offer", "withdraw"} <= {
        kind for kind, _ in events
    }
    for kind, name in events:
        assert kind != "join" or (replayed := comity.replay(whole, name)), str(replayed)


def test_the_harness_has_a_space_and_services():
    class Shopper(Looker):
        def look(self):
            super().look()
            self.shops = self.find("books")

    at = {"agent": (0, 0), "near": (1, 1), "far": (4, 4)}
    harness = Harness(Shopper(to=(3, 3)), ["near", "far"], space=Grid(5), at=at)
    harness.peer("far").offer("books")
    harness.wait(1)
    assert (harness.agent.seen, harness.agent.shops) == ([("near",), ("far",)], ("far",))


@pytest.mark.slow
@pytest.mark.parametrize("torus", [False, True])
@pytest.mark.parametrize(("size", "reach"), [((30, 20), 1), ((30, 20), 5), (9, 3), (30, 0), (5, 2)])
def test_a_crowd_that_all_look_around_see_what_each_would_see_alone(size, reach, torus):
    space, rng = Plane(size, reach, torus), Random(1)

    def place(number):  # on whole numbers, many are exactly at the reach, or on an edge
        x, y = space.random_place(rng)
        return (round(x), round(y)) if number % 2 else (x, y)

    before, after = ({f"a{n}": place(n) for n in range(300)} for _ in range(2))
    seen = []
    for own_reach in (None, reach):  # a reach of one's own is never looked up for all at once
        lookers = {name: Looker(own_reach, after[name]) for name in before}
        model = model_of(lookers, space=space, at=before, steps=3, leaves={"a7": 2})
        with comity.start(model, {"check_slips": False}, trace=False) as simulation:
            simulation.run()
            seen.append({name: agent.seen for name, agent in simulation.agents.items()})
    assert seen[0] == seen[1]
