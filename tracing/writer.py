"""Streaming a run into its folder. Only the driver writes, and every file appears whole."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from ..errors import BadInput
from .batch import Batch, json_logger
from .calls import CALLS_LOG, CALLS_TABLE
from .digest import Digest
from .files import parquet_bytes, write_bytes, write_json, write_parquet
from .folder import LEARNT_FILES, Run, load
from .learnt import LearntRow
from .parts.chunks import Chunk, Job, jobs_for
from .parts.encoding import encode
from .parts.merging import Part, merge
from .schema import LEARNT, STREAMED

#: As a pattern, the files of `checkpoints/` that are a run's. Any others there are the user's.
CHECKPOINT_FILES = f"checkpoints/{'[0-9]' * 12}.checkpoint"

_LOCK = ".lock"
_WHOLE_FILES = ("run.json", CALLS_TABLE, *(f"{name}.parquet" for name in LEARNT_FILES))
_OWN_NAMES = (*_WHOLE_FILES, "log.jsonl", CALLS_LOG, *STREAMED, _LOCK, CHECKPOINT_FILES)
#: What a writer that was killed may have left half written.
_DRAFTS = (
    *(f".{name}.draft" for name in _WHOLE_FILES),
    *(f"{name}/.{'[0-9]' * 6}.parquet.draft" for name in STREAMED),
    CHECKPOINT_FILES.replace("/", "/.") + ".draft",
)
#: Long enough for `is_being_written`, in another process, to let go of the lock.
_LOCK_SECONDS = 0.25
_DRIVERS = '{"agent": "clock",'


def check_free(folder: Path) -> None:
    """Refuse a folder in which a run would overwrite something."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file; the output must be a folder")
    for name in _OWN_NAMES:
        for path in folder.glob(name):
            found = path.relative_to(folder)
            holds = "a run" if name == "run.json" else f"{found}, which a run would overwrite"
            raise BadInput(f"{folder} already holds {holds}; choose another output folder")
    if (folder / "checkpoints").is_file():
        raise BadInput(f"{folder} holds a file named checkpoints; choose another output folder")


