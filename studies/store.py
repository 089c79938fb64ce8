"""A study's folder while it fills: which study it is, and each result as it arrives."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..actors.runtime.sources.inputs import Inputs, as_on_disk, changed_inputs
from ..errors import BadInput
from .design import Design
from .trial import Outcome

FILE = "progress.sqlite"
_OUTPUTS = ("results.parquet", "results.csv", "summary.csv", "report.html", "figures", "traces")

# The lock is held until the connection closes or its process dies. user_version is the format.
_SET_UP = """
PRAGMA locking_mode = EXCLUSIVE;
BEGIN EXCLUSIVE;
PRAGMA user_version = 1;
CREATE TABLE IF NOT EXISTS study (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS runs (
    number INTEGER PRIMARY KEY, error TEXT, extras TEXT, recorded TEXT, metrics TEXT
);
CREATE TABLE IF NOT EXISTS inputs (name TEXT PRIMARY KEY, digest TEXT);
COMMIT;
"""


class Store:
    """The outcomes so far. A failed run is kept for the report, and counts as missing."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder = folder
        self._database = database

    def claim(self, identity: dict[str, Any], size: int, inputs: Inputs) -> None:
        """Make the folder this study's, unless it holds another's results."""
        wanted = {key: json.dumps(value) for key, value in identity.items()}
        query = self._database.execute
        held = dict(query("SELECT key, value FROM study"))
        (last,) = query("SELECT max(number) FROM runs WHERE error IS NULL").fetchone()
        if last is None:
            with self._database:
                query("DELETE FROM study")
                query("DELETE FROM runs")
                query("DELETE FROM inputs")
                self._note(inputs)
                self._database.executemany("INSERT INTO study VALUES (?, ?)", wanted.items())
            return
        changed = [key for key in wanted if held.get(key) != wanted[key]]
        read = dict(query("SELECT name, digest FROM inputs"))
        changed += changed_inputs(read, as_on_disk(read) | inputs)
        if changed or last >= size:
            raise BadInput(
                f"{self.folder} holds a different study (what differs: "
                f"{', '.join(changed) or 'it has more runs'}); choose another output folder"
            )
        with self._database:  # failures that a study with fewer runs does not reach
            query("DELETE FROM runs WHERE number >= ?", (size,))

    def missing(self, design: Design) -> list[int]:
        """The numbers of the runs that have no result, or not all that the study asks for."""
        done = bytearray(design.size)
        for outcome in self.outcomes():
            done[outcome.number] = outcome.is_enough(design)
        return [number for number in range(design.size) if not done[number]]

    def add(self, outcomes: list[Outcome]) -> None:
        """Store outcomes for good. A trace is in place before its run counts as done.

        Raises:
            BadInput: If one of them read other data than an earlier run did. None is stored.
        """
        rows = [
            (o.number, o.error, *map(json.dumps, (o.extras, o.recorded, o.metrics)))
            for o in outcomes
        ]
        if not rows:
            return
        with self._database:
            for outcome in outcomes:
                self._note(outcome.inputs)
            for outcome in outcomes:
                if outcome.files:
                    self._write_trace(outcome)
            self._database.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", rows)
            self._database.execute("DELETE FROM study WHERE key = 'repeated'")

    @property
    def repeated(self) -> bool:
        """Whether a run has been played again, with the same result, since the last was added."""
        return bool(self._database.execute("SELECT 1 FROM study WHERE key = 'repeated'").fetchone())

    def mark_repeated(self) -> None:
        """Note that a run has been played again with the same result."""
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO study VALUES ('repeated', 'true')")

    def last_finished(self) -> Outcome | None:
        """The run with the highest number among those that did not fail."""
        return next(self._select("WHERE error IS NULL ORDER BY number DESC LIMIT 1"), None)

    def outcomes(self) -> Iterator[Outcome]:
        """All that is stored, in order."""
        return self._select("ORDER BY number")

    def _note(self, inputs: Inputs) -> None:
        query = self._database.execute
        for name, digest in inputs.items():
            query("INSERT OR IGNORE INTO inputs VALUES (?, ?)", (name, digest))
            if query("SELECT digest FROM inputs WHERE name = ?", (name,)).fetchone() != (digest,):
                raise BadInput(
                    f"{name} is not as it was for the runs that {self.folder} already holds; "
                    "put it back, or choose another output folder"
                )

    def _select(self, which: str) -> Iterator[Outcome]:
        for number, error, *texts in self._database.execute(f"SELECT * FROM runs {which}"):
            extras, recorded, metrics = map(json.loads, texts)
            yield Outcome(number, metrics, error, extras, recorded)

    def _write_trace(self, outcome: Outcome) -> None:
        final = self.folder / "traces" / f"run-{outcome.number}"
        draft = final.with_name(f".{final.name}.draft")
        for leftover in (draft, final):
            shutil.rmtree(leftover, ignore_errors=True)
        for name, data in outcome.files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        draft.rename(final)


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """The folder's store, for this process alone."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file; the output must be a folder")
    if not (folder / FILE).exists():
        for name in (*_OUTPUTS, "run.json"):
            if (folder / name).exists():
                raise BadInput(
                    f"{folder} already holds {name}, which is not this study's; "
                    "choose another output folder"
                )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot write the study to {folder}: {error}") from None
    try:
        with closing(sqlite3.connect(folder / FILE, timeout=0)) as database:
            database.executescript(_SET_UP)
            yield Store(folder, database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise BadInput(f"another command is running a study in {folder}") from None
        raise BadInput(f"{folder / FILE} cannot be used: {error}") from None
