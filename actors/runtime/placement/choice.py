"""Choosing a placement, and opening it. Ray is imported only if it is needed."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING

from ....errors import BadInput, RunFailed, unknown
from ..host.hangs import Watch
from ..model import Model
from ..rules import RunRules
from ..versions import own_modules
from .deployment import Deployment
from .local import LocalDeployment

if TYPE_CHECKING:
    from .cluster import ClusterNode
    from .shipping import Code

PLACEMENTS = ("actors", "packed", "local")
LINKS = ("direct", "ray")

#: How long a node has to say whether it can take the run.
_SURVEY_SECONDS = 60.0


@dataclass(frozen=True)
class Placement:
    """Where a run's participants live."""

    kind: str = "actors"
    hosts: int | None = None
    link: str = "direct"
    #: A Ray cluster to join. The variable RAY_ADDRESS names one too.
    address: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.hosts, Integral) and not isinstance(self.hosts, bool):
            object.__setattr__(self, "hosts", int(self.hosts))
        if self.kind not in PLACEMENTS:
            raise BadInput(unknown("placement", self.kind, PLACEMENTS))
        if self.link not in LINKS:
            raise BadInput(unknown("link", self.link, LINKS))
        if self.hosts is not None and self.kind != "packed":
            raise BadInput(f"hosts is for the packed placement, not for {self.kind}")
        if self.hosts is not None and (type(self.hosts) is not int or self.hosts < 1):
            raise BadInput(f"hosts must be a whole number from 1, got {self.hosts!r}")
        if self.address and self.kind == "local":
            raise BadInput("the local placement uses no Ray, so it takes no address")

    def check_room(self, participants: int) -> None:
        """Refuse a run whose actors would not fit in this machine's memory."""
        if self.kind != "local" and not self.on_a_cluster():
            from .capacity import shortage

            if short := shortage(1 + (self.packed_hosts(participants, 1) or participants)):
                raise BadInput(short)

    def on_a_cluster(self) -> bool:
        """Whether the run reaches beyond this machine's own Ray."""
        if self.kind == "local":
            return False
        from .launcher import on_a_cluster

        return on_a_cluster(self.address)

    def packed_hosts(self, participants: int, nodes: int) -> int | None:
        """How many hosts share the participants; None where each has its own."""
        if self.kind != "packed":
            return None
        return self.hosts or min(max(nodes, 1) * min(os.cpu_count() or 1, 8), participants)


class Deployer:
    """Opens a run's first deployment, and one for each recovery. Ray stays up until `undo` ends."""

    def __init__(
        self, placement: Placement, model: type[Model], participants: int, undo: ExitStack
    ) -> None:
        self.placement = placement
        self.model = model
        self.participants = participants
        self.undo = undo
        #: What `prepare` found, for the first deployment.
        self._prepared: list[ClusterNode] = []

    def prepare(self) -> None:
        """Join the cluster, if there is one, and refuse the run if a node cannot take it."""
        self._prepared = nodes = self._nodes()
        if nodes:
            from .cluster import check_room

            hosts = self.placement.packed_hosts(self.participants, len(nodes))
            check_room(nodes, 1 + (hosts or self.participants))

    def open(self, rules: RunRules, watch: Watch) -> Deployment:
        """Start a deployment."""
        if self.placement.kind == "local":
            return LocalDeployment(rules)
        self._connect()
        from .on_ray import RayDeployment

        # A recovery asks the nodes again: Ray lists one that has died as alive for a while.
        nodes = [node.id for node in self._prepared or self._nodes()]
        self._prepared = []
        packed = self.placement.packed_hosts(self.participants, len(nodes))
        return RayDeployment(rules, self._code, packed, self.placement.link, nodes, watch)

    @cached_property
    def _code(self) -> "Code":
        # Read once: a file that is edited during the run must not reach a recovery's actors.
        from .shipping import pack_code

        return pack_code(self.model)

    def _connect(self) -> None:
        from .launcher import ray_session

        self.undo.enter_context(ray_session(self.placement.address))

    def _nodes(self) -> list["ClusterNode"]:
        if not self.placement.on_a_cluster():
            return []
        self._connect()
        from .cluster import usable_nodes

        needed = [m.__name__ for m in own_modules(self.model) if m.__name__ != "__main__"]
        nodes = usable_nodes(self._code, needed, _SURVEY_SECONDS)
        if not nodes:
            problem = f"no node of the Ray cluster answered within {_SURVEY_SECONDS:.0f} s"
            raise RunFailed(problem, kind="outside")
        return nodes
