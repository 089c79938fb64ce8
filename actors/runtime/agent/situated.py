"""What an agent can do in a space, and with the directory of services."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from ....environment.space import Place
from ....protocol.content import Content
from ....protocol.performatives import plain_text
from .frozen import as_text, frozen
from .participant import Participant

MOVED_BY_HAND = "{} has changed its `position` itself; in a space, only move_to() moves an agent"


class _RunsSpace:
    """Gives the run's space. An agent may have a `space` of its own, which then hides this."""

    def __get__(self, agent: Participant | None, kind: type) -> Any:
        if agent is None or agent._port.host.commons.space is None:
            raise AttributeError("there is no space; give the System one, as in space=Grid(10)")
        return agent._port.host.commons.space


class Situated(Participant):
    """The part of `Agent` that sees others without messages."""

    #: The runtime sets this only in a plane or grid, so other models may use the name.
    position: Any
    space = _RunsSpace()

    def move_to(self, place: Any) -> None:
        """Move to a place as the step closes. Of several moves in one step, the last counts.

        Args:
            place: Any pair of numbers. On a torus, one past an edge comes in at the other side.

        Raises:
            BadInput: If that is outside the space.
        """
        port = self._port
        port.host.move(port, port.name, place)

    def nearby(self, kind: type | None = None, *, reach: float | None = None) -> tuple[str, ...]:
        """The names of the others within reach as the step opened, in the model's order.

        Args:
            kind: Only agents of this class.
            reach: A distance to use in place of the space's own. 0 is the very same place.

        Raises:
            BadInput: If the system has no space.
        """
        port = self._port
        commons = port.host.commons
        if commons.area and self.position is not commons.places.get(port.name):
            check_position(self, commons.places.get(port.name))
        return tuple(commons.around(port.name, kind, reach))

    def nearby_positions(
        self, kind: type | None = None, *, reach: float | None = None
    ) -> dict[str, Place]:
        """Where each of the agents in `nearby` is, by name.

        Args:
            kind: Only agents of this class.
            reach: A distance to use in place of the space's own.

        Raises:
            BadInput: If the system has no `Plane` or `Grid`.
        """
        commons = self._port.host.commons
        commons.need_area()
        return {name: commons.places[name] for name in Situated.nearby(self, kind, reach=reach)}

    def broadcast(
        self, performative: str, content: Content | None = None, *, kind: type | None = None
    ) -> None:
        """Send one message, outside any protocol, to everyone who is `nearby`.

        Args:
            performative: What kind of act it is, such as "inform".
            content: What it says.
            kind: Send it only to agents of this class.

        Raises:
            BadInput: If the system has no space.
        """
        port = self._port
        if performative not in port.host.performatives:
            port.host.check_performative(performative)
        if receivers := Situated.nearby(self, kind):
            port.post(receivers, performative, content)

    def offer(self, service: str, /, **properties: Any) -> None:
        """List a service in the directory as the step closes, for others to `find`.

        It stays until the agent withdraws it or leaves. Offering it again replaces its properties.

        Args:
            service: The service's name, such as "book-selling".
            **properties: JSON-ready values that describe it.
        """
        self._list(service, as_text(frozen(properties)))

    def withdraw(self, service: str) -> None:
        """Take a service out of the directory as the step closes.

        Args:
            service: The service's name. It is harmless if the agent does not offer it.
        """
        self._list(service, None)

    def providers(self, service: str) -> Mapping[str, Mapping[str, Any]]:
        """The properties with which each agent offers a service, by name and in the model's order.

        Args:
            service: The service's name.
        """
        return frozen(self._port.host.commons.providers(service))  # type: ignore[no-any-return]

    def _list(self, service: str, properties: str | None) -> None:
        if not isinstance(service, str):
            raise TypeError(f"a service's name must be text, not {service!r:.60}")
        port, service = self._port, plain_text(service)
        port.host.bulletin(port).offers[port.name, service] = read_properties(properties)
        if port.host.tracing:
            kind = "withdraw" if properties is None else "offer"
            port.host.journal.event(port, kind, service, port.host.cause, properties)


def read_properties(text: str | None) -> Any:
    """A service's properties as everyone sees them, which is as the trace has them."""
    return None if text is None else frozen(json.loads(text))


def matcher(wanted: Mapping[str, Any]) -> Callable[[Mapping[str, Any]], bool]:
    """The test of a service's properties that `find` makes."""
    plain = {k: v if callable(v) else json.loads(as_text(frozen(v))) for k, v in wanted.items()}

    def fits(offered: Any, want: Any) -> bool:
        if callable(want):
            return bool(want(offered))
        return bool(offered == want or (isinstance(offered, list) and want in offered))

    return lambda has: all(key in has and fits(has[key], want) for key, want in plain.items())


def check_position(agent: Any, place: Place | None) -> None:
    """Refuse an agent whose `position` is not where the space has it."""
    position = getattr(agent, "position", None)
    if type(position) is not type(place) or position != place:
        raise TypeError(MOVED_BY_HAND.format(type(agent).__name__))
