"""Finding a model by name, and checking its settings."""

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from ..actors.runtime.model import Model
from ..actors.runtime.versions import own_files
from ..errors import BadInput, unknown

SHIPPED = {
    "mechanisms": "comity.actors.mechanisms.model:Mechanisms",
    "cvi": "comity.actors.cvi.model:CvI",
    "contract-net": "comity.actors.contract_net.model:ContractNet",
}

#: For each folder that models were loaded from: the modules they brought, with path and source.
_LOADED: dict[Path, dict[str, tuple[Path, bytes]]] = {}
_TYPES = ("int", "float", "str", "bool")


def models() -> dict[str, type[Model]]:
    """The shipped models, by name. A model's pydantic fields are its settings."""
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
    """The model with these settings, or a refusal that names each one that is wrong."""
    if isinstance(model, Model):
        settings = merged(model.model_dump(exclude_unset=True), dict(settings))
        model = type(model)
    kind = find_model(model) if isinstance(model, str) else model
    if not (isinstance(kind, type) and issubclass(kind, Model)):
        raise BadInput(f"{model!r} is neither a model's name nor a comity.Model")
    try:
        return kind.model_validate(dict(settings))
    except ValidationError as error:
        raise BadInput(explain(error, kind)) from None


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it. Tables are merged, and a dotted key reaches into one."""
    result = dict(base)
    for dotted, value in changes.items():
        first, *inner = dotted.split(".")
        for key in reversed(inner):
            value = {key: value}
        result[first] = _overlaid(result.get(first), value)
    return result


def _overlaid(base: Any, change: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return base | {key: _overlaid(base.get(key), value) for key, value in change.items()}


def explain(error: ValidationError, kind: type[BaseModel]) -> str:
    """Pydantic's findings in a user's words, one line for each setting."""
    lines: dict[object, str] = {}
    for problem in error.errors():
        path, given = problem["loc"], problem["input"]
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
        if place.endswith(".py"):
            return _import_file(Path(place).resolve())
        if os.getcwd() not in sys.path and not place.startswith("comity."):
            sys.path.append(os.getcwd())  # as `python -m` would find it
        return importlib.import_module(place)
    except BadInput:
        raise
    except Exception as error:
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
    # Under its own name, so that its sibling modules and Ray's workers can import it too.
    name = path.stem
    _forget_stale_modules(path.parent)
    loaded = _LOADED.setdefault(path.parent, {})
    if name in sys.modules and name not in loaded:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        raise BadInput(f"{path.name} has the name of the module {name!r}; rename the file")
    if "." in name:
        raise BadInput(f"{path.name} cannot be imported with a dot in its name; rename the file")
    folder = str(path.parent)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    others = set(sys.modules) - {name, *loaded}
    try:
        # From the source: cached bytecode can outlive an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    finally:
        for own, file in own_files(name).items():
            if own not in others:
                loaded[own] = (file, file.read_bytes())
    return module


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
