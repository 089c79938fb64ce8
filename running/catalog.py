"""Finding a model by name, and checking its settings."""

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from ..actors.runtime.model import Model
from ..actors.runtime.secrecy import MASK, SECRET_TYPES
from ..actors.runtime.settings.changing import changed, own_copy, validated, with_given
from ..actors.runtime.settings.changing import merged as merged
from ..actors.runtime.sources.imports import own_files
from ..actors.runtime.sources.scripts import ScriptLoader, loading_scripts
from ..errors import BadInput, unknown
from ..protocol.fipa import PROTOCOLS
from ..protocol.table import Protocol

SHIPPED = {
    "mechanisms": "comity.actors.mechanisms.model:Mechanisms",
    "cvi": "comity.actors.cvi.model:CvI",
    "contract-net": "comity.actors.contract_net.model:ContractNet",
    "rescue": "comity.actors.rescue.model:Rescue",
}

#: For each folder that models were loaded from: the modules they brought, with path and source.
_LOADED: dict[Path, dict[str, tuple[Path, bytes]]] = {}
_TYPES = ("int", "float", "str", "bool")


def models() -> dict[str, type[Model]]:
    """The shipped models, by name. A model's pydantic fields are its settings.

    Returns:
        Each model's class, by the name that `comity run` takes.
    """
    return {name: find_model(name) for name in SHIPPED}


def find_model(name: str) -> type[Model]:
    """The class that a shipped model's name, `file.py:name` or `module:name` stands for."""
    place, colon, attribute = SHIPPED.get(name, name).rpartition(":")
    if not colon and name.endswith(".py"):
        place, attribute = name, ""
    elif not colon:
        raise BadInput(
            unknown("model", name, SHIPPED) + " (your own is file.py:name or module:name)"
        )
    module = _import(place)
    offered = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Model) and value is not Model
    }
    if not attribute and len(offered) == 1:
        return next(iter(offered.values()))
    if attribute not in offered:
        raise BadInput(f"{place}: " + unknown("comity.Model class", attribute, offered))
    return offered[attribute]


def find_protocol(name: str) -> Protocol:
    """The table that a FIPA protocol's name, `file.py:NAME` or `module:NAME` stands for."""
    place, colon, attribute = name.rpartition(":")
    if not colon and name.endswith(".py"):
        place, attribute = name, ""
    held = vars(_import(place)) if place else {table.name: table for table in PROTOCOLS}
    tables = {key: value for key, value in held.items() if isinstance(value, Protocol)}
    own = [table for table in tables.values() if table not in PROTOCOLS]
    if not attribute and len(own) == 1:
        return own[0]
    if attribute not in tables:
        advice = "" if place else " (your own is file.py:NAME or module:NAME)"
        raise BadInput(f"{place}: " * bool(place) + unknown("protocol", attribute, tables) + advice)
    return tables[attribute]


def name_of(kind: type[Model]) -> str:
    """A name by which `find_model` finds this class again, from any folder."""
    address = f"{kind.__module__}:{kind.__qualname__}"
    for name, shipped in SHIPPED.items():
        if shipped == address:
            return name
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if file and "." not in kind.__module__ and Path(file).stem != "__init__":
        return f"{Path(file).resolve()}:{kind.__qualname__}"
    return address


def configure(model: str | type[Model] | Model, settings: Mapping[str, Any]) -> Model:
    """The model with these settings, or a refusal that names each one that is wrong.

    An instance keeps its values, which are not validated again.
    """
    found = find_model(model) if isinstance(model, str) else model
    kind = type(found) if isinstance(found, Model) else found
    if not (isinstance(kind, type) and issubclass(kind, Model)):
        raise BadInput(f"{model!r} is neither a model's name nor a comity.Model")
    settings = own_copy(dict(settings))
    try:
        if isinstance(found, Model):
            return changed(own_copy(found), settings) if settings else own_copy(found)
        if "seed" in settings or not (seed := kind.model_fields.get("seed")):
            return validated(kind, settings)
        # The run's seed takes the place of this one.
        made = validated(kind, settings | ({"seed": 0} if seed.is_required() else {}))
        return with_given(made, made.model_fields_set - {"seed"})
    except ValidationError as error:
        raise BadInput(explain(error, kind)) from None


