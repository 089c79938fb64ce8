"""Telling the settings that say how a run is operated from those that say what the model is."""

from collections.abc import Mapping
from typing import Any

#: The fields of the runtime's `Operation`, for readers of a run folder, who cannot import it.
OPERATION_SETTINGS = frozenset(
    {"handler_timeout", "checkpoints", "checkpoint_seconds", "max_recoveries", "check_slips"}
)


def without_operation(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the settings that cannot change a history.

    Args:
        settings: A model's settings by name, as a run's record holds them.

    Returns:
        Those that two runs must share to be runs of the same thing.
    """
    return {name: value for name, value in settings.items() if name not in OPERATION_SETTINGS}
