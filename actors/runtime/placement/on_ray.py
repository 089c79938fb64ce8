"""The `actors` and `packed` placements. The driver creates every actor, and removes them.

Import this only once Ray is up: Ray reads the launcher's settings as it is imported.
"""

import decimal
import os
import pickle
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import cloudpickle
import ray

from ....errors import RunFailed
from ....tracing.parts.chunks import Job
from ..clock import Progress
from ..host.control import Collected
from ..host.hangs import Watch
from ..host.wire import unimportable_contents
from ..rules import RunRules
from .capacity import shortage
from .cluster import on_node
from .deployment import Result
from .launcher import worker_options
from .partition import Partitioner
from .printing import show
from .remote import ClockActor, HostActor, merge_parked, results_of, unless_failed
from .shipping import Code

#: Actors must start within this many seconds, and two more for each of them.
START_UP_SECONDS = 90.0


class RayDeployment:
    """A clock actor, and a host actor for each participant or a fixed number of `packed` hosts.

    They go to each of `nodes` in turn; with none, there is only this machine.
    """

    def __init__(
        self,
        rules: RunRules,
        code: Code,
        packed: int | None,
        link: str,
        nodes: Sequence[str],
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
        self._nodes = cycle(nodes) if nodes else None
        self._code = code
        self._shipped = _dump((unimportable_contents(), decimal.getcontext()))
        self._host_class = ray.remote(HostActor)
        self._clock = self._create(ray.remote(ClockActor), "clock", self._secret, rules.ranged)

    def place(self, names: Sequence[str], places: Mapping[str, Any]) -> list[int]:
        if self.packed is None:
            numbers = range(self._placed, self._placed + len(names))
            self._placed += len(names)
            self._start_hosts(dict(zip(numbers, names, strict=True)))
            return list(numbers)
        if not self.hosts:
            self._start_hosts({number: f"host-{number}" for number in range(self.packed)})
        return self._partitioner.share_out(names, places)

    def emptied(self, hosts: Sequence[int]) -> Sequence[int]:
        return hosts if self.packed is None else ()

    def vacate(self, hosts: Sequence[int]) -> None:
        for host in hosts:
            ray.kill(self._actors.pop(host)[1])
            self._addresses.pop(host)
            self.hosts.remove(host)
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
        hosts = self.hosts if self.packed else self.hosts[: len(jobs)]
        for first in range(0, len(jobs), len(hosts)):
            calls = {}
            for job in jobs[first : first + len(hosts)]:
                self._merged += 1
                name, actor = self._actors[hosts[self._merged % len(hosts)]]
                calls[name] = actor.merge.remote(job)
            yield from self._await(calls)

    def advance(self, until: int, seconds: float, due: list[int] | None) -> Progress:
        progress: Progress = self._await(
            {"clock": self._clock.advance.remote(until, seconds, due)}
        )[0]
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

    def _create(self, kind: Any, name: str, *arguments: Any) -> Any:
        options = kind.options(
            name=name,
            namespace=self.namespace,
            num_cpus=0,  # or actors past the number of cores would wait for ever
            max_concurrency=2,  # one thread runs the model while another says what it is doing
            scheduling_strategy=self._nodes and on_node(next(self._nodes)),
            **worker_options(),
        )
        return options.remote(*arguments)

    def _start_hosts(self, names: Mapping[int, str]) -> None:
        if not names:
            return
        if self.hosts and self._nodes is None and (short := shortage(len(names))):
            raise RunFailed(short, kind="outside")
        calls = {}
        for host, name in names.items():
            actor = self._create(self._host_class, name)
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
