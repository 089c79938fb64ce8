"""What a run's history depends on, besides its model, settings and seed."""

import hashlib
import platform
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from ...tracing.learnt import LearntRow
from .sources.imports import own_files
from .sources.inputs import Inputs
from .sources.live import Reach
from .sources.loaded import check_current, note_modules, source_of, users_file
from .sources.scripts import READ_AT_IMPORT

_PACKAGE = Path(__file__).resolve().parents[2]
#: The code that can change a history, or the metrics and tables that a run ends with.
_BEHAVIOUR = (
    *("actors", "environment", "learning", "protocol", "zoo"),
    *("tracing/batch.py", "tracing/digest.py", "tracing/parts", "tracing/learnt.py"),
)
#: Within those, what only draws a run, reads it as text or starts processes for it.
_BYSTANDERS = (
    "protocol/acl/*",
    "environment/shapes.py",
    "environment/*/shapes.py",
    *(f"placement/{name}.py" for name in ("autoscaler", "capacity", "cluster", "knocking")),
    *(f"placement/{name}.py" for name in ("launcher", "printing", "reaper")),
)


def versions(model: type, learnt: Sequence[LearntRow] = ()) -> dict[str, str]:
    """The libraries, the platform, and hashes of the loaded code and of any starting tables.

    Raises:
        BadInput: If some of the model's code is no longer what its file holds, or once held.
    """
    note_modules()
    check_current(model)
    reach = Reach(model)
    sources = set(_sources({model.__module__, *reach.modules}).values())
    parts = [_own_code().hex(), *sorted(sources), *sorted(reach.code.values())]
    found = {**_libraries(), "code": _short(repr(parts).encode())}
    if learnt:
        found["learnt_at_start"] = _short(repr(learnt).encode())
    return found


def code_inputs(model: type, classes: Iterable[object] = ()) -> Inputs:
    """What a model's code depends on that its hash in `versions` leaves out.

    That is the data read as its modules were imported, the constants that a script may have
    changed since, and the code of `classes` that the model only meets as it is set up and built.
    """
    note_modules()
    own, other = Reach(model), Reach(*classes)
    covered = _sources({model.__module__, *own.modules})
    found = {f"the global {name}": digest for name, digest in own.constants.items()}
    found |= {f"the code of {name}": digest for name, digest in other.code.items()}
    for name, digest in (covered | _sources(other.modules - covered.keys())).items():
        found |= READ_AT_IMPORT.get(name, {})
        if name not in covered:
            found[f"the module {Path(users_file(name) or name).stem}"] = digest
    return found


def fingerprint() -> dict[str, str]:
    """What every node of a cluster must share with the command."""
    return {**_libraries(), "comity's code": _own_code().hex()[:16]}


def own_modules(model: type) -> list[ModuleType]:
    """Those of a model's own files that have been imported."""
    names = sorted(own_files(model.__module__))
    return [sys.modules[name] for name in names if name in sys.modules]


def _sources(modules: Iterable[str]) -> dict[str, str]:
    files: dict[str, Path] = {}
    for module in sorted(modules):
        files |= {} if module in files else own_files(module)
    return {name: _short(source_of(name, path)) for name, path in files.items()}


def _short(data: bytes) -> str:
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]


@cache
def _own_code() -> bytes:
    places = [_PACKAGE / place for place in _BEHAVIOUR]
    files = sorted(file for p in places for file in (p.rglob("*.py") if p.is_dir() else [p]))
    kept = (file for file in files if not any(map(file.match, _BYSTANDERS)))
    return hashlib.sha256("".join(_short(file.read_bytes()) for file in kept).encode()).digest()


@cache
def _libraries() -> dict[str, str]:
    return {
        **{name: version(name) for name in ("comity", "numpy", "pydantic", "ray")},
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }
