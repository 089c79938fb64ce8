"""The world of the rescue model: one earthquake after another, in one city."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from ...protocol.content import Content
from ..contract import Environment
from .city import City, Junction, corner_of
from .disaster import POLICE, Disaster, Incident
from .shapes import drawing, scene

#: The steps of one episode. Nobody who is buried lives longer.
EPISODE = 50
#: How many blocks far a rescuer sees.
SIGHT = 2
_IN_SIGHT = [
    (x, y)
    for x in range(-SIGHT, SIGHT + 1)
    for y in range(-SIGHT, SIGHT + 1)
    if abs(x) + abs(y) <= SIGHT
]

#: An `Incident` as a plain tuple, which is quick to send.
IncidentRow = tuple[tuple[int, int], str, int, int]


class Surroundings(Content):
    """The incidents that a rescuer sees as a step opens."""

    incidents: tuple[IncidentRow, ...] = ()


class Debriefing(Content):
    """How the last episode went in a rescuer's district."""

    #: The place, the trade and the last step of each task that was finished.
    finished: tuple[tuple[tuple[int, int], str, int], ...]
    saved: float


class Drive(Content):
    """Go along one street. Only the police can enter a junction with rubble."""

    to: tuple[int, int]


class Toil(Content):
    """Work for a step where one stands."""


class RescueWorld(Environment):
    """Shows each rescuer what is near, and carries out one action of each in every step.

    Args:
        city: The map.
        trades: Each rescuer's trade, by name.
        stations: Where each rescuer begins every episode.
        centres: Where each command centre stands.
    """

    watch = ("episode", "people", "rescued", "dead", "buried", "burning")

    def __init__(
        self,
        city: City,
        trades: Mapping[str, str],
        stations: Mapping[str, Junction],
        centres: Mapping[str, Junction],
    ) -> None:
        self.city, self.trades, self.stations, self.centres = city, trades, stations, centres
        self.episode = self.people = self.rescued = self.dead = self.buried = self.burning = 0
        self.shares: list[float] = []
        self.finished_tasks: dict[Junction, list[tuple[Junction, str, int]]] = defaultdict(list)

    def begin(self) -> None:
        if self.now % EPISODE == 0:
            self.episode = self.now // EPISODE
            self.disaster = Disaster(self.city, self.now, self.rng, set(self.stations.values()))
            self.people = len(self.disaster.buried)
            self._count()
        incidents: dict[Junction, Incident] = {i.place: i for i in self.disaster.incidents()}
        places, nothing = self.positions(), Surroundings()
        for name in self.trades:
            x, y = places[name]
            around = [(int(x + dx), int(y + dy)) for dx, dy in _IN_SIGHT]
            seen = tuple([incidents[place] for place in around if place in incidents])
            self.tell(name, Surroundings(incidents=seen) if seen else nothing)

    def apply(self, actions: list[tuple[str, Content]]) -> None:
        disaster = self.disaster
        places: Mapping[str, Any] = self.positions()
        hands: Counter[tuple[Junction, str]] = Counter()
        for name, action in dict(actions).items():
            here, trade = places[name], self.trades[name]
            if not isinstance(action, Drive):
                hands[here, trade] += 1
            elif action.to in self.city.streets[here] and (
                trade == POLICE or action.to not in disaster.rubble
            ):
                self.move(name, action.to)
        # Sorted, so that it does not matter who acted first.
        for (place, trade), count in sorted(hands.items()):
            if disaster.work(place, trade, count):
                self.finished_tasks[corner_of(place)].append((place, trade, self.now))
        disaster.worsen()
        self._count()
        if (self.now + 1) % EPISODE == 0:
            self._end_episode()

    def _count(self) -> None:
        disaster = self.disaster
        self.rescued, self.dead = len(disaster.saved), len(disaster.dead)
        self.buried, self.burning = len(disaster.buried), len(disaster.fires)

    def _end_episode(self) -> None:
        self.shares.append(self.rescued / self.people)
        saved = Counter(map(corner_of, self.disaster.saved))
        for name, station in self.stations.items():
            corner = corner_of(station)
            finished, share = tuple(self.finished_tasks[corner]), saved[corner] / self.city.people
            self.tell(name, Debriefing(finished=finished, saved=share))
            self.move(name, station)
        self.finished_tasks.clear()

    def snapshot(self) -> dict[str, Any]:
        picture = scene(self.disaster, self.trades, self.positions()) | {"episode": self.episode}
        if self.now == 0:
            picture["drawing"] = drawing(self.city, self.centres)
        return picture

    def results(self) -> dict[str, Any]:
        late = self.shares[len(self.shares) // 2 :]
        return {
            "saved": sum(self.shares) / len(self.shares),
            "saved_late": sum(late) / len(late),
            "saved_by_episode": self.shares,
            "rescued": round(sum(self.shares) * self.people),
        }
