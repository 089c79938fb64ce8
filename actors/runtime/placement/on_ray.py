"""The `actors` and `packed` placements. The driver creates every actor, and removes them.

Import this only once Ray is up: Ray reads the launcher's settings as it is imported.
"""

import decimal
import os
import pickle
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import cloudpickle
import ray

from ....errors import BadInput, RunFailed
from ....protocol.message import ENVIRONMENT
from ....tracing.parts.chunks import Job
from ..clock import Pause
from ..host.control import Collected
from ..host.hangs import Watch
from ..host.wire import unimportable_contents
from ..resources import Bundle, asked_by
from ..rules import RunRules
from .autoscaler import find_room
from .capacity import shortage
from .cluster import Nodes, on_node, ray_options
from .deployment import Result
from .launcher import worker_options
from .partition import Partitioner
from .printing import show
from .remote import ClockActor, HostActor, merge_parked, results_of, unless_failed
from .shipping import Code

#: Actors must start within this many seconds, and two more for each of them.
START_UP_SECONDS = 90.0

#: By host, the participant that asks for resources, and what it asks for.
_Asking = Mapping[int, tuple[str, Bundle]]


class RayDeployment:
    """A clock actor, and a host actor for each participant or a fixed number of `packed` hosts.

    An agent that asks for resources always has a host of its own. With no `nodes`, there is only
    this machine.
    """

    def __init__(
        self,
        rules: RunRules,
        code: Code,
        packed: int | None,
        link: str,
        nodes: Nodes | None,
        watch: Watch,
    ) -> None:
        self.rules = rules
        self.packed = packed
        self.watch = watch
        self.hosts: list[int] = []
        # Its own, so that runs can share a cluster, and nothing from before a recovery is heard.
        self.namespace = f"comity-{secrets.token_hex(4)}"
        tls = os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true")
        self._secret = secrets.token_bytes(32) if link == "direct" and not tls else None
        self._actors: dict[int, tuple[str, Any]] = {}
        self._addresses: dict[int, tuple[str, Any]] = {}
        self._placed = self._merged = 0
        self._partitioner = Partitioner(packed or 1, rules.space)
        self._nodes = nodes
        #: The node of each host that was dealt one.
        self._homes: dict[int, str] = {}
        self._code = code
        self._shipped = _dump((unimportable_contents(), decimal.getcontext()))
        self._host_class = ray.remote(HostActor)
        self._clock = self._create(
            ray.remote(ClockActor), "clock", nodes.deal(1)[0] if nodes else None, {}
        ).remote(self._secret, rules.ranged)

    def place(self, agents: Mapping[str, Any], places: Mapping[str, Any]) -> list[int]:
        asked = asked_by(agents)
        if self.packed is None:
            return self._own_hosts(list(agents), asked)
        if not self.hosts:
            self._placed = self.packed
            # The environment always lives on host 0, which reserves what it asks for.
            world = {0: (ENVIRONMENT, asked.pop(ENVIRONMENT))} if ENVIRONMENT in asked else {}
            self._start_hosts({number: f"host-{number}" for number in range(self.packed)}, world)
        if not asked:
            return self._partitioner.share_out(list(agents), places)
        rest = [name for name in agents if name not in asked]
        numbers = self._partitioner.share_out(rest, places) + self._own_hosts(list(asked), asked)
        homes = dict(zip([*rest, *asked], numbers, strict=True))
        return [homes[name] for name in agents]

    def emptied(self, hosts: Sequence[int]) -> Sequence[int]:
        return [host for host in hosts if host >= (self.packed or 0)]

    def vacate(self, hosts: Sequence[int]) -> None:
        for host in hosts:
            ray.kill(self._actors.pop(host)[1])
            self._addresses.pop(host)
            self.hosts.remove(host)
            if self._nodes and host in self._homes:
                self._nodes.release(self._homes.pop(host))
        self._introduce()

    def call(
        self, function: Callable[..., Result], arguments: Mapping[int, tuple[Any, ...]]
    ) -> list[Result]:
        calls = {}
        for host, given in arguments.items():
            name, actor = self._actors[host]
            calls[name] = actor.call.remote(_dump((function, given)))
        answers = self._await(calls)
        show(piece for _, printed in answers for piece in printed)
        return unless_failed([pickle.loads(result) for result, _ in answers])

    def collect(self, stored: bool) -> list[Collected]:
        actors = [self._actors[host] for host in self.hosts]
        answers = self._await({name: actor.collect.remote(stored) for name, actor in actors})
        show(piece for _, printed in answers for piece in printed)
        return [collected for collected, _ in answers]

    def merge(self, jobs: Sequence[Job], here: bool) -> Iterator[Any]:
        if here:
            yield from unless_failed([merge_parked(job) for job in jobs])
            return
        # With an actor for each agent, a few suffice, and each of them has to load Arrow's writer.
        hosts = self.hosts[: self.packed or len(jobs)]
        for first in range(0, len(jobs), len(hosts)):
            calls = {}
            for job in jobs[first : first + len(hosts)]:
                self._merged += 1
                name, actor = self._actors[hosts[self._merged % len(hosts)]]
                calls[name] = actor.merge.remote(job)
            yield from self._await(calls)

    def advance(self, until: int, seconds: float, due: list[int] | None) -> Pause:
        progress: Pause = self._await({"clock": self._clock.advance.remote(until, seconds, due)})[0]
        return progress

    def whereabouts(self) -> dict[str, tuple[str, int]]:
        calls = {name: actor.whereabouts.remote() for name, actor in self._everyone()}
        return dict(zip(calls, results_of(calls), strict=True))

    def close(self) -> None:
        for _, actor in self._everyone():
            ray.kill(actor)

    def _everyone(self) -> list[tuple[str, Any]]:
        return [("clock", self._clock), *self._actors.values()]

    def _await(self, calls: Mapping[str, Any]) -> list[Any]:
        # A silent node breaks no connection, and a handler may hang, so a long wait is looked into.
        asked: dict[str, Any] = {}
        seen: dict[str, Any] = {}
        watch, awaited = self.watch, list(calls.values())
        while ray.wait(awaited, num_returns=len(awaited), timeout=watch.interval)[1]:
            for name, actor in self._actors.values():
                if name in asked and ray.wait([asked[name]], timeout=0)[0]:
                    (seen[name],) = results_of({name: asked.pop(name)})
                if name not in asked:
                    asked[name] = actor.activities.remote()
            watch.see(activity for found in seen.values() for activity in found)
        return results_of(calls)

    def _create(self, kind: Any, name: str, node: str | None, bundle: Bundle) -> Any:
        return kind.options(
            name=name,
            namespace=self.namespace,
            max_concurrency=2,  # one thread runs the model while another says what it is doing
            scheduling_strategy=node and on_node(node),
            # No CPU unless it is asked for, or actors past the number of cores would wait for ever.
            **ray_options(bundle),
            **worker_options(),
        )

    def _own_hosts(self, names: list[str], asked: Mapping[str, Bundle]) -> list[int]:
        hosts = dict(enumerate(names, self._placed))
        self._placed += len(names)
        if hosts:
            self._start_hosts(hosts, {h: (n, asked[n]) for h, n in hosts.items() if n in asked})
        return list(hosts)

    def _choose_nodes(self, hosts: list[int], asking: _Asking) -> dict[int, str]:
        """The node of each new host. On this machine alone, only one that asks is given one."""
        nodes, rest = self._nodes, [host for host in hosts if host not in asking]
        try:
            if self.hosts and nodes:
                nodes.survey(strict=False)
                nodes.check_room(len(hosts))
            elif self.hosts and (short := shortage(len(hosts))):
                raise BadInput(short)
            found = (nodes.find_room if nodes else find_room)(dict(asking.values()))
        except BadInput as error:  # the run has begun, and can be resumed where there is room
            raise RunFailed(str(error), kind="outside") from None
        dealt = nodes.deal(len(rest)) if nodes else []
        if self.packed:  # hosts that follow each other hold neighbours, so they share a node
            order = {node: place for place, node in enumerate(dict.fromkeys(dealt))}
            dealt.sort(key=order.__getitem__)
        homes = dict(zip(rest, dealt, strict=False))
        self._homes |= homes
        return homes | {host: found[name] for host, (name, _) in asking.items()}

    def _start_hosts(self, names: Mapping[int, str], asking: _Asking) -> None:
        nodes, calls = self._choose_nodes(list(names), asking), {}
        for host, name in names.items():
            bundle = asking[host][1] if host in asking else {}
            actor = self._create(self._host_class, name, nodes.get(host), bundle).remote()
            self._actors[host] = (name, actor)
            calls[name] = actor.set_up.remote(
                self.rules, host, self._code, self._shipped, self._secret
            )
        seconds = START_UP_SECONDS + 2 * len(calls)
        _, pending = ray.wait(list(calls.values()), num_returns=len(calls), timeout=seconds)
        if pending:
            late = [name for name, call in calls.items() if call in pending]
            raise RunFailed(
                f"{len(late)} of {len(calls)} Ray actors did not start within {seconds:.0f} s, "
                f"among them {late[0]}. Ray has free: {ray.available_resources()}. "
                "The packed placement needs fewer",
                kind="outside",
            )
        for (host, name), address in zip(names.items(), results_of(calls), strict=True):
            self._addresses[host] = (name, address)
        self.hosts += names
        self._introduce()

    def _introduce(self) -> None:
        if self._secret is None:
            calls = {"clock": self._clock.meet.remote(self._actors)}
        else:
            calls = {name: actor.meet.remote(self._addresses) for name, actor in self._everyone()}
        results_of(calls)


def _dump(value: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (TypeError, pickle.PicklingError) as error:
        problem = f"the model cannot be sent to a Ray actor: {error}"
        raise RunFailed(problem, kind="outside") from None
