"""`comity.fork`: the same history, with one message changed or up to a step."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import replace as replaced
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..actors.runtime.branches import branched
from ..actors.runtime.classes import classes_named
from ..actors.runtime.driver.completion import complete
from ..actors.runtime.driver.plan import Placement
from ..actors.runtime.hashing import hash_seed_note
from ..actors.runtime.model import Model
from ..actors.runtime.versions import own_modules
from ..errors import BadInput, RunFailed, unknown
from ..protocol.content import Content
from ..tracing import trace
from ..tracing.files import write_json
from ..tracing.folder import Run, load
from ..tracing.query import connect
from ..tracing.summary import brief
from ..tracing.text import columns
from ..tracing.trace.comparing import Difference, diff_until
from ..tracing.trace.selecting import no_such_id
from .catalog import explain
from .progress import progress_bar
from .recorded import recorded_plan
from .starting import Folder, fresh_folder, whole


@dataclass(frozen=True)
class Fork:
    """Two runs, and where they part. `difference` is false if they never do."""

    original: Run
    run: Run
    difference: Difference | None

    def __str__(self) -> str:
        before, after = (
            {"messages": run.messages, "steps": run.steps, **run.metrics}
            for run in (self.original, self.run)
        )
        rows = [["", "original", "fork", "change"]]
        for name, value in after.items():
            old = before.get(name)
            numbers = isinstance(old, int | float) and isinstance(value, int | float)
            change = (
                ""
                if old == value or repr(old) == repr(value)
                else f"{value - old:+,.6g}"
                if numbers
                else "differs"
            )
            rows.append([name, brief(old), brief(value), change])
        parting = self.difference or f"The history is the same: digest {self.run.digest}"
        return f"{parting}\n\n{columns(rows)}\n\nThe fork is in {self.run.folder}"


def fork(
    folder: Folder,
    *,
    drop: str | None = None,
    delay: tuple[str, int] | None = None,
    replace: tuple[str, Content | str] | None = None,
    receiver: str | None = None,
    at: int | None = None,
    seed: int | None = None,
    network: Mapping[str, Any] | None = None,
    out: Folder | None = None,
    placement: str = "local",
    model: type[Model] | None = None,
    force: bool = False,
    max_calls: int | None = None,
    offline: bool = False,
    progress: bool = False,
) -> Fork:
    """Run a traced run again from step 0, with a message changed, or with another future.

    `drop`, `delay` and `replace` name a message by its id, and apply to all its receivers or to
    one `receiver`. With `at`, the history is kept before that step, and goes on with another
    `seed` or `network`.
    This runs the model's code, and so use it only on runs that you trust.

    Args:
        folder: The traced run to branch from.
        drop: The id of a message to lose.
        delay: The id of a message to hold, and for how many steps.
        replace: The id of a message, and its new content, or JSON to lay over the old.
        receiver: The only receiver for whom the message is changed.
        at: The first step that may differ.
        seed: The seed of all draws from that step on.
        network: Network settings that change as of that step, such as `{"loss": 0.2}`.
        out: The new run's folder. The default is under `runs/`.
        placement: `local`, `packed` or `actors`.
        model: The model's class, if it cannot be imported, like a notebook's.
        force: Whether to go ahead although the code or the data has changed.
        max_calls: The most outside calls to pay for. Those that the run made too cost nothing.
        offline: Make no new call, and stop the fork if one has no recorded answer.
        progress: Whether to show a progress bar.

    Returns:
        Both runs, and where they part.

    Raises:
        BadInput: If the change makes no sense, or the code or the data has changed.
        RunFailed: If the fork fails, or parts from its run before the change.
    """
    original = load(folder)
    if original.digest is None:
        raise BadInput(f"{folder} has no trace, against which a fork could be checked")
    if at is None and not (seed is None and network is None):
        raise BadInput("another seed or network needs the step at which it begins (at, or --at)")
    if at is not None and not 0 <= whole(at) <= original.steps:
        raise BadInput(f"{folder} has {original.steps} steps, so it cannot branch at step {at}")
    edits: list[tuple[str, dict[str, Any]]] = []
    if drop is not None:
        _content_of(original, drop, receiver)
        edits.append((drop, {"loss": 1.0}))
    if delay is not None:
        _content_of(original, delay[0], receiver)
        edits.append((delay[0], {"delay": whole(delay[1])}))
    if replace is not None:
        kind, recorded = _content_of(original, replace[0], receiver)
        content = _laid_over(recorded, replace[1])
        edits.append((replace[0], {"replace": content}))
    if receiver is not None and not edits:
        raise BadInput("a receiver needs a message to drop, delay or replace")
    rules = list(original.settings.get("network", {}).get("rules", []))
    scope = {"links": [["*", receiver]], "spawned": True} if receiver else {}
    rules += [{**edit, "ids": [id], **scope} for id, edit in edits]
    plan = recorded_plan(
        original,
        Placement(placement),
        Path(out) if out else fresh_folder("fork"),
        model=model,
        changes={"network.rules": rules},
        force=force,
        advice="; --force goes ahead",
        max_calls=max_calls,
        offline=offline,
    )
    if replace is not None:  # only now are the model's classes loaded
        _check_fit(content, kind, plan.model)
    if at is not None:
        at = whole(at)
        outside = [message for message in plan.outside if message.step < at]
        plan = replaced(plan, model=branched(plan.model, at, seed, network), outside=outside)
    with progress_bar(plan.name, shown=progress) as watch:
        run = complete(plan, watch)
    ids = [id for id, _ in edits]
    if early := _parting_before(original, run, ids, at, [replace[0]] if replace else []):
        raise _refusal(run, early, ids, at)
    return Fork(original, run, trace.diff(original, run))


def _parting_before(
    original: Run, run: Run, ids: list[str], at: int | None, rewritten: list[str]
) -> Difference | None:
    """The first difference that neither branching nor changing these messages can have caused."""
    if ids:
        query = "SELECT step, round FROM messages WHERE id IN ? ORDER BY step, round LIMIT 1"
        with connect(original) as database:
            (last,) = database.execute(query, [ids]).fetchall()
    elif original.status == "finished" and at is None:
        return trace.diff(original, run)
    else:
        last = (original.steps, -1)
    if at is not None:
        last = min(last, (at, -1))
    if original.status != "finished":  # its last step may be cut off
        last = min(last, (original.steps, -1))
    return diff_until(original, run, last, rewritten)


def _refusal(run: Run, early: Difference, ids: list[str], at: int | None) -> RunFailed:
    """Store the fork as failed, so that nobody takes it for the effect of its change."""
    when = f"before the change to {', '.join(ids)}" if ids else "although nothing was changed"
    when = when if at is None or ids else f"before step {at}"
    inputs = {name: pair for name, pair in early.inputs.items() if not name.startswith("network.")}
    told = replaced(early, inputs=inputs)
    reason = f"the fork parts from its run {when}, so the model does not repeat itself.\n\n{told}"
    if note := hash_seed_note(early.runs[0].versions.get("hash_seed"), run.placement == "local"):
        reason += f"\n{note}"
    failure = RunFailed(reason, step=early.step, kind="slip")
    run.status, run.failure = "failed", dict(vars(failure))
    assert run.folder is not None
    write_json(run.folder / "run.json", run.model_dump(mode="json"))
    failure.folder = run.folder
    return failure


def _content_of(run: Run, id: str, receiver: str | None) -> tuple[str, str | None]:
    """The class's name and the JSON of a message, which must have gone to `receiver`."""
    query = "SELECT receiver, content_type, content FROM messages WHERE id = ?"
    with connect(run) as database:
        contents = {name: rest for name, *rest in database.execute(query, [id]).fetchall()}
        if not contents:
            raise no_such_id(database, id)
    if receiver is not None and receiver not in contents:
        raise BadInput(f"{id}: " + unknown("receiver", receiver, contents))
    kind, content = contents[receiver or next(iter(contents))]
    return kind, content


def _laid_over(recorded: str | None, content: Content | str) -> str:
    if recorded is None:
        raise BadInput("that message has no content to replace")
    if isinstance(content, Content):
        return content.model_dump_json()
    try:
        return json.dumps({**json.loads(recorded), **json.loads(content)})
    except (ValueError, TypeError) as error:
        raise BadInput(f"the new content must be JSON, as in ID={{...}}: {error}") from None


def _check_fit(content: str, name: str, model: Model) -> None:
    # Several classes may have the name. One that only a handler imports is checked in the run.
    modules = [type(model).__module__, *(module.__name__ for module in own_modules(type(model)))]
    problems = []
    for kind in classes_named(name, Content, modules):
        try:
            kind.model_validate_json(content)
            return
        except ValidationError as error:
            problems.append(explain(error, kind).replace("unknown setting", "unknown field"))
    if problems:
        raise BadInput(f"the new content does not fit {name}: {problems[0]}")
