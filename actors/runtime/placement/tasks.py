"""Many independent jobs, spread over Ray as tasks.

A Ray call costs more than a short job, so a task takes a batch. It hands back what it has done
after `BATCH_SECONDS`, and the rest of its batch is dealt again. That sizes the batches, keeps
results arriving, and keeps a slow job from holding up those behind it.
"""

import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable
from math import ceil
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar

from ....errors import BadInput
from ..resources import Bundle
from ..versions import fingerprint
from .grants import TooLittle, granted
from .launcher import on_a_cluster, ray_session, worker_options
from .shipping import Code, pack_code, pack_job

Result = TypeVar("Result")

BATCH_SECONDS = 0.5
MAX_BATCH = 500
_POLL_SECONDS = 0.2
_WHO = "each run of the study"


class _Shipment(NamedTuple):
    code: Code
    job: bytes
    #: On a cluster, the command's `fingerprint`. A node may join after the others were examined.
    versions: dict[str, str]


def spread(
    job: Callable[[int], Result],
    numbers: Iterable[int],
    *,
    lost: Callable[[int, str], Result],
    code: type,
    workers: int | None = None,
    address: str | None = None,
) -> Generator[list[Result], None, None]:
    """Give `job(number)` for each number as results arrive, and an empty list while waiting.

    `job` must not raise. If it twice takes its worker down, its result is `lost(number, cause)`.
    `code` is the model class, whose source the workers need. Closing this cancels what is left.
    """
    try:
        packed = pack_job(job)
    except (TypeError, pickle.PicklingError) as error:
        raise BadInput(f"the model cannot be sent to a Ray task: {error}") from None
    with ray_session(address):
        parcel, versions = pack_code(code), {}
        if on_a_cluster(address):
            from .cluster import Nodes

            # A node with other code would give other results.
            Nodes(parcel, []).survey(strict=True)
            versions = fingerprint()
        scheduler = _Scheduler(numbers, _Shipment(parcel, packed, versions), lost, workers)
        try:
            scheduler.deal()
            while scheduler.flying:
                results = scheduler.collect()
                scheduler.deal()  # first, so that no worker waits while results are stored
                yield results
        finally:
            scheduler.cancel()


class _Scheduler(Generic[Result]):
    def __init__(
        self,
        numbers: Iterable[int],
        shipment: _Shipment,
        lost: Callable[[int, str], Result],
        workers: int | None,
    ) -> None:
        import ray

        from . import autoscaler

        self._ray: Any = ray
        self._autoscaler = autoscaler
        self._can_grow = bool(shipment.versions) and autoscaler.can_grow()
        #: What each task reserves. It grows when a run turns out to need more.
        self._bundle: Bundle = {}
        self._reserve({"CPU": 1})
        self._patience: autoscaler.Patience | None = None
        self._shipment = self._ray.put(shipment)
        self._lost = lost
        self._workers = workers
        self._size = 1
        self._waiting = deque(numbers)
        #: Jobs whose worker died. Each goes again alone, so that the one at fault is found.
        self._suspects: deque[int] = deque()
        #: Each task's batch, and whether that is a suspect.
        self.flying: dict[Any, tuple[list[int], bool]] = {}

    def deal(self) -> None:
        waiting, suspects = self._waiting, self._suspects
        room = self._ray.cluster_resources()
        slots = int(min(room.get(name, 0) / amount for name, amount in self._bundle.items()))
        # Tasks that have to wait are what makes an autoscaler add nodes.
        slots = self._workers or (max(2 * slots, 4) if self._can_grow else max(slots, 1))
        while (waiting or suspects) and len(self.flying) < slots:
            again = bool(suspects)
            share = 1 if again else min(self._size, ceil(len(waiting) / slots))
            batch = [(suspects or waiting).popleft() for _ in range(share)]
            call = self._task.remote(self._shipment, batch, self._bundle)
            self.flying[call] = (batch, again)

    def collect(self) -> list[Result]:
        calls = list(self.flying)
        self._ray.wait(calls, timeout=_POLL_SECONDS)
        ready, _ = self._ray.wait(calls, num_returns=len(calls), timeout=0)
        if ready:
            self._patience = None
        else:
            self._check_hope()
        return [result for call in ready for result in self._results_of(call)]

    def cancel(self) -> None:
        for call in self.flying:
            self._ray.cancel(call, force=True)

    def _reserve(self, more: Bundle) -> None:
        from .cluster import ray_options

        known = self._bundle
        self._bundle = known | {name: max(n, known.get(name, 0)) for name, n in more.items()}
        self._autoscaler.check_possible({_WHO: self._bundle}, "keep the runs here with 0 workers")
        options = ray_options(self._bundle) | worker_options()
        self._task = self._ray.remote(max_retries=0, **options)(_work)

    def _check_hope(self) -> None:
        """Stop if no node can take a task and none comes, as when the last one has died."""
        if problem := self._autoscaler.lack({_WHO: self._bundle}):
            seconds = self._autoscaler.NEEDED_SECONDS
            self._patience = self._patience or self._autoscaler.Patience(seconds)
            if self._patience.is_over():
                raise BadInput(f"{problem}, and none has joined in time")
        else:
            self._patience = None

    def _results_of(self, call: Any) -> list[Result]:
        batch, again = self.flying.pop(call)
        try:
            results, obstacle = self._ray.get(call)
        except self._ray.exceptions.RayTaskError as error:
            raise BadInput(f"a Ray task cannot load the model: {error.cause}") from None
        except self._ray.exceptions.RayError as error:
            if again:
                return [self._lost(batch[0], type(error).__name__)]
            self._suspects += batch
            return []
        if isinstance(obstacle, str):
            raise BadInput(obstacle)
        if obstacle:
            self._reserve(obstacle)
        self._waiting.extendleft(reversed(batch[len(results) :]))
        self._size = min(4 * len(results), MAX_BATCH) or 1
        return list(results)


def _work(
    shipment: _Shipment, batch: list[int], bundle: Bundle
) -> tuple[list[Any], str | Bundle | None]:
    """The first results, and what is wrong with this node or what the next job needs, if either."""
    if shipment.versions:
        import ray

        from .cluster import difference

        if problem := difference(fingerprint(), shipment.versions):
            return [], f"node {ray.util.get_node_ip_address()} {problem}"
    shipment.code.install()
    job = pickle.loads(shipment.job)
    results, ends = [], monotonic() + BATCH_SECONDS
    try:
        with granted(bundle):
            for number in batch:
                results.append(job(number))
                if monotonic() > ends:
                    break
    except TooLittle as more:
        return results, more.needed
    return results, None
