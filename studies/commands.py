"""The command that plays one run of a study again, alone and with a trace."""

import ast
import json
import re
import shlex
from contextlib import suppress
from typing import Any

from ..actors.runtime.model import Model
from ..actors.runtime.settings.storing import digests, exact_settings, plain_settings, secrets_of
from ..running.catalog import configure, merged
from ..running.runfile import parse_assignments
from .design import Design


class Commands:
    """A design's commands, by run number."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._name = design.name
        self._settings = [self._said(cell) for cell in range(design.cells)]

    def __getitem__(self, number: int) -> str:
        design = self._design
        seed, settings = design.seed(number), self._settings[number % design.cells]
        if (earlier_seed := design.pretraining_seed(number)) is None:
            return self._run(settings, seed=seed)
        folder = f"runs/pretraining-{seed}-{number}"
        earlier = self._run(settings, seed=earlier_seed, out=folder)
        return f"{earlier} && {self._run(settings, seed=seed, start_from=folder)}"

    def _said(self, cell: int) -> list[str] | str:
        """The simplest way to say a cell's model that gives just that model.

        It is the words for `comity run`, or else the arguments of `comity.run` as Python.
        """
        model = self._design.model(cell)
        secret = secrets_of(model).keys()  # the mask stands for these, and the user fills it in
        tables = [] if secret else [self._design.given(cell)]
        with suppress(Exception):  # pydantic may have no JSON for a value
            tables.insert(0, model.model_dump(mode="json", exclude_unset=True, warnings=False))
        for table in tables:
            with suppress(Exception):  # TOML has no None, and only text as keys
                words = [_assigned(key, value) for key, value in table.items()]
                if _gives(parse_assignments(words), model):
                    return [word for assignment in words for word in ("--set", assignment)]
        for table in tables:
            with suppress(Exception):
                if _gives(ast.literal_eval(repr(table)), model):
                    return f"{self._name!r}, {table!r}"
        stored = f"{self._name!r}, {plain_settings(model)!r}, {exact_settings(model)!r}"
        return f"stored_model({stored})"

    def _run(self, settings: list[str] | str, **options: Any) -> str:
        options["placement"] = "local"
        if isinstance(settings, str):
            code = f"import comity; print(comity.run({settings}, **{options!r}).folder)"
            if settings.startswith("stored_model"):
                code = f"from comity.running.recorded import stored_model; {code}"
            return shlex.join(["python", "-c", code])
        words = list(settings)
        for option, value in options.items():
            words += [f"--{option.replace('_', '-')}", str(value)]
        return shlex.join(["comity", "run", self._name, *words])


def _gives(settings: dict[str, Any], model: Model) -> bool:
    again = configure(type(model), merged({}, settings))
    return (digests(again), again.model_fields_set) == (digests(model), model.model_fields_set)


def _assigned(key: str, value: Any) -> str:
    bare = isinstance(value, str) and re.fullmatch(r"(?!true|false|inf|nan)[A-Za-z][\w-]*", value)
    return f"{key}={value if bare else _toml(value)}"


def _toml(value: Any) -> str:
    if value is None:
        raise TypeError
    if isinstance(value, list):
        return f"[{','.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in value)
        return f'"{"".join(escaped)}"'
    return repr(value) if type(value) is float else json.dumps(value)
