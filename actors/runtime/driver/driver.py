"""The driver: starts a run's deployment, lets the clock go a slice at a time, and keeps the record.

When an actor is lost, all are replaced, and the run goes back to its last checkpoint, or with
none to step 0. The history is the same either way, so the folder is cut back and written again.
"""

from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, Literal

from ....errors import RunFailed
from ....tracing.batch import as_data
from ....tracing.folder import Run
from ..agent.agenda import NEVER
from ..agent.agent import Agent
from ..agent.constants import forget_constants
from ..asking import asking
from ..failures import HostLost
from ..hashing import hash_seed
from ..host import control
from ..host.hangs import Hung, Watch
from ..model import Model
from ..placement.choice import Deployer, Placement
from ..placement.deployment import Deployment, rare_collections
from ..secrecy import scrubbed
from ..slips.spies import DrawSpy
from ..system import System
from .building import build, rules_of
from .calls import Calls
from .crashes import Crashes
from .guard import Guard
from .membership import Membership
from .monitor import Monitor
from .plan import Plan
from .population import Population
from .storage import Storage

#: How long the clock goes before the driver collects records and looks for Ctrl-C.
SLICE_SECONDS = 0.2
_NOTICEABLE_SECONDS = 5.0
#: The most steps in one slice that measures and invariants have to look at.
_MOST_MONITORED = 10_000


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
        copying_cost = perf_counter() - began
        self.plan = plan
        self.rules = rules_of(plan, system, participants)
        self.limit = system.steps or NEVER
        #: Whether there is nothing more to play, and whether that is because nobody has work.
        self.done = self.quiet = False
        self.run = earlier or plan.record(system)
        self._note_hash_seed(hash_seed(is_local))
        self.deployment: Deployment | None = None
        self._fresh: Membership | None = self._members(system, participants)
        self._going_back = earlier is not None
        self._recoveries = 0
        self._stored = False
        self._undo = ExitStack()
        self._undo.callback(forget_constants)
        self._deployer = Deployer(plan.placement, type(plan.model), participants, self._undo)
        try:
            self.storage = Storage(
                plan, self.run, bool(earlier), self._deployer.prepare, self._undo
            )
        except BaseException:
            self._undo.close()
            raise
        self.storage.checkpoint_cost = copying_cost  # a guess: copying is much like pickling
        self.recorder = self.storage.recorder
        self.calls = Calls(plan, self.run, self.guard)
        self._undo.callback(self.calls.close)
        self.watch = Watch(plan.model.handler_timeout, partial(self.warn, "slow"))

    def start(self) -> None:
        """Start the hosts, and put everyone on them as they were at the last checkpoint, if any."""
        back = self.storage.find_way_back() if self._going_back else None
        checkpoint = back.checkpoint if back else None
        members = checkpoint.members if checkpoint else self._fresh
        members, self._fresh = members or self._members(*build(self.plan)), None
        self.deployment = self._deployer.open(self.rules, self.watch)
        guarded = self.guard.around(self.deployment)
        self.population = population = Population(guarded, members, self.plan.fill_tables_of)
        with rare_collections(), self.guard:
            if back and checkpoint:
                step, saved = checkpoint.progress["steps"], list(back.saved)
                members.expect_outside(self.plan.outside[checkpoint.outside :])
                self.guard.placing(partial(population.restore, step, saved))
            if back:
                self.storage.go_back(back)
                self.calls.go_back(checkpoint and checkpoint.calls, self.run.steps)
            if checkpoint is None:
                self.guard.placing(partial(population.change, 0, self._before_vacating))
            if not (self.calls.desk and self.calls.desk.caller):  # a call may change a global
                self.guard.compare_constants()
        if self.recorder.writer is not None and (actors := self.deployment.whereabouts()):
            self.recorder.log("info", "placed", actors=actors)
            self.recorder.writer.commit()
        self.storage.checkpointed = perf_counter()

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
        with self.guard, rare_collections():
            began, run, population = perf_counter(), self.run, self.population
            if population.members.next_change() == run.steps:
                self.guard.placing(partial(population.change, run.steps, self._before_vacating))
            requests = self._play(until)
            if population.members.monitor.active:
                population.monitor(self.plan.model, run.steps)
            if "store" in requests or perf_counter() - self.recorder.collected >= SLICE_SECONDS:
                self._collect()
                if self.recorder.is_due(len(population.deployment.hosts)):
                    self.recorder.store(self.deployment)
            if not self.done:
                self.guard.glance()
                if self.storage.checkpoint_is_due:
                    self._checkpoint()
        run.wall_seconds += perf_counter() - began

    def write(self) -> None:
        """Bring the folder up to date with all the steps played."""
        self._collect()
        self.recorder.store(self.deployment)

    def end(self) -> Run:
        """Store the run as finished, or as interrupted if it is not done, and stop the hosts."""
        began = perf_counter()
        run, writer, population = self.run, self.recorder.writer, self.population
        with self.guard, rare_collections():
            self.calls.conclude(self.done)
            if not self.done and run.steps and self.storage.checkpointing:
                self._checkpoint()
            self.write()
            run.wall_seconds += perf_counter() - began
            population.check_deliveries()
            monitor = population.members.monitor
            measures = monitor.conclude(self.plan.model, self.quiet) if self.done else {}
            finals = population.gather(control.conclude, max(run.steps - 1, 0), self.done)
            self.guard.finish()
        finals = sorted(finals + population.members.finals, key=lambda final: final.rank)
        if writer is not None:
            writer.learnt("learnt", [row for final in finals for row in final.learnt])
        self.write()  # the record must not say "finished" while rows can still be lost
        if self.done:
            self.plan.check_tables_reached(final.name for final in finals)
            self._measure({final.name: final.results for final in finals}, measures)
        self.recorder.log_crossings()
        self._store("finished" if self.done else "interrupted")
        self._stored = True
        if self.done:
            self.storage.drop_checkpoints()
        self._release()
        return run

    def fail(self, error: BaseException) -> None:
        """Store what there is of a run that `error` has ended, and stop the hosts."""
        if isinstance(error, RunFailed) and (secrets := self.calls.secrets):
            error.reason = scrubbed(error.reason, secrets)
            error.traceback = error.traceback and scrubbed(error.traceback, secrets)
            error.args, error.__cause__, error.__context__ = (error.reason,), None, None
        try:
            with suppress(OSError):  # the first error is the one to report
                if not (self._stored or self.storage.resuming):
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
            folder, terms = self.plan.folder, self.plan.calling
            sources = (*filter(None, [folder]), *terms.sources)
            calling = replace(terms, offline=True, sources=sources)
            local = Placement("local")
            again = Driver(
                replace(self.plan, model=model, placement=local, folder=None, calling=calling)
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

    def _members(self, system: System, participants: dict[str, Agent]) -> Membership:
        plan, network = self.plan, self.rules.network
        monitor = Monitor(type(plan.model), network, plan.model.check_invariants)
        members = Membership(system, participants, Crashes(network, plan.seed), monitor)
        members.expect_outside(plan.outside)
        members.expect_reseeds(step for step, _ in self.rules.reseeds)
        return members

    def _play(self, until: int) -> set[str]:
        """Let the clock go once, and give the kinds of request at which it stopped."""
        run, population = self.run, self.population
        members, monitor = population.members, population.members.monitor
        until = min(until, self.limit, members.next_change())
        if monitor.active:  # it looks at idle steps too
            until = min(until, run.steps + _MOST_MONITORED)
        if not self.plan.model.skip_idle_steps:
            until = run.steps + 1
            population.wake_environment(run.steps)
        due, population.due = population.due, None
        progress = population.deployment.advance(until, 0 if monitor.strict else SLICE_SECONDS, due)
        while progress.interrupted:  # and then only that step is played on, to its end
            run.steps, until = progress.step, progress.step + 1
            self.calls.serve(population, progress.step)
            due, population.due = population.due, None
            progress = population.deployment.advance(until, 0, due)
        run.steps = max(run.steps, progress.step)
        requests, next_work = set[str](), progress.next_work
        if progress.requests:
            requests, next_work = population.take_requests(run.steps), population.next_work()
        self.quiet = next_work is None and self.limit == NEVER and not members.has_plans(run.steps)
        if "stop" in requests:
            self.done, self.quiet = True, False
        elif not self.quiet:  # pass over the steps in which nobody has work
            idle_until = min(
                until, members.next_change(), NEVER if next_work is None else next_work
            )
            run.steps = max(run.steps, idle_until)
        self.done |= self.quiet or run.steps >= self.limit
        return requests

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
        elif failure.step is not None and failure.kind == "invariant":
            run.steps = failure.step + 1
        if failure.step is not None and not isinstance(failure, Hung):  # or its host is still busy
            with suppress(RunFailed):
                self._collect()
                complete = cut is None
        run.failure = {**vars(failure), "trace_complete": complete}
        self._store("failed", cut)

    def _note_hash_seed(self, seed: str) -> None:
        before = self.run.versions.get("hash_seed", seed)
        same = before.rpartition(", then ")[2] == seed
        self.run.versions = self.run.versions | {
            "hash_seed": before if same else f"{before}, then {seed}"
        }

    def _store(self, status: Literal["finished", "interrupted", "failed"], cut: Any = None) -> None:
        with suppress(HostLost):
            self.recorder.store(self.deployment, cut, here=True)
        self.calls.store()
        self.run.status = status
        if status == "finished":  # a path is of no use to those with whom the folder is shared
            self.run.call_terms.pop("calls_from", None)
        self.recorder.log("error" if self.run.failure else "info", status, failure=self.run.failure)
        self.recorder.store(None)

    def _close_deployment(self) -> None:
        deployment, self.deployment = self.deployment, None
        if deployment is not None:
            deployment.close()

    def _release(self) -> None:
        with self._undo:
            self._close_deployment()

    def _collect(self) -> None:
        assert self.deployment is not None
        self.recorder.collect(self.deployment, self.population.members.monitor.points)

    def _before_vacating(self) -> None:
        self._collect()
        if self.recorder.is_on_hosts:
            self.recorder.store(self.deployment)

    def _checkpoint(self) -> None:
        self.write()
        self.population.check_deliveries()
        began = perf_counter()  # the trace had to be written in any case
        self.guard.look(thorough=True)  # a checkpoint would not hold what a slip had changed
        self.storage.checkpoint(self.population, self.calls, began)

    def _measure(self, results: dict[str, dict[str, Any]], measures: dict[str, Any]) -> None:
        run, model = self.run, self.plan.model
        ask = partial(asking, run.model, run.steps, "in metrics")

        def measure() -> tuple[Any, Any]:
            metrics = ask(lambda: {**as_data(model.metrics(results))})
            metrics |= {name: value for name, value in measures.items() if name not in metrics}
            return metrics, ask(lambda: as_data(model.totals(metrics)))

        kind = type(model)
        is_own = kind.metrics is not Model.metrics or kind.totals is not Model.totals
        with self.watch.in_this_thread():
            run.metrics, run.totals = self.guard.calling(measure) if is_own else measure()
