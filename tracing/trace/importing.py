"""`import`: FIPA ACL text, such as the message list of JADE's Sniffer, as a run folder."""

import json
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...errors import BadInput, unknown
from ...protocol import fipa
from ...protocol.acl import AclError, AclMessage, Console, write_message
from ...protocol.ends import INITIATOR
from ...protocol.table import from_definition
from ..batch import Batch
from ..files import write_parquet
from ..folder import Run
from ..query import ACL, ACL_FILE, IMPORTED, STAND_INS
from ..writer import Writer, check_free
from .acl_text import AGAIN, CONTENT_TYPE, FATE, PERFORMATIVE
from .matching import Belonging, Matcher
from .selecting import FATES
from .wording import parsed

File = str | PathLike[str]

MAX_FILE_BYTES = 256_000_000
#: Each receiver's row repeats the message, so this bounds its size times their number.
MAX_MESSAGE_BYTES = 64_000_000
#: The name of a sender or receiver that a message leaves out.
UNKNOWN = "(unknown)"

_BATCH_BYTES = 16_000_000
_JAVA_SERIALISATION = b"\xac\xed\x00\x05"
#: JADE never answers a subscription's cancel.
_JADE_CANCELS = [(state, INITIATOR, "cancel", "cancelled") for state in ("asked", "subscribed")]
_JADE_SUBSCRIBE = json.loads(fipa.SUBSCRIBE.definition)
_JADE_SUBSCRIBE["moves"] += _JADE_CANCELS
_TABLES = {
    table.name: table for table in (*fipa.PROTOCOLS, from_definition(json.dumps(_JADE_SUBSCRIBE)))
}


def import_(
    files: File | Iterable[File],
    out: File,
    *,
    encoding: str = "utf-8",
    protocol: str | Iterable[str] | None = None,
) -> Run:
    """Read logs of ACL messages into a new run folder.

    The text has no times, so each message has a step of its own. Lines that are no part of a
    message are skipped, and counted in the run's `counts["skipped"]`.

    Args:
        files: One file, or several in their order.
        out: The folder to make.
        encoding: That of the files.
        protocol: The name of a FIPA protocol, or several. A conversation that names none, and
            opens as one of these does, is taken to follow it.

    Returns:
        The run.

    Raises:
        BadInput: If a file or a message cannot be read. Nothing is then written.
    """
    assumed = [protocol] if isinstance(protocol, str) else list(protocol or ())
    for name in assumed:
        if name not in _TABLES:
            raise BadInput(unknown("protocol", name, _TABLES))
    paths = [Path(file) for file in ([files] if isinstance(files, str | PathLike) else files)]
    if not paths:
        raise BadInput("name at least one file to import")
    folder = Path(out)
    check_free(folder)
    if (folder / ACL_FILE).exists():
        raise BadInput(f"{folder} already holds {ACL_FILE}; choose another output folder")
    log = _Log(assumed)
    for path in paths:
        try:
            log.add_file(_messages_in(path, encoding))
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
    run = Run(
        folder=folder,
        model=IMPORTED,
        settings={"files": [path.name for path in paths]}
        | ({"protocol": assumed} if assumed else {}),
        seed=0,
        placement=IMPORTED,
        versions={"comity": version("comity")},
    )
    writer = Writer(run, folder, tracing=True)
    try:
        for batch in log.batches:
            writer.add([batch])
        write_parquet(folder / ACL_FILE, pa.table(log.originals, schema=ACL))
        if log.stand_ins:
            columns = list(zip(*log.stand_ins, strict=True))
            write_parquet(folder / "stand_ins.parquet", pa.table(columns, schema=STAND_INS))
        run.steps, run.messages = log.steps, log.counts.pop("sent")
        run.counts, run.status = dict(log.counts), "finished"
        writer.commit()
    finally:
        writer.unlock()
    return run


def _messages_in(path: Path, encoding: str) -> Console:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1) if path.stat().st_size <= MAX_FILE_BYTES else None
    except OSError as error:
        raise BadInput(f"cannot be read: {error.strerror}") from None
    if data is None or len(data) > MAX_FILE_BYTES:
        raise BadInput(f"is larger than {MAX_FILE_BYTES // 10**6} MB; split it between messages")
    if data.startswith(_JAVA_SERIALISATION):
        raise BadInput(
            "is a Sniffer snapshot, which is Java serialisation and is not read; "
            "save the Sniffer's message list instead"
        )
    try:
        text = data.decode(encoding)
        text.encode()
    except LookupError:
        raise BadInput(f"there is no encoding {encoding!r}; try cp1252 or utf-16") from None
    except UnicodeError as error:
        before = data[: getattr(error, "start", 0)].decode(encoding, "replace")
        cause = f"this is not {encoding} text; name its encoding, as in --encoding cp1252 or utf-16"
        raise AclError(before, len(before), cause) from None
    return Console(text.removeprefix("\ufeff"))


