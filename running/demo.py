"""`comity.demo`: both models on Ray actors, with what was learnt and a conversation from each."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow.compute as pc

from ..actors.runtime.placement.launcher import local_ray
from ..protocol.message import ENVIRONMENT
from ..tracing.folder import Run
from ..tracing.text import columns
from ..tracing.viewer.view import view
from ..tracing.writer import check_free
from .starting import Folder, fresh_folder, run

_MECHANISMS = {"strategy": "rl1", "grid": [6, 6], "min_tries": 1, "steps": 25_000}


def demo(out: Folder | None = None, *, progress: bool = False) -> list[Run]:
    """Run both published models briefly, with every agent a Ray actor, and print what happened.

    Args:
        out: The folder for the two runs and their viewer pages. By default it is a new one
            under `runs/`.
        progress: Whether to show each run's progress on standard error.

    Returns:
        The run of the mechanisms model, and that of the CvI model.

    Raises:
        BadInput: If `out` already holds one of the runs.
    """
    folder = Path(out) if out else fresh_folder("demo")
    for model in ("mechanisms", "cvi"):
        check_free(folder / model)
    with local_ray():
        hiring = run("mechanisms", _MECHANISMS, out=folder / "mechanisms", progress=progress)
        print(_tell_mechanisms(hiring), flush=True)
        taxis = run("cvi", out=folder / "cvi", progress=progress)
        print(_tell_cvi(taxis), flush=True)
    for done in (taxis, hiring):
        page = view(done, out=f"{done.folder}.html")
        print(f"To step through the {done.model} run in a browser, open {page}")
    return [hiring, taxis]


def _tell_mechanisms(run: Run) -> str:
    values: defaultdict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for row in run.table("learnt").filter(pc.field("table") == "q").to_pylist():
        values[row["agent"], row["state"]][int(row["action"])] = row["value"]
    favourites: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for (agent, _), row in values.items():
        favourites[agent][max(row, key=row.__getitem__)] += 1
    actions = ["decline", *(f"set-up {set_up}" for set_up, _ in run.settings["mechanisms"])]
    learnt = [
        [agent, *(cells[n] for n in range(len(actions)))] for agent, cells in favourites.items()
    ]
    reward = [0.0, *_metric(run, "au"), run.metrics["au"]]
    tenth = (len(reward) - 1) // 10
    early, late = reward[tenth], reward[-1] - reward[-1 - tenth]
    messages = run.table("messages")
    paid = messages.filter(pc.field("content_type") == "Pay")["conversation"][-1]
    return f"""\
== mechanisms: agents learn whether to coordinate, and by which mechanism ==
{_headline(run)}

Each agent earned {early:,.0f} in the first tenth of the run, and {late:,.0f} in the last.
In how many cells each agent now values each action most:
{columns([["", *actions], *learnt], indent="  ")}

The last contract that was paid:
{_transcript(messages.filter(pc.field("conversation") == paid).to_pylist())}
"""


def _tell_cvi(run: Run) -> str:
    metrics = run.metrics
    steps, greedy = metrics["episode_steps"], metrics["greedy_steps"]
    outcome = "do not finish" if greedy is None else f"take {greedy} steps"
    talk = run.table("messages").filter(
        (pc.field("sender") != ENVIRONMENT) & (pc.field("receiver") != ENVIRONMENT)
    )
    last = talk.filter(pc.field("content_type") == "Decision")["step"][-1]
    return f"""\
== cvi: taxis learn when to decide alone, and when to ask the collective layer ==
{_headline(run)}

The first ten episodes took {fmean(steps[:10]):.0f} steps each, and the last ten \
{fmean(steps[-10:]):.0f}.
With no exploring the taxis now {outcome}; the best plan takes {metrics["optimal_steps"]}.
They took {metrics["share_alone"]:.0%} of their decisions alone.

The last time that a taxi asked:
{_transcript(talk.filter(pc.field("step") == last).to_pylist())}
"""


def _headline(run: Run) -> str:
    return (
        f"{run.steps:,} steps and {run.messages:,} messages in {run.wall_seconds:.1f} s, each "
        f"participant a Ray actor\ndigest {str(run.digest)[:16]}, saved in {run.folder}"
    )


def _metric(run: Run, name: str) -> list[float]:
    return list(run.table("metrics").filter(pc.field("metric") == name)["value"].to_pylist())


def _transcript(messages: Iterable[dict[str, Any]]) -> str:
    rows = []
    for message in messages:
        said = f"{message['content_type']} {message['content']}" if message["content"] else ""
        route = f"{message['sender']} -> {message['receiver']}"
        shortened = said if len(said) <= 62 else said[:59] + "..."
        rows.append([f"step {message['step']}", route, message["performative"], shortened])
    return columns(rows, indent="  ")
