"""The measures of one span of steps, from tallies that add up over windows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..files import creating
from .network import Sociogram

#: The tables of a span, by their attribute's name.
TABLES = ("agents", "links", "performatives", "protocols", "outcomes", "variants")

_UNFINISHED = pa.array(
    ["violation", "departed", "lost", "timed-out", "unanswered", "open", "partial"]
)
_SUMS = ("messages", "bytes", "lost")
#: What XML cannot hold, even escaped.
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_AGENTS = pa.schema(
    {
        "agent": pa.string(),
        **dict.fromkeys(("sent", "received", "degree"), pa.int64()),
        "betweenness": pa.float64(),
        "community": pa.int64(),
    }
)
_PROTOCOLS = pa.schema(
    {
        "protocol": pa.string(),
        **dict.fromkeys((*_SUMS, "conversations"), pa.int64()),
        **dict.fromkeys(("messages_per_conversation", "latency_mean", "latency_p95"), pa.float64()),
    }
)


@dataclass(repr=False, eq=False)
class Span:
    """Communication from step `first` to step `last`. Each table is an Arrow table."""

    first: int
    last: int
    #: Whether this is the environment's traffic, and not the agents' talk.
    environment: bool
    #: Messages by link, performative and protocol, with `outside` true for the environment's.
    _traffic: pa.Table
    #: Conversations by protocol, outcome, variant and latency.
    _talks: pa.Table
    #: The steps in which anything was sent, in order.
    _active: Any
    #: The finished tasks and the reward, where the model names them and this is the whole run.
    _totals: Mapping[str, float | None]
    #: Its share of the work that betweenness may take.
    _effort: float

    @cached_property
    def summary(self) -> dict[str, float | None]:
        """One number for each of `MEASURES`, or None where it has no meaning."""
        network, talks, traffic = self.network, self._talks, self._traffic
        messages, conversations = _total(self._own, "messages"), _total(talks, "conversations")
        inside, outside = traffic.filter(~pc.field("outside")), traffic.filter(pc.field("outside"))
        unfinished = talks.filter(pc.field("outcome").isin(_UNFINISHED))
        commonest = self.variants["share"][0].as_py() if conversations else None
        return {
            "agent_messages": _total(inside, "messages"),
            "agent_bytes": _total(inside, "bytes"),
            "environment_messages": _total(outside, "messages"),
            "environment_bytes": _total(outside, "bytes"),
            "messages_per_step": _ratio(messages, self.last - self.first + 1),
            "messages_per_task": _ratio(messages, self._totals.get("tasks")),
            "messages_per_reward": _ratio(messages, self._totals.get("reward")),
            "lost_share": _ratio(_total(self._own, "lost"), messages),
            **_of_conversations(talks),
            "unfinished_share": _ratio(_total(unfinished, "conversations"), conversations),
            "variants": len(self.variants),
            "commonest_variant_share": commonest,
            "density": network.density,
            "reciprocity": network.reciprocity,
            "centralisation": network.centralisation,
            "max_betweenness": max(network.betweenness.values(), default=None),
            "communities": len(network.communities),
            "modularity": network.modularity,
            "burstiness": burstiness(self._active),
        }

    @cached_property
    def links(self) -> pa.Table:
        """Messages, bytes and losses by sender and receiver, the busiest first."""
        return _summed(self._own, ["sender", "receiver"], _SUMS)

    @property
    def performatives(self) -> pa.Table:
        """Messages, bytes and losses by performative."""
        return _summed(self._own, ["performative"], _SUMS)

    @property
    def protocols(self) -> pa.Table:
        """Messages, bytes, losses, conversations and latency by protocol."""
        rows = _summed(self._own, ["protocol"], _SUMS).to_pylist()
        for row in rows:
            name, protocol = row["protocol"], pc.field("protocol")
            own = self._talks.filter(protocol.is_null() if name is None else protocol == name)
            row.update(_of_conversations(own))
        return pa.Table.from_pylist(rows, _PROTOCOLS)

    @property
    def outcomes(self) -> pa.Table:
        """Conversations by protocol and outcome, with their share of all."""
        return self._shares("outcome")

    @cached_property
    def variants(self) -> pa.Table:
        """Conversations by protocol and variant, the commonest first."""
        return self._shares("variant")

    @cached_property
    def agents(self) -> pa.Table:
        """Each agent's messages and its place in the graph, the busiest first."""
        sent, received = (
            dict(zip(*_summed(self._own, [end], ["messages"]).to_pydict().values(), strict=True))
            for end in ("sender", "receiver")
        )
        network = self.network
        degree, community = network.degree, network.community
        rows = [
            {
                "agent": name,
                "sent": sent.get(name, 0),
                "received": received.get(name, 0),
                "degree": degree.get(name, 0),
                "betweenness": network.betweenness.get(name, 0.0),
                "community": community.get(name),
            }
            for name in sent | received
        ]
        rows.sort(key=lambda row: (-row["sent"] - row["received"], row["agent"]))
        return pa.Table.from_pylist(rows, _AGENTS)

    @cached_property
    def network(self) -> Sociogram:
        """The graph's measures."""
        return Sociogram(self.links.to_pylist(), self._effort)

    def matrix(self, names: list[str] | None = None) -> list[list[int]]:
        """Messages from each row's agent to each column's: those named, or else all `agents`."""
        names = self.agents["agent"].to_pylist() if names is None else names
        sent = {(row["sender"], row["receiver"]): row["messages"] for row in self.links.to_pylist()}
        return [[sent.get((sender, receiver), 0) for receiver in names] for sender in names]

    def graph(self) -> "nx.DiGraph":
        """A NetworkX graph. Links have `weight`, the messages, and `distance`, its inverse."""
        graph = nx.DiGraph()
        for agent in self.agents.to_pylist():
            name = agent.pop("agent")
            graph.add_node(name, **{key: n for key, n in agent.items() if n is not None})
        for link in self.links.to_pylist():
            ends, weight = (link.pop("sender"), link.pop("receiver")), link.pop("messages")
            graph.add_edge(*ends, weight=weight, distance=1 / weight, **link)
        return graph

    def write_graphml(self, path: str | PathLike[str]) -> Path:
        """Save `graph()` to a new file."""
        graph = nx.relabel_nodes(
            self.graph(), lambda name: _NOT_XML.sub(lambda found: repr(found[0])[1:-1], name)
        )
        with creating(Path(path)) as draft:
            nx.write_graphml(graph, draft)
        return Path(path)

    def as_dict(self) -> dict[str, Any]:
        """The summary and every table, as JSON-ready data."""
        return {
            "first": self.first,
            "last": self.last,
            "environment": self.environment,
            "betweenness_sources": self.network.sources,
            "summary": self.summary,
            **{name: getattr(self, name).to_pylist() for name in TABLES},
        }

    def __repr__(self) -> str:
        messages = _total(self._own, "messages")
        return f"<{type(self).__name__}: {messages:,} messages, steps {self.first} to {self.last}>"

    @cached_property
    def _own(self) -> pa.Table:
        return self._traffic.filter(pc.field("outside") == self.environment)

    def _shares(self, by: str) -> pa.Table:
        table = _summed(self._talks, ["protocol", by], ["conversations"])
        counts = table["conversations"].cast(pa.float64())
        return table.append_column("share", pc.divide(counts, _total(table, "conversations")))


