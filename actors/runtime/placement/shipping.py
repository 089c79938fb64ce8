"""Sending a user's modules to workers, which may not see the user's disk."""

import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from ....errors import BadInput
from ..sources.imports import own_files
from ..sources.live import CachedFunction
from ..sources.loaded import note_modules, source_of, users_file
from ..sources.scripts import execute

MAX_CODE_BYTES = 50_000_000


@dataclass(frozen=True)
class Code:
    """Python sources by module name, each with its path where the command ran."""

    sources: dict[str, tuple[str, bytes]]

    def install(self) -> None:
        """In a worker: import these modules from here, in place of any that it has."""
        earlier = next((finder for finder in sys.meta_path if isinstance(finder, _Finder)), None)
        if earlier is not None:
            if earlier.sources == self.sources:
                return
            sys.meta_path.remove(earlier)
            for name in earlier.sources:
                sys.modules.pop(name, None)
        sys.meta_path.insert(0, _Finder(self.sources))


def pack_code(model: type) -> Code:
    """The user's modules as they are loaded, and those that a handler may yet import."""
    note_modules()
    paths = {name: Path(file) for name in list(sys.modules) if (file := users_file(name))}
    if model.__module__ in paths:
        paths = own_files(model.__module__) | paths
    home = paths.get(model.__module__)
    for script in ("__main__", "__mp_main__"):  # a script's classes travel by value
        paths.pop(script, None)
    if home is not None:  # a sibling may be imported only once a handler runs
        package = (
            model.__module__ if home.stem == "__init__" else model.__module__.rpartition(".")[0]
        )
        beside = _modules_in(home.parent, package + "." if package else "")
        paths |= {name: path for name, path in beside if name not in sys.modules}
    paths = {name: path for name, path in paths.items() if path.is_file()}
    if sum(path.stat().st_size for path in paths.values()) > MAX_CODE_BYTES:
        raise BadInput(
            f"the Python files to send with the model pass the limit of {MAX_CODE_BYTES:,} bytes; "
            "give the model a folder of its own"
        )
    return Code({name: (str(p), source_of(name, p, strict=False)) for name, p in paths.items()})


def pack_job(job: object) -> bytes:
    """Pickle something for another process, with whatever it uses of the running script."""
    file = io.BytesIO()
    _JobPickler(file).dump(job)
    return file.getvalue()


class _JobPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # It would go by name, and the other process has no such script.
        if isinstance(value, CachedFunction) and value.__module__ == "__main__":
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _modules_in(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.glob("*.py")):
        if not path.stem.startswith("__"):
            yield prefix + path.stem, path
    for marker in sorted(folder.glob("*/__init__.py")):
        name = marker.parent.name
        if name != "comity" and not marker.parent.is_symlink():
            yield prefix + name, marker
            yield from _modules_in(marker.parent, f"{prefix}{name}.")


class _Finder(SourceLoader):
    def __init__(self, sources: dict[str, tuple[str, bytes]]) -> None:
        self.sources = sources
        self.by_path = dict(sources.values())
        self.namespaces = {
            name[:dot] for name in sources for dot, letter in enumerate(name) if letter == "."
        }

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self.sources:
            return spec_from_loader(name, self)
        return ModuleSpec(name, None, is_package=True) if name in self.namespaces else None

    def exec_module(self, module: ModuleType) -> None:
        path, source = self.sources[module.__name__]
        execute(module, source, path)

    def get_filename(self, name: str | None = None) -> str:
        return self.sources[str(name)][0]

    def get_data(self, path: str) -> bytes:
        return self.by_path[path] if path in self.by_path else Path(path).read_bytes()
