"""Finding again the model that a run folder names. This imports the model, and so runs its code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..actors.runtime.calls.terms import terms_of
from ..actors.runtime.driver.outside_record import from_record
from ..actors.runtime.driver.plan import Placement, Plan
from ..actors.runtime.model import Model
from ..actors.runtime.settings.changing import with_given
from ..actors.runtime.settings.storing import digests, restored, secrets_of
from ..actors.runtime.sources.inputs import as_on_disk, changed_inputs
from ..actors.runtime.sources.scripts import stop_if_loading
from ..actors.runtime.versions import versions
from ..errors import BadInput
from ..tracing.folder import Run
from .catalog import configure, find_model
from .starting import learnt_rows

#: A history depends on these. Ray's version and the placement do not change it.
_DECISIVE = ("code", "comity", "python", "numpy", "pydantic")


def recorded_plan(
    run: Run,
    placement: Placement,
    folder: Path | None,
    *,
    model: type[Model] | None = None,
    changes: Mapping[str, Any] | None = None,
    force: bool = False,
    advice: str = "",
    **terms: Any,
) -> Plan:
    """The plan of a stored run, unless its code or its data has changed.

    Args:
        run: The stored run.
        placement: Where to play it.
        folder: Where the plan's own run is stored, if anywhere.
        model: The class, if it cannot be imported, like a notebook's.
        changes: New values for settings that every model has, and for secrets.
        force: Whether to go ahead after a change.
        advice: Added to a refusal.
        **terms: For outside calls, as `terms_of` takes them. The stored run's answers come first.
    """
    stop_if_loading()
    if "code" not in run.versions:
        raise BadInput(f"{run.folder} was imported, so it has no model to run")
    kind = type(model) if isinstance(model, Model) else model or find_model(run.model)
    learnt = learnt_rows(run, "learnt_at_start")
    now = versions(kind, learnt)
    if now.get("learnt_at_start") != run.versions.get("learnt_at_start"):
        raise BadInput(f"{run.folder}/learnt_at_start.parquet is missing, or is not this run's")
    for name in () if force else _DECISIVE:
        if now[name] != run.versions.get(name):
            what = "the code of the model, or of comity," if name == "code" else name
            raise BadInput(
                f"{what} has changed since {run.folder} was run (from {run.versions.get(name)} to "
                f"{now[name]}), so the history could differ{advice}"
            )
    inputs = {} if force else run.inputs
    if other := changed_inputs(inputs, as_on_disk(inputs)):
        raise BadInput(
            f"{', '.join(other)} has changed since {run.folder} was run, so the history could "
            f"differ{advice}"
        )
    # Other code may have other settings.
    exact = {**run.exact_settings, "digests": {}} if force else run.exact_settings
    again = _with(restored(kind, run.settings, exact), changes or {})
    traced = run.digest is not None
    plan = Plan(run.model, again, run.seed, placement, folder, traced, learnt, inputs=inputs)
    plan.outside = list(map(from_record, run.outside))
    pace: dict[str, Any] = {name: run.call_terms.get(name) for name in ("call_limit", "call_rate")}
    plan.calling = terms_of(**pace | terms)
    if run.folder not in (None, folder) and (run.calls or run.status != "finished"):
        assert run.folder is not None
        plan.calling.sources = (run.folder.resolve(), *plan.calling.sources)
    return plan


def stored_model(name: str, settings: Mapping[str, Any], exact: Mapping[str, Any]) -> Model:
    """A model from its stored settings. A study's command uses this where `--set` cannot do."""
    return restored(find_model(name), settings, exact)


def _with(model: Model, changes: Mapping[str, Any]) -> Model:
    """Change comity's own settings, without the model's validators running again."""
    if secret := {k: v for k, v in changes.items() if k.partition(".")[0] in secrets_of(model)}:
        again = with_given(configure(model, secret), model.model_fields_set)
        if digests(again) != digests(model):
            raise BadInput(f"only the secrets in {', '.join(secret)} can be given again")
        model, changes = again, {k: v for k, v in changes.items() if k not in secret}
    ours = configure(configure(Model, {"network": model.network}), changes)
    names = {key.partition(".")[0] for key in changes}
    return model.model_copy(update={name: getattr(ours, name) for name in names})
