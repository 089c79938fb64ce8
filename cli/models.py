"""`comity models`."""

import json
import shutil
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Typer

from ..tracing.text import printable

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo


def register(app: Typer) -> None:
    """Add this command."""
    app.command()(models)


def models(
    model: Annotated[str | None, Argument(help="Only this one; it may be your own.")] = None,
) -> None:
    """List each model's settings, with their defaults and meaning."""
    from ..actors.runtime.model import Model
    from ..running import catalog

    chosen = {model: catalog.find_model(model)} if model else catalog.models()
    for name, kind in chosen.items():
        own = {key: f for key, f in kind.model_fields.items() if key not in Model.model_fields}
        _describe(f"{name}: {' '.join((kind.__doc__ or '').split())}", own)
    _describe("Settings of every model", Model.model_fields)


def _describe(title: str, fields: dict[str, "FieldInfo"]) -> None:
    width = min(shutil.get_terminal_size((100, 20)).columns, 110)
    lines = textwrap.wrap(title, width)
    for name, field in fields.items():
        lines.append(f"  {name} {_default(field)}")
        lines += ["      " + line for line in textwrap.wrap(field.description or "", width - 6)]
    print(printable("\n".join(lines)) + "\n")


def _default(field: "FieldInfo") -> str:
    extra: Any = field.json_schema_extra
    if isinstance(extra, dict) and "by_reading" in extra:
        return "= " + ", ".join(f"{_toml(v)} ({name})" for name, v in extra["by_reading"].items())
    if field.is_required():
        return "(required)"
    if field.default_factory_takes_validated_data:
        return "(follows from other settings)"
    return f"= {_toml(field.get_default(call_default_factory=True))}"


def _toml(value: Any) -> str:
    from pydantic_core import to_jsonable_python

    if isinstance(value, str) and "\n" in value:
        return '"""\n' + textwrap.indent(value, " " * 8) + '"""'
    return json.dumps(to_jsonable_python(value, fallback=repr), ensure_ascii=False)
