"""The snippets in the docs run, and what the docs draw from the code is up to date.

Each page's Python blocks run in order, in one namespace and an empty folder. A comment on the line
before a fence changes that:

    <!-- fragment -->, <!-- slow -->   Python that is only parsed
    <!-- file: NAME -->                saved under that name, and not run
    <!-- run -->                       shell lines, each `comity`, `pytest` or `cd`, which must pass
    <!-- output -->                    what the block before it printed; `...` stands for any text
"""

import ast
import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest
from shortcuts import ROOT

from comity.actors.mechanisms.negotiation import HIRING
from comity.protocol import fipa

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
READMES = [ROOT / "README.md", *sorted(ROOT.glob("actors/*/README.md"))]
_BLOCK = re.compile(
    r"^(?: *<!-- (?P<mark>[^\n]*?) -->\n)?(?P<indent> *)```(?P<language>\w*)\n"
    r"(?P<text>.*?)^(?P=indent)```$",
    re.MULTILINE | re.DOTALL,
)


def blocks(page):
    """Each fenced block's marker, language, text and first line."""
    source = page.read_text(encoding="utf-8")
    for found in _BLOCK.finditer(source):
        line = source.count("\n", 0, found.start("text"))
        yield found["mark"] or "", found["language"], textwrap.dedent(found["text"]), line


def fenced(page, language):
    return [text for _, found, text, _ in blocks(page) if found == language]


def run_python(code, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, namespace)
    return printed.getvalue()


def run_shell(text):
    printed = ""
    for words in filter(None, (shlex.split(line, comments=True) for line in text.splitlines())):
        if words[0] == "cd":
            os.chdir(words[1])
            continue
        assert words[0] in ("comity", "pytest"), words
        done = subprocess.run([sys.executable, "-P", "-m", *words], capture_output=True, text=True)
        assert done.returncode == 0, f"{words}\n{done.stdout}{done.stderr}"
        printed += done.stdout
    return printed


def play_page(page, monkeypatch):
    # As a script's, its classes belong to `__main__` and reach Ray by value.
    script = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    monkeypatch.syspath_prepend(Path.cwd())
    shutil.copytree(ROOT / "examples", "examples")
    printed = None
    for mark, language, text, line in blocks(page):
        source = "\n" * line + text
        if mark.startswith("file: "):
            Path(mark.removeprefix("file: ")).write_text(text, encoding="utf-8")
        elif mark == "output":
            expected = re.escape(text).replace(r"\.\.\.", ".*")
            assert re.fullmatch(expected, printed, re.DOTALL), f"{page}, line {line}:\n{printed}"
        elif mark == "run":
            printed = run_shell(text)
        elif language == "python" and mark in ("fragment", "slow"):
            ast.parse(source, page)
        elif language == "python":
            printed = run_python(compile(source, page, "exec"), vars(script))


def has_snippets(page):
    return any(language == "python" or mark == "run" for mark, language, *_ in blocks(page))


def short(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", list(filter(has_snippets, PAGES)), ids=short)
def test_a_pages_snippets_run(page, monkeypatch, shared_ray):
    play_page(page, monkeypatch)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```python\n1 / 0\n```", ZeroDivisionError),
        ("- item\n\n  ```python\n  1 / 0\n  ```", ZeroDivisionError),
        ("<!-- fragment -->\n```python\ndef\n```", SyntaxError),
        ("```python\nprint(1)\n```\n<!-- output -->\n```text\n2\n```", AssertionError),
        ("```python\nprint(12)\n```\n<!-- output -->\n```text\n...3\n```", AssertionError),
        ("<!-- run -->\n```sh\ncomity nonsense\n```", AssertionError),
    ],
)
def test_a_faulty_snippet_is_caught(text, error, monkeypatch):
    Path("page.md").write_text(text)
    with pytest.raises(error):
        play_page(Path("page.md"), monkeypatch)


@pytest.mark.parametrize(
    ("page", "protocols"), [("protocols", fipa.PROTOCOLS), ("mechanisms", [HIRING])]
)
def test_the_diagrams_are_those_of_the_live_tables(page, protocols):
    assert fenced(DOCS / f"reference/{page}.md", "mermaid") == [
        protocol.diagram() + "\n" for protocol in protocols
    ]


@pytest.mark.parametrize(
    ("page", "example"), [("first-agents", "first_deal"), ("auction", "auction")]
)
def test_the_tutorial_builds_the_example_as_it_is(page, example):
    def statements(source):
        return [ast.dump(node) for node in ast.parse(source).body if not isinstance(node, ast.Expr)]

    taught = statements("".join(fenced(DOCS / f"tutorial/{page}.md", "python")))
    source = (ROOT / "examples" / f"{example}.py").read_text()
    assert [statement for statement in statements(source) if statement not in taught] == []


@pytest.mark.parametrize("page", READMES, ids=short)
def test_a_readmes_links_lead_somewhere(page):
    """The site's build checks the links of the other pages."""
    for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / path).exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / path).read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
