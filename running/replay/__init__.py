"""`comity.replay`: one participant alone, fed the mail that a run recorded for it."""

import shlex
from dataclasses import dataclass
from typing import Any

from ...actors.runtime.agent.agent import Agent
from ...actors.runtime.driver.plan import Placement
from ...actors.runtime.hashing import hash_seed_note
from ...actors.runtime.model import Model
from ...actors.runtime.numerics import one_numeric_thread
from ...errors import BadInput, RunFailed, unknown
from ...protocol.message import ENVIRONMENT
from ...tracing.folder import Run
from ...tracing.query import Source, connect, traced
from ...tracing.text import printable
from ...tracing.trace.wording import counted, one_line
from ..recorded import recorded_plan
from .debugger import Breakpoint, Quit
from .player import Parted, Replayer
from .recording import Recording


@dataclass
class Replay:
    """How a replay went. It is true if the agent sent what the run recorded, and did not fail."""

    name: str
    #: The live agent, or for "environment" the world, as the replay left it.
    agent: Any
    #: The last step that was played.
    step: int
    #: How many messages it was fed, and how many that it sent were as recorded.
    received: int
    sent: int
    #: How it departed from the record, if it did.
    difference: str | None = None
    #: The exception in its handler, if there was one.
    failure: RunFailed | None = None
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.difference is None and self.failure is None

    def __str__(self) -> str:
        got, sent = counted(self.received, "message"), counted(self.sent, "message")
        lines = [f"{self.name} was fed {got} up to step {self.step}, and sent {sent} as recorded."]
        lines += [str(problem) for problem in (self.difference, self.failure) if problem]
        return printable("\n".join([*lines, *map(one_line, self.notes)]))


@one_numeric_thread()
def replay(
    run: Source,
    agent: str,
    *,
    break_at: str | None = None,
    force: bool = False,
    model: type[Model] | None = None,
) -> Replay:
    """Feed one participant its recorded mail, in this process, and check what it does.

    Its messages, metrics, decisions and results are compared with the record. This runs the
    model's code, so use it only on runs that you trust.

    Args:
        run: A traced run, or its folder.
        agent: The participant's name, which may be "environment".
        break_at: The id of a message that it got or sent, or of one of its timers. The debugger
            then stops inside that handler.
        force: Go ahead although the code or a library's version has changed.
        model: The model's class, if it cannot be imported, as a notebook's cannot.

    Returns:
        How it went. This is false if the participant differed from the record, or failed.

    Raises:
        BadInput: If the run has no trace or no such participant, or its code has changed.
    """
    run = traced(run)
    plan = recorded_plan(
        run, Placement("local"), None, model=model, force=force, advice="; --force goes ahead"
    )
    with connect(run) as database:
        recording = Recording(run, database, plan)
        if agent not in recording.ranks:
            raise BadInput(unknown("agent", agent, recording.ranks))
        stop = None if break_at is None else Breakpoint(recording.prompt_of(agent, break_at))
        player = Replayer(recording, agent, _as_it_joined(recording, agent), stop)
        return _play(player, run)


def replay_command(run: Run) -> str | None:
    """The command that reaches a failed run's exception, if a participant raised it."""
    failure = run.failure or {}
    agent, cause = failure.get("agent"), failure.get("cause")
    if run.folder is None or run.digest is None or agent in (None, run.model):
        return None
    if failure.get("in_call"):
        return None
    if not (failure.get("traceback") or cause) or failure.get("kind") in ("slip", "lost"):
        return None
    words = ["comity", "replay", str(run.folder), "--agent", str(agent)]
    return shlex.join(words + (["--break", cause] if cause else []))


def _play(player: Replayer, run: Run) -> Replay:
    difference, failure, notes = None, None, []
    recorded = run.failure if run.failure and run.failure.get("agent") == player.name else None
    try:
        player.play()
        if recorded and recorded.get("traceback") and not recorded.get("in_call"):
            notes.append("In the run it failed here. This time it did not.")
    except Parted as parted:
        difference = str(parted)
    except Quit:
        notes.append("You quit the debugger, so the rest was not checked.")
    except RunFailed as error:
        failure = error
        same = recorded and (recorded.get("step"), recorded.get("cause")) == (
            error.step,
            error.cause,
        )
        notes.append("The run failed there too." if same else "The run did not fail there.")
    if player.unrecorded:
        held = counted(player.unrecorded, "message")
        notes.append(f"{held} could not be checked: the trace ends before the run recorded them.")
    if difference and run.edited:
        notes.append(f"The run was edited by hand before step {run.edited[0]}.")
    elif difference and (note := hash_seed_note(run.versions.get("hash_seed"))):
        notes.append(note)
    if player.stop is not None and not player.stop.reached:
        notes.append(player.stop.missed())
    live: Any = player.agent
    participant = live.world if player.name == ENVIRONMENT else live
    counts = (player.step, player.received, player.matched)
    return Replay(player.name, participant, *counts, difference, failure, tuple(notes))


def _as_it_joined(recording: Recording, name: str) -> Agent:
    """The agent before its first step. A spawned one is made again by replaying its forebears."""
    line = [name]
    while line[-1] not in recording.built:
        spawner = recording.spawners.get(line[-1])
        if spawner is None or spawner in line:
            raise BadInput(f"the model no longer builds {line[-1]}, and nobody spawned it")
        line.append(spawner)
    parent = line.pop()
    agent = recording.built[parent]
    for child in reversed(line):
        player = Replayer(recording, parent, agent, None)
        try:
            player.play(until=recording.joins[child])
        except (Parted, RunFailed) as error:
            problem = f"{parent}, which spawned {child}, does not replay that far"
            raise BadInput(f"{problem}: {error}") from None
        if child not in player.spawned:
            raise BadInput(f"{parent} spawned {child} in the run, and did not in its replay")
        parent, agent = child, player.spawned[child]
        recording.plan.fill_tables_of(child, agent)
    return agent
