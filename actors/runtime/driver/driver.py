"""The driver: starts a run's deployment, lets the clock go a slice at a time, and keeps the record.

When an actor is lost, all are replaced, and the run goes back to its last checkpoint, or with
none to step 0. The history is the same either way, so the folder is cut back and written again.
"""

from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ....errors import BadInput, RunFailed
from ....tracing.batch import as_data
from ....tracing.folder import Run, load
from ..agent.agenda import NEVER
from ..asking import asking
from ..failures import HostLost, Unsaveable
from ..hashing import hash_seed
from ..host import control
from ..host.hangs import Hung, Watch
from ..model import Model
from ..placement.choice import Deployer, Placement
from ..placement.deployment import Deployment, rare_collections
from ..slips.guard import Guard
from ..slips.spies import DrawSpy
from .building import build
from .checkpoints import Checkpoint, Checkpoints
from .membership import Membership
from .plan import Plan
from .population import Population
from .recorder import Recorder

if TYPE_CHECKING:
    from ....tracing.writer import Verified, Writer

#: How long the clock goes before the driver collects records and looks for Ctrl-C.
SLICE_SECONDS = 0.2
#: Checkpoints are at least this many seconds apart, and this many times the last one's cost.
_LEAST_PAUSE, _PAUSE_PER_COST = 3.0, 30
_NOTICEABLE_SECONDS = 5.0
_PROGRESS = {"steps": 0, "messages": 0, "counts": {}, "protocols": {}, "wall_seconds": 0.0}


class _WayBack(NamedTuple):
    """Where a run can go on from. With no checkpoint, that is step 0."""

    #: The newer checkpoints that are of no use, and why.
    passed_over: dict[Path, str]
    checkpoint: Checkpoint | None = None
    saved: tuple[control.SavedAgent, ...] = ()
    trace: "Verified | None" = None


