"""Named readings of a paper, each a set of defaults for a model's settings."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field


def by_reading(defaults: Mapping[str, Any], **rules: Any) -> Any:
    """A setting whose default depends on the model's `reading`, which is declared before it."""
    return Field(
        default_factory=lambda settings: defaults[settings["reading"]],
        json_schema_extra={"by_reading": dict(defaults)},
        **rules,
    )
