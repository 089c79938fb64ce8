"""`comity.resume`."""

from collections.abc import Mapping
from typing import Any

from ..actors.runtime.driver.completion import complete
from ..actors.runtime.driver.plan import Placement
from ..actors.runtime.model import Model
from ..actors.runtime.secrecy import MASK
from ..errors import PASSING_FAILURES, BadInput, unknown
from ..tracing.folder import Run, load
from ..tracing.operation import OPERATION_SETTINGS
from .catalog import find_model
from .progress import progress_bar
from .recorded import recorded_plan
from .starting import Folder, check_model_of


def resume(
    folder: Folder,
    settings: Mapping[str, Any] | None = None,
    *,
    placement: str | None = None,
    hosts: int | None = None,
    link: str | None = None,
    address: str | None = None,
    model: str | type[Model] | None = None,
    retry: bool = False,
    call_limit: int | None = None,
    call_rate: float | None = None,
    max_calls: int | None = None,
    calls_from: Folder | None = None,
    offline: bool = False,
    progress: bool = False,
) -> Run:
    """Finish a run that was interrupted or killed, or that failed for a passing reason.

    This imports the run's model and unpickles its checkpoints, so use it only on runs that you
    trust.

    Args:
        folder: The run's folder.
        settings: New values for the settings that say how the run is operated:
            `handler_timeout`, `checkpoints`, `checkpoint_seconds`, `max_recoveries` and
            `check_slips`. Also any secret setting, since the folder does not hold it.
        placement: `"actors"`, `"packed"` or `"local"`. The default is the run's own.
        hosts: How many Ray actors the `packed` placement uses.
        link: `"direct"` or `"ray"`, for the mail between actors.
        address: A Ray cluster to join.
        model: The run's model, if its file has moved or its class cannot be imported, like a
            notebook's.
        retry: Go on even though the model itself seemed to be at fault.
        call_limit: The most outside calls at a time. The default is the run's own.
        call_rate: The most outside calls in a second. The default is the run's own.
        max_calls: A new budget of outside calls, which counts those already paid for.
        calls_from: Another run's folder, whose answers are reused where a call is the same.
        offline: Make no new call, and stop the run if one has no recorded answer.
        progress: Show a progress bar.

    Returns:
        The finished run's record. A run that had already finished is given back as it is.

    Raises:
        BadInput: If the model was at fault, its code has changed, a setting could change the
            history, or the checkpoint cannot be loaded. The folder is then as it was.
        RunFailed: If the run fails again.
    """
    run, changes = load(folder), dict(settings or {})
    _check_changes(run, changes)
    if run.status == "finished":
        return run
    if run.failure is not None and not retry:
        _check_failure(run, run.failure, changes)
    kind = placement or run.placement
    hosts = run.hosts if hosts is None and kind == "packed" else hosts
    where = Placement(kind, hosts, link or "direct", address)
    given: dict[str, Any] = {
        "call_limit": call_limit,
        "call_rate": call_rate,
        "max_calls": max_calls,
        "calls_from": calls_from,
    }
    terms = run.call_terms | {name: value for name, value in given.items() if value is not None}
    found = _model_of(run, model)
    plan = recorded_plan(
        run, where, run.folder, model=found, changes=changes, offline=offline, **terms
    )
    run.call_terms = plan.calling.as_record()
    if plan.model.check_slips and run.settings.get("check_slips") is False:
        raise BadInput("check_slips cannot be turned on again: the steps so far were not checked")
    run.settings |= {
        name: getattr(plan.model, name) for name in changes.keys() & OPERATION_SETTINGS
    }
    with progress_bar(plan.name, shown=progress) as watch:
        return complete(plan, watch, earlier=run)


def _check_changes(run: Run, changes: Mapping[str, Any]) -> None:
    allowed = sorted(OPERATION_SETTINGS)
    for name in sorted(changes.keys() - OPERATION_SETTINGS):
        if (first := name.partition(".")[0]) not in run.settings:
            raise BadInput(unknown("setting", name, allowed))
        if MASK in str(run.settings[first]):
            continue
        raise BadInput(
            f"a resume cannot change {name}, since that could change the history. "
            f"It can change {', '.join(allowed)}"
        )


def _check_failure(run: Run, failure: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
    kind = failure.get("kind")
    if kind in PASSING_FAILURES or (kind == "slip" and changes.get("check_slips") is False):
        return
    raise BadInput(
        f"the model itself failed in {run.folder}, and would again: {failure['reason']}\n"
        "If the cause lay outside the model and has passed, --retry goes ahead."
    )


def _model_of(run: Run, given: str | type[Model] | None) -> type[Model] | None:
    if given is None and "code" in run.versions:
        try:
            return find_model(run.model)
        except BadInput as error:
            raise BadInput(f"{error} (if {run.model} has moved, name it with --model)") from None
    model = find_model(given) if isinstance(given, str) else given
    if model:  # the hash of the code cannot tell apart two models of one file
        check_model_of(run, model)
    return model