class _Log:
    """The messages read so far, as batches for the writer."""

    def __init__(self, assumed: list[str]) -> None:
        self.batches: list[Batch] = []
        self.originals: dict[str, list[str | None]] = {name: [] for name in ACL.names}
        self.counts: Counter[str] = Counter()
        self.steps = 0
        self.stand_ins: list[tuple[str, str, str | None, str | None, int]] = []
        self._matcher = Matcher(_TABLES, assumed)
        self._batch_of: dict[str, Batch] = {}
        self._left: set[str] = set()
        #: How many messages each agent has sent, and its place in the order of first appearance.
        self._sent: Counter[str] = Counter()
        self._ranks: dict[str, int] = {}
        self._columns: dict[str, Any] = {}
        self._bytes = _BATCH_BYTES

    def add_file(self, messages: Console) -> None:
        # The Sniffer lists a message to N receivers N times.
        repeats: Counter[str] = Counter()
        number = 0
        for number, message in enumerate(messages, 1):
            marked_as_new = message.user.pop(AGAIN, None)
            text = write_message(message)
            receivers = list(dict.fromkeys(agent.name for agent in message.receiver)) or [UNKNOWN]
            size = _row_size(message) * len(receivers)
            if size > MAX_MESSAGE_BYTES:
                limit = f"{MAX_MESSAGE_BYTES // 10**6} MB"
                raise BadInput(f"message {number:,}, counted for each receiver, is over {limit}")
            if repeats[text] and not marked_as_new:
                repeats[text] -= 1
                self.counts["repeats"] += 1
                continue
            if len(receivers) > 1:
                repeats[text] = len(receivers) - 1
            if self._bytes + size > _BATCH_BYTES:
                self._columns, self._bytes = defaultdict(list), 0
                self.batches.append(Batch(self._columns))
            self._bytes += size
            self._add(message, receivers, text)
        if not number:
            raise BadInput("holds no messages")
        if messages.skipped:
            self.counts["skipped"] += messages.skipped

    def _add(self, message: AclMessage, receivers: list[str], text: str) -> None:
        batch, sender = self.batches[-1], message.sender.name if message.sender else UNKNOWN
        for name in (sender, *receivers):
            if name not in self._ranks:
                self._ranks[name] = len(self._ranks)
                self._event(name, "join")
        self._sent[sender] += 1
        id = f"{sender}:{self._sent[sender]}"
        place = self._matcher.place(id, sender, receivers, message)
        if place.protocol in _TABLES and place.protocol not in batch.protocols:
            batch.protocols[place.protocol] = json.loads(_TABLES[place.protocol].definition)
        content, kind = message.content, "text"
        if isinstance(content, bytes):
            content, kind = b64encode(content).decode(), "base64"
        elif _is_comitys_notice(sender, message):
            kind = "Departed"
            if sender not in self._left:
                self._left.add(sender)
                self._event(sender, "leave")
        verb = message.performative
        row = {
            "id": id,
            "step": self.steps,
            "sender": sender,
            "receivers": receivers,
            "performative": message.user.get(PERFORMATIVE, verb) if verb == "inform" else verb,
            "protocol": place.protocol,
            "conversation": place.conversation,
            "in_reply_to": place.answered,
            "cause": place.cause,
            "content_type": None if content is None else kind,
            "content": None if content is None else json.dumps(content, ensure_ascii=False),
            "reply_by": None,
            "round": 0,
            "delay": 0,
            "copy": 0,
        }
        for name, value in row.items():
            self._columns[name].append(value)
        for name, column in self.originals.items():
            column.append(
                id if name == "id" else text if name == "text" else getattr(message, name)
            )
        self._batch_of[id] = batch
        if (fate := message.user.get(FATE, "delivered")) != "delivered" and fate in FATES:
            for name in receivers:
                self._befall(id, name, fate)
        self._note_stand_ins(id, sender, place)
        self.counts["sent"] += len(receivers)
        self.steps += 1

    def _note_stand_ins(self, id: str, sender: str, place: Belonging) -> None:
        if place.undelivered:
            self._befall(*place.undelivered, "dead-letter")
        for name, ends in place.ends.items():
            if ends != (sender, name):
                as_sender, as_receiver = ends or (None, None)
                notice = int(place.undelivered is not None)
                self.stand_ins.append((id, name, as_sender, as_receiver, notice))

    def _befall(self, id: str, receiver: str, fate: str) -> None:
        fates, key = self._batch_of[id].fates, f"{id}\n{receiver}\n0"
        if key not in fates:
            fates[key] = (fate, None)
            self.counts[fate] += 1

    def _event(self, agent: str, kind: str) -> None:
        row = (self._ranks[agent], self.steps, 0, agent, kind, None, None, None)
        self.batches[-1].rows["events"].append(row)


def _is_comitys_notice(sender: str, message: AclMessage) -> bool:
    """Whether it is an exported run's word that its sender had left."""
    marked = (message.performative, message.user.get(CONTENT_TYPE)) == ("failure", "Departed")
    return marked and parsed(str(message.content)) == {"agent": sender}


def _row_size(message: AclMessage) -> int:
    """About how many bytes each receiver's row takes. A sender's name is in several ids."""
    sender = message.sender.name if message.sender else ""
    return 100 + len(message.content or "") + len(message.protocol or "") + 5 * len(sender)
