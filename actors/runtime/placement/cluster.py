"""Looking over a cluster's nodes before a run is put on them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ....errors import BadInput
from ..versions import fingerprint
from .capacity import ACTOR_BYTES
from .shipping import Code


class ClusterNode(NamedTuple):
    """A node that answered, and has what the run needs."""

    id: str
    ip: str
    free_bytes: int


def on_node(node: str) -> Any:
    """Ray's way to ask for one node. If that has died, the actor or task is lost."""
    # Never soft: Ray would put an actor that needs no CPU on any node at random.
    return NodeAffinitySchedulingStrategy(node, soft=False)


def usable_nodes(code: Code, needed: list[str], seconds: float) -> list[ClusterNode]:
    """The nodes that answer in time. One that lacks something refuses the run, by name.

    A node with no CPUs, as a head often is, is used only if no node has any.
    """
    alive = [node for node in ray.nodes() if node["Alive"]]
    workers = [node for node in alive if node["Resources"].get("CPU")] or alive
    nodes = []
    # A worker each, which exits: the user's modules must not stay loaded in a shared cluster.
    examine = ray.remote(num_cpus=0, max_retries=0, max_calls=1)(_examiner())
    parcel = cloudpickle.dumps(code)
    calls = [
        examine.options(scheduling_strategy=on_node(node["NodeID"])).remote(parcel, needed)
        for node in workers
    ]
    answered, _ = ray.wait(calls, num_returns=len(calls), timeout=seconds) if calls else ([], [])
    for node, call in zip(workers, calls, strict=True):
        ip = node["NodeManagerAddress"]
        if call not in answered:
            ray.cancel(call, force=True)
            continue
        try:
            problem, versions, free = ray.get(call)
        except ray.exceptions.RayTaskError as error:
            raise BadInput(f"node {ip} cannot run the model: {error.cause!r}") from None
        except ray.exceptions.RayError:  # it has just died
            continue
        for name, ours in fingerprint().items():
            if problem is None and versions[name] != ours:
                problem = f"has {name} {versions[name]}, and this command has {ours}"
        if problem is not None:
            raise BadInput(f"node {ip} {problem}")
        nodes.append(ClusterNode(node["NodeID"], ip, free))
    return sorted(nodes, key=lambda node: node.ip)


def check_room(nodes: list[ClusterNode], actors: int) -> None:
    """Refuse a run if an even share of its actors does not fit on some node."""
    share = -(-actors // len(nodes))
    for node in nodes:
        if share * ACTOR_BYTES > node.free_bytes:
            raise BadInput(
                f"node {node.ip} has {node.free_bytes / 1e9:.1f} GB free, and its {share:,} Ray "
                f"actors need about {share * ACTOR_BYTES / 1e9:,.1f} GB. Use the packed placement"
            )


def _examiner() -> Callable[[bytes, list[str]], tuple[str | None, dict[str, str], int]]:
    # Nested, so that it travels by value to a node that may not have comity.
    def examine(code: bytes, needed: list[str]) -> tuple[str | None, dict[str, str], int]:
        import pickle
        from importlib import import_module

        try:
            versions = import_module("comity.actors.runtime.versions").fingerprint()
            capacity = import_module("comity.actors.runtime.placement.capacity")
            pickle.loads(code).install()
            for name in needed:
                import_module(name)
        except ImportError as error:
            return f"lacks the module {error.name!r}", {}, 0
        return None, versions, capacity.free_bytes()

    return examine
