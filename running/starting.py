"""`comity.run` and `comity.start`."""

import re
import secrets
from collections.abc import Mapping
from datetime import datetime
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar

from ..actors.runtime.calls.terms import Terms, terms_of
from ..actors.runtime.driver.completion import complete
from ..actors.runtime.driver.plan import Placement, Plan
from ..actors.runtime.driver.simulation import Simulation
from ..actors.runtime.model import Model
from ..actors.runtime.settings.storing import digests, plain_settings
from ..actors.runtime.sources.scripts import stop_if_loading
from ..errors import BadInput
from ..tracing.folder import Run, load
from ..tracing.learnt import LearntRow
from .catalog import configure, merged, name_of
from .progress import progress_bar
from .runfile import RunFile, read_run_file

Folder = str | PathLike[str]
Runnable = str | PathLike[str] | type[Model] | Model
Value = TypeVar("Value")


def run(
    model: Runnable,
    settings: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    placement: str | None = None,
    hosts: int | None = None,
    link: str | None = None,
    address: str | None = None,
    out: Folder | None = None,
    trace: bool | None = None,
    start_from: Folder | None = None,
    call_limit: int | None = None,
    call_rate: float | None = None,
    max_calls: int | None = None,
    calls_from: Folder | None = None,
    offline: bool = False,
    progress: bool = False,
) -> Run:
    """Run a model to its end, and give the run's record.

    What is not given here comes from the run file, if there is one, and then from the defaults.

    Args:
        model: A shipped model's name, `file.py:name`, `module:name`, a run file, or a `Model`
            class or instance. An instance runs with just the values that it has.
        settings: The model's settings. A dotted key, such as `network.loss`, reaches into a table.
        seed: Fixes the whole history. The default is 0.
        placement: `actors` (the default), `packed` or `local`.
        hosts: How many Ray actors the `packed` placement uses.
        link: `direct` (the default), or `ray` to pass mail by Ray's own calls.
        address: A Ray cluster to join.
        out: The run's folder. The default is a new one under `runs/`.
        trace: Whether to keep every message, as it does by default.
        start_from: An earlier run's folder, whose learnt tables the agents begin with.
        call_limit: The most outside calls at a time. The default is 16.
        call_rate: The most outside calls in a second, counting each attempt.
        max_calls: Stop the run, so that it can be resumed, before it pays for more calls.
        calls_from: An earlier run's folder, whose answers are reused where a call is the same.
        offline: Make no new call, and stop the run if one has no recorded answer.
        progress: Whether to show a progress bar.

    Returns:
        The finished run's record.

    Raises:
        BadInput: Before anything starts, if the model, a setting or the folder cannot be used.
        RunFailed: If the run fails, once it has been stored.
    """
    file, configured = _resolve(model, settings)
    kind = _first(placement, file.placement, "actors")
    if hosts is None and (placement is None or kind == "packed"):
        hosts = file.hosts
    where = Placement(kind, whole(hosts), _first(link, file.link, "direct"), address)
    plan = _plan(file, configured, where, seed, out, trace, start_from)
    plan.calling = _terms(file, call_limit, call_rate, max_calls, calls_from, offline)
    with progress_bar(plan.name, shown=progress) as watch:
        return complete(plan, watch)


def start(
    model: Runnable,
    settings: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    out: Folder | None = None,
    trace: bool | None = None,
    start_from: Folder | None = None,
    call_limit: int | None = None,
    call_rate: float | None = None,
    max_calls: int | None = None,
    calls_from: Folder | None = None,
    offline: bool = False,
) -> Simulation:
    """Set up a `local` run, paused before step 0.

    Args:
        model: What `run` takes as a model.
        settings: The model's settings.
        seed: Fixes the whole history. The default is 0.
        out: The run's folder. The default is a new one under `runs/`.
        trace: Whether to keep every message, as it does by default.
        start_from: An earlier run's folder, whose learnt tables the agents begin with.
        call_limit: The most outside calls at a time. The default is 16.
        call_rate: The most outside calls in a second, counting each attempt.
        max_calls: Stop the run, so that it can be resumed, before it pays for more calls.
        calls_from: An earlier run's folder, whose answers are reused where a call is the same.
        offline: Make no new call, and stop the run if one has no recorded answer.

    Returns:
        The paused simulation.

    Raises:
        BadInput: If the model, a setting or the folder cannot be used.
    """
    file, configured = _resolve(model, settings)
    plan = _plan(file, configured, Placement("local"), seed, out, trace, start_from)
    plan.calling = _terms(file, call_limit, call_rate, max_calls, calls_from, offline)
    return Simulation(plan)


