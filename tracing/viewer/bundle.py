"""Putting the page together as one file, which may load nothing from anywhere else."""

import gzip
import json
import posixpath
import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment
from pydantic_core import to_json

_PAGE = Path(__file__).with_name("page")
_LIBRARIES = (
    *("preact", "preact-hooks", "htm", "uplot"),
    *("d3-dispatch", "d3-quadtree", "d3-timer", "d3-force"),
)
_RELATIVE_IMPORT = re.compile(r'(?<= from ")\.[^"]+(?=";$)', re.MULTILINE)


def as_json(data: Any) -> bytes:
    """JSON that a browser can read, which has no NaN."""
    return to_json(data, inf_nan_mode="strings")


def page(title: str, data: dict[str, Any]) -> str:
    """The page. Its data is packed and in base64, so no text of a run is ever read as markup."""
    packed = gzip.compress(as_json(data), compresslevel=4, mtime=0)
    scripts = (path.relative_to(_PAGE).as_posix() for path in sorted(_PAGE.rglob("*.js")))
    modules = {name: _module(name) for name in scripts if not name.startswith("vendor/")}
    return (
        Environment(autoescape=True)
        .from_string(_joined("page.html"))
        .render(
            title=title,
            served=data["served"],
            style=_joined("vendor/uplot.css", "style.css"),
            libraries=_joined(*(f"vendor/{name}.js" for name in _LIBRARIES)),
            modules=json.dumps({"imports": modules}),
            # Imports inherit a nonce, but not a hash. No run can hold the hash of itself.
            nonce=sha256(packed).hexdigest(),
            data=b64encode(packed).decode(),
            licences=_joined("vendor/LICENSES.txt"),
        )
    )


def _module(name: str) -> str:
    """A module as a data address. That has no folder, so its imports go by the import map."""
    folder = posixpath.dirname(name)
    source = _RELATIVE_IMPORT.sub(
        lambda found: posixpath.normpath(posixpath.join(folder, found[0])), _joined(name)
    )
    encoded = b64encode(f"{source}\n//# sourceURL={name}".encode()).decode()
    return f"data:text/javascript;charset=utf-8;base64,{encoded}"


def _joined(*names: str) -> str:
    return "\n".join((_PAGE / name).read_text(encoding="utf-8") for name in names)