def is_being_written(folder: Path) -> bool:
    """Whether a live process holds the folder."""
    if not (folder / _LOCK).exists():
        return False
    try:
        with FileLock(folder / _LOCK, blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # the folder is not ours to write in, so only its record can tell
        return load(folder).status == "running"


class Mark(NamedTuple):
    """How far a folder had been written when a checkpoint was taken."""

    parts: int
    files: int
    digest: str | None
    log_bytes: int


class Verified(NamedTuple):
    """A mark up to which the folder is whole, with the number and digest of its messages."""

    mark: Mark
    rows: int
    digest: Digest


class Writer:
    """Takes the parts that hosts make, and keeps `run` and its folder up to date under a lock."""

    def __init__(self, run: Run, folder: Path, tracing: bool, new: bool = True) -> None:
        self.run = run
        self.folder = folder
        self._tracing = tracing
        self._log = folder / "log.jsonl"
        self._lock = FileLock(folder / _LOCK, thread_local=False)
        self._lines: list[str] = []
        #: False once a write has failed partway, after which only the record is written.
        self._intact = True
        self._began = self._written = monotonic()
        self._begin_at(0, 0, Digest())
        try:
            if new:
                check_free(folder)
                folder.mkdir(parents=True, exist_ok=True)
                self._log.touch(exist_ok=False)  # of two runs that race, one fails here
            self._lock.acquire(timeout=_LOCK_SECONDS)
            if new:
                self._write_empty_parts()
                self.commit()
        except Timeout:
            raise BadInput(f"the run in {folder} is still going") from None
        except OSError as error:
            raise BadInput(f"cannot write the run to {folder}: {error}") from None

    def unlock(self) -> None:
        """Let another process take the folder over."""
        with suppress(OSError):  # Windows cannot remove an open file
            Path(self._lock.lock_file).unlink()
        self._lock.release()

    def mark(self) -> Mark:
        """Commit, and say how far that is."""
        self.commit()
        files = len(self._parts(0, self._part))
        return Mark(self._part, files, self.run.digest, self._log.stat().st_size)

    def verify(self, mark: Mark) -> Verified | None:
        """Read the folder up to a mark, and change nothing. None if a part is damaged or gone."""
        kept, digest, rows = self._parts(0, mark.parts), Digest(), 0
        for path in kept:
            data = path.read_bytes()  # a file that cannot be read just now is not damaged
            try:
                file = pq.ParquetFile(pa.BufferReader(data))
                for table in map(file.read_row_group, range(file.num_row_groups)):
                    if path.parent.name == "messages":
                        digest.add(table)
                        rows += len(table)
            except (OSError, pa.ArrowInvalid):
                return None
        if len(kept) != mark.files or mark.digest not in (None, digest.hex()):
            return None
        return Verified(mark, rows, digest)

    def rewind(self, to: Verified | None) -> None:
        """Cut the folder back to a verified mark, or to nothing."""
        mark, rows, digest = to or (Mark(0, 0, None, 0), 0, Digest())
        drafts = [path for pattern in _DRAFTS for path in self.folder.glob(pattern)]
        for path in [*self._parts(mark.parts, inf), *drafts][::-1]:
            path.unlink()
        (self.folder / "learnt.parquet").unlink(missing_ok=True)
        with self._log.open("a+b") as log:
            log.seek(min(mark.log_bytes, log.tell()))
            end, undone = log.tell(), log.read().decode(errors="replace").split("\n")[:-1]
            log.truncate(end)
        # What agents logged will be logged again; what befell the run will not.
        self._lines = [line for line in (*undone, *self._lines) if line.startswith(_DRIVERS)]
        self._begin_at(mark.parts, rows, digest)
        if not mark.parts:
            self._write_empty_parts()

    def log(self, level: str, event: str, **details: Any) -> None:
        """Add a record of the driver's own to the log."""
        logger = json_logger(self._lines, agent="clock", step=self.run.steps, conversation=None)
        getattr(logger, level)(event, **details)

    def note(self, lines: Iterable[str], protocols: Mapping[str, Any]) -> None:
        """Take a host's lines for the log, and the protocols that it has used."""
        self._lines += lines
        if protocols.keys() - self.run.protocols.keys():
            self.run.protocols.update(protocols)
            self._write_record()  # before any part that needs the table to be checked

    def add(self, batches: Sequence[Batch]) -> None:
        """Make a part of some batches here, and store it."""
        chunks = [chunk for batch in batches for chunk in encode(batch)]
        for batch in batches:
            self.note(batch.log, batch.protocols)
        self.store(map(merge, self.jobs(chunks, 1, None)))

    def jobs(self, chunks: Sequence[Chunk], hosts: int, cut: tuple[int, int] | None) -> list[Job]:
        """The making of the next parts, shared among so many hosts."""
        return jobs_for(chunks, hosts, self._rows, self._digest.size if self._digest else 0, cut)

    def store(self, parts: Iterable[Part]) -> None:
        """Write the parts that `jobs` asked for, in order."""
        for part in parts:
            if not self._intact:
                return
            self._intact = False
            for name, data in part.files.items():
                (self.folder / name).mkdir(exist_ok=True)
                write_bytes(self.folder / name / f"{self._part:06}.parquet", data)
            self._part += 1
            self._rows += part.rows
            if self._digest is not None:
                part.add_to(self._digest)
            self._intact = True

    @property
    def is_due(self) -> bool:
        """Whether it is time to write: often at first, for those who follow the run."""
        pause = min(60.0, max(1.0, (self._written - self._began) / 20))
        return monotonic() - self._written > pause

    def learnt(self, name: str, rows: Sequence[LearntRow]) -> None:
        """Store learnt tables, if there are any."""
        if rows:
            table = pa.table(list(zip(*rows, strict=True)), schema=LEARNT)
            write_parquet(self.folder / f"{name}.parquet", table)

    def commit(self) -> None:
        """Write the log's new lines, and then the record that describes the folder."""
        try:
            if self._intact:
                self._intact = False
                self._write_log()
                self._intact = True
        finally:  # on a full disk, the record may still be able to say so
            self._write_record()
        self._written = monotonic()

    def _write_record(self) -> None:
        write_json(self.folder / "run.json", self.run.model_dump(mode="json"))

    def _write_log(self) -> None:
        with self._log.open("a", encoding="utf-8") as log:
            log.writelines(line + "\n" for line in self._lines)
        self._lines.clear()
        if self._digest is not None:
            self.run.digest = self._digest.hex()

    def _begin_at(self, part: int, rows: int, digest: Digest) -> None:
        self._part, self._rows = part, rows
        self._digest = digest if self._tracing else None
        self._intact = True

    def _write_empty_parts(self) -> None:
        """So that other tools can open a table at any time."""
        names = STREAMED if self._tracing else ["metrics"]
        self.store([Part({name: parquet_bytes(STREAMED[name], ()) for name in names}, 0, [])])

    def _parts(self, first: int, end: float) -> list[Path]:
        paths = (path for name in STREAMED for path in self.run.parts(name))
        return [path for path in paths if path.stem.isdecimal() and first <= int(path.stem) < end]
