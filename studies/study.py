"""`comity.study`."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..actors.runtime.calls.terms import terms_of
from ..actors.runtime.model import Model
from ..errors import BadInput
from ..running.catalog import explain, merged
from ..running.runfile import beside, read_toml
from ..running.starting import Folder, Runnable, fresh_folder, whole
from .calling import StudyCalls
from .design import Design, StudyFile
from .results import Results
from .sweep import Means, sweep


def study(
    model: Runnable,
    grid: Mapping[str, Any] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    cases: Mapping[str, Mapping[str, Any]] | None = None,
    runs: int | None = None,
    seed: int | None = None,
    seeds: str | None = None,
    metrics: Sequence[str] | None = None,
    minimize: Sequence[str] | None = None,
    curves: Sequence[str] | None = None,
    over: str | None = None,
    compare: str | None = None,
    against: str | None = None,
    pretrain: bool | None = None,
    placement: str | None = None,
    hosts: int | None = None,
    trace: bool | None = None,
    title: str | None = None,
    call_limit: int | None = None,
    call_rate: float | None = None,
    max_calls: int | None = None,
    out: Folder | None = None,
    calls_from: Folder | None = None,
    offline: bool = False,
    workers: int | None = None,
    address: str | None = None,
    progress: bool = False,
) -> Results:
    """Run a model over a grid of settings times seeds, and write the tables and the report.

    Only the runs that `out` lacks are played. A failed run does not stop the rest: see
    `Results.failures`. One run is played again in a fresh process, and must come out the same.
    The arguments from `grid` to `out` are a study file's keys, and take the place of the file's.

    Args:
        model: A study file, or what `comity.run` takes as a model.
        grid: The values to try for each setting. Every combination is run.
        settings: Settings for every run, laid over those of the file.
        cases: Named sets of settings, which make one more axis, called `case`.
        runs: How many seeds each combination gets. The default is 10.
        seed: Fixes every run's seed. The default is 0.
        seeds: `paired` (the default) gives each combination the same seeds, and `independent`
            gives every run its own.
        metrics: The metrics to report. The default is all that are numbers.
        minimize: The metrics whose best mean is the lowest.
        curves: Metrics that the model records as it goes, to draw over time. `messages` is the
            number sent so far.
        over: A curve, such as `messages`, to draw the others against in place of the step.
        compare: The axis whose values are tested against each other.
        against: A metric to draw each other metric against.
        pretrain: Whether each run starts from the tables learnt on another seed.
        placement: Where each run's agents live. The default is `local`.
        hosts: How many Ray actors the `packed` placement uses.
        trace: Whether to keep each run's folder, under `traces/`.
        title: The report's title.
        call_limit: The most outside calls at a time. The default is 16.
        call_rate: The most outside calls in a second.
        max_calls: Stop the study, ready to go on, before its runs together pay for more calls.
        out: The study's folder. The default is under `runs/`.
        calls_from: An earlier study's folder. Each run reuses the answers of the run of its number.
        offline: Make no new call, and stop the study if one has no recorded answer.
        workers: The most runs at a time. With 0 they stay in this process.
        address: A Ray cluster to join.
        progress: Whether to show progress.

    Returns:
        The results, which are also in the folder.

    Raises:
        BadInput: If the study is bad, or the folder holds one of other settings, code or data.
        RunFailed: If a run makes a slip, or comes out otherwise in a fresh process.
    """
    file, kind = _source(model)
    file = with_settings(file, settings or {})
    given = {
        "grid": grid and dict(grid),
        "cases": cases and {name: dict(case) for name, case in cases.items()},
        "runs": runs,
        "seed": seed,
        "seeds": seeds,
        "metrics": _names(metrics),
        "minimize": _names(minimize),
        "curves": _names(curves),
        "over": over,
        "compare": compare,
        "against": against,
        "pretrain": pretrain,
        "placement": placement,
        "hosts": hosts,
        "trace": trace,
        "title": title,
        "call_limit": call_limit,
        "call_rate": call_rate,
        "max_calls": max_calls,
    }
    design = Design(revised(file, given), kind)
    folder = Path(out or file.out or fresh_folder(f"study-{design.name.rpartition(':')[2]}"))
    terms = terms_of(design.file.call_limit, design.file.call_rate, design.file.max_calls, offline)
    calls = StudyCalls(folder, terms, None if calls_from is None else Path(calls_from))
    results = sweep(design, folder, Means(workers, address, progress), calls)
    from .report import write_report  # only now, so that a refusal does not wait for matplotlib

    write_report(results)
    return results


def revised(file: StudyFile, changes: Mapping[str, Any]) -> StudyFile:
    """A study with those of the changes that are not None."""
    given = {key: whole(value) for key, value in changes.items() if value is not None}
    try:
        return StudyFile.model_validate({**dict(file), **given})
    except ValidationError as error:
        raise BadInput(explain(error, StudyFile)) from None


def with_settings(file: StudyFile, settings: Mapping[str, Any]) -> StudyFile:
    """A study with these settings laid over its own. One that its grid varies is held fixed."""
    grid, fixed = _pinned(merged({}, file.grid), merged({}, dict(settings)))
    return revised(file, {"grid": grid, "settings": merged(merged({}, file.settings), fixed)})


def _pinned(grid: dict[str, Any], settings: dict[str, Any]) -> tuple[dict[str, Any], ...]:
    grid, fixed = dict(grid), {}
    for name, value in settings.items():
        if isinstance(value, dict) and isinstance(grid.get(name), dict):
            grid[name], fixed[name] = _pinned(grid[name], value)
        elif name in grid and not isinstance(value, dict):
            grid[name] = [value]
        else:
            fixed[name] = value
    return grid, fixed


def _source(model: Runnable) -> tuple[StudyFile, type[Model] | Model | None]:
    if isinstance(model, Model) or (isinstance(model, type) and issubclass(model, Model)):
        return StudyFile(model=""), model
    if not isinstance(model, str | PathLike):
        raise BadInput(f"{model!r} is neither a study file, a model's name nor a comity.Model")
    if not fspath(model).lower().endswith(".toml"):
        return StudyFile(model=fspath(model)), None
    path = Path(model)
    file = read_toml(path, StudyFile)
    file.model = beside(path, file.model)
    file.out = str(path.parent / file.out if file.out else Path("runs", path.stem))
    return file, None


def _names(names: Sequence[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)
