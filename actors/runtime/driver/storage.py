"""The driver's hold on a run folder: opening it, taking checkpoints, and going back to one."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

from ....errors import BadInput
from ....tracing.batch import as_data
from ....tracing.folder import Run, load
from ..failures import Unsaveable
from ..host.saving import SavedAgent
from .calls import Calls
from .checkpoints import Checkpoint, Checkpoints
from .plan import Plan
from .population import Population
from .recorder import Recorder

if TYPE_CHECKING:
    from ....tracing.writer import Verified, Writer

#: Checkpoints are at least this many seconds apart, and this many times the last one's cost.
_LEAST_PAUSE, _PAUSE_PER_COST = 3.0, 30
_PROGRESS = {"steps": 0, "messages": 0, "counts": {}, "protocols": {}, "wall_seconds": 0.0}


class WayBack(NamedTuple):
    """Where a run can go on from. With no checkpoint, that is step 0."""

    #: The newer checkpoints that are of no use, and why.
    passed_over: dict[Path, str]
    checkpoint: Checkpoint | None = None
    saved: tuple[SavedAgent, ...] = ()
    trace: "Verified | None" = None


class Storage:
    """A run's folder, if it has one. `prepare` refuses a run before the folder is touched."""

    def __init__(
        self, plan: Plan, run: Run, resuming: bool, prepare: Callable[[], None], undo: ExitStack
    ) -> None:
        self.plan = plan
        self.run = run
        #: Until a resumed run has everyone in place, its folder is left as it was found.
        self.resuming = resuming
        self._prepare, self._undo = prepare, undo
        self.recorder = Recorder(run, self._reopen() if resuming else self._open())
        self._checkpoints = plan.folder and Checkpoints(plan.folder, run)
        #: Whether checkpoints are taken; when the last one was, and what it cost.
        self.checkpointing = plan.folder is not None and plan.model.checkpoints
        self.checkpointed, self.checkpoint_cost = perf_counter(), 0.0

    @property
    def checkpoint_is_due(self) -> bool:
        """Whether enough time has passed since the last one."""
        pause = self.plan.model.checkpoint_seconds
        if pause is None:
            pause = max(_LEAST_PAUSE, _PAUSE_PER_COST * self.checkpoint_cost)
        return self.checkpointing and perf_counter() - self.checkpointed >= pause

    def checkpoint(self, population: Population, calls: Calls, began: float) -> None:
        """Save everyone's state. All that the hosts have noted must have been stored."""
        assert self._checkpoints and self.recorder.writer
        mark, progress = self.recorder.writer.mark(), self.run.model_dump(include=set(_PROGRESS))
        try:
            hosts = population.save()
            outside = len(self.run.outside)
            state = Checkpoint(progress, mark, population.members, hosts, outside, calls.standing)
            self._checkpoints.save(state, calls.secrets)
        except Unsaveable as problem:
            self.checkpointing = False
            self.recorder.warn("no checkpoints", f"{problem}, so a recovery would begin at step 0")
        self.checkpointed = perf_counter()
        self.checkpoint_cost = self.checkpointed - began

    def drop_checkpoints(self) -> None:
        """A finished run has no use for them."""
        if self._checkpoints:
            self._checkpoints.clear()

    def find_way_back(self) -> WayBack:
        """Find the last checkpoint that is of use. This changes nothing."""
        writer, passed_over = self.recorder.writer, dict[Path, str]()
        if writer is None or not self._checkpoints:
            return WayBack(passed_over)
        for path, held in self._checkpoints.newest_first():
            if held is None:
                passed_over[path] = "it is damaged, or is another run's"
            elif isinstance(held, Exception):
                passed_over[path] = problem = f"the state in it cannot be loaded ({held!r})"
                if self.resuming:  # the cause may pass, as when a library is not on the path
                    raise BadInput(
                        f"cannot resume from {path}: {problem}. Nothing was changed. Mend that and "
                        "resume again, or remove the file to go on from an earlier step"
                    ) from held
            elif trace := writer.verify(held[0].mark):
                return WayBack(passed_over, held[0], tuple(held[1]), trace)
            else:
                passed_over[path] = "the trace before it is damaged"
        return WayBack(passed_over)

    def go_back(self, back: WayBack) -> None:
        """Cut the folder and the record back to a checkpoint."""
        writer, found = self.recorder.writer, back.checkpoint
        if writer is not None:
            if self.resuming:
                self.resuming = False
                self._note_start(writer, "resumed")
            for path, reason in back.passed_over.items():
                self.recorder.warn("damaged", f"passing over {path}: {reason}")
                path.unlink()
            writer.rewind(back.trace)
        for field, value in (found.progress if found else as_data(_PROGRESS)).items():
            setattr(self.run, field, value)
        self.recorder.recount()
        self.recorder.log("info", "went back")
        if writer is not None:
            writer.commit()

    def _open(self) -> "Writer | None":
        folder = self.plan.folder
        if folder is not None:
            from ....tracing.writer import check_free

            check_free(folder)  # before the wait for a cluster
        self._prepare()  # before the folder is made, so that a refusal leaves none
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
        self._prepare()
        return writer

    def _lock(self, folder: Path, new: bool) -> "Writer":
        from ....tracing.writer import Writer

        writer = Writer(self.run, folder, self.plan.trace, new)
        self._undo.callback(writer.unlock)
        return writer

    def _note_start(self, writer: "Writer", event: str) -> None:
        run, placement = self.run, self.plan.placement
        run.status, run.failure = "running", None
        run.placement, run.hosts = placement.kind, placement.hosts
        writer.log("info", event, format=run.format)
