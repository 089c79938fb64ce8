"""Measures of the graph of who talks to whom."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import networkx as nx

#: Betweenness follows paths from every agent while agents × links is within this, and else
#: from as many agents, drawn with a fixed seed, as keep it so.
_PATH_BUDGET = 2_000_000
_FEWEST_SOURCES = 8


class Sociogram:
    """Links as rows of `sender`, `receiver` and `messages`. Notes to oneself are left out.

    `effort` is this graph's share of the budget for betweenness.
    """

    def __init__(self, links: Iterable[dict[str, Any]], effort: float = 1.0) -> None:
        self._budget = int(_PATH_BUDGET * effort)
        weights = {
            (link["sender"], link["receiver"]): link["messages"]
            for link in links
            if link["sender"] != link["receiver"]
        }
        # Numbered nodes, since the order in a set of names would change with the hash seed.
        self.names = sorted({name for pair in weights for name in pair})
        number = {name: place for place, name in enumerate(self.names)}
        self.directed = nx.DiGraph()
        self.mutual = nx.Graph()
        for graph in (self.directed, self.mutual):
            graph.add_nodes_from(number.values())
        for (sender, receiver), weight in sorted(weights.items()):
            ends = number[sender], number[receiver]
            # NetworkX's paths read a weight as a length, and a busy link is a short one.
            self.directed.add_edge(*ends, weight=weight, distance=1 / weight)
            self.mutual.add_edge(*ends, weight=weight + weights.get((receiver, sender), 0))

    @property
    def degree(self) -> dict[str, int]:
        """How many others each agent sent to or heard from."""
        return {self.names[node]: degree for node, degree in self.mutual.degree}

    @property
    def density(self) -> float | None:
        """The share of ordered pairs of agents that are linked."""
        return nx.density(self.directed) if self.names else None

    @property
    def reciprocity(self) -> float | None:
        """The share of messages matched by one going the other way: Σ min(w_ij, w_ji) / Σ w_ij."""
        weights = nx.get_edge_attributes(self.directed, "weight")
        matched = sum(min(weight, weights.get((b, a), 0)) for (a, b), weight in weights.items())
        return matched / sum(weights.values()) if weights else None

    @property
    def centralisation(self) -> float | None:
        """Freeman's, of degree: 1 for a star, and 0 where all have the same degree."""
        degrees, count = self.degree.values(), len(self.names)
        if count < 3:
            return None
        return (max(degrees) * count - sum(degrees)) / ((count - 1) * (count - 2))

    @property
    def sources(self) -> int | None:
        """From how many agents betweenness is estimated. None where it is exact."""
        affordable = max(_FEWEST_SOURCES, self._budget // (self.directed.size() or 1))
        return affordable if affordable < len(self.names) else None

    @cached_property
    def betweenness(self) -> dict[str, float]:
        """The share of shortest paths between others that pass through each agent."""
        shares = nx.betweenness_centrality(self.directed, self.sources, weight="distance", seed=0)
        return {self.names[node]: share for node, share in shares.items()}

    @property
    def community(self) -> dict[str, int]:
        """The number of each agent's community. The largest is 0."""
        return {
            self.names[node]: number
            for number, members in enumerate(self.communities)
            for node in members
        }

    @cached_property
    def communities(self) -> list[set[int]]:
        """Louvain's, by the messages in both directions."""
        found = nx.community.louvain_communities(self.mutual, seed=0) if self.names else []
        return sorted(found, key=lambda members: (-len(members), min(members)))

    @property
    def modularity(self) -> float | None:
        """How much more of the talk stays within communities than chance would have it."""
        if not self.names:
            return None
        return float(round(nx.community.modularity(self.mutual, self.communities), 12)) + 0.0
