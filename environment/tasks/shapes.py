"""How the viewer draws the task world's snapshots."""

from collections.abc import Sequence
from typing import Any

from .walker import FREE, HELPING, IN_CHARGE

_COLOURS = {FREE: "grey", IN_CHARGE: "red", HELPING: "blue"}


def drawing(size: Sequence[int]) -> dict[str, Any]:
    """The shapes that stand for the tasks, the agents and their own goals.

    Args:
        size: The grid's width and height.

    Returns:
        The `drawing` of the world's first snapshot.
    """
    task = {"each": "tasks", "kind": "rect", "at": "{item.0}", "size": 0.94}
    agent = {"each": "agents", "label": "{number}"}
    shapes = [
        task | {"when": {"item.1": None}, "colour": "orange", "opacity": 0.55}
        | {"title": "an open task"},
        task | {"unless": {"item.1": None}, "colour": "red", "opacity": 0.25}
        | {"title": "{item.1}'s task"},
        agent | {"kind": "rect", "at": "{item.1}", "size": 0.42, "colour": "green"}
        | {"until": "passed", "spread": True, "title": "{key}'s own goal, at {at}"},
        *(
            agent | {"when": {"item.2": role}, "kind": "circle", "at": "{item.0}", "size": 0.7}
            | {"colour": colour, "agent": "{key}", "via": "passed", "trail": 3}
            | {"title": f"{{key}}: {role}, at {{at}}"}
            for role, colour in _COLOURS.items()
        ),
    ]  # fmt: skip
    legend = [*_COLOURS.items(), ("open task", "orange", "rect"), ("own goal", "green", "rect")]
    return {"size": list(size), "grid": True, "shapes": shapes, "legend": legend}
