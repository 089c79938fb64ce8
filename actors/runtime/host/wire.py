"""Messages between hosts. A parcel is one round's mail from one host to another."""

import marshal
import pickle
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from operator import attrgetter
from typing import Any

from msgspec.structs import astuple

from ....errors import RunFailed
from ....protocol.content import Content, from_json, to_json
from ....protocol.message import FIELDS, Message
from ....protocol.table import from_definition
from ..agent.commons import Bulletin
from ..classes import descendants

#: The receiving host and its parcel. None stands for mail that stayed where it was sent.
Parcel = tuple[int, bytes | None]

#: How a parcel that holds a bulletin begins, as one that holds mail never does.
BULLETIN = b"\x80"
#: Mail travels as one flat list of its fields. The protocol's comes right after the content's.
_WIDTH, _CONTENT = len(FIELDS), FIELDS.index("content")


def pack_bulletin(bulletin: Bulletin) -> bytes:
    """A bulletin as a parcel."""
    return pickle.dumps(bulletin)


def unpack_bulletin(parcel: bytes) -> Bulletin:
    """The bulletin in a parcel from another of this run's hosts."""
    bulletin: Bulletin = pickle.loads(parcel)
    return bulletin


def unimportable_contents() -> list[type[Content]]:
    """Content classes of scripts, notebooks and functions, which hosts must be sent."""
    return [kind for kind in dict.fromkeys(descendants(Content)) if not _importable(kind)]


def _importable(kind: type) -> bool:
    try:
        found = attrgetter(kind.__qualname__)(sys.modules[kind.__module__])
    except (AttributeError, KeyError):
        return False
    return found is kind and kind.__module__ != "__main__"


class Wire:
    """Packs and unpacks one host's parcels. `shipped` classes travel as their place in it."""

    def __init__(self, host: int, shipped: Sequence[type[Content]]) -> None:
        self.host = host
        #: The names whose mail this host takes.
        self.here: set[str] = set()
        #: How many messages have left for other hosts, counting each receiver.
        self.crossed = 0
        self.keys: dict[type, int | str] = {kind: n for n, kind in enumerate(shipped)}
        self.kinds: dict[int | str, type[Content]] = dict(enumerate(shipped))

    def split(
        self, mail: list[Message[Any]], homes: Mapping[str, int]
    ) -> tuple[list[Message[Any]], list[Parcel]]:
        """The mail that stays on this host, and a parcel for each other host that has any."""
        by_host: dict[int, list[Message[Any]]] = {}
        kept, own, all_here = [], self.host, self.here.issuperset
        for message in mail:
            receivers = message.receivers
            if all_here(receivers):
                kept.append(message)
            elif len(receivers) == 1:
                by_host.setdefault(homes[receivers[0]], []).append(message)
                self.crossed += 1
            else:
                hosts = list(map(homes.__getitem__, receivers))
                self.crossed += len(hosts) - hosts.count(own)
                for host in set(hosts):
                    (kept if host == own else by_host.setdefault(host, [])).append(message)
        parcels: list[Parcel] = []
        packed, parcel = None, b""
        for host, messages in by_host.items():
            # A broadcast is the same mail for many hosts, and is encoded once.
            if messages != packed:
                packed, parcel = messages, self._pack(messages)
            parcels.append((host, parcel))
        return kept, parcels

    def unpack(self, parcel: bytes) -> list[Message[Any]]:
        """The messages in a parcel from another of this run's hosts."""
        keys, cells = marshal.loads(parcel)
        kinds, place = self.kinds, _CONTENT
        for key in keys:
            if key is not None:
                cells[place] = from_json(kinds.get(key) or self._import(key), cells[place])
            if table := cells[place + 1]:
                cells[place + 1] = from_definition(table)
            place += _WIDTH
        return list(map(Message, *[iter(cells)] * _WIDTH))

    def _pack(self, mail: list[Message[Any]]) -> bytes:
        keys: list[int | str | None] = []
        cells: list[Any] = []
        for message in mail:
            cells += astuple(message)
            key = None
            if (content := message.content) is not None:
                cells[_CONTENT - _WIDTH] = to_json(content)
                if (key := self.keys.get(type(content))) is None:
                    key = self._name(type(content))
            if message.protocol is not None:  # marshal writes a repeated string once
                cells[_CONTENT - _WIDTH + 1] = message.protocol.definition
            keys.append(key)
        return marshal.dumps((keys, cells))

    def _name(self, kind: type) -> str:
        if not _importable(kind):
            raise RunFailed(
                f"{kind.__qualname__} was defined during the run, so other hosts do not have it; "
                "define content classes at the top of a module"
            )
        self.keys[kind] = key = f"{kind.__module__}:{kind.__qualname__}"
        return key

    def _import(self, key: str) -> type[Content]:
        module, _, name = key.partition(":")
        self.kinds[key] = attrgetter(name)(import_module(module))
        return self.kinds[key]
