"""Finding agents that wait on each other for ever, while a run goes on.

That is certain once nobody has work. In a model whose timers never stop it cannot be, so there a
circle counts if the same waits are found at two looks that lie far apart.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ....protocol.ends import End
from ....tracing.waiting import circles, mover
from ..agent.agenda import DEADLINE, NEVER, PHASES
from ..agent.gathering import has_callback
from ..host.host import Host

#: The name under which a deadlock is reported, as if it were an invariant of the model's.
NO_DEADLOCK = "no_deadlock"
_TOLD = 6


class Side(NamedTuple):
    """One agent's side of an open conversation."""

    agent: str
    peer: str
    conversation: str
    #: The state, and at a participant the last message heard. A move changes one of them.
    progress: tuple[str, str]
    #: Whether the peer owes the next move, and no deadline will end the wait.
    waits: bool
    #: Whether a callback is to be given that move.
    insists: bool


class Deadlocks:
    """Looks at the open conversations every `patience` steps, and when nobody has work."""

    def __init__(self, patience: int) -> None:
        self._patience = self._next_look = patience
        self._earlier: set[Side] = set()
        self._found: tuple[int, str] | None = None

    def look(self, on_all: Callable[..., list[Any]], has_plans: bool) -> None:
        """Look if it is time to. `has_plans` says whether anyone is yet to join or come back."""
        steps, moments = zip(*on_all(_time_of), strict=True)
        step, is_over = max(steps), min(moments) == NEVER and not has_plans
        if self._found or not (is_over or step >= self._next_look):
            return
        sides = sorted(side for sides in on_all(_sides) for side in sides)
        by_key = {side[:3]: side for side in sides}
        waiting = [
            s for s in sides if _is_held_up(s, by_key.get((s.peer, s.agent, s.conversation)))
        ]
        lasting = [side for side in waiting if is_over or side in self._earlier]
        self._earlier, self._next_look = set(waiting), step + self._patience
        for _, told in circles({(s.agent, s.peer): s.conversation for s in lasting})[:1]:
            more = f", and {len(told) - _TOLD:,} more" if len(told) > _TOLD else ""
            self._found = (step, ", ".join(told[:_TOLD]) + more)

    def found_by(self, step: int) -> str | None:
        """The circle in words, if there was one by the end of that step."""
        return self._found[1] if self._found and self._found[0] <= step else None


def _is_held_up(side: Side, other: Side | None) -> bool:
    if not side.waits or other is None:  # a peer that does not know of it is not holding back
        return False
    # After a lost message each end thinks that the other is next. Often neither cares.
    return side.progress[0] == other.progress[0] or side.insists or other.insists


def _time_of(host: Host) -> tuple[int, int]:
    return host.step, host.agenda.next_moment()


def _sides(host: Host) -> list[Side]:
    deadlines = set()
    for moment, timer in host.agenda:
        if moment % PHASES == DEADLINE and timer.arguments:
            awaited = timer.arguments[0]  # a conversation's id, or the answers being gathered
            id = awaited if isinstance(awaited, str) else awaited.conversation.id
            deadlines.add((timer.port.name, id))
    sides = []
    for name, port in host.ports.items():
        for id, view in port.views.items():
            is_participant = type(view) is tuple
            ends = {view[1].sender: view[0]} if is_participant else view.ends
            for peer, end in ends.items():
                progress = (end.name, view[1].id if is_participant else "")
                waits = _awaits_a_move(end) and (name, id) not in deadlines
                sides.append(Side(name, peer, id, progress, waits, has_callback(port, id)))
    return sides


def _awaits_a_move(end: End) -> bool:
    return not end.optional and mover(end.table, end.name) not in (None, end.role)
