"""`comity new`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from ..tracing.text import printable


def register(app: Typer) -> None:
    """Add these commands."""
    app.command()(new)


def new(name: Annotated[Path, Argument(metavar="NAME", help="The folder to write.")]) -> None:
    """Write a small working model, with a test and a study file."""
    from ..running.starter.new import FILES, new

    folder = str(new(name))
    place = shlex.quote(f"./{folder}" if folder.startswith("-") else folder)
    print(printable(f"Wrote {', '.join(FILES)} in {folder}. Next:\n"))
    print(printable(f"  cd {place}\n  comity run model.py --out runs/first"))
    print("  comity trace show runs/first")