def burstiness(steps: Any) -> float | None:
    """Goh and Barabási's (σ − μ) / (σ + μ), of the gaps between these steps."""
    gaps = np.diff(steps)
    if len(gaps) < 2:
        return None
    return float((gaps.std() - gaps.mean()) / (gaps.std() + gaps.mean()))


def _of_conversations(talks: pa.Table) -> dict[str, float | None]:
    conversations = _total(talks, "conversations")
    answered = talks.filter(pc.field("latency").is_valid())
    mean = high = None
    if len(answered):
        latency, weights = (answered[name].to_numpy() for name in ("latency", "conversations"))
        mean = int(latency @ weights) / int(weights.sum())
        high = float(np.quantile(latency, 0.95, weights=weights, method="inverted_cdf"))
    return {
        "conversations": conversations,
        "messages_per_conversation": _ratio(_total(talks, "messages"), conversations),
        "latency_mean": mean,
        "latency_p95": high,
    }


def _summed(table: pa.Table, keys: list[str], sums: Any) -> pa.Table:
    grouped = table.group_by(keys).aggregate([(name, "sum") for name in sums])
    named = grouped.select([*keys, *(f"{name}_sum" for name in sums)])
    order = [(sums[0], "descending"), *((key, "ascending") for key in keys)]
    return named.rename_columns([*keys, *sums]).sort_by(order)


def _total(table: pa.Table, column: str) -> int:
    return int(pc.sum(table[column], min_count=0).as_py())


def _ratio(count: float, per: float | None) -> float | None:
    return count / per if per is not None and per > 0 else None
