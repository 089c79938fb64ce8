"""The settings that say how a run is operated. None of them changes its history."""

from pydantic import BaseModel, Field


class Operation(BaseModel):
    """Timeouts, checkpoints and recoveries. Every model has these settings."""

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
