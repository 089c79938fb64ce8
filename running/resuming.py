"""`comity.resume`."""

from ..actors.runtime.driver.completion import complete
from ..actors.runtime.driver.plan import Placement
from ..actors.runtime.model import Model
from ..errors import BadInput
from ..tracing.folder import Run, load
from .catalog import find_model
from .progress import progress_bar
from .recorded import recorded_plan
from .starting import Folder, check_model_of


def resume(
    folder: Folder,
    *,
    placement: str | None = None,
    hosts: int | None = None,
    link: str | None = None,
    address: str | None = None,
    model: str | type[Model] | None = None,
    progress: bool = False,
) -> Run:
    """Finish a run that was interrupted, killed or cut off, under any placement.

    This imports the run's model and unpickles its checkpoints, so use it only on runs that you
    trust. A finished run is given back as it is. `model` is needed only if the model's file
    has moved, or its class cannot be imported, like a notebook's.
    """
    run = load(folder)
    if run.status == "finished":
        return run
    if run.failure is not None and run.failure.get("step") is not None:
        raise BadInput(
            f"the model itself failed in {folder}, and would again: {run.failure['reason']}"
        )
    kind = placement or run.placement
    hosts = run.hosts if hosts is None and kind == "packed" else hosts
    where = Placement(kind, hosts, link or "direct", address)
    plan = recorded_plan(run, where, run.folder, model=_model_of(run, model))
    with progress_bar(plan.name, shown=progress) as watch:
        return complete(plan, watch, earlier=run)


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
