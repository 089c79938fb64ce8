"""Running a plan to its end."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from ....errors import RunFailed
from ....tracing.folder import Run
from ..agent.agenda import NEVER
from ..failures import HostLost
from ..numerics import one_numeric_thread
from .driver import Driver
from .interrupts import deferred_interrupts
from .plan import Plan

#: Called now and then with the run so far, and its number of steps if that is known.
Watcher = Callable[[Run, int | None], object]

_STOPPING = "comity: stopping when this step ends; Ctrl-C again stops at once\n"


@one_numeric_thread()
def complete(plan: Plan, watch: Watcher | None = None, earlier: Run | None = None) -> Run:
    """Run to the end. After Ctrl-C the run is stored as interrupted, and that is raised again."""
    driver = Driver(plan, earlier)
    watching = driver.watch.in_this_thread() if plan.placement.kind == "local" else nullcontext()
    with (
        deferred_interrupts(_STOPPING) as interrupted,
        storing_failure(driver),
        watching,
        driver.guard,
    ):
        driver.calls.stopping = interrupted
        while True:
            try:
                driver.start()
                while not driver.done and not interrupted.is_set():
                    if watch is not None:
                        watch(driver.run, None if driver.limit == NEVER else driver.limit)
                    driver.advance()
                run = driver.end()
                break
            except HostLost as loss:
                if interrupted.is_set():  # a scheduler's SIGTERM reaches the actors too
                    raise KeyboardInterrupt(f"stopped; the run is in {plan.folder}") from None
                driver.recover(loss)
    if interrupted.is_set():
        how = "finished" if driver.done else "stopped"
        raise KeyboardInterrupt(f"{how} after {run.steps:,} steps; the run is in {run.folder}")
    return run


@contextmanager
def storing_failure(driver: Driver) -> Iterator[None]:
    """Store the run as failed or interrupted if the block raises."""
    try:
        yield
    except BaseException as error:
        driver.fail(error)
        if isinstance(error, RunFailed):
            error.folder = driver.run.folder
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            folder = driver.run.folder
            raise RunFailed(
                f"the disk that holds {folder} is full. Make room or move the folder, and then "
                f"go on with: comity resume {folder}",
                kind="outside",
            ) from None
        raise