def whole(value: Any) -> Any:
    """A NumPy integer as Python's, and anything else as it is."""
    return int(value) if isinstance(value, Integral) and not isinstance(value, bool) else value


def learnt_tables(earlier: Run, model: Model) -> list[LearntRow]:
    """The tables that an earlier run ended with, if they mean the same in this model."""
    check_model_of(earlier, type(model))
    folder, settings, now = earlier.folder, plain_settings(model), digests(model)
    before = earlier.exact_settings.get("digests", now)
    for setting in model.tables_depend_on:
        if (earlier.settings.get(setting), before.get(setting)) != (
            settings[setting],
            now[setting],
        ):
            raise BadInput(
                f"the tables in {folder} were learnt with {setting} = "
                f"{earlier.settings.get(setting)!r}, and do not fit {settings[setting]!r}"
            )
    rows = learnt_rows(earlier, "learnt")
    if not rows:
        raise BadInput(f"{folder} holds no learnt tables")
    return rows


def check_model_of(run: Run, kind: type[Model]) -> None:
    """Refuse a class that is not the run's. Its file may have moved."""
    name = name_of(kind)
    if run.model.rpartition(":")[2] != name.rpartition(":")[2]:
        raise BadInput(f"{run.folder} is a run of {run.model}, not of {name}")


def learnt_rows(run: Run, table: str) -> list[LearntRow]:
    """The tables that a run began or ended with."""
    return list(zip(*run.table(table).to_pydict().values(), strict=True))


def fresh_folder(name: str) -> Path:
    """A folder under `runs/`, named by the model and the time, and apart from other runs' too."""
    label = re.sub(r"[^\w-]+", "-", name.rpartition(":")[2]).lower()
    return Path(f"runs/{label}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(5)}")


def _resolve(model: Runnable, settings: Mapping[str, Any] | None) -> tuple[RunFile, Model]:
    stop_if_loading()
    file = RunFile(model="")
    if isinstance(model, str | PathLike):
        model = fspath(model)
        if model.lower().endswith(".toml"):
            file = read_run_file(Path(model))
            model = file.model
    return file, configure(model, merged(file.settings, dict(settings or {})))


def _plan(
    file: RunFile,
    model: Model,
    placement: Placement,
    seed: int | None,
    out: Folder | None,
    trace: bool | None,
    start_from: Folder | None,
) -> Plan:
    name = name_of(type(model))
    out, start_from = out or file.out, start_from or file.start_from
    earlier = load(start_from) if start_from else None
    return Plan(
        name,
        model,
        _first(seed, file.seed, 0),
        placement,
        Path(out) if out else fresh_folder(name),
        _first(trace, file.trace, True),
        learnt_tables(earlier, model) if earlier else [],
        _spawned_in(earlier) if earlier else None,
    )


def _terms(
    file: RunFile,
    limit: int | None,
    rate: float | None,
    budget: int | None,
    source: Folder | None,
    offline: bool,
) -> Terms:
    return terms_of(
        _first(limit, file.call_limit, None),
        _first(rate, file.call_rate, None),
        _first(budget, file.max_calls, None),
        offline,
        source or file.calls_from,
    )


def _spawned_in(run: Run) -> set[str] | None:
    """The agents that others spawned in a run. Only a trace can tell."""
    import pyarrow.compute as pc

    if run.digest is None:
        return None
    events = run.table("events")
    return set(events.filter(pc.equal(events["kind"], "spawn"))["id"].to_pylist())


def _first(given: Value | None, from_file: Value | None, default: Value) -> Value:
    return given if given is not None else from_file if from_file is not None else default