def explain(error: ValidationError, kind: type[BaseModel]) -> str:
    """Pydantic's findings in a user's words, one line for each setting."""
    lines: dict[object, str] = {}
    for problem in error.errors():
        path, given = problem["loc"], problem["input"]
        if path and (field := kind.model_fields.get(str(path[0]))) and _is_secret(field.annotation):
            given = MASK
        # Pydantic also names the member of a union that it tried.
        named = [p for p in path if isinstance(p, int) or (p.isidentifier() and p not in _TYPES)]
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in named)[1:]
        if problem["type"] == "default_factory_not_called":  # only follows from another
            continue
        if problem["type"] == "extra_forbidden":
            line = unknown("setting", path[-1], _fields_at(kind, path[:-1]))
            line = line if len(path) == 1 else f"{where}: {line}"
        elif problem["type"] == "literal_error":
            choices = problem["ctx"]["expected"].replace(" or ", ", ").split(", ")
            line = f"{where}: " + unknown("value", given, [name.strip("'") for name in choices])
        elif problem["type"] == "value_error":
            line = (f"{where}: " if where else "") + str(problem["ctx"]["error"])
        elif problem["type"] == "tuple_type":  # TOML has no tuples
            line = f"{where} = {given!r:.80}: input should be a list, in square brackets"
        elif problem["type"] == "missing":
            line = f"{where} needs a value"
        else:
            line = f"{where} = {given!r:.80}: {problem['msg'][0].lower()}{problem['msg'][1:]}"
        lines.setdefault(path[:1], line)
    return "\n".join(lines.values())


def _is_secret(annotation: Any) -> bool:
    """Whether a setting of this type may hold a secret, at any depth."""
    waiting, seen = [annotation], []
    while waiting:
        if (part := waiting.pop()) in seen:
            continue
        seen.append(part)
        waiting += get_args(part)
        if isinstance(kind := get_origin(part) or part, type):
            if issubclass(kind, SECRET_TYPES):
                return True
            if issubclass(kind, BaseModel):
                waiting += [field.annotation for field in kind.model_fields.values()]
    return False


def _fields_at(annotation: Any, path: tuple[int | str, ...]) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        names = [part for part in path if part in fields]
        if not names:
            return list(fields)
        return _fields_at(fields[str(names[0])].annotation, path[path.index(names[0]) + 1 :])
    return [name for part in get_args(annotation) for name in _fields_at(part, path)]


def _import(place: str) -> ModuleType:
    try:
        if place.startswith("comity.") and not place.endswith(".py"):
            return importlib.import_module(place)
        with loading_scripts():
            if place.endswith(".py"):
                return _import_file(Path(place).resolve())
            if os.getcwd() not in sys.path:
                sys.path.append(os.getcwd())  # as `python -m` would find it
            _forget_stale_modules(Path.cwd())
            with _noting_modules(place, Path.cwd()):
                return importlib.import_module(place)
    except BadInput:
        raise
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.name == "<module>" and not isinstance(error, SyntaxError)
        ]
        where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        raise BadInput(f"cannot load {place}: {type(error).__name__}: {error}{where}") from error


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise BadInput(unknown("model file", path.name, [p.name for p in path.parent.glob("*.py")]))
    script = sys.modules["__main__"]
    if Path(getattr(script, "__file__", None) or "").resolve() == path:
        return script  # it is running, and has its classes
    # Under its own name, so that its sibling modules and Ray's workers can import it too.
    name = path.stem
    _forget_stale_modules(path.parent)
    loaded = _LOADED.setdefault(path.parent, {})
    if name in sys.modules and name not in loaded:
        if Path(getattr(sys.modules[name], "__file__", None) or "").resolve() == path:
            return sys.modules[name]
        raise BadInput(f"{path.name} has the name of the module {name!r}; rename the file")
    if "." in name:
        raise BadInput(f"{path.name} cannot be imported with a dot in its name; rename the file")
    folder = str(path.parent)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    loader = ScriptLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    sys.modules.pop(name, None)
    with _noting_modules(name, path.parent):
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
    return module


@contextmanager
def _noting_modules(name: str, folder: Path) -> Iterator[None]:
    """Note which of a model's modules the block loads, so that they are dropped once edited."""
    loaded = _LOADED.setdefault(folder, {})
    others = set(sys.modules) - set(loaded)
    try:
        yield
    finally:
        for own, file in own_files(name).items():
            if own not in others and file.is_file():
                loaded[own] = (file, file.read_bytes())


def _forget_stale_modules(folder: Path) -> None:
    """Unload earlier models' modules, if one was edited or has a namesake in this folder."""
    for home, modules in list(_LOADED.items()):
        tops = {name.partition(".")[0] for name in modules}
        edited = any(
            not path.is_file() or path.read_bytes() != old for path, old in modules.values()
        )
        shadowed = home != folder and any(
            (folder / f"{top}.py").is_file() or any((folder / top).glob("*.py")) for top in tops
        )
        if edited or shadowed:
            for name in _LOADED.pop(home):
                sys.modules.pop(name, None)
    importlib.invalidate_caches()
