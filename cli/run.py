"""The commands that run a model: `demo`, `run`, `resume` and `fork`."""

import json
import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ..errors import BadInput
from ..tracing.text import columns, printable
from .options import (
    Address,
    AsJson,
    Assignments,
    CallLimit,
    CallRate,
    CallsFrom,
    Hosts,
    Link,
    MaxCalls,
    Offline,
    Where,
    reporting_interrupts,
)

if TYPE_CHECKING:
    from ..tracing.folder import Run


def register(app: Typer) -> None:
    """Add these commands."""
    app.command()(demo)
    app.command()(run)
    app.command()(resume)
    app.command()(fork)


def demo(
    out: Annotated[Path | None, Option(help="Where to keep the two runs.")] = None,
) -> None:
    """Run both models briefly on Ray, and show what was learnt."""
    from ..running.demo import demo

    with reporting_interrupts():
        demo(out, progress=True)


def run(
    model: Annotated[
        str, Argument(help="mechanisms, cvi, contract-net, file.py:name, module:name or FILE.toml.")
    ],
    assignments: Assignments = None,
    seed: Annotated[int | None, Option(help="Fixes the whole history. The default is 0.")] = None,
    placement: Where = None,
    hosts: Hosts = None,
    address: Address = None,
    link: Link = None,
    out: Annotated[Path | None, Option(help="The run folder. The default is under runs/.")] = None,
    trace: Annotated[
        bool | None, Option("--trace/--no-trace", help="Keep every message (the default).")
    ] = None,
    start_from: Annotated[
        Path | None, Option(help="An earlier run, whose learnt tables to begin with.")
    ] = None,
    call_limit: CallLimit = None,
    call_rate: CallRate = None,
    max_calls: MaxCalls = None,
    calls_from: CallsFrom = None,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """Run a model, and write its run folder."""
    from ..running.runfile import parse_assignments
    from ..running.starting import run

    with reporting_interrupts(), _only_results(as_json):
        done = run(
            model,
            parse_assignments(assignments or []),
            seed=seed,
            placement=placement,
            hosts=hosts,
            link=link,
            address=address,
            out=out,
            trace=trace,
            start_from=start_from,
            call_limit=call_limit,
            call_rate=call_rate,
            max_calls=max_calls,
            calls_from=calls_from,
            offline=offline,
            progress=True,
        )
    show(done, as_json)


def resume(
    folder: Annotated[Path, Argument(help="The folder of a run that did not finish.")],
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting that cannot change the history, such as handler_timeout.",
        ),
    ] = None,
    placement: Annotated[str | None, Option(help="The default is the run's own.")] = None,
    hosts: Hosts = None,
    address: Address = None,
    link: Link = None,
    model: Annotated[str | None, Option(help="The run's model, if its file has moved.")] = None,
    retry: Annotated[
        bool, Option("--retry", help="Go on even though the model itself seemed to be at fault.")
    ] = False,
    call_limit: CallLimit = None,
    call_rate: CallRate = None,
    max_calls: MaxCalls = None,
    calls_from: CallsFrom = None,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """Finish a run from its last checkpoint. This runs its code: only for runs that you trust."""
    from ..running.resuming import resume
    from ..running.runfile import parse_assignments

    with reporting_interrupts(), _only_results(as_json):
        done = resume(
            folder,
            parse_assignments(assignments or []),
            placement=placement,
            hosts=hosts,
            link=link,
            address=address,
            model=model,
            retry=retry,
            call_limit=call_limit,
            call_rate=call_rate,
            max_calls=max_calls,
            calls_from=calls_from,
            offline=offline,
            progress=True,
        )
    show(done, as_json)


def fork(
    folder: Annotated[Path, Argument(help="The run to branch from.")],
    drop: Annotated[str | None, Option(metavar="ID", help="Lose this message.")] = None,
    delay: Annotated[
        str | None, Option(metavar="ID[=STEPS]", help="Hold this message, by default a step.")
    ] = None,
    replace: Annotated[
        str | None, Option(metavar="ID=JSON", help="Give this message other content.")
    ] = None,
    receiver: Annotated[str | None, Option(help="Change it for this receiver only.")] = None,
    at: Annotated[int | None, Option(metavar="STEP", help="Keep the history before this.")] = None,
    seed: Annotated[int | None, Option(help="The seed from that step on.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="network.KEY=VALUE", help="The network from that step on."),
    ] = None,
    out: Annotated[Path | None, Option(help="The new run's folder.")] = None,
    placement: Annotated[str, Option(help="local, actors or packed.")] = "local",
    force: Annotated[bool, Option("--force", help="Go ahead if the code has changed.")] = False,
    max_calls: MaxCalls = None,
    offline: Offline = False,
) -> None:
    """Run a history again with one message changed, or with another future. This runs its code."""
    from ..running.catalog import merged
    from ..running.forking import fork
    from ..running.runfile import parse_assignments

    settings = merged({}, parse_assignments(assignments or []))
    if other := settings.keys() - {"network"}:
        raise BadInput(f"a fork can change only the network's settings, and not {min(other)}")
    held = None
    if delay is not None:
        id, _, steps = delay.partition("=")
        if steps and not steps.isdecimal():
            raise BadInput(f"--delay takes ID=STEPS, with a whole number of steps, got {delay!r}")
        held = (id, int(steps or 1))
    with reporting_interrupts():
        forked = fork(
            folder,
            drop=drop,
            delay=held,
            replace=None if replace is None else replace.partition("=")[::2],
            receiver=receiver,
            at=at,
            seed=seed,
            network=settings.get("network"),
            out=out,
            placement=placement,
            force=force,
            max_calls=max_calls,
            offline=offline,
            progress=True,
        )
    print(printable(str(forked)))


def _only_results(as_json: bool) -> AbstractContextManager[object]:
    """Under --json, what agents and Ray print must not get into the pipe."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()


def show(run: "Run", as_json: bool) -> None:
    """Print a run's closing summary."""
    if as_json:
        print(json.dumps({"folder": str(run.folder), **run.model_dump(mode="json")}))
        return
    print(columns(run.summary()))
