"""Which files are a model's own."""

import ast
import sys
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from pathlib import Path

from .loaded import is_library, source_of, users_file


def own_files(module: str) -> dict[str, Path]:
    """A user's module, and all of the user's that it imports, however indirectly, by name.

    They may lie anywhere but among the installed libraries. The sources are read, since a loaded
    module shows neither where a constant came from nor what a handler will import.
    """
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    if module.partition(".")[0] == "comity" or not file.endswith(".py"):
        return {}
    first = _placed(Path(file))
    package = module.partition(".")[0] if is_library(first) else None
    found, waiting, seen = {module: first}, [module], {module}
    while waiting:
        importer = waiting.pop()
        source = source_of(importer, found[importer], strict=False)
        for name in _imports(importer, found[importer], source):
            top = name.partition(".")[0]
            if name in seen or top == "comity":
                continue
            seen.add(name)
            if (path := _locate(name)) and (top == package or not is_library(path)):
                found[name] = path
                waiting.append(name)
    return found


@lru_cache(1024)
def _imports(module: str, path: Path, source: bytes) -> list[str]:
    """Each name that a file's statements may import, with the packages above it."""
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    names = [package] if package else []
    with suppress(SyntaxError, ValueError):  # it cannot be imported either
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    origin = resolve_name("." * node.level + (node.module or ""), package)
                    names += [f"{origin}.{alias.name}" for alias in node.names]
    return [above for name in names for above in accumulate(name.split("."), "{}.{}".format)]


def _locate(name: str) -> Path | None:
    """A module's source, found without importing anything."""
    if file := users_file(name):
        return _placed(Path(file))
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
    return next(map(_placed, files), None)


def _placed(file: Path) -> Path:
    # Only the folder is resolved: a link to a file elsewhere still lies beside the model.
    return file.parent.resolve() / file.name
