"""One run of a study, wherever it is played. All that it leaves comes back as plain data."""

import traceback
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ..actors.runtime.calls.terms import Terms
from ..actors.runtime.driver.completion import complete
from ..actors.runtime.driver.plan import Plan
from ..actors.runtime.failures import CallRefused
from ..actors.runtime.sources.inputs import Inputs
from ..errors import BadInput, RunFailed
from ..running.starting import learnt_rows
from ..tracing.folder import Run
from .calling import StudyCalls
from .design import SENT, Design
from .measures import measure

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass
class Outcome:
    """What came of one run."""

    number: int
    metrics: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    #: Further metrics, for each of the `Design.extras` that it was played with.
    extras: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: The names that it recorded over time, if the study keeps curves.
    recorded: list[str] = field(default_factory=list)
    #: The run's folder, by relative path, if the study keeps traces.
    files: dict[str, bytes] = field(default_factory=dict)
    #: The data files that its `build` read.
    inputs: Inputs = field(default_factory=dict)
    #: Whether it failed by a slip, which may have left its process unfit for other runs.
    slipped: bool = False
    #: Whether it stopped at an outside call that it was not to make.
    refused: bool = False

    def is_enough(self, design: Design) -> bool:
        """Whether it has all that a study asks of a run."""
        return self.error is None and design.extras <= self.extras.keys()

    def values(self, design: Design) -> dict[str, Any]:
        """The model's metrics, and the further ones that a study asks for."""
        values = dict(self.metrics)
        for extra in sorted(design.extras & self.extras.keys()):
            values |= {name: v for name, v in self.extras[extra].items() if name not in values}
        return values


@dataclass(frozen=True)
class Trial:
    """Plays a design's runs by number."""

    design: Design
    #: Without this, it makes no outside call.
    calls: StudyCalls | None = None

    def __call__(self, number: int) -> Outcome:
        file, outcome = self.design.file, Outcome(number)
        needs_disk = file.trace or file.pretrain or self.design.extras
        with TemporaryDirectory(prefix="comity-") if needs_disk else nullcontext() as scratch:
            folder = Path(scratch, "run") if scratch else None
            try:
                self._play(outcome, folder)
            except (BadInput, RunFailed) as error:
                outcome.error = str(error)
                outcome.slipped = isinstance(error, RunFailed) and error.kind == "slip"
                outcome.refused = isinstance(error, CallRefused)
            except (Exception, SystemExit) as error:
                outcome.error = f"{type(error).__name__}: {error}\n\n{traceback.format_exc(-3)}"
            if folder and file.trace:
                paths = filter(Path.is_file, folder.rglob("*"))
                outcome.files = {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths}
        return outcome

    def _play(self, outcome: Outcome, folder: Path | None) -> None:
        design, file, number = self.design, self.design.file, outcome.number
        traced, learnt = file.trace or design.measured or SENT in design.curves, []

        def plan_for(seed: int, *rest: Any, part: str = "") -> Plan:
            plan = Plan(design.name, design.model(number), seed, design.placement, *rest)
            plan.calling = self.calls.terms_of(number, part) if self.calls else Terms(offline=True)
            return plan

        if folder and (seed := design.pretraining_seed(number)) is not None:
            earlier = complete(
                plan_for(seed, folder.with_name("pretraining"), False, part="-pretraining")
            )
            learnt = learnt_rows(earlier, "learnt")
        plan = plan_for(design.seed(number), folder, traced, learnt)
        run = complete(plan)
        outcome.inputs = plan.inputs
        metrics = _flattened(run.metrics)
        metrics.setdefault("messages", run.messages)
        if design.measured:
            outcome.extras |= measure(run, design.extras)
        if file.trace:
            metrics.setdefault("digest", run.digest)
        if design.curves:
            recorded = run.table("metrics")
            outcome.recorded = recorded["metric"].unique().to_pylist()
            for name in design.curves:
                built_in = name == SENT and name not in outcome.recorded
                outcome.extras[f"{name}.curve"] = _sent(run) if built_in else _curve(recorded, name)
            outcome.recorded.append(SENT)
        outcome.metrics = metrics


def lost(number: int, cause: str) -> Outcome:
    """The outcome of a run that took its process down."""
    return Outcome(number, error=f"its worker process died twice ({cause})")


def _flattened(metrics: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in metrics.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


def _sent(run: Run) -> dict[str, list[float]]:
    """The messages sent so far, counting each receiver, after each step that has any."""
    from ..tracing.query import connect, fetch

    query = """
        SELECT step, (sum(count(*)) OVER (ORDER BY step))::BIGINT AS sent
        FROM messages WHERE copy = 0 GROUP BY step ORDER BY step
    """
    with connect(run) as database:
        sent = fetch(database, query).to_pydict()
    return {f"{SENT}.curve": sent["sent"], f"{SENT}.curve_steps": sent["step"]}


def _curve(recorded: "pa.Table", name: str) -> dict[str, list[float]]:
    """What participants recorded under a name, averaged within each step."""
    import pyarrow.compute as pc

    rows = recorded.filter(pc.equal(recorded["metric"], name))
    means = rows.group_by("step", use_threads=False).aggregate([("value", "mean")]).sort_by("step")
    return {
        f"{name}.curve": means["value_mean"].to_pylist(),
        f"{name}.curve_steps": means["step"].to_pylist(),
    }
