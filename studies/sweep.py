"""Playing the runs of a design that its folder lacks."""

from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ..actors.runtime.calls.terms import Terms
from ..actors.runtime.driver.interrupts import deferred_interrupts
from ..actors.runtime.failures import CallRefused
from ..actors.runtime.placement.launcher import ray_session
from ..actors.runtime.placement.tasks import spread
from ..errors import BadInput, RunFailed, unknown
from ..running.starting import whole
from ..tracing.patterns.scalars import MEASURES
from .calling import StudyCalls
from .design import Design, covers
from .measures import PATTERNS
from .progress import progress_of
from .repeating import Repeater, Repetition
from .results import Results
from .store import Store, open_store
from .trial import Outcome, Trial, lost

_UNREPEATABLE = (
    "So its seed does not fix its history, and no tables were written. Look for the order of a "
    "set of texts, the time, a file, or state that outlives a run; comity.testing.check_model "
    "can name it"
)
_NO_LONGER = (
    "So the runs in this folder are not what the model gives now, and none was added. If its "
    "data has changed, choose another output folder"
)


@dataclass(frozen=True)
class Means:
    """Where a study runs, and whether it shows progress. Neither changes its results."""

    workers: int | None = None
    address: str | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "workers", whole(self.workers))
        if self.workers is not None and (type(self.workers) is not int or self.workers < 0):
            raise BadInput(f"workers must be a whole number from 0, got {self.workers!r}")
        if self.workers == 0 and self.address:
            raise BadInput("with 0 workers the runs stay in this process, so give no address")


def sweep(design: Design, folder: Path, means: Means, calls: StudyCalls | None = None) -> Results:
    """Bring a study's folder up to date, and write its tables."""
    identity = design.check()
    calls = calls or StudyCalls(folder, Terms())
    recorded = Trial(design, StudyCalls(folder, Terms(offline=True)))
    repeater = Repeater(recorded) if design.model(0).check_slips else None
    with open_store(folder) as store, ExitStack() as stack:
        store.claim(identity, design.size, design.inputs())
        missing = store.missing(design)
        done, names = design.size - len(missing), _Names(design)
        names.check(store.outcomes())
        try:
            early = None
            if repeater and missing:
                _repeat_last(repeater, store, _NO_LONGER)
                if means.workers not in (0, 1):  # beside the others, so that it adds no wait
                    early = stack.enter_context(repeater.playing(design.size - 1))
            with (
                deferred_interrupts() as interrupted,
                progress_of(design, done, means.progress) as show,
                closing(_outcomes(Trial(design, calls), missing, means)) as arriving,
            ):
                for outcomes in arriving:
                    _stop_at_a_slip(design, outcomes)
                    _stop_at_a_refusal(design, outcomes)
                    store.add(outcomes)
                    done += sum(outcome.error is None for outcome in outcomes)
                    names.check(outcomes)
                    show(outcomes)
                    if interrupted.is_set():
                        raise KeyboardInterrupt
            if repeater and not store.repeated:
                if early and calls.has_answers(early.number):  # it began without them
                    early = None
                _repeat_last(repeater, store, _UNREPEATABLE, early)
                store.mark_repeated()
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                f"stopped with {done:,} of {design.size:,} runs stored in {folder}; "
                "the same command runs the rest"
            ) from None
        results = Results(design, folder, store.outcomes())
        results.write()
    return results


def _repeat_last(
    repeater: Repeater, store: Store, advice: str, early: Repetition | None = None
) -> None:
    """The last run is the one that most others could have left something behind for."""
    if (last := store.last_finished()) is None:
        return
    begun = early is not None and early.number == last.number
    with nullcontext(early) if begun else repeater.playing(last.number) as repetition:
        assert repetition is not None
        repetition.check(last, advice)


def _stop_at_a_slip(design: Design, outcomes: list[Outcome]) -> None:
    """What a slip changed stays changed in its process, so later runs could not be trusted."""
    for outcome in outcomes:
        if outcome.slipped:
            who = design.tell_run(outcome.number)
            raise RunFailed(f"the study stopped at {who}: {outcome.error}", kind="slip")


def _stop_at_a_refusal(design: Design, outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.refused:
            raise CallRefused(
                f"the study stopped at {design.tell_run(outcome.number)}: {outcome.error}\n"
                "Its runs and answers so far are stored, and the same command goes on from there",
                kind="outside",
            )


def _outcomes(
    trial: Trial, numbers: list[int], means: Means
) -> Generator[list[Outcome], None, None]:
    if not numbers:
        return
    on_actors = trial.design.placement.kind != "local"
    if on_actors or means.workers == 0:
        # One at a time: a run on actors is itself spread over Ray, and may fill the memory.
        with ray_session(means.address) if on_actors else nullcontext():
            for number in numbers:
                yield [trial(number)]
        return
    calling: list[int] = []
    spreading = spread(
        Trial(trial.design),
        numbers,
        lost=lost,
        code=trial.design.kind,
        workers=means.workers,
        address=means.address,
    )
    with closing(spreading):
        for outcomes in spreading:
            calling += [outcome.number for outcome in outcomes if outcome.refused]
            yield [outcome for outcome in outcomes if not outcome.refused]
    for number in sorted(calling):
        yield [trial(number)]


class _Names:
    """Refuses a metric or a curve that no combination gives. Only playing each can tell."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._unheard = set(range(design.cells))
        self._metrics = dict.fromkeys(MEASURES)
        self._recorded: dict[str, None] = {}

    def check(self, outcomes: Iterable[Outcome]) -> None:
        design = self._design
        for outcome in outcomes:
            if not self._unheard:
                return
            if outcome.is_enough(design):
                self._metrics = dict.fromkeys(outcome.values(design)) | self._metrics
                self._recorded |= dict.fromkeys(outcome.recorded)
                self._unheard.discard(outcome.number % design.cells)
                if not self._unheard:
                    self._refuse_unknown()

    def _refuse_unknown(self) -> None:
        for name in self._design.named_metrics:
            # A table of measures may have a row on some seeds only.
            sparse = name.startswith(f"{PATTERNS}.")
            if not (sparse or any(covers(name, metric) for metric in self._metrics)):
                raise BadInput(unknown("metric", name, self._metrics))
        for name in self._design.curves:
            if name not in self._recorded:
                raise BadInput("curves: " + unknown("recorded metric", name, self._recorded))
