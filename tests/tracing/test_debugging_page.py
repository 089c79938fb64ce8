"""docs/how-to/debugging.md, played as its reader would: each command is run, each edit made."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from shortcuts import COMMAND, ROOT


def edit(patch):
    lines = patch.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    model = Path("couriers.py")
    assert old in model.read_text()
    model.write_text(model.read_text().replace(old, new))


def type_in(line, shown):
    typed = "".join(re.findall(r"\(Pdb\) (.*\n)", shown))
    done = subprocess.run(
        [*COMMAND, *shlex.split(line)], input=typed, capture_output=True, text=True, timeout=300
    )
    expected = re.escape(re.sub(r"(?<=\(Pdb\) ).*\n", "", shown)).replace(r"\.\.\.", ".*")
    assert re.fullmatch(expected, done.stdout, re.DOTALL), (line, done.stdout, done.stderr)


@pytest.mark.slow
def test_the_page_shows_what_the_commands_print():
    shutil.copy(ROOT / "examples/debugging/couriers.py", ".")
    blocks = re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/how-to/debugging.md").read_text(), re.DOTALL
    )
    assert {kind for kind, _ in blocks} == {"console", "diff"}
    for kind, text in blocks:
        if kind == "diff":
            edit(text)
        else:
            for session in text.split("$ comity ")[1:]:
                type_in(*session.split("\n", 1))