class Driver:
    """One run, from `start` through calls of `advance` to `end` or `fail`.

    With `earlier`, the record of a run that did not finish, it goes on in that run's folder.
    """

    population: Population

    def __init__(self, plan: Plan, earlier: Run | None = None) -> None:
        began = perf_counter()
        is_local = plan.placement.kind == "local"
        self.guard = Guard(self, type(plan.model), is_local, plan.model.check_slips)
        system, participants = build(plan, self.guard)
        self._checkpoint_cost = perf_counter() - began  # a guess: copying is much like pickling
        self.plan = plan
        self.rules = plan.rules(list(participants)[1:])
        self.limit = system.steps or NEVER
        self.done = False
        self.run = earlier or plan.record()
        self._note_hash_seed(hash_seed(is_local))
        self.deployment: Deployment | None = None
        self._fresh: Membership | None = Membership(system, participants)
        self._going_back = earlier is not None
        self._recoveries = 0
        #: Until a resumed run has everyone in place, its folder is left as it was found.
        self._resuming = earlier is not None
        self._stored = False
        self._collected_steps = 0
        self._undo = ExitStack()
        self._deployer = Deployer(plan.placement, type(plan.model), len(participants), self._undo)
        try:
            self.recorder = Recorder(self.run, self._reopen() if earlier else self._open())
        except BaseException:
            self._undo.close()
            raise
        self.watch = Watch(
            plan.model.handler_timeout, lambda news: self.recorder.warn("slow", news)
        )
        self._checkpoints = plan.folder and Checkpoints(plan.folder, self.run)
        self._checkpointing = plan.folder is not None and plan.model.checkpoints

    def start(self) -> None:
        """Start the hosts, and put everyone on them as they were at the last checkpoint, if any."""
        back = self._find_way_back() if self._going_back else None
        checkpoint = back.checkpoint if back else None
        members = checkpoint.members if checkpoint else self._fresh or Membership(*build(self.plan))
        self._fresh = None
        self.deployment = self._deployer.open(self.rules, self.watch)
        guarded = self.guard.around(self.deployment)
        self.population = population = Population(guarded, members, self.plan.fill_tables_of)
        with rare_collections(), self.guard:
            if back and checkpoint:
                step, saved = checkpoint.progress["steps"], list(back.saved)
                self.guard.placing(partial(population.restore, step, saved))
            if back:
                self._go_back(back)
            if checkpoint is None:
                self.guard.placing(partial(population.change, 0, self._collect))
            self.guard.compare_constants()
        if self.recorder.writer is not None and (actors := self.deployment.whereabouts()):
            self.recorder.log("info", "placed", actors=actors)
            self.recorder.writer.commit()
        self._checkpointed = perf_counter()

    def recover(self, loss: HostLost) -> None:
        """Give up the deployment after an actor's death, so that `start` makes another."""
        if self._recoveries >= self.plan.model.max_recoveries:
            loss.reason += f", after {self._recoveries} recoveries (the setting max_recoveries)"
            raise loss
        self._recoveries += 1
        self.run.recoveries += 1
        self.recorder.warn("recovering", f"{loss.reason}; going back to the last checkpoint")
        self._close_deployment()
        self._going_back, self.done = True, False

    def advance(self, until: int = NEVER) -> None:
        """Play some of the steps before `until`."""
        with self.guard:
            self._advance(until)

    def _advance(self, until: int) -> None:
        began = perf_counter()
        run, population = self.run, self.population
        if population.members.next_change() == run.steps:
            self.guard.placing(partial(population.change, run.steps, self._collect))
        last_planned = min(self.limit, population.members.next_change())
        until = min(until, last_planned)
        if not self.plan.model.skip_idle_steps:
            until = run.steps + 1
            population.wake_environment(run.steps)
        with rare_collections():
            wait = population.deployment.advance(until, SLICE_SECONDS, population.due)
            population.due = None
            self.recorder.write()  # on Ray, while the clock goes
            progress = wait()
            run.steps = max(run.steps, progress.step)
            if progress.requests:
                self.done = population.take_requests(run.steps)
            elif progress.next_work is None and last_planned == NEVER:
                self.done = True
            elif progress.next_work is None or progress.next_work >= until:
                run.steps = until
            self.done |= run.steps >= self.limit
            if perf_counter() - self.recorder.collected >= SLICE_SECONDS:
                self._collect()
            if not self.done:
                self.guard.glance()
            pause = self.plan.model.checkpoint_seconds
            if pause is None:
                pause = max(_LEAST_PAUSE, _PAUSE_PER_COST * self._checkpoint_cost)
            if not self.done and perf_counter() - self._checkpointed >= pause:
                self._checkpoint()
        run.wall_seconds += perf_counter() - began

    def end(self) -> Run:
        """Store the run as finished, or as interrupted if it is not done, and stop the hosts."""
        began = perf_counter()
        run, writer = self.run, self.recorder.writer
        with self.guard:
            if not self.done and run.steps:
                self._checkpoint()
            self._collect()
            self.recorder.write()
            run.wall_seconds += perf_counter() - began
            self.population.check_deliveries()
            finals = self.population.gather(control.conclude, max(run.steps - 1, 0), self.done)
            self.guard.finish()
        finals = sorted(finals + self.population.members.finals, key=lambda final: final.rank)
        self._collect()
        if writer is not None:
            writer.learnt("learnt", [row for final in finals for row in final.learnt])
            self.recorder.write()
            writer.commit()  # the record must not say "finished" while rows can still be lost
        if self.done:
            self.plan.check_tables_reached(final.name for final in finals)
            self._measure({final.name: final.results for final in finals})
        self._store("finished" if self.done else "interrupted")
        self._stored = True
        if self.done and self._checkpoints:
            self._checkpoints.clear()
        self._release()
        return run

    def fail(self, error: BaseException) -> None:
        """Store what there is of a run that `error` has ended, and stop the hosts."""
        try:
            with suppress(OSError):  # the first error is the one to report
                if not (self._stored or self._resuming):
                    self._store_failure(error)
        finally:
            self._release()

    @property
    def played(self) -> int:
        """The number of steps so far."""
        return self.run.steps

    def warn(self, event: str, news: str) -> None:
        """Log something, and tell whoever is watching."""
        self.recorder.warn(event, news)

    def play_again(self, spy: DrawSpy, first: int) -> None:
        """Play the run so far once more, here and unrecorded, with the spy on from a step."""
        if self.run.wall_seconds > _NOTICEABLE_SECONDS:
            self.warn("replaying", "a global generator was used; playing again to see by whom")
        model = self.plan.model.model_copy(update={"check_slips": False})
        with redirect_stdout(None), redirect_stderr(None), ExitStack() as undo:
            again = Driver(
                replace(self.plan, model=model, placement=Placement("local"), folder=None)
            )
            undo.callback(again._release)
            if first == 0:
                undo.enter_context(spy.watching())
            again.start()
            while not again.done and again.played < first:
                again.advance(first)
            if first > 0:
                undo.enter_context(spy.watching())
            while not again.done and again.played <= self.played:  # joining opens the next step
                again.advance(self.played + 1)
            again.end()

    def _store_failure(self, error: BaseException) -> None:
        if not isinstance(error, Exception):
            # A host may be in mid-step, so the trace ends with the last steps collected.
            self._store("interrupted")
            return
        failure = error
        if not isinstance(failure, RunFailed):
            failure = RunFailed(str(error) or repr(error), kind="outside")
        run, cut, complete = self.run, None, False
        if failure.step is not None and failure.round is not None:
            cut = (failure.step, failure.round)
            run.steps = failure.step
        if isinstance(failure, Hung):  # its host is still busy
            failure.kind = "timeout"
        elif failure.step is not None:
            with suppress(RunFailed):
                if cut or self._collected_steps != run.steps:
                    self._collect()
                complete = cut is None
        run.failure = {**vars(failure), "trace_complete": complete}
        self._store("failed", cut)

    def _open(self) -> "Writer | None":
        folder = self.plan.folder
        if folder is not None:
            from ....tracing.writer import check_free

            check_free(folder)  # before the wait for a cluster
        self._deployer.prepare()  # before the folder is made, so that a refusal leaves none
        if folder is None:
            return None
        writer = self._lock(folder, new=True)
        writer.learnt("learnt_at_start", self.plan.learnt)
        self._note_start(writer, "started")
        return writer

    def _reopen(self) -> "Writer":
        assert self.plan.folder is not None
        writer = self._lock(self.plan.folder, new=False)
        if load(self.plan.folder).status == "finished":  # since its record was read
            raise BadInput(f"the run in {self.plan.folder} has just been finished by another")
        self._deployer.prepare()
        return writer

    def _lock(self, folder: Path, new: bool) -> "Writer":
        from ....tracing.writer import Writer

        writer = Writer(self.run, folder, self.plan.trace, new)
        self._undo.callback(writer.unlock)
        return writer

    def _note_hash_seed(self, seed: str) -> None:
        before = self.run.versions.get("hash_seed", seed)
        same = before.rpartition(", then ")[2] == seed
        self.run.versions = self.run.versions | {
            "hash_seed": before if same else f"{before}, then {seed}"
        }

    def _note_start(self, writer: "Writer", event: str) -> None:
        run, placement = self.run, self.plan.placement
        run.status, run.failure = "running", None
        run.placement, run.hosts = placement.kind, placement.hosts
        writer.log("info", event, format=run.format)

    def _store(self, status: Literal["finished", "interrupted", "failed"], cut: Any = None) -> None:
        self.run.status = status
        self.recorder.write(cut)
        self.recorder.log("error" if self.run.failure else "info", status, failure=self.run.failure)
        if self.recorder.writer is not None:
            self.recorder.writer.commit()

    def _close_deployment(self) -> None:
        deployment, self.deployment = self.deployment, None
        if deployment is not None:
            deployment.close()

    def _release(self) -> None:
        with self._undo:
            self._close_deployment()

    def _collect(self) -> None:
        batches = self.population.on_all(control.collect)
        self.recorder.take(dict(zip(self.population.deployment.hosts, batches, strict=True)))
        self._collected_steps = self.run.steps

    def _checkpoint(self) -> None:
        writer = self.recorder.writer
        if not (self._checkpointing and self._checkpoints and writer):
            return
        self._collect()
        self.recorder.write()
        self.population.check_deliveries()
        mark = writer.mark()
        began = perf_counter()  # the trace had to be written in any case
        self.guard.look(thorough=True)  # a checkpoint would not hold what a slip had changed
        progress = self.run.model_dump(include=set(_PROGRESS))
        try:
            hosts = self.population.on_all(control.save)
            self._checkpoints.save(Checkpoint(progress, mark, self.population.members, hosts))
        except Unsaveable as problem:
            self._checkpointing = False
            self.recorder.warn("no checkpoints", f"{problem}, so a recovery would begin at step 0")
        self._checkpointed = perf_counter()
        self._checkpoint_cost = self._checkpointed - began

    def _find_way_back(self) -> _WayBack:
        """Find the last checkpoint that is of use. This changes nothing."""
        writer, passed_over = self.recorder.writer, dict[Path, str]()
        if writer is None or not self._checkpoints:
            return _WayBack(passed_over)
        for path, held in self._checkpoints.newest_first():
            if held is None:
                passed_over[path] = "it is damaged, or is another run's"
            elif isinstance(held, Exception):
                passed_over[path] = problem = f"the state in it cannot be loaded ({held!r})"
                if self._resuming:  # the cause may pass, as when a library is not on the path
                    raise BadInput(
                        f"cannot resume from {path}: {problem}. Nothing was changed. Mend that and "
                        "resume again, or remove the file to go on from an earlier step"
                    ) from held
            elif trace := writer.verify(held[0].mark):
                return _WayBack(passed_over, held[0], tuple(held[1]), trace)
            else:
                passed_over[path] = "the trace before it is damaged"
        return _WayBack(passed_over)

    def _go_back(self, back: _WayBack) -> None:
        writer, found = self.recorder.writer, back.checkpoint
        if writer is not None:
            if self._resuming:
                self._resuming = False
                self._note_start(writer, "resumed")
            for path, reason in back.passed_over.items():
                self.recorder.warn("damaged", f"passing over {path}: {reason}")
                path.unlink()
            writer.rewind(back.trace)
        for field, value in (found.progress if found else as_data(_PROGRESS)).items():
            setattr(self.run, field, value)
        self._collected_steps = self.run.steps
        self.recorder.recount()
        self.recorder.log("info", "went back")
        if writer is not None:
            writer.commit()

    def _measure(self, results: dict[str, dict[str, Any]]) -> None:
        run, model = self.run, self.plan.model
        ask = partial(asking, run.model, run.steps, "in metrics")

        def measure() -> tuple[Any, Any]:
            metrics = ask(lambda: as_data(model.metrics(results)))
            return metrics, ask(lambda: as_data(model.totals(metrics)))

        kind = type(model)
        is_own = kind.metrics is not Model.metrics or kind.totals is not Model.totals
        with self.watch.in_this_thread():
            run.metrics, run.totals = self.guard.calling(measure) if is_own else measure()
