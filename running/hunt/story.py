"""Telling what a hunt found, in few lines, and the test that repeats it."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from ...actors.runtime.agent.journal import Change
from ...actors.runtime.model import Model
from ...actors.runtime.settings.changing import merged
from ...actors.runtime.settings.storing import plain_settings
from ...tracing.text import printable
from ...tracing.trace.wording import counted
from .faults import Fault
from .result import Hunt
from .trial import Subject, TrialOutcome

MOST_LINES = 24
_WIDTH, _VALUE_WIDTH = 160, 60
_MOST_FAULTS = 10


class StoryLine(NamedTuple):
    """What changed in one agent in one step."""

    step: int
    agent: str
    values: dict[str, Any]


def tell_survival(hunt: Hunt, steps: int | None) -> str:
    """What was tried. `steps` is where trials were cut off, if they were."""
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in hunt.tried.items())
    lines = [
        f"No failure in {counted(hunt.trials, 'trial')}, which had "
        f"{counted(sum(hunt.tried.values()), 'fault')}{f' ({kinds})' if kinds else ''} "
        f"and reached {counted(hunt.states, 'state')}."
    ]
    if steps is not None:
        lines.append(f"No trial went past {counted(steps, 'step')}; --steps changes that.")
    for name, moves in hunt.unmade.items():
        lines.append(f"{name}: " + ("moves never made" if moves else "every move was made"))
        lines += [f"  {verb} by the {role} in state {state}" for state, role, verb in moves]
    return "\n".join(map(printable, lines))


def tell_failure(hunt: Hunt, model: Model, outcome: TrialOutcome) -> str:
    """The faults, the changes of watched state that led to the failure, and the test."""
    assert hunt.failure and hunt.test
    faults = sorted(outcome.faults, key=lambda fault: (fault.start, fault.round))
    needs = f"It takes {counted(len(faults), 'fault')}" if faults else "It needs no added fault"
    needs += "" if model.network.harmless and not model.network.rules else " on the model's network"
    head = f"Trial {hunt.trials:,} failed. {needs}, with seed {hunt.seed}:"
    source = [line.strip() for line in (hunt.failure.traceback or "").splitlines()]
    places = [line for line in source if line.startswith('File "') and _HOME not in line]
    tail = [f"{hunt.failure.reason.splitlines()[0]:.400}", *(f"  {at}" for at in places[-1:])]
    tail += [f"The run is in {shlex.quote(str(hunt.folder))}. This test repeats it:"]
    tail += hunt.test.splitlines()
    told = [(fault.start, 0, f"! {fault}") for fault in faults[:_MOST_FAULTS]]
    if more := faults[_MOST_FAULTS:]:
        told.append((more[0].start, 3, f"! and {counted(len(more), 'more fault')}"))
    room = MOST_LINES - 1 - len(tail) - len(told)
    read = set(_names_in(getattr(model, hunt.invariant or "", None)))
    told += [(step, 1, text) for step, text in _changes(outcome.changes, faults, read, room)]
    width = len(str(outcome.steps))
    timeline = [
        f"  step {step:>{width}}  {text if text.startswith('! ') else '  ' + text:.{_WIDTH}}"
        for step, _, text in sorted(told, key=lambda line: line[:2])
    ]
    return "\n".join(printable(line.replace("\n", " ")) for line in [head, *timeline, *tail])


def write_test(subject: Subject, seed: int, outcome: TrialOutcome) -> str:
    """The source of a test that plays the failed trial."""
    model = subject.model
    own = {k: v for k, v in plain_settings(model).items() if k in model.model_fields_set}
    if "network" in own:
        own["network"] = model.network.model_dump(mode="json", exclude_unset=True)
    settings = merged(own, subject.settings(outcome.faults))
    place, _, kind = subject.name.rpartition(":")
    with suppress(ValueError):
        place = str(Path(place).relative_to(Path.cwd()))
    name = repr(f"{place}:{kind}" if place else kind)
    if place == "__main__" or "<locals>" in kind:
        name = type(model).__name__
    call = f"({name}, settings, seed={seed}, out=tmp_path / 'run'"
    lines = [f"comity.run{call}, placement='local')"]
    if subject.is_cut:  # the mended model might never end
        lines = [f"with comity.start{call}) as simulation:"]
        lines += [f"    simulation.step({outcome.steps + 1})"]
    invariant = outcome.failure and outcome.failure.invariant
    title = f"def test_{invariant or 'the_model_does_not_fail'}(tmp_path):"
    body = [f"    {line}" for line in (f"settings = {settings!r}", *lines)]
    return "\n".join(["import comity", title, *body])


_HOME = str(Path(__file__).parents[2] / "actors" / "runtime")


def _names_in(method: Any) -> Iterator[str]:
    """The attributes that a method's code names."""
    code = method if isinstance(method, CodeType) else getattr(method, "__code__", None)
    if code is not None:
        yield from code.co_names
        for inner in code.co_consts:
            yield from _names_in(inner)


def _changes(
    changes: Iterable[Change], faults: Sequence[Fault], read: set[str], room: int
) -> list[tuple[int, str]]:
    """The most telling changes that fit. Those that several agents share in a step are one."""
    events: dict[tuple[int, str], StoryLine] = {}
    known: dict[tuple[str, str], Any] = {}
    for step, _, name, attribute, value in changes:
        if (name, attribute) in known:
            values = events.setdefault((step, name), StoryLine(step, name, {})).values
            values |= _news(attribute, known[name, attribute], value)
        known[name, attribute] = value
    lines: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for step, name, values in _by_interest(list(events.values()), faults, read):
        key = (step, ", ".join(f"{key} = {_brief(value)}" for key, value in values.items()))
        if key in lines or len(lines) < room:
            lines[key].append(name)
    return [(step, f"{_some(sorted(names))}: {text}") for (step, text), names in lines.items()]


def _news(attribute: str, before: Any, after: Any) -> dict[str, Any]:
    """A new value by its name. Of a dict that has lost nothing, only the items that are new."""
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() <= after.keys():
        new = [key for key in after if key not in before or repr(before[key]) != repr(after[key])]
        if 0 < len(new) <= 3:
            return {f"{attribute}[{key!r}]": after[key] for key in new}
    return {attribute: after}


def _is_unread(name: str, read: set[str]) -> bool:
    return name.partition("[")[0] not in read


def _by_interest(
    events: list[StoryLine], faults: Sequence[Fault], read: set[str]
) -> list[StoryLine]:
    """First the last word on what the invariant reads, then what each fault followed."""
    ranks, later = {}, Counter[tuple[str, str]]()
    for place, event in reversed(list(enumerate(events))):
        # How many later changes there are of the same attribute, in the same agent.
        ages = [later[event.agent, name] + 2 * _is_unread(name, read) for name in event.values]
        ranks[place] = 0.0 if event.step == events[-1].step else 1.0 + min(ages)
        later.update((event.agent, name) for name in event.values)
    for fault in faults:
        earlier = (
            place
            for place, event in enumerate(events)
            if event.agent in fault.agents and event.step < fault.start + bool(fault.round)
        )
        if (last := max(earlier, default=None)) is not None:
            ranks[last] = min(ranks[last], 1.5)
    return [events[place] for place in sorted(ranks, key=lambda place: (ranks[place], -place))]


def _brief(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    text = repr(sorted(value, key=repr) if isinstance(value, frozenset) else value)
    return text if len(text) <= _VALUE_WIDTH else f"{text[:12]}...{text[15 - _VALUE_WIDTH :]}"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
