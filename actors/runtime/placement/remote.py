"""What runs inside the Ray actors: a host, or the clock.

A model's objects cross as cloudpickle bytes, so that its modules are there before they load,
and a failure to load them can be put in words.
"""

import decimal
import gc
import os
import pickle
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import cloudpickle
import ray

from ....errors import RunFailed
from ....tracing.parts.chunks import SMALL_BYTES, Chunk, Job
from ..clock import Clock, Pause, Time, Turns, play_steps
from ..failures import lost
from ..host.control import Collected, collect
from ..host.hangs import PLAYING, Activity, activities
from ..host.host import Host, Report
from ..numerics import one_numeric_thread
from ..rules import RunRules
from .deployment import Result, rare_collections
from .direct import DirectLink
from .lines import Address
from .printing import Printed, Printout
from .shipping import Code

#: Over Ray's calls, a larger parcel goes through the object store, from host to host.
_LARGEST_RELAYED = 10_000


class _Located:
    def whereabouts(self) -> tuple[str, int]:
        """This actor's node and process id."""
        return ray.util.get_node_ip_address(), os.getpid()


class HostActor(_Located):
    """A host in a process of its own.

    Ray's threads only bring it jobs. One thread of its own imports the model and runs all of it,
    since a model may keep things, such as a database connection, that belong to one thread.
    """

    def set_up(
        self, rules: RunRules, index: int, code: Code, shipped: bytes, secret: bytes | None
    ) -> Address | RunFailed | None:
        """Make the host. With a secret, listen for direct connections and give their address."""
        self.link = DirectLink(secret or b"", rules.ranged)
        self.run = self.link.switchboard.run
        threading.Thread(target=self.link.serve, name="host", daemon=True).start()
        failure = self.run(partial(_or_failure, self._make_host, rules, index, code, shipped))
        if failure or secret is None:
            return failure
        return self.link.switchboard.listen(ray.util.get_node_ip_address(), secret)

    def meet(self, hosts: Mapping[int, tuple[str, Address]]) -> None:
        """Learn where the other hosts listen."""
        self.run(partial(self.link.meet, hosts))

    def call(self, request: bytes) -> tuple[bytes, list[Printed]]:
        """Run one of the driver's functions on the host. Give its result, and what was printed."""

        def obey() -> Any:
            function, arguments = _load(request)
            return function(self.host, *arguments)

        return self.run(lambda: cloudpickle.dumps(_or_failure(obey))), self.printout.take()

    def collect(self, stored: bool) -> tuple[Collected, list[Printed]]:
        """`control.collect`, with large chunks left in this node's object store."""
        collected = self.run(partial(collect, self.host, stored))
        chunks = [chunk._replace(data=_park(chunk)) for chunk in collected.chunks]
        return collected._replace(chunks=chunks), self.printout.take()

    def merge(self, job: Job) -> Any:
        """Make one part of the run folder."""
        return merge_parked(job)

    def activities(self) -> list[Activity]:
        """The handler that is running, if any."""
        return activities()

    def turn(
        self, step: int, round: int, moment: int, parcels: list[Any] | None, *limits: Any
    ) -> Report | RunFailed:
        """`Host.turn`, for the link over Ray's own calls. Large parcels pass the clock by."""
        if parcels is not None:
            parcels = [ray.get(p) if isinstance(p, ray.ObjectRef) else p for p in parcels]
        report: Report | RunFailed = self.run(
            partial(_or_failure, self.host.turn, step, round, moment, parcels, *limits)
        )
        if isinstance(report, RunFailed):
            return report
        leaving = [
            (host, ray.put(parcel) if parcel and len(parcel) > _LARGEST_RELAYED else parcel)
            for host, parcel in report[2]
        ]
        return report[0], report[1], leaving, report[3]

    def _make_host(self, rules: RunRules, index: int, code: Code, shipped: bytes) -> None:
        code.install()
        self._for_good = ExitStack()
        self._for_good.enter_context(rare_collections())
        self._for_good.enter_context(one_numeric_thread())
        contents, arithmetic = _load(shipped)
        decimal.setcontext(arithmetic)
        self.host = self.link.home = PLAYING[threading.get_ident()] = Host(rules, index, contents)
        self.link.index = index
        self.printout = Printout(self.host)
        gc.freeze()


class RayLink:
    """The link over Ray's own calls: slower, but under the cluster's TLS if it has any."""

    def __init__(self, ranged: bool) -> None:
        self.ranged = ranged
        self.hosts: Mapping[int, tuple[str, Any]] = {}

    def meet(self, hosts: Mapping[int, tuple[str, Any]]) -> None:
        """Learn the name and actor handle of each living host."""
        self.hosts = hosts

    def play(self, due: list[int], time: Time, last: int, seconds: float) -> Time:
        return play_steps(due, time, last, seconds, self._exchange, self.ranged)

    def _exchange(
        self, step: int, round: int, moment: int, turns: Turns, until: int, seconds: float
    ) -> list[Report]:
        calls = {}
        for host, parcels in turns.items():
            name, actor = self.hosts[host]
            calls[name] = actor.turn.remote(step, round, moment, parcels, until, seconds)
        return results_of(calls)


class ClockActor(_Located):
    """The clock in a process of its own."""

    def __init__(self, secret: bytes | None, ranged: bool) -> None:
        self.link = RayLink(ranged) if secret is None else DirectLink(secret, ranged)
        self.clock = Clock(self.link)

    def meet(self, hosts: Mapping[int, tuple[str, Any]]) -> None:
        """Learn how to reach the hosts."""
        self.link.meet(hosts)

    def advance(self, until: int, seconds: float, due: list[int] | None) -> Pause | RunFailed:
        """`Clock.advance`."""
        return _or_failure(self.clock.advance, until, seconds, due)


def _park(chunk: Chunk) -> Any:
    data = pickle.dumps(chunk.data, 5)  # as bytes, the driver passes it on unread
    return ray.put(data) if chunk.bytes > SMALL_BYTES else data


def merge_parked(job: Job) -> Any:
    """Fetch a job's chunks from the hosts that hold them, and make its part."""
    from ....tracing.parts.merging import merge

    parked = [chunk.data for chunk in job.chunks if isinstance(chunk.data, ray.ObjectRef)]
    try:
        fetched = dict(zip(parked, ray.get(parked), strict=True))
    except ray.exceptions.RayError:
        return lost("a host that held some of the trace")

    def at_hand(data: Any) -> Any:
        data = fetched[data] if isinstance(data, ray.ObjectRef) else data
        return pickle.loads(data) if isinstance(data, bytes) else data

    return merge(job._replace(chunks=[c._replace(data=at_hand(c.data)) for c in job.chunks]))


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


def _or_failure(function: Callable[..., Result], *arguments: Any) -> Result | RunFailed:
    """A failure is given and not raised, since Ray would wrap it in an error of its own."""
    try:
        return function(*arguments)
    except RunFailed as failure:
        return failure


def _result_of(name: str, call: Any) -> Any:
    try:
        return ray.get(call)
    except ray.exceptions.RayTaskError as error:
        return RunFailed(
            f"the Ray actor of {name} failed: {error.cause!r}",
            name,
            traceback=str(error),
            kind="outside",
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
        problem = f"node {node} cannot import the module {error.name!r}: {error}"
        raise RunFailed(problem, kind="outside") from None
