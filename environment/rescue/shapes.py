"""How the viewer draws the city."""

from collections.abc import Iterator, Mapping
from typing import Any

from .city import City, Junction
from .disaster import AMBULANCE, BRIGADE, POLICE, Disaster

_VEHICLES = {BRIGADE: ("#c1121f", "F"), AMBULANCE: ("#0a9396", "A"), POLICE: ("#1d4ed8", "P")}
#: For each list of places in a scene: its name in the legend, its colour, and its shape.
_BUILDING = {"kind": "rect", "size": 0.74, "offset": [0.5, 0.5]}
_PERSON = {"kind": "circle", "size": 0.6, "offset": [0.5, 0.5]}
_MARKS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "fires": ("fire", "#ff9f1c", _BUILDING),
    "blazes": ("fire that needs two brigades", "#f3500f", _BUILDING),
    "ruins": ("burnt out", "#57534e", _BUILDING),
    "doused": ("put out", "#a5d8f3", _BUILDING),
    "heaps": ("rubble", "#92622f", {"kind": "rect", "size": 0.42}),
    "trapped": ("buried person", "#9333ea", _PERSON | {"label": "1"}),
    "deep": ("needs two ambulances", "#d946ef", _PERSON | {"label": "2"}),
    "freed": ("saved", "#16a34a", _PERSON | {"label": "✓"}),
    "lost": ("dead", "#111111", _PERSON | {"label": "×"}),
}


def drawing(city: City, centres: Mapping[str, Junction]) -> dict[str, Any]:
    """The map, and the shapes that each step's `scene` fills in."""
    shapes: list[dict[str, Any]] = [
        {"kind": "line", "points": ends, "size": 0.1, "colour": "#a8a29e"} for ends in _roads(city)
    ]
    shapes += [
        _BUILDING | {"at": place, "colour": "#a8a29e", "opacity": 0.22}
        for place in sorted(city.buildings)
    ]
    shapes += [
        shape | {"each": key, "at": "{item}", "colour": colour, "title": name}
        for key, (name, colour, shape) in _MARKS.items()
    ]
    shapes += [
        {"kind": "rect", "at": at, "size": 0.8, "colour": "#facc15", "label": "C", "agent": name}
        for name, at in centres.items()
    ]
    vehicle = {"kind": "circle", "at": "{item}", "agent": "{key}", "size": 0.8, "trail": 3}
    shapes += [
        vehicle | {"each": trade, "colour": colour, "label": letter}
        for trade, (colour, letter) in _VEHICLES.items()
    ]
    legend = [[f"{letter}: {trade}", colour] for trade, (colour, letter) in _VEHICLES.items()]
    legend += [["C: command centre", "#facc15"], *([name, c] for name, c, _ in _MARKS.values())]
    return {"size": city.size, "grid": False, "shapes": shapes, "legend": legend}


def scene(
    disaster: Disaster, trades: Mapping[str, str], places: Mapping[str, Any]
) -> dict[str, Any]:
    """Where everything is in one step."""
    blazing = {place: disaster.is_blazing(place) for place in disaster.fires}
    return {
        "fires": [place for place, large in blazing.items() if not large],
        "blazes": [place for place, large in blazing.items() if large],
        "ruins": [place for place, burnt in disaster.spent.items() if burnt],
        "doused": [place for place, burnt in disaster.spent.items() if not burnt],
        "heaps": list(disaster.rubble),
        "trapped": [place for place, victim in disaster.buried.items() if victim.crew == 1],
        "deep": [place for place, victim in disaster.buried.items() if victim.crew > 1],
        "freed": list(disaster.saved),
        "lost": list(disaster.dead),
        **{trade: {n: places[n] for n in trades if trades[n] == trade} for trade in _VEHICLES},
        "saved": len(disaster.saved),
        "dead": len(disaster.dead),
        "still buried": len(disaster.buried),
    }


def _roads(city: City) -> Iterator[list[Junction]]:
    """The ends of each straight run of streets."""
    for dx, dy in ((1, 0), (0, 1)):
        for (x, y), joined in city.streets.items():
            if (x + dx, y + dy) in joined and (x - dx, y - dy) not in joined:
                end = x, y
                while (further := (end[0] + dx, end[1] + dy)) in city.streets[end]:
                    end = further
                yield [(x, y), end]
