"""Who waits for whom. The check of a trace and the check during a run both judge by this."""

from collections.abc import Mapping
from functools import cache

from ..protocol.ends import CANCELLING, PARTICIPANT, Ends

#: An agent, and the one whose move it waits for.
Pair = tuple[str, str]


@cache
def mover(table: Ends, state: str) -> str | None:
    """The one role that owes a move in this state. Nobody does in a standing subscription."""
    if state == CANCELLING:
        return PARTICIPANT
    moves = [move for move in table.moves if move.state == state and move.performative != "cancel"]
    roles = {move.role for move in moves}
    return roles.pop() if len(roles) == 1 and all(move.then != state for move in moves) else None


def circles(waits: Mapping[Pair, str]) -> list[tuple[Pair, list[str]]]:
    """One circle from each group of agents that wait on each other.

    Args:
        waits: The conversation in which each wait is.

    Returns:
        Each circle's first wait, and all its waits in words.
    """
    if len(waits) < 2:
        return []
    import networkx as nx

    graph, found = nx.DiGraph(list(waits)), []
    for group in sorted(map(sorted, nx.strongly_connected_components(graph))):
        if len(group) > 1:
            # Built in the order given, so that the same circle is named every time.
            members = set(group)
            inside = nx.DiGraph([(a, b) for a in group for b in graph[a] if b in members])
            circle = nx.find_cycle(inside, group[0])
            found.append((circle[0], [f"{a} waits for {b} in {waits[a, b]}" for a, b in circle]))
    return found
