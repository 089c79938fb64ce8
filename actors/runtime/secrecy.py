"""Keeping the values of pydantic's secret types out of all that is stored or shown."""

import json
from collections.abc import Iterable
from typing import Any

from pydantic import Secret, SecretBytes, SecretStr

SECRET_TYPES = (Secret, SecretStr, SecretBytes)
#: What is stored in a secret's place, and so what a secret read back from a record holds.
MASK = "**********"
#: A shorter one, such as a local server's "none", turns up in data by chance.
_TELLING = 8


def blank(kind: Any) -> Any:
    """A secret of some class that holds only the mask."""
    return kind(MASK.encode() if issubclass(kind, SecretBytes) else MASK)


def text_of(secret: Any) -> str:
    """What a secret holds, as text."""
    value = secret.get_secret_value()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def scrubbed(text: str, secrets: Iterable[str], *, data: bool = False) -> str:
    """Text with the mask in place of each secret. In `data`, which is JSON, short ones stay."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= (_TELLING if data else 1):
            for form in (json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1], secret):
                text = text.replace(form, MASK)
    return text


def holds_secret(pickled: bytes, secrets: Iterable[str]) -> bool:
    """Whether a pickle has a secret in it, or the bare value of one of these."""
    bare = (secret.encode() for secret in secrets if len(secret) >= _TELLING and secret != MASK)
    # Every one of pydantic's secrets keeps its value in an attribute of this name.
    return any(mark in pickled for mark in (b"\x8c\r_secret_value", *bare))
