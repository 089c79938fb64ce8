"""Playing one of a study's runs again in a fresh process, to see that it comes out the same.

That process has another hash seed, and none of what earlier runs left in memory.
"""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..actors.runtime.placement.choice import Placement
from ..actors.runtime.placement.shipping import Code, pack_code, pack_job
from ..errors import BadInput, RunFailed
from .design import Design
from .trial import Outcome, Trial

_WAY_OUT = "The setting check_slips = false turns this check off"


class Repeater:
    """Plays a study's runs in fresh processes, with its code as it was before any run.

    Raises:
        BadInput: If the model cannot be sent to another process.
    """

    def __init__(self, trial: Trial) -> None:
        self._design = trial.design
        try:
            self._job = (pack_code(trial.design.kind), pack_job(trial))
        except (TypeError, pickle.PicklingError) as error:
            raise BadInput(
                f"the model cannot be sent to a fresh process, to play a run again: {error}. "
                + _WAY_OUT
            ) from None

    @contextmanager
    def playing(self, number: int) -> Iterator["Repetition"]:
        """Start a run in a fresh process, which ends with the block."""
        with TemporaryDirectory(prefix="comity-") as scratch:
            repetition = Repetition(self._design, self._job, number, Path(scratch))
            try:
                yield repetition
            finally:
                repetition.stop()


class Repetition:
    """One run, which is being played in a fresh process."""

    def __init__(self, design: Design, job: tuple[Code, bytes], number: int, scratch: Path) -> None:
        self.number = number
        self._design = design
        self._scratch = scratch
        (scratch / "job").write_bytes(pickle.dumps((*job, number)))
        variables = {
            "PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1",
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        with (scratch / "errors").open("wb") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, scratch],
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
            )

    def check(self, outcome: Outcome, advice: str) -> None:
        """Wait for the run, and compare it with the study's own.

        Raises:
            RunFailed: If they differ, with the first metric that does, and `advice`.
        """
        if self._process.wait():
            errors = (self._scratch / "errors").read_text(errors="replace").strip()
            again = Outcome(self.number, error=errors.rpartition("\n")[2] or "its process died")
        else:
            again = pickle.loads((self._scratch / "outcome").read_bytes())
        if difference := _difference(outcome, again):
            raise RunFailed(
                f"{self._design.tell_run(self.number)} came out otherwise when it was played "
                f"again in a fresh process: {difference}. {advice}. {_WAY_OUT}",
                kind="slip",
            )

    def stop(self) -> None:
        """End the process, if it is still going."""
        self._process.kill()
        self._process.wait()


def _difference(first: Outcome, again: Outcome) -> str | None:
    if again.error is not None:
        return f"there it failed ({again.error.splitlines()[0]})"
    ours, theirs = dict(first.metrics), dict(again.metrics)
    for extra in first.extras.keys() & again.extras.keys():
        if extra.endswith(".curve"):
            ours |= first.extras[extra]
            theirs |= again.extras[extra]
    for name in ours | theirs:
        a, b = (json.dumps(values.get(name), sort_keys=True) for values in (ours, theirs))
        if a != b:
            return f"{name} was {a:.100} in the study, and {b:.100} there"
    return None


def _play(scratch: Path) -> None:
    code, packed, number = pickle.loads((scratch / "job").read_bytes())
    code.install()
    trial: Any = pickle.loads(packed)
    trial.design.placement = Placement("local")
    outcome = trial(number)
    outcome.files = {}
    (scratch / "outcome").write_bytes(pickle.dumps(outcome))


if __name__ == "__main__":
    _play(Path(sys.argv[1]))
