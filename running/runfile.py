"""Run files: a model, its settings and how to run it, in TOML."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from ..errors import BadInput, unknown
from .catalog import explain, merged

Described = TypeVar("Described", bound=BaseModel)

#: Far above any real file, and quick to parse.
MAX_FILE_BYTES = 2_000_000
MAX_DEPTH = 50

_KEY_AND_DOT = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
#: Looked for before parsing, since `tomllib` takes the square of a key's dots in time and memory.
_DEEP_KEY = re.compile(rf"(?m)(?:^|[{{,])[ \t\[]*+(?:{_KEY_AND_DOT}){{{MAX_DEPTH}}}")
_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"


class RunFile(BaseModel):
    """What a run file may hold. Its paths are relative to the file."""

    model_config = ConfigDict(extra="forbid", strict=True)

    model: str
    seed: int | None = None
    placement: str | None = None
    hosts: int | None = None
    link: str | None = None
    out: str | None = None
    trace: bool | None = None
    start_from: str | None = None
    call_limit: int | None = None
    call_rate: float | None = None
    max_calls: int | None = None
    calls_from: str | None = None
    settings: dict[str, Any] = {}


class GraphFile(str):
    """The full path of a topology that a file names."""

    #: As the file has it.
    written: str


def read_run_file(path: Path) -> RunFile:
    """Read and check a run file."""
    file = read_toml(path, RunFile)
    file.model = beside(path, file.model)
    file.settings = merged({}, file.settings)
    file.out = file.out and str(path.parent / file.out)
    file.start_from = file.start_from and str(path.parent / file.start_from)
    file.calls_from = file.calls_from and str(path.parent / file.calls_from)
    return file


def beside(path: Path, model: str) -> str:
    """A model's name as a file at `path` means it."""
    return str(path.parent / model) if ".py:" in model or model.endswith(".py") else model


def read_toml(path: Path, kind: type[Described]) -> Described:
    """Read a TOML file whose top-level keys `kind` describes."""
    if not path.is_file():
        raise BadInput(unknown("file", path.name, [p.name for p in path.parent.glob("*.toml")]))
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8") from None
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error}") from None
    if _DEEP_KEY.search(text):
        raise BadInput(f"{path} {_TOO_DEEP}")
    try:
        data = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # In ASCII, so that a no-break space or a curly quote can be seen.
        place = re.search(r"at line (\d+)", str(error))
        line = ascii(text.split("\n")[int(place[1]) - 1][:100]) if place else ""
        raise BadInput(f"{path} is not valid TOML: {error} {line}".rstrip()) from None
    if _too_deep(data):
        raise BadInput(f"{path} {_TOO_DEEP}")
    try:
        return kind.model_validate(_graphs_beside(path, data))
    except ValidationError as error:
        if kind is RunFile and not data.keys().isdisjoint(("grid", "cases", "runs")):
            raise BadInput(f"{path} is a study file; give it to `comity study`") from None
        problem = explain(error, kind).replace("unknown setting", "unknown key")
        if "unknown key" in problem:
            problem += "\n(a model's own settings go under [settings])"
        raise BadInput(f"{path}: {problem}") from None


def _too_deep(value: Any, depth: int = 0) -> bool:
    if depth > MAX_DEPTH:
        return True
    if isinstance(value, dict):
        return any(_too_deep(item, depth + 1 + key.count(".")) for key, item in value.items())
    return isinstance(value, list) and any(_too_deep(item, depth + 1) for item in value)


def _graphs_beside(path: Path, value: Any, key: str = "") -> Any:
    """A network's topology may be a file, or in a study's grid a list of files."""
    if key.endswith((".network.topology", ".network.rules.topology")):
        return [_graph(path, v) for v in value] if isinstance(value, list) else _graph(path, value)
    if isinstance(value, dict):
        return {name: _graphs_beside(path, item, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, list):
        return [_graphs_beside(path, item, key) for item in value]
    return value


def _graph(path: Path, topology: Any) -> Any:
    if not isinstance(topology, str):
        return topology
    file = GraphFile(path.parent.resolve() / topology)
    file.written = topology
    return file


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """Settings from `KEY=VALUE` words. A value is TOML or a bare word; a key may be dotted."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise BadInput(f"--set takes KEY=VALUE, got {assignment!r}")
        value: Any
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError) as error:
            if text.startswith(("[", "{", '"', "'")):
                raise BadInput(f"{key}: {text:.80} is not a TOML value: {error}") from None
            value = text
        if _too_deep({key: value}):
            raise BadInput(f"--set {key:.80} {_TOO_DEEP}")
        settings = merged(settings, {key: value})
    return settings
