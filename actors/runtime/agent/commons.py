"""What agents know of each other without messages: where they are, and what they offer.

Every host keeps a whole copy. Changes wait until the step closes, when each host that has any
sends them to all the others in a bulletin. So all of a step sees the same, wherever it runs.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ....environment.cells import Cells
from ....environment.crowd import all_neighbours
from ....environment.space import Area, Graph, Place, Plane, Space, checked_reach
from ....errors import BadInput
from .directory import Directory
from .frozen import FrozenDict

Properties = Mapping[str, Any]

#: All neighbours are found at once if one agent in so many looked around here, and this many more.
_ONE_IN, _MORE = 6, 100


class Bulletin(NamedTuple):
    """One host's changes in one step."""

    moves: dict[str, Place]
    #: The environment's moves, which count over an agent's own.
    forced: dict[str, Place]
    #: The properties of each agent's service, or None where it was withdrawn.
    offers: dict[tuple[str, str], Properties | None]


class Commons:
    """The places and the services, as the step opened."""

    def __init__(self, space: Space | None, directory: Directory) -> None:
        self.space = space
        self.area = space if isinstance(space, Area) else None
        self.places: dict[str, Place] = {}
        #: Each service's providers. They are in the model's order unless it is `_unsorted`.
        self._services: dict[str, dict[str, Properties]] = {}
        self._unsorted: set[str] = set()
        self._directory = directory
        #: Made only once somebody here looks around.
        self._cells: Cells | None = None
        self._copy: FrozenDict | None = None
        #: Neighbours that are known already: in a graph, or on a plane where many look around.
        self._linked: dict[str, list[str]] = {}
        #: How many have looked around since the places last changed, and how many did before.
        self._looks = self._earlier_looks = 0

    def need_area(self) -> Area:
        """The plane or grid, for something that takes one."""
        if self.area is None:
            has = "its space is a Graph" if self.space else "it has no space"
            raise BadInput(f"places need System(..., space=) with a Plane or a Grid, and {has}")
        return self.area

    def around(self, name: str, kind: type | None, reach: float | None) -> list[str]:
        """The others within an agent's reach, in the model's order."""
        if reach is None:
            self._looks += 1
            names = self._linked.get(name)
            if names is not None or (names := self._link(name)) is not None:
                return names if kind is None else self._of_kind(names, kind)
        place = self.places.get(name)
        if place is None:
            self.need_area()
            return []
        names = self.near(place, None, reach)
        names.remove(name)
        return names if kind is None or not names else self._of_kind(names, kind)

    def near(self, place: Place, kind: type | None, reach: float | None) -> list[str]:
        """Everyone within reach of a place, in the model's order."""
        area = self.area or self.need_area()
        if self._cells is None:
            self._cells = Cells(area, self.places, self._directory.ranks)
        if reach is None:
            reach = area.reach
        elif type(reach) is not int or reach < 0:
            reach = checked_reach(reach)
        names = self._cells.near(place, reach)
        return names if kind is None else self._of_kind(names, kind)

    def copy_of_places(self) -> Mapping[str, Place]:
        """Everyone's place, in the model's order. Later moves leave it as it is."""
        if self._copy is None:
            places = self.places
            self._copy = FrozenDict({n: places[n] for n in self._directory.ranks if n in places})
        return self._copy

    def providers(self, service: str) -> dict[str, Properties]:
        """Those who offer a service, in the model's order."""
        offers = self._services.get(service, {})
        if service in self._unsorted:
            self._unsorted.remove(service)
            names = sorted(offers, key=self._directory.ranks.__getitem__)
            offers = self._services[service] = {name: offers[name] for name in names}
        return offers

    def put(self, places: Mapping[str, Place]) -> None:
        """Move agents, or give newcomers their places."""
        self.places.update(places)
        self._copy = None
        if self._looks:
            self._looks, self._earlier_looks = 0, self._looks
        if self.area and self._linked:
            self._linked, self._cells = {}, None
        if self._cells is not None:
            self._cells.move(places)

    def apply(self, bulletins: list[Bulletin]) -> dict[str, Place]:
        """Carry out all the hosts' changes of one step. Gives those who moved, and where to."""
        moved: dict[str, Place] = {}
        for bulletin in bulletins:
            moved |= bulletin.moves
            for (name, service), properties in bulletin.offers.items():
                offers = self._services.setdefault(service, {})
                if properties is None:
                    offers.pop(name, None)
                else:
                    offers[name] = properties
                    self._unsorted.add(service)
        for bulletin in bulletins:
            moved |= bulletin.forced
        self.put(moved)
        return moved

    def update(self, places: Mapping[str, Place], left: Iterable[str]) -> None:
        """Apply the changes of membership between two steps."""
        if self.area is None:
            self._linked.clear()
        for name in left:
            self.places.pop(name, None)
            if self._cells is not None:
                self._cells.remove(name)
            for offers in self._services.values():
                offers.pop(name, None)
        self.put(places)

    def whole(self) -> Bulletin:
        """All that it holds, for a new host or a checkpoint."""
        services = self._services.items()
        offers: dict[tuple[str, str], Properties | None] = {
            (name, service): held for service, each in services for name, held in each.items()
        }
        return Bulletin(dict(self.places), {}, offers)

    def _link(self, name: str) -> list[str] | None:
        space, ranks = self.space, self._directory.ranks
        if isinstance(space, Graph):
            present = [other for other in space.links.get(name, ()) if other in ranks]
            self._linked[name] = sorted(present, key=ranks.__getitem__)
        elif isinstance(space, Plane):
            many = _MORE + len(self.places) // _ONE_IN
            if self._looks == (1 if self._earlier_looks >= many else many):
                self._linked = all_neighbours(space, self.copy_of_places()) or {}
        return self._linked.get(name)

    def _of_kind(self, names: list[str], kind: type | None) -> list[str]:
        if kind is None:
            return names
        members = self._directory.members(kind)
        return [name for name in names if name in members]
