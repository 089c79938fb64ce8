"""`check_model`: does one seed give this model one history, wherever it runs?"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import cloudpickle

from ..actors.runtime.calls.terms import Terms, terms_of
from ..actors.runtime.failures import CallRefused
from ..actors.runtime.model import Model
from ..actors.runtime.placement.shipping import pack_code
from ..actors.runtime.slips.generators import GENERATOR_NAMES
from ..errors import BadInput, RunFailed
from ..running.starting import Folder, Runnable, _resolve
from ..tracing.folder import load
from ..tracing.trace import diff
from .probe import Probe, Sightings

Answer = TypeVar("Answer")

_RANDOM, _SHARED, _CHECKPOINT = "unseeded randomness", "shared state", "checkpoints"
_OUTSIDE = "unrecorded input"
_USUAL_CAUSES = "look for a set's order, hash() or id()"
_SHIPPED_CODE = tuple(
    f"comity.{package}."
    for package in ("actors.contract_net", "actors.cvi", "actors.mechanisms", "learning")
)


def check_model(
    model: Runnable,
    settings: Mapping[str, Any] | None = None,
    *,
    steps: int = 200,
    seed: int = 0,
    calls_from: Folder | None = None,
    offline: bool = False,
) -> None:
    """Raise an AssertionError that lists whatever could give this model a second history.

    That is unseeded randomness, state that participants share, state that a checkpoint cannot hold,
    and a handler that opens a connection. It plays the model a few times, each in a process of its
    own, and sees only the code that runs. Only the first of those runs makes outside calls. Every
    run looks for the commonest of these faults; this finds more, and lists them all.

    Args:
        model: What `comity.run` takes: a name, a file, a run file, a class or an instance.
        settings: The model's settings, by name.
        steps: How many steps to play, at most.
        seed: The seed of the runs.
        calls_from: A run's folder, whose answers are reused where a call is the same.
        offline: Make no new call, and fail if one has no recorded answer.

    Raises:
        AssertionError: If anything was found.
        BadInput: If the model or a setting cannot be used.
        RunFailed: If the model itself fails.
    """
    __tracebackhide__ = True
    if type(steps) is not int or steps < 1:
        raise BadInput(f"steps must be a whole number from 1, got {steps!r}")
    configured = _resolve(model, settings)[1]
    terms = terms_of(calls_from=calls_from, offline=offline)
    with TemporaryDirectory() as folder:
        findings = list(_Examination(configured, seed, steps, terms, Path(folder)).findings())
    if findings:
        lines = [f"{type(configured).__name__} may not give one history for one seed:", *findings]
        raise AssertionError("\n- ".join(lines))


class _Examination:
    def __init__(self, model: Model, seed: int, steps: int, terms: Terms, folder: Path) -> None:
        self.folder = folder
        self.code = pack_code(type(model))
        home = type(model).__module__
        packages = _SHIPPED_CODE if home.startswith("comity.") else (home.partition(".")[0] + ".",)
        installed = [name for name in list(sys.modules) if name.startswith(packages)]
        own = frozenset({"__main__", home, *self.code.sources, *installed})
        self.probe = Probe(model, seed, steps, own, terms)

    def findings(self) -> Iterator[str]:
        probe = self.probe
        try:
            cloudpickle.dumps(probe)
        except (TypeError, pickle.PicklingError) as error:
            yield f"{_CHECKPOINT}: the model, or a global that it uses, cannot be pickled ({error})"
            return
        seen = self._apart(probe.watch, "watched", 1)
        probe.calling = Terms(offline=True, sources=(self.folder / "watched",))
        found: list[str] = []
        try:
            if seen.changed and load(self.folder / "watched").calls:  # a call may change globals
                seen.changed = self._apart(probe.watch, "answered", 1).changed
            for finding in self._sighted(seen):
                found.append(finding)
            if seen.calls.connections:  # each further run would call again
                yield from found
                return
            if unsaveable := self._apart(probe.restore_each_step, "restored", 2):
                found.append(f"{_CHECKPOINT}: {unsaveable}")
            # What has been found would explain any difference between the runs.
            yield from found or self._differences(seen)
        except CallRefused as refusal:
            seen.changed = []
            cause = "; ".join(seen.calls.suspects) or _USUAL_CAUSES
            other = f"{_RANDOM}: a second run asks for other calls ({refusal.reason}); {cause}"
            yield from found or list(self._sighted(seen)) or [other]

    def _sighted(self, seen: Sightings) -> Iterator[str]:
        for line in seen.calls.connections:
            yield f"{_OUTSIDE}: {line} opens a connection in a handler; use self.call_out"
        for generator, lines in zip(GENERATOR_NAMES, seen.calls.sites, strict=True):
            for line in lines:
                yield f"{_RANDOM}: {line} uses {generator}; use self.rng"
        for draw in seen.calls.unseeded:
            yield f"{_RANDOM}: {draw}; use self.rng"
        if seen.changed:
            sites = self._apart(partial(self.probe.locate, changed=seen.changed), "located", 1)
            for place in seen.changed:
                culprit = sites.get(place) or "the run"
                yield f"{_SHARED}: {culprit} changes {place}; keep it in one participant"
        for copied in seen.copied:
            yield f"{_SHARED}: {copied}"

    def _differences(self, seen: Sightings) -> Iterator[str]:
        after_restoring = self._difference("restored", seen)
        # The restored run also had another hash seed. If it differs, this tells which is to blame.
        self._apart(self.probe.play, "repeated", 2 if after_restoring else 3)
        if difference := self._difference("repeated", seen):
            cause = "; ".join(seen.calls.suspects) or _USUAL_CAUSES
            yield f"{_RANDOM}: two processes {difference}; {cause}"
        elif after_restoring:
            yield (
                f"{_CHECKPOINT}: a run and one that went through checkpoints {after_restoring}; "
                "look for __getstate__, __reduce__, id() or a cached object that changes"
            )

    def _difference(self, name: str, seen: Sightings) -> str | None:
        first, second = load(self.folder / "watched"), load(self.folder / name)
        difference = diff(first, second)
        if difference and (row := difference.rows[difference.side]):
            site = seen.calls.sends.get(row["id"])
            where = f" in {site}" if site else ""
            return f"first differ at {row['id']}, which was sent in step {row['step']}{where}"
        for metric, value in first.metrics.items():
            if repr(second.metrics.get(metric)) != repr(value):  # so that NaN equals NaN
                return f"end with different values of {metric}"
        for table in ("metrics", "decisions", "learnt"):
            if repr(first.table(table).to_pydict()) != repr(second.table(table).to_pydict()):
                return f"send the same messages, but differ in their {table} table"
        return None

    def _apart(self, method: Callable[[Path], Answer], name: str, hash_seed: int) -> Answer:
        """Call one of the probe's methods in a process of its own."""
        file = self.folder / f"{name}.pickle"
        order = cloudpickle.dumps(partial(method, self.folder / name))
        file.write_bytes(pickle.dumps((sys.path, self.code, order)))
        process = subprocess.run(
            [sys.executable, "-P", "-c", f"from {Probe.__module__} import main; main()", file],
            env={**os.environ, "PYTHONHASHSEED": str(hash_seed)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if process.returncode:
            traceback = process.stderr.decode(errors="replace").rstrip()
            raise RunFailed("the model failed in a process of its own", traceback=traceback)
        answer: Answer = pickle.loads(file.read_bytes())
        if isinstance(answer, Exception):
            raise answer
        return answer
