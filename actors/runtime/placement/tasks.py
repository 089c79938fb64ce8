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
from typing import Any, Generic, TypeVar

from ....errors import BadInput
from .launcher import on_a_cluster, ray_session, worker_options
from .shipping import Code, pack_code, pack_job

Result = TypeVar("Result")

BATCH_SECONDS = 0.5
MAX_BATCH = 500
_POLL_SECONDS = 0.2
_SURVEY_SECONDS = 30.0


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
        parcel = pack_code(code)
        if on_a_cluster(address):
            from .cluster import usable_nodes

            # A node with other code would give other results.
            usable_nodes(parcel, [], _SURVEY_SECONDS)
        scheduler = _Scheduler(numbers, (parcel, packed), lost, workers)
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
        shipment: tuple[Code, bytes],
        lost: Callable[[int, str], Result],
        workers: int | None,
    ) -> None:
        import ray

        self._ray: Any = ray
        self._task = self._ray.remote(num_cpus=1, max_retries=0, **worker_options())(_work)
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
        slots = self._workers or max(1, int(self._ray.cluster_resources().get("CPU", 1)))
        while (waiting or suspects) and len(self.flying) < slots:
            again = bool(suspects)
            share = 1 if again else min(self._size, ceil(len(waiting) / slots))
            batch = [(suspects or waiting).popleft() for _ in range(share)]
            self.flying[self._task.remote(self._shipment, batch)] = (batch, again)

    def collect(self) -> list[Result]:
        calls = list(self.flying)
        self._ray.wait(calls, timeout=_POLL_SECONDS)
        ready, _ = self._ray.wait(calls, num_returns=len(calls), timeout=0)
        return [result for call in ready for result in self._results_of(call)]

    def cancel(self) -> None:
        for call in self.flying:
            self._ray.cancel(call, force=True)

    def _results_of(self, call: Any) -> list[Result]:
        batch, again = self.flying.pop(call)
        try:
            results: list[Result] = self._ray.get(call)
        except self._ray.exceptions.RayTaskError as error:
            raise BadInput(f"a Ray task cannot load the model: {error.cause}") from None
        except self._ray.exceptions.RayError as error:
            if again:
                return [self._lost(batch[0], type(error).__name__)]
            self._suspects += batch
            return []
        self._waiting.extendleft(reversed(batch[len(results) :]))
        self._size = min(4 * len(results), MAX_BATCH)
        return results


def _work(shipment: tuple[Code, bytes], batch: list[int]) -> list[Any]:
    code, packed = shipment
    code.install()
    job = pickle.loads(packed)
    results, ends = [], monotonic() + BATCH_SECONDS
    for number in batch:
        results.append(job(number))
        if monotonic() > ends:
            break
    return results
