"""Short ways for tests to run things."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import comity

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-m", "comity"]


def local(model, seed=0, **settings):
    return comity.run(model, settings, seed=seed, placement="local")


def model_of(agents, environment=None, **system):
    """A model of exactly these agents."""

    class Made(comity.Model):
        def build(self):
            return comity.System(agents, environment or comity.Environment(), **system)

    return Made


def play(agents, environment=None, settings=None, **system):
    """Run some agents to the end, and give their final selves and the run."""
    with comity.start(model_of(agents, environment, **system), settings) as simulation:
        simulation.run()
        return simulation.agents, simulation.close()


def rows(run, *columns, table="messages"):
    return [tuple(row[name] for name in columns) for row in run.table(table).to_pylist()]


def command(*words, **variables):
    """Run `comity` as a user would."""
    environment = {**os.environ, **variables}
    return subprocess.run(
        [*COMMAND, *map(str, words)], capture_output=True, text=True, env=environment, timeout=300
    )


def record_of(run):
    """All that a run leaves which must not depend on how it was run."""
    tables = ("messages", "metrics", "decisions", "events", "states", "world", "learnt")
    fields = run.model_dump(include={"status", "steps", "messages", "digest", "metrics", "counts"})
    return fields | {name: run.table(name).to_pylist() for name in tables}


def background(*words, **options):
    """Start `comity` in a process group of its own, as a shell would."""
    return subprocess.Popen(
        [*COMMAND, *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    )


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return found


def needs(available, what):
    """Skip for want of something that CI must have."""
    if not available:
        assert not os.environ.get("CI"), f"CI needs {what}"
        pytest.skip(f"needs {what}")
