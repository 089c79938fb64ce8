"""Looking over a cluster's nodes, and choosing among them."""

import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from heapq import heapify, heapreplace
from typing import Any, NamedTuple

import cloudpickle
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ....errors import BadInput, RunFailed
from ..resources import Bundle
from ..versions import fingerprint
from .autoscaler import find_room
from .capacity import ACTOR_BYTES
from .shipping import Code

#: How long a node has to say whether it can take the run.
_SURVEY_SECONDS = 60.0


class ClusterNode(NamedTuple):
    """A node that answered, and has what the run needs."""

    id: str
    ip: str
    cpus: float
    free_bytes: int


def on_node(node: str) -> Any:
    """Ray's way to ask for one node. If that has died, the actor or task is lost."""
    # Never soft: Ray would put an actor that needs no CPU on any node at random.
    return NodeAffinitySchedulingStrategy(node, soft=False)


def ray_options(bundle: Bundle) -> dict[str, Any]:
    """The options with which an actor or a task reserves a bundle, and nothing more."""
    custom = dict(bundle)
    return {
        "num_cpus": custom.pop("CPU", 0),
        "num_gpus": custom.pop("GPU", None),
        "memory": custom.pop("memory", None),
        "resources": custom,
    }


def difference(theirs: Mapping[str, str], ours: Mapping[str, str]) -> str | None:
    """How a node's `fingerprint` differs from the command's, if it does."""
    for name, version in ours.items():
        if theirs.get(name) != version:
            return (
                f"has {name} {theirs.get(name)}, and this command has {version}, so install the "
                "same on both"
            )
    return None


class Nodes:
    """The nodes that one deployment may use. None is used before it has been examined."""

    def __init__(self, code: Code, needed: list[str]) -> None:
        self._question = (cloudpickle.dumps(code), needed)
        self._fit: dict[str, ClusterNode] = {}
        #: What is wrong with each of the others.
        self._unfit: dict[str, str] = {}
        self._actors = Counter[str]()

    @property
    def workers(self) -> list[ClusterNode]:
        """Those with CPUs. One with none, as a head often is, is used only if no node has any."""
        nodes = sorted(self._fit.values(), key=lambda node: node.ip)
        return [node for node in nodes if node.cpus] or nodes

    def survey(self, strict: bool) -> None:
        """Examine the nodes that have joined since the last survey.

        One that lacks something is left out with a warning, or if `strict` refuses the run.
        """
        alive = _alive()
        self._fit = {id: node for id, node in self._fit.items() if id in alive}
        workers = [id for id, node in alive.items() if node["Resources"].get("CPU")]
        problems = self._examine({id: alive[id] for id in workers or alive})
        if problems and (strict or not self._fit):
            raise BadInput(problems[0])
        for problem in problems:
            print(f"comity: {problem}; the run goes on without it", file=sys.stderr)
        if not self._fit:
            problem = f"no node of the Ray cluster answered within {_SURVEY_SECONDS:.0f} s"
            raise RunFailed(problem, kind="outside")

    def deal(self, count: int) -> list[str]:
        """A node for each of some more actors, in proportion to the nodes' CPUs."""
        dealt = self._dealt(count)
        self._actors.update(node.id for node in dealt)
        return [node.id for node in dealt]

    def release(self, node: str) -> None:
        """Note that an actor has left a node."""
        self._actors[node] -= 1

    def find_room(self, asked: Mapping[str, Bundle]) -> dict[str, str]:
        """A node for each participant that asks for resources. It may be new, or have no CPUs."""
        found, alive = find_room(asked), _alive()
        self._examine({id: alive[id] for id in found.values() if id in alive})
        for name, id in found.items():
            if id not in self._fit:
                problem = self._unfit.get(id, "the node did not answer")
                raise BadInput(f"Ray has found a node with what {name} asks for, but {problem}")
        return found

    def check_room(self, actors: int) -> None:
        """Refuse so many more actors if some node's share of them does not fit in its memory."""
        for node, more in Counter(self._dealt(actors)).items():
            if (share := self._actors[node.id] + more) * ACTOR_BYTES > node.free_bytes:
                raise BadInput(
                    f"node {node.ip} has {node.free_bytes / 1e9:.1f} GB free, and its {share:,} "
                    f"Ray actors need about {share * ACTOR_BYTES / 1e9:,.1f} GB. Use the packed "
                    "placement with a few hosts"
                )

    def _dealt(self, count: int) -> list[ClusterNode]:
        nodes, dealt = self.workers, []
        actors = [self._actors[node.id] for node in nodes]
        loads = [(actors[n] / (node.cpus or 1), n) for n, node in enumerate(nodes)]
        heapify(loads)
        for _ in range(count):
            dealt.append(nodes[n := loads[0][1]])
            actors[n] += 1
            heapreplace(loads, (actors[n] / (nodes[n].cpus or 1), n))
        return dealt

    def _examine(self, nodes: Mapping[str, Any]) -> list[str]:
        """Sort those that are new into the fit and the unfit. Gives what is wrong with these."""
        new = [id for id in nodes if id not in self._fit and id not in self._unfit]
        if not new:
            return []
        # An actor each, to be removed: the user's modules must not stay loaded in a shared cluster.
        # A task with `max_calls=1` would do, but Ray may abort, and loudly, as its worker exits.
        kind = ray.remote(num_cpus=0)(_examiner())
        with ExitStack() as undo:
            calls = []
            for id in new:
                actor = kind.options(scheduling_strategy=on_node(id)).remote()
                undo.callback(ray.kill, actor)
                calls.append(actor.examine.remote(*self._question))
            answered, _ = ray.wait(calls, num_returns=len(calls), timeout=_SURVEY_SECONDS)
        for id, call in zip(new, calls, strict=True):
            ip, cpus = nodes[id]["NodeManagerAddress"], nodes[id]["Resources"].get("CPU", 0)
            if call not in answered:
                continue
            try:
                problem, versions, free = ray.get(call)
            except ray.exceptions.RayTaskError as error:
                problem = f"cannot run the model: {error.cause!r}"
            except ray.exceptions.RayError:  # it has just died
                continue
            if problem := problem or difference(versions, fingerprint()):
                self._unfit[id] = f"node {ip} {problem}"
            else:
                self._fit[id] = ClusterNode(id, ip, cpus, free)
        return [self._unfit[id] for id in new if id in self._unfit]


def _alive() -> dict[str, Any]:
    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}


def _examiner() -> type:
    # Nested, so that it travels by value to a node that may not have comity.
    class Examiner:
        def examine(self, code: bytes, needed: list[str]) -> tuple[str | None, dict[str, str], int]:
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

    return Examiner
