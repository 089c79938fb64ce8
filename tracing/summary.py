"""A run in a few lines, for a terminal or a notebook."""

import json
from typing import Any

_COUNTED = {
    "not-understood": "had no handler, and got not-understood",
    "unhandled": "failure or not-understood messages had no handler",
    "late": "came late",
    "dead-letter": "went to agents that had left",
    "down": "went to agents that had crashed",
    "timeout": "deadlines passed with no callback to tell",
    "violation": "broke their protocol",
    "dropped": "were dropped by the network",
    "duplicated": "were duplicated by the network",
    "duplicate": "duplicates were recognised, and not handled",
    "pending": "were still on their way",
}


def summary_rows(run: Any) -> list[tuple[str, str]]:
    """The labels of a `Run`'s summary, and their text."""
    rows = [
        ("model", f"{run.model}, seed {run.seed}, {run.placement}"),
        (run.status, f"{run.steps:,} steps, {run.messages:,} messages, {run.wall_seconds:.2f} s"),
        *(("note", f"{n:,} {_COUNTED.get(kind, kind)}") for kind, n in run.counts.items()),
    ]
    if calls := run.calls:
        made = f"{calls['made']:,} made, in {calls['seconds']:,.1f} s together"
        rows.append(("outside calls", f"{made}; {calls['reused']:,} answers reused"))
    if run.recoveries:
        rows.append(("recoveries", str(run.recoveries)))
    if run.edited:
        rows.append(("edited", f"by hand, first before step {run.edited[0]:,}"))
    if run.settings.get("check_slips") is False:
        rows.append(("unchecked", "check_slips is off, so another run may give another history"))
    if run.failure:
        rows.append(("cause", str(run.failure.get("reason"))))
    rows += [(name, brief(value)) for name, value in run.metrics.items()]
    return [*rows, ("digest", run.digest or "none, with no trace"), ("folder", str(run.folder))]


def brief(value: Any) -> str:
    """A metric in a few words."""
    if isinstance(value, float):
        return f"{value:,.2f}" if abs(value) >= 100 else f"{value:.4g}"
    if isinstance(value, list | dict):
        pairs = value.items() if isinstance(value, dict) else [("", item) for item in value]
        items = [f"{key} {brief(item)}".strip() for key, item in pairs]
        if len(items) > 8:
            return f"{', '.join(items[:3])}, ..., {', '.join(items[-3:])} ({len(items):,} values)"
        return ", ".join(items)
    return value if isinstance(value, str) else json.dumps(value)
