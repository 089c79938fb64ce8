"""Choosing a placement, and opening it. Ray is imported only if it is needed."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING

from ....errors import BadInput, unknown
from ..host.hangs import Watch
from ..model import Model
from ..resources import asked_by, for_one_process
from ..rules import RunRules
from ..versions import own_modules
from .deployment import Deployment
from .grants import claim
from .local import LocalDeployment

if TYPE_CHECKING:
    from .cluster import Nodes
    from .shipping import Code

PLACEMENTS = ("actors", "packed", "local")
LINKS = ("direct", "ray")

#: A node gets more packed hosts than this only if each then has `_FEWEST_ON_A_HOST` participants.
_HOSTS_ON_A_NODE, _FEWEST_ON_A_HOST = 8, 100
#: An autoscaler is asked for a CPU for so many participants, unless `hosts` says how many.
_FOR_ONE_CPU = {"actors": 8, "packed": 1000}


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
            from .capacity import shortage, usable_cpus

            hosts = self.packed_hosts(participants, [usable_cpus()])
            if short := shortage(1 + (hosts or participants)):
                raise BadInput(short)

    def on_a_cluster(self) -> bool:
        """Whether the run reaches beyond this machine's own Ray."""
        if self.kind == "local":
            return False
        from .launcher import on_a_cluster

        return on_a_cluster(self.address)

    def packed_hosts(self, participants: int, cpus: Sequence[float]) -> int | None:
        """How many hosts share the participants, given each node's CPUs; None if each has one."""
        if self.kind != "packed":
            return None
        whole = [max(int(each), 1) for each in cpus]
        few = sum(min(each, _HOSTS_ON_A_NODE) for each in whole)
        return self.hosts or min(
            sum(whole), participants, max(few, participants // _FEWEST_ON_A_HOST)
        )

    def cpus_wanted(self, participants: int) -> int:
        """How many CPUs to ask of an autoscaler."""
        return self.hosts or -(-participants // _FOR_ONE_CPU[self.kind])


class Deployer:
    """Opens a run's first deployment, and one for each recovery. Ray stays up until `undo` ends."""

    def __init__(
        self,
        placement: Placement,
        model: type[Model],
        participants: Mapping[str, object],
        undo: ExitStack,
    ) -> None:
        self.placement = placement
        self.model = model
        self.participants = len(participants)
        self.undo = undo
        self._asked = asked_by(participants)
        #: What `prepare` found, for the first deployment.
        self._prepared: Nodes | None = None

    def prepare(self) -> None:
        """Join the cluster, if there is one, and refuse the run if its nodes cannot take it."""
        if self.placement.kind == "local":
            claim(for_one_process(list(self._asked.values())))
            return
        if self._asked:
            self._connect()
            from .autoscaler import check_possible

            check_possible(self._asked, "use the local placement, which reserves nothing")
        self._prepared = nodes = self._nodes(strict=True)
        if nodes:
            nodes.check_room(1 + (self._packed_hosts(nodes) or self.participants))

    def open(self, rules: RunRules, watch: Watch) -> Deployment:
        """Start a deployment."""
        if self.placement.kind == "local":
            return LocalDeployment(rules)
        self._connect()
        from .on_ray import RayDeployment

        # A recovery asks the nodes again: Ray lists one that has died as alive for a while.
        nodes, self._prepared = self._prepared or self._nodes(strict=False), None
        packed = self._packed_hosts(nodes)
        return RayDeployment(rules, self._code, packed, self.placement.link, nodes, watch)

    @cached_property
    def _code(self) -> "Code":
        # Read once: a file that is edited during the run must not reach a recovery's actors.
        from .shipping import pack_code

        return pack_code(self.model)

    def _connect(self) -> None:
        from .launcher import ray_session

        self.undo.enter_context(ray_session(self.placement.address))

    def _packed_hosts(self, nodes: "Nodes | None") -> int | None:
        from .capacity import usable_cpus

        cpus = [node.cpus for node in nodes.workers] if nodes else [usable_cpus()]
        return self.placement.packed_hosts(self.participants, cpus)

    def _nodes(self, strict: bool) -> "Nodes | None":
        if not self.placement.on_a_cluster():
            return None
        self._connect()
        from .autoscaler import ask_for_cpus
        from .cluster import Nodes

        ask_for_cpus(self.placement.cpus_wanted(self.participants))
        needed = [m.__name__ for m in own_modules(self.model) if m.__name__ != "__main__"]
        nodes = Nodes(self._code, needed)
        nodes.survey(strict)
        return nodes
