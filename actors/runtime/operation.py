"""The settings that say how a run is operated. None of them changes its history."""

from pydantic import BaseModel, Field


class Operation(BaseModel):
    """Timeouts, checkpoints, recoveries and checks. Every model has these settings.

    They are no part of what the model is, so a resume may change them, and `diff` and studies
    pass over them.
    """

    handler_timeout: float = Field(
        600.0,
        gt=0,
        description="Fail the run if one handler takes this many seconds. It is named at a tenth.",
    )
    checkpoints: bool = Field(True, description="Save the state between steps, to recover from.")
    checkpoint_seconds: float | None = Field(
        None,
        ge=0,
        description="The time between checkpoints. By default 3 s, or 30 times what one costs.",
    )
    max_recoveries: int = Field(
        20, ge=0, description="Fail the run if its actors are lost more often than this."
    )
    check_slips: bool = Field(
        True,
        description="Fail the run if the model draws from a global generator, changes a global or "
        "a class attribute, or gives one participant another.",
    )
