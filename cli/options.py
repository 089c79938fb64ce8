"""What several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting, as a TOML value or a bare word."),
]
Where = Annotated[
    str | None, Option(help="actors (the default: a Ray actor each), packed or local.")
]
Hosts = Annotated[int | None, Option(help="How many Ray actors to pack agents into.")]
Link = Annotated[
    str | None, Option(help="Between actors: direct connections (the default), or ray calls.")
]
Address = Annotated[
    str | None, Option(metavar="HOST:PORT", help="A Ray cluster to join, as RAY_ADDRESS does.")
]
CallLimit = Annotated[
    int | None, Option(help="The most outside calls at a time. The default is 16.")
]
CallRate = Annotated[float | None, Option(help="The most outside calls in a second.")]
MaxCalls = Annotated[
    int | None, Option(help="Stop, ready to go on, once so many outside calls are paid for.")
]
CallsFrom = Annotated[
    Path | None, Option(metavar="DIR", help="An earlier folder, whose calls' answers to reuse.")
]
Offline = Annotated[bool, Option("--offline", help="Refuse any outside call that is new.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for pipes.")]


@contextmanager
def reporting_interrupts() -> Iterator[None]:
    """Say what became of the work on Ctrl-C, which Typer would pass over in silence."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        print(f"comity: {str(interrupt) or 'interrupted'}", file=sys.stderr)
        raise Exit(130) from None
