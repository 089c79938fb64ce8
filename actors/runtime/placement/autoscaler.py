"""Asking Ray for room, and knowing when to give up on it.

Demand takes the form of placement groups that are removed once they are placed. Unlike
`request_resources`, they overwrite no other tenant's request, and they end with their program.
"""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from time import monotonic, sleep
from typing import Any

import ray

from ....errors import BadInput
from ..resources import Bundle, fits, in_words, total

#: How long to wait for room while no node is on its way, if the work needs it or only wants it.
NEEDED_SECONDS, WANTED_SECONDS = 60.0, 15.0
#: The longest wait, even if nodes are on their way.
LONGEST_SECONDS = 900.0
_MOST_WANTED = 1000
_POLL_SECONDS = 0.05


class Patience:
    """A wait that goes on while the autoscaler is starting nodes, and for `seconds` more."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._began = self._hopeful = self._looked = monotonic()
        self._told = False

    def is_over(self) -> bool:
        """Whether it is time to give up."""
        now = monotonic()
        if now - self._looked > 1:
            self._looked = now
            if _look()[1]:
                self._hopeful = now
                if not self._told:
                    print("comity: waiting for the autoscaler's new nodes", file=sys.stderr)
                self._told = True
        return now > min(self._hopeful + self._seconds, self._began + LONGEST_SECONDS)


def can_grow() -> bool:
    """Whether an autoscaler manages this cluster."""
    return _look()[0]


def ask_for_cpus(count: int) -> None:
    """Have an autoscaler, if there is one, add nodes until so many CPUs are free, or it cannot."""
    if ray.available_resources().get("CPU", 0) < count and can_grow():
        # A group each, since an autoscaler starts nothing for a group that it cannot wholly place.
        with _demand([[{"CPU": 1}]] * min(count, _MOST_WANTED)) as groups:
            _await(groups, WANTED_SECONDS)


def check_possible(asked: Mapping[str, Bundle], otherwise: str) -> None:
    """Refuse a bundle that no node has, unless an autoscaler may yet add one that does."""
    kinds = {
        frozenset(bundle.items()): {name: bundle} for name, bundle in reversed([*asked.items()])
    }
    for one in kinds.values():
        if (problem := lack(one)) and not can_grow():
            raise BadInput(f"{problem}. Add such a node, or {otherwise}")


def find_room(asked: Mapping[str, Bundle]) -> dict[str, str]:
    """For each name a node that has its bundle free, with room for all at once.

    Raises:
        BadInput: If there is none, and none comes.
    """
    if not asked:
        return {}
    if (problem := lack(asked)) and not can_grow():
        raise BadInput(problem)
    with _demand([list(asked.values())]) as groups:
        if _await(groups, NEEDED_SECONDS):
            nodes = ray.util.placement_group_table(groups[0])["bundles_to_node_id"]
            return {name: nodes[number] for number, name in enumerate(asked)}
    if problem := lack(asked):
        raise BadInput(f"{problem}, and the autoscaler added none in time")
    wanted, free = total(asked.values()), ray.available_resources()
    raise BadInput(
        f"{_who(asked)} for {in_words(wanted)}, for which the nodes had no room within "
        f"{NEEDED_SECONDS:.0f} s; in all they have free {_share_of(free, wanted)}"
    )


def lack(asked: Mapping[str, Bundle]) -> str | None:
    """Why the present nodes could not hold these bundles even if they were idle, if that is so."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    for name, bundle in asked.items():
        if not any(fits(bundle, node) for node in nodes):
            return f"{name} asks for {in_words(bundle)}, which no Ray node has"
    wanted, there = total(asked.values()), total(nodes)
    if fits(wanted, there):
        return None
    return f"{_who(asked)} for {in_words(wanted)}, and Ray's nodes have {_share_of(there, wanted)}"


def _who(asked: Mapping[str, Bundle]) -> str:
    first, others = next(iter(asked)), len(asked) - 1
    return f"{first} and {others:,} more ask" if others else f"{first} asks"


def _share_of(room: Mapping[str, float], wanted: Bundle) -> str:
    return in_words({name: room.get(name, 0) for name in wanted})


@contextmanager
def _demand(groups: Sequence[list[Bundle]]) -> Iterator[list[Any]]:
    with ExitStack() as undo:
        made = []
        for bundles in groups:
            made.append(group := ray.util.placement_group(bundles, strategy="SPREAD"))
            undo.callback(ray.util.remove_placement_group, group)
        yield made


def _await(groups: list[Any], seconds: float) -> bool:
    patience = Patience(seconds)
    for group in groups:
        while ray.util.placement_group_table(group)["state"] != "CREATED":
            if patience.is_over():
                return False
            sleep(_POLL_SECONDS)
    return True


def _look() -> tuple[bool, bool]:
    """Whether there is an autoscaler, and whether it is starting nodes. No public call tells."""
    try:
        from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply
        from ray.experimental.internal_kv import internal_kv_get_gcs_client

        client = internal_kv_get_gcs_client()
        if old := client.internal_kv_get(b"__autoscaling_status", None):  # its first version
            report = json.loads(old).get("autoscaler_report") or {}
            # On a fixed cluster it only reports, and names a type of node after each node.
            managed = any(not kind.startswith("node_") for kind in report.get("active_nodes", ()))
            return managed, bool(report.get("pending_nodes") or report.get("pending_launches"))
        status = GetClusterStatusReply.FromString(client.get_cluster_status(timeout_s=30))
        state, nodes = status.autoscaling_state, status.cluster_resource_state.node_states
        starting = bool(state.pending_instances or state.pending_instance_requests)
        return any(node.instance_id for node in nodes), starting
    except (ImportError, AttributeError, TypeError):  # a later Ray: allow for one, but not for long
        return True, False
