"""`comity.hunt`."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from math import inf
from numbers import Integral, Real
from operator import attrgetter
from pathlib import Path
from time import monotonic
from typing import Any

from ...actors.runtime.agent.agenda import NEVER
from ...actors.runtime.driver.completion import complete
from ...actors.runtime.driver.deadlocks import NO_DEADLOCK
from ...actors.runtime.driver.plan import Placement, Plan
from ...actors.runtime.model import Model
from ...actors.runtime.settings.changing import changed, own_copy
from ...actors.runtime.settings.storing import exact_settings
from ...actors.runtime.system import System
from ...errors import BadInput, RunFailed
from ...protocol import fipa
from ...protocol.table import Protocol, from_definition
from ...tracing.folder import load
from ..catalog import name_of
from ..starting import Folder, Runnable, _resolve, _terms, fresh_folder
from .faults import KINDS, kinds_of
from .playing import Budget, first_failure
from .result import Hunt
from .search import Search
from .shrinking import Shrinker
from .story import tell_failure, tell_survival, write_test
from .trial import Recipe, Subject, TrialOutcome

DEFAULT_SECONDS = 60.0
#: Where the trials of a model with no last step are cut off.
DEFAULT_STEPS = 500
#: The search goes on for a few other failures, and for longer while the best needs many faults.
_OTHER_FAILURES, _MANY_FAULTS, _FEW_TRIALS = 8, 8, 50


def hunt(
    model: Runnable,
    settings: Mapping[str, Any] | None = None,
    *,
    faults: str | Iterable[str] | None = None,
    seconds: float | None = None,
    trials: int | None = None,
    seed: int | None = None,
    steps: int | None = None,
    out: Folder | None = None,
    workers: int | None = None,
    address: str | None = None,
    max_calls: int | None = None,
    calls_from: Folder | None = None,
    progress: bool = False,
) -> Hunt:
    """Search seeds and faults for a run that fails, and shrink the first that does.

    A failure is a broken invariant, a protocol violation, an exception, or agents that wait on
    each other for ever. The faults come on top of the model's own `network` setting. For one seed
    the trials are always the same, in the same order, whatever the workers.

    Args:
        model: What `run` takes as a model.
        settings: The model's settings.
        faults: The kinds to try, as a list or with commas: `crash`, `partition`, `loss`, `delay`,
            `duplication` and `order`. The default is all. With none, only seeds are searched.
        seconds: How long to search. Shrinking comes on top. With neither limit, it is 60.
        trials: The most trials to play.
        seed: Fixes the search. The default is 0.
        steps: The most steps in a trial. The default is the model's own, or 500 if it has none.
        out: The folder for the failed run. The default is a new one under `runs/`.
        workers: How many trials to play at once as Ray tasks, or 0 to stay in this process. By
            default a long hunt moves to Ray after a few seconds.
        address: A Ray cluster to join.
        max_calls: The most answers from outside that the whole hunt may pay for.
        calls_from: An earlier run, whose recorded answers are used before any call is made.
        progress: Whether to show a progress bar.

    Returns:
        What was found, or what was tried. A failure that is found is not raised.

    Raises:
        BadInput: If the model, a setting, a limit or the folder cannot be used.
        RunFailed: If the model has more than one history for a seed, so that nothing can be shrunk,
            or a call outside cannot be made.
    """
    file, configured = _resolve(model, settings)
    if not (configured.check_invariants or "check_invariants" in configured.model_fields_set):
        configured = changed(configured, {"check_invariants": True})  # off only to save time
    kinds = kinds_of(faults)
    _check_limits(seconds, trials=(trials, 1), steps=(steps, 1), workers=(workers, 0))
    if out is not None and Path(out).exists() and (Path(out).is_file() or any(Path(out).iterdir())):
        raise BadInput(f"{out} already exists, and a run folder is never overwritten")
    seed = (file.seed or 0) if seed is None else seed
    subject, search = prepare(configured, kinds, seed, steps and int(steps))
    subject = replace(subject, terms=_terms(file, None, None, max_calls, calls_from, False))
    seconds = seconds or (inf if trials else DEFAULT_SECONDS)
    budget = Budget(float(seconds), trials or inf, workers and int(workers), address)
    with _progress_bar(progress) as show:
        began = monotonic()

        def tick() -> None:
            share = max((monotonic() - began) / budget.seconds, search.trials / budget.trials)
            show(share, f"{search.trials:,} trials, {len(search.ways):,} states")

        found = first_failure(subject, search, budget, tick)
        tried = {kind: search.tried[kind] for kind in KINDS if search.tried[kind]}
        result = Hunt(search.trials, tried, len(search.ways), _unmade(search, configured))
        if found is None:
            if not search.trials:
                raise BadInput(
                    f"one trial takes more than {seconds:g} s; give the hunt more seconds, or "
                    "fewer steps"
                )
            result.story = tell_survival(result, subject.horizon if search.was_cut else None)
            return result
        subject, seed, outcome = shrunk(
            subject, search, found, lambda best: show(None, f"shrinking: {len(best.faults)} faults")
        )
    _store(result, subject, seed, outcome, Path(out) if out else fresh_folder(subject.name))
    result.test = write_test(subject, seed, outcome)
    result.story = tell_failure(result, configured, outcome)
    return result


def prepare(
    model: Model, kinds: Iterable[str], seed: int, steps: int | None = None
) -> tuple[Subject, Search]:
    """What a model's trials share, and a search that has yet to begin.

    Raises:
        BadInput: If the model cannot be built, or a failed run of it could not be stored.
    """
    subject = Subject(name_of(type(model)), model)
    exact_settings(model)
    with redirect_stdout(None):
        systems = [subject.plan(Recipe(each)).build() for each in (seed, 1_000_000, 1_000_001)]
    if not isinstance(systems[0], System):
        raise BadInput(f"{type(model).__name__}.build() must return a comity.System")
    last, names = systems[0].steps, frozenset(systems[0].agents)
    horizon = steps or (NEVER if last else DEFAULT_STEPS)
    length = min(last or NEVER, horizon)
    subject = replace(
        subject,
        # If the seed decides who there is, no name can be counted on.
        built=names if all(names == system.agents.keys() for system in systems) else (),
        horizon=horizon,
        is_cut=horizon < (last or NEVER),
        # Two looks fit into a trial, and no delay is as long as the time between them.
        patience=max(length * 9 // 20, 20),
    )
    allowed = [kind for kind in kinds if kind != "order" or model.order == "fixed"]
    return subject, Search(int(seed), allowed, length)


def shrunk(
    subject: Subject,
    search: Search,
    first: tuple[Recipe, TrialOutcome],
    tick: Callable[[TrialOutcome], object],
) -> tuple[Subject, int, TrialOutcome]:
    """The smallest trial that fails as the search's first did, with its subject and its seed.

    Raises:
        RunFailed: If the trial does not fail again.
    """
    recipe, found = first
    assert found.failure is not None
    if found.failure.kind == "slip":
        raise found.failure
    if found.failure.invariant != NO_DEADLOCK:
        subject = replace(subject, patience=None)
    if found.failure.kind == "timeout":  # each try would take as long again
        return subject, recipe.seed, found

    def reduced(recipe: Recipe, found: TrialOutcome) -> Shrinker:
        again = subject.repeat(recipe.seed, found.faults, check_slips=True)
        if again.identity != found.identity:
            slip = again.failure if again.failure and again.failure.kind == "slip" else None
            raise slip or _fickle(found)
        shrinker = Shrinker(subject, recipe.seed, again, tick)
        shrinker.reduce()
        return shrinker

    best = reduced(recipe, found)
    # In a storm's history many faults only set the timing. Another way there may need far fewer.
    played = search.trials
    for _ in range(_OTHER_FAILURES):
        if (needed := len(best.best.faults)) <= 1:
            break
        more = min(max(played, 400), 2000) if needed >= _MANY_FAULTS else _FEW_TRIALS
        budget = Budget(inf, played + more)
        other = first_failure(subject, search, budget, partial(tick, best.best))
        if other is not None and other[1].identity == found.identity:
            best = min(best, reduced(*other), key=attrgetter("size"))
    best.shrink()
    return subject, best.seed, best.best


def _store(result: Hunt, subject: Subject, seed: int, outcome: TrialOutcome, folder: Path) -> None:
    """Play the shrunk trial as an ordinary run."""
    result.seed, result.settings = seed, subject.settings(outcome.faults)
    result.faults = [fault.as_rule(subject.built) for fault in outcome.faults]
    model = changed(own_copy(subject.model), result.settings)
    plan = Plan(subject.name, model, seed, Placement("local"), folder, calling=subject.terms)

    def stop_if_past(run: Any, steps: int | None) -> None:
        if run.steps > outcome.steps:
            raise _fickle(outcome)

    try:
        with redirect_stdout(None):
            complete(plan, stop_if_past)
    except RunFailed as failure:
        assert outcome.failure is not None
        if (failure.kind, failure.invariant) != (outcome.failure.kind, outcome.failure.invariant):
            raise
        result.failure, result.run = failure, load(folder)
    else:
        raise _fickle(outcome)


def _fickle(found: TrialOutcome) -> RunFailed:
    return RunFailed(
        "a trial failed, but not when it was played again with the same seed and faults. So the "
        "model depends on something else, which comity.testing.check_model may find. "
        f"The failure was: {found.failure}",
        kind="slip",
    )


def _check_limits(seconds: Any, **counts: tuple[Any, int]) -> None:
    if seconds is not None and not (isinstance(seconds, Real) and float(seconds) > 0):
        raise BadInput(f"seconds must be a number above 0, got {seconds!r}")
    for name, (count, least) in counts.items():
        if count is not None and not (isinstance(count, Integral) and int(count) >= least):
            raise BadInput(f"{name} must be a whole number from {least}, got {count!r}")


def _unmade(search: Search, model: Model) -> dict[str, list[tuple[str, str, str]]]:
    """The moves never made, of the tables that were used or that stand in the model's file."""
    beside = vars(sys.modules.get(type(model).__module__, object)).values()
    tables = {t.name: t for t in beside if isinstance(t, Protocol) and t not in fipa.PROTOCOLS}
    tables |= {name: from_definition(text) for name, text in search.tables.items()}
    return {
        name: [move[:3] for move in table.moves if (name, *move[:3]) not in search.moves]
        for name, table in sorted(tables.items())
    }


@contextmanager
def _progress_bar(shown: bool) -> Iterator[Callable[[float | None, str], None]]:
    """A function that takes the share that is done, if that is known, and some news."""
    if not (shown and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield lambda share, news: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=1.01)
        yield lambda share, news: bar.update(task, completed=min(share or 1, 1), description=news)
