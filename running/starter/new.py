"""`comity.new`."""

import builtins
import re
from contextlib import ExitStack
from importlib.resources import files
from os import PathLike, path
from pathlib import Path
from string import Template

from ...errors import BadInput

FILES = ("model.py", "test_model.py", "study.toml", "README.md")


def new(folder: str | PathLike[str]) -> Path:
    """Write a small working model, with a test and a study file, into a folder.

    Args:
        folder: Where to write. It is made if need be, and the model's class is named after it.

    Returns:
        The folder.

    Raises:
        BadInput: If the folder cannot be written, or already holds one of the files. Nothing is
            overwritten.
    """
    folder = Path(folder)
    templates = {
        name: (files(__package__) / "templates" / f"{name}.template").read_text(encoding="utf-8")
        for name in FILES
    }
    if taken := [name for name in FILES if path.lexists(folder / name)]:
        raise BadInput(f"{folder} already holds {', '.join(taken)}; choose another name")
    model = _class_name(
        Path(path.abspath(folder)).name, templates["model.py"] + templates[FILES[1]]
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            for name, template in templates.items():
                with (folder / name).open("x", encoding="utf-8") as file:
                    undo.callback((folder / name).unlink)
                    file.write(Template(template).substitute(model=model))
            undo.pop_all()
    except OSError as error:
        raise BadInput(f"cannot write to {folder}: {error.strerror}") from None
    return folder


def _class_name(name: str, code: str) -> str:
    words = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", name))
    if not f"My{words}".isidentifier():
        words = ""
    in_use = hasattr(builtins, words) or words in re.findall(r"\w+", code)
    return words if words.isidentifier() and not in_use else f"My{words or 'Model'}"
