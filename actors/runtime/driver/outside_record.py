"""Messages that were sent from outside, as a run's record holds them."""

from typing import Any

from ....errors import BadInput
from ....protocol.content import Content, from_json, to_json
from ....protocol.table import from_definition
from ..classes import classes_named
from ..host.outside import Outside


def as_record(message: Outside) -> dict[str, Any]:
    """Plain data."""
    content, protocol = message.content, message.protocol
    return message._asdict() | {
        "receivers": list(message.receivers),
        "content": None if content is None else to_json(content).decode(),
        "content_class": None
        if content is None
        else [type(content).__module__, type(content).__name__],
        "protocol": protocol and protocol.definition,
    }


def from_record(record: dict[str, Any]) -> Outside:
    """The message again. The model's classes must be loaded."""
    fields = {name: record[name] for name in Outside._fields}
    fields["receivers"] = tuple(record["receivers"])
    fields["protocol"] = record["protocol"] and from_definition(record["protocol"])
    if record["content_class"]:
        module, name = record["content_class"]
        kinds = classes_named(name, Content, [module])
        if not kinds:
            raise BadInput(f"a {name} was sent from outside, and the model has no such content")
        fields["content"] = from_json(kinds[0], record["content"])
    return Outside(**fields)
