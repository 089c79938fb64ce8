"""What a run's history depends on, besides its model, settings and seed."""

import ast
import hashlib
import platform
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from pathlib import Path
from types import ModuleType

from ...tracing.learnt import LearntRow

_PACKAGE = Path(__file__).resolve().parents[2]
_BEHAVIOUR = ("actors", "environment", "learning", "protocol", "zoo")


def versions(model: type, learnt: Sequence[LearntRow] = ()) -> dict[str, str]:
    """The libraries, the platform, and hashes of the model's code and of any starting tables."""
    digest = hashlib.sha256(_own_code())
    for path in sorted(set(own_files(model.__module__).values())):
        digest.update(_source(path))
    found = {**_libraries(), "code": digest.hexdigest()[:16]}
    if learnt:
        found["learnt_at_start"] = hashlib.sha256(repr(learnt).encode()).hexdigest()[:16]
    return found


def fingerprint() -> dict[str, str]:
    """What every node of a cluster must share with the command."""
    return {**_libraries(), "comity's code": _own_code().hex()[:16]}


def own_modules(model: type) -> list[ModuleType]:
    """Those of a model's `own_files` that have been imported."""
    names = sorted(own_files(model.__module__))
    return [sys.modules[name] for name in names if name in sys.modules]


def own_files(module: str) -> dict[str, Path]:
    """A user's module, and all in its folder that it imports, however indirectly, by name.

    The sources are read, since a loaded module shows neither where a constant came from nor what
    a handler will import.
    """
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    if module.startswith("comity.") or not (file.endswith(".py") and Path(file).is_file()):
        return {}
    first = Path(file).parent.resolve() / Path(file).name
    root = first.parents[: 1 + module.count(".") + (first.stem == "__init__")][-1]
    installed = is_library(first)
    found, waiting = {module: first}, [module]
    while waiting:
        importer = waiting.pop()
        for name in _imports(importer, found[importer]):
            top = name.partition(".")[0]
            if name in found or top == "comity" or not (path := _locate(name)):
                continue
            beside = path.is_relative_to(root) and not is_library(path)
            if beside or (installed and top == module.partition(".")[0]):
                found[name] = path
                waiting.append(name)
    return found


def is_library(path: Path) -> bool:
    """Whether a file is Python's own or installed, and so not a user's."""
    folders = (*site.getsitepackages(), sysconfig.get_path("stdlib"))
    return "-packages/" in path.as_posix() or any(map(path.is_relative_to, folders))


def _imports(module: str, path: Path) -> Iterator[str]:
    """Each name that a file's statements may import, with the packages above it."""
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    names = [package] if package else []
    with suppress(SyntaxError, ValueError):  # it cannot be imported either
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    source = resolve_name("." * node.level + (node.module or ""), package)
                    names += [f"{source}.{alias.name}" for alias in node.names]
    for name in names:
        yield from accumulate(name.split("."), "{}.{}".format)


def _locate(name: str) -> Path | None:
    """A module's source, found without importing anything."""
    top, *inner = name.split(".")
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    places = [] if inner else [Path(spec.origin or "")]
    for folder in (spec.submodule_search_locations or ()) if inner else ():
        place = Path(folder).resolve().joinpath(*inner)
        places += [place / "__init__.py", place.with_suffix(".py")]
    files = (place for place in places if place.suffix == ".py" and place.is_file())
    # Only the folder is resolved: a link to a file elsewhere still lies beside the model.
    return next((file.parent.resolve() / file.name for file in files), None)


def _source(path: Path) -> bytes:
    return path.read_bytes().replace(b"\r\n", b"\n")


@cache
def _own_code() -> bytes:
    files = sorted(path for folder in _BEHAVIOUR for path in (_PACKAGE / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(map(_source, files))).digest()


@cache
def _libraries() -> dict[str, str]:
    return {
        **{name: version(name) for name in ("comity", "numpy", "pydantic", "ray")},
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }
