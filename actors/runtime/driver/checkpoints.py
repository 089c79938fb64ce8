"""Checkpoints: a line of JSON, and then a pickle of everyone's state between two steps.

Loading one runs whatever it holds, so only a run's own driver and `resume` do.
"""

import hashlib
import json
import os
import pickle
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ....tracing.files import replacing
from ....tracing.folder import Run
from ....tracing.operation import without_operation
from ..calls.desk import SavedCalls
from ..failures import Unsaveable
from ..host.saving import SavedAgent
from ..secrecy import holds_secret
from .membership import Membership

if TYPE_CHECKING:
    from ....tracing.writer import Mark

FORMAT = 1
_KEPT = 2


class Checkpoint(NamedTuple):
    """All that a run needs to go on."""

    #: The fields of the run's record that grow as it goes.
    progress: dict[str, Any]
    mark: "Mark"
    members: Membership
    #: Each host's participants, as `saving.save` gave them.
    hosts: list[bytes]
    #: How many messages from outside it has already, or is waiting to send.
    outside: int
    calls: SavedCalls | None


#: A checkpoint, and the participants in it.
Loaded = tuple[Checkpoint, list[SavedAgent]]


class Checkpoints:
    """A run folder's `checkpoints/`. They fit only a run of the same code, seed and settings.

    The folder may hold a user's files too. Only those named as `save` names them are touched.
    """

    def __init__(self, run_folder: Path, run: Run) -> None:
        self.folder = run_folder / "checkpoints"
        self._owns_folder = not self.folder.exists() or bool(self._paths())
        settings = without_operation(run.settings)
        origin = json.dumps([run.versions["code"], run.seed, settings], sort_keys=True)
        self._origin = hashlib.sha256(origin.encode()).hexdigest()[:16]

    def save(self, checkpoint: Checkpoint, secrets: set[str]) -> None:
        """Write one, whole or not at all, and drop all but the last two."""
        import cloudpickle

        try:
            payload = cloudpickle.dumps(checkpoint)
        except Exception as error:
            raise Unsaveable(f"an agent that is yet to join cannot be pickled ({error})") from None
        if holds_secret(payload, secrets):
            raise Unsaveable("an agent or a call holds a secret, which is never stored")
        self.folder.mkdir(exist_ok=True)
        path = self.folder / f"{checkpoint.progress['steps']:012}.checkpoint"
        with replacing(path) as draft, draft.open("wb") as file:
            file.write(self._header(payload) + b"\n")
            file.write(payload)
            file.flush()
            os.fsync(file.fileno())
        for old in self._paths()[_KEPT:]:
            old.unlink()

    def newest_first(self) -> Iterator[tuple[Path, Loaded | Exception | None]]:
        """Each file with what it holds, or the error in loading that, or None if it is damaged."""
        for path in self._paths():
            yield path, self._load(path)

    def clear(self) -> None:
        """Remove them all: a finished run has no use for them."""
        with suppress(OSError):
            for path in self._paths():
                path.unlink()
            if self._owns_folder:
                self.folder.rmdir()  # which fails if anything else is in it

    def _load(self, path: Path) -> Loaded | Exception | None:
        header, _, payload = path.read_bytes().partition(b"\n")
        if header != self._header(payload):
            return None
        try:
            checkpoint = pickle.loads(payload)
            return checkpoint, [each for host in checkpoint.hosts for each in pickle.loads(host)]
        except Exception as error:  # a model's own objects may fail to load in any way
            return error

    def _header(self, payload: bytes) -> bytes:
        checksum = hashlib.sha256(payload).hexdigest()
        return json.dumps({"format": FORMAT, "run": self._origin, "sha256": checksum}).encode()

    def _paths(self) -> list[Path]:
        from ....tracing.writer import CHECKPOINT_FILES

        return sorted(self.folder.parent.glob(CHECKPOINT_FILES), reverse=True)
