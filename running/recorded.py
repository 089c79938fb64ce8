"""Finding again the model that a run folder names. This imports the model, and so runs its code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..actors.runtime.driver.plan import Placement, Plan
from ..actors.runtime.model import Model
from ..actors.runtime.versions import versions
from ..errors import BadInput
from ..tracing.folder import Run
from .catalog import configure, merged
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
) -> Plan:
    """The plan of a stored run, unless its code has changed. `model` is for a notebook's class."""
    if "code" not in run.versions:
        raise BadInput(f"{run.folder} was imported, so it has no model to run")
    configured = configure(model or run.model, merged(run.settings, dict(changes or {})))
    learnt = learnt_rows(run, "learnt_at_start")
    now = versions(type(configured), learnt)
    if now.get("learnt_at_start") != run.versions.get("learnt_at_start"):
        raise BadInput(f"{run.folder}/learnt_at_start.parquet is missing, or is not this run's")
    for name in () if force else _DECISIVE:
        if now[name] != run.versions.get(name):
            what = "the code of the model, or of comity," if name == "code" else name
            raise BadInput(
                f"{what} has changed since {run.folder} was run (from {run.versions.get(name)} to "
                f"{now[name]}), so the history could differ{advice}"
            )
    return Plan(run.model, configured, run.seed, placement, folder, run.digest is not None, learnt)
