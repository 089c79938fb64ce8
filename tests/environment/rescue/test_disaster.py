"""The city, and the rules of the disaster."""

from random import Random

import networkx as nx
import pytest
from shortcuts import play

from comity import Agent, Grid, Message, on
from comity.environment.rescue.city import City, route
from comity.environment.rescue.disaster import BLAZES, BURNS_OUT, WORK, Disaster, Victim
from comity.environment.rescue.world import Drive, RescueWorld, Surroundings


def calm():
    """A disaster in which nothing has happened yet, and a building in it."""
    city = City((1, 1), Random(0))
    city.fires = city.people = city.rubble = 0
    return Disaster(city, 0, Random(0), ()), min(city.buildings)


def finishes(disaster, place, trade, hands):
    return any(disaster.work(place, trade, hands) for _ in range(WORK[trade]))


@pytest.mark.parametrize("seed", range(3))
def test_every_junction_can_be_reached_and_routes_are_shortest(seed):
    rng = Random(seed)
    city = City((1, 1), rng)
    graph = nx.Graph(dict(city.streets))
    assert nx.is_connected(graph) and len(graph) == 16 * 16
    start, goal, *blocked = rng.sample(sorted(graph), 12)
    graph.remove_nodes_from(blocked)
    way = route(city.streets, start, goal, blocked)
    assert nx.is_path(graph, [*way, start]) and way[0] == goal
    assert len(way) == nx.shortest_path_length(graph, start, goal)
    assert route(city.streets, start, goal, city.streets[goal]) == []


def test_rubble_comes_before_fire_and_fire_before_the_buried():
    disaster, place = calm()
    disaster.buried[place], disaster.rubble[place] = Victim(30, 1), None
    disaster.ignite(place)
    order = ["police", "brigade", "ambulance"]
    for turn, trade in enumerate(order):
        assert not any(finishes(disaster, place, later, 5) for later in order[turn + 1 :])
        assert finishes(disaster, place, trade, 1)
    assert disaster.saved == [place] and disaster.incident(place) is None


def test_a_deep_burial_and_an_old_fire_each_need_two_at_once():
    disaster, place = calm()
    disaster.buried[place] = Victim(50, 2)
    disaster.ignite(place)
    for _ in range(BLAZES):
        disaster.worsen()
    for trade in ("brigade", "ambulance"):
        assert not finishes(disaster, place, trade, 1)
        assert finishes(disaster, place, trade, 2)


@pytest.mark.parametrize(("burning", "steps"), [(False, 20), (True, 7)])
def test_a_person_dies_in_the_step_that_rescuers_are_shown(burning, steps):
    disaster, place = calm()
    disaster.buried[place] = Victim(20, 1)
    if burning:
        disaster.ignite(place)
    assert disaster.incident(place).until == steps
    while not disaster.dead:
        disaster.worsen()
    assert disaster.now == steps


def test_a_fire_spreads_and_burns_out_unless_it_is_put_out():
    (left, _), (fought, _) = calm(), calm()
    places = sorted(left.city.buildings)[::40]
    for place in places:
        left.ignite(place)
        fought.ignite(place)
        assert finishes(fought, place, "brigade", 1)
    for _ in range(BURNS_OUT):
        left.worsen()
        fought.worsen()
    assert left.fires and all(left.spent[place] for place in places)
    assert not fought.fires and not any(fought.spent.values())


class Reckless(Agent):
    """Drives to any junction beside it, street or no street."""

    def __init__(self):
        self.visited, self.heaps, self.farthest = [], set(), 0

    @on("inform")
    def drive(self, view: Message[Surroundings]):
        self.visited.append(self.position)
        for place, trade, _, _ in view.content.incidents:
            self.farthest = max(self.farthest, self.space.distance(self.position, place))
            if trade == "police":
                self.heaps.add(place)
        self.act(Drive(to=self.rng.choice(self.space.around(self.position))))

    @on("inform")
    def ignore(self, debriefing):
        pass


def test_the_world_keeps_all_to_the_streets_and_lets_only_police_into_rubble():
    city = City((1, 1), Random(1))
    city.rubble = 60
    trades = {f"{trade}-{n}": trade for trade in WORK for n in range(3)}
    stations = dict.fromkeys(trades, (8, 8))
    world = RescueWorld(city, trades, stations, {})
    agents = {name: Reckless() for name in trades}
    agents, _ = play(agents, world, steps=50, space=Grid(16, diagonals=False), at=stations)
    for agent in agents.values():
        moves = zip(agent.visited, agent.visited[1:], strict=False)
        assert all(b == a or b in city.streets[a] for a, b in moves)
    entered = {trades[name] for name, agent in agents.items() if agent.heaps & set(agent.visited)}
    assert entered == {"police"}
    assert max(agent.farthest for agent in agents.values()) == 2
