"""The `comity` command. Commands import what they need when run, so that help is quick."""

import gc
import shlex
import sys
from io import TextIOWrapper
from pathlib import Path

import typer

from ..actors.runtime.hashing import restart_with_fixed_hashing
from ..errors import PASSING_FAILURES, BadInput, RunFailed
from ..tracing.text import printable
from . import hunt, models, new, protocol, run, study, trace, view

app = typer.Typer(
    help="A multi-agent system on Ray, in which one seed gives one history.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (run, hunt, study, trace, view, protocol, models, new):
    commands.register(app)

_READING_COMMANDS = ("trace", "view", "protocol", "models", "new")


def main() -> None:
    """Exit 0 when done, 1 if the run or check failed, 2 on bad input and 130 if interrupted."""
    if _is_the_command() and _runs_a_model(sys.argv[1:]):
        restart_with_fixed_hashing()
        gc.set_threshold(100_000)  # the imports would set the collector off many times for nothing
    if isinstance(sys.stdout, TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="comity")
    except (BadInput, RunFailed, OSError) as error:
        print(printable(f"comity: {error}"), file=sys.stderr)
        if isinstance(error, RunFailed) and error.folder is not None:
            print(printable(_way_on(error.folder)), file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)


def _is_the_command() -> bool:
    """False if another program has called `main`, since that must not be started again."""
    program, spec = Path(sys.argv[0]), sys.modules["__main__"].__spec__
    return (
        program.name in ("comity", "comity.exe") or getattr(spec, "name", None) == "comity.__main__"
    )


def _runs_a_model(words: list[str]) -> bool:
    return bool(words) and words[0] not in _READING_COMMANDS and "--help" not in words


def _way_on(folder: Path) -> str:
    from ..running.replay import replay_command
    from ..tracing.folder import load

    run = load(folder)
    kind, resume = (run.failure or {}).get("kind"), f"comity resume {shlex.quote(str(folder))}"
    if (run.failure or {}).get("refused"):  # its message says how to go on
        return ""
    if kind == "timeout":
        longer = 10 * run.settings["handler_timeout"]
        return f"\nTo go on with more time: {resume} --set handler_timeout={longer:g}"
    if kind is None or kind in PASSING_FAILURES:
        return f"\nTo go on from the last checkpoint: {resume}"
    command = replay_command(run)
    return f"\nThe run is in {folder}." + (f" To debug it:\n  {command}" if command else "")
