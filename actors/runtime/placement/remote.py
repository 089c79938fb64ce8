"""What runs inside the Ray actors: a host, or the clock.

A model's objects cross as cloudpickle bytes, so that its modules are there before they load,
and a failure to load them can be put in words.
"""

import gc
import os
import pickle
from collections.abc import Mapping
from typing import Any

import cloudpickle
import ray

from ....errors import RunFailed
from ..clock import Clock, Progress, Turns, play_rounds
from ..failures import lost
from ..host.hangs import Activity, activities
from ..host.host import Host, Report, RunRules
from .deployment import rare_collections
from .direct import Address, DirectLink
from .printing import Printed, Printout
from .shipping import Code


class _Located:
    def whereabouts(self) -> tuple[str, int]:
        """This actor's node and process id."""
        return ray.util.get_node_ip_address(), os.getpid()


class HostActor(_Located):
    """A host in a process of its own."""

    def set_up(
        self, rules: RunRules, index: int, code: Code, shipped: bytes, secret: bytes | None
    ) -> Address | RunFailed | None:
        """Make the host. With a secret, listen for direct connections and give their address."""
        code.install()
        self._collections = rare_collections()
        self._collections.__enter__()
        try:
            self.host = Host(rules, index, _load(shipped))
        except RunFailed as failure:
            return failure
        self.printout = Printout(self.host)
        gc.freeze()
        if secret is None:
            return None
        self.link = DirectLink(secret, rules.ranged, self.host)
        return self.link.listen(ray.util.get_node_ip_address())

    def meet(self, hosts: Mapping[int, tuple[str, Address]]) -> None:
        """Learn where the other hosts listen."""
        self.link.meet(hosts)

    def call(self, request: bytes) -> tuple[bytes, list[Printed]]:
        """Run one of the driver's functions on the host. Give its result, and what was printed."""
        try:
            function, arguments = _load(request)
            result = function(self.host, *arguments)
        except RunFailed as failure:
            result = failure
        return cloudpickle.dumps(result), self.printout.take()

    def activities(self) -> list[Activity]:
        """The handler that is running, if any."""
        return activities()

    def turn(self, *request: Any) -> Report | RunFailed:
        """`Host.turn`, for the link over Ray's own calls."""
        try:
            return self.host.turn(*request)
        except RunFailed as failure:
            return failure


class RayLink:
    """The link over Ray's own calls: slower, but under the cluster's TLS if it has any."""

    def __init__(self, ranged: bool) -> None:
        self.ranged = ranged
        self.hosts: Mapping[int, tuple[str, Any]] = {}

    def meet(self, hosts: Mapping[int, tuple[str, Any]]) -> None:
        """Learn the name and actor handle of each living host."""
        self.hosts = hosts

    def play(self, due: list[int], last: int, seconds: float) -> int:
        return play_rounds(due, self._exchange, self.ranged)

    def _exchange(
        self, step: int, round: int, moment: int, turns: Turns, until: int
    ) -> list[Report]:
        calls = {}
        for host, parcels in turns.items():
            name, actor = self.hosts[host]
            calls[name] = actor.turn.remote(step, round, moment, parcels, until)
        return results_of(calls)


class ClockActor(_Located):
    """The clock in a process of its own."""

    def __init__(self, secret: bytes | None, ranged: bool) -> None:
        self.link = RayLink(ranged) if secret is None else DirectLink(secret, ranged)
        self.clock = Clock(self.link)

    def meet(self, hosts: Mapping[int, tuple[str, Any]]) -> None:
        """Learn how to reach the hosts."""
        self.link.meet(hosts)

    def advance(self, until: int, seconds: float, due: list[int] | None) -> Progress | RunFailed:
        """`Clock.advance`."""
        try:
            return self.clock.advance(until, seconds, due)
        except RunFailed as failure:
            return failure


def results_of(calls: Mapping[str, Any]) -> list[Any]:
    """Wait for all of some calls, by their actors' names, and then raise the first failure."""
    try:
        results = ray.get(list(calls.values()))
    except ray.exceptions.RayError:
        results = [_result_of(name, call) for name, call in calls.items()]
    return unless_failed(results)


def unless_failed(results: list[Any]) -> list[Any]:
    """These results, unless one is a failure, which is raised."""
    for result in results:
        if isinstance(result, RunFailed):
            raise result
    return results


def _result_of(name: str, call: Any) -> Any:
    try:
        return ray.get(call)
    except ray.exceptions.RayTaskError as error:
        return RunFailed(
            f"the Ray actor of {name} failed: {error.cause!r}", name, traceback=str(error)
        )
    except ray.exceptions.RayError as error:
        failure = lost(name)
        failure.traceback = str(error)
        return failure


def _load(data: bytes) -> Any:
    try:
        return pickle.loads(data)
    except ImportError as error:
        node = ray.util.get_node_ip_address()
        raise RunFailed(f"node {node} cannot import the module {error.name!r}: {error}") from None
