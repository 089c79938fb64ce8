"""The rules of time: when a message arrives, and in what order.

What is sent in one round arrives in the next. A message that the network delays sets out again as
its later step opens, in round 0. Within a round, mail is ordered by its senders, and each sender's
by the order of sending.

`departure` and `arrival` take whole numbers, or NumPy arrays of them.
"""

from hashlib import blake2b
from typing import Any, Protocol


class Sent(Protocol):
    """A message, or its row in a trace."""

    @property
    def id(self) -> str: ...
    @property
    def step(self) -> int: ...
    @property
    def round(self) -> int: ...


#: `arrival`, for a row of the table `messages`.
ARRIVAL_STEP_SQL = "(step + delay)"
ARRIVAL_SQL = f"({ARRIVAL_STEP_SQL}, round * (delay = 0)::INTEGER + 1)"


def departure(step: Any, round: Any, delay: Any) -> tuple[Any, Any]:
    """The step and round in which a message that was sent then, with that delay, sets out."""
    return step + delay, round * (delay == 0)


def arrival(step: Any, round: Any, delay: Any) -> tuple[Any, Any]:
    """The step and round in which it reaches its receiver."""
    step, round = departure(step, round, delay)
    return step, round + 1


def sending_order(message: Sent) -> tuple[int, int, int, str]:
    """A key that puts each sender's messages in the order of sending, which delays change."""
    return message.step, message.round, len(message.id), message.id


def shuffled_place(seed: int, step: int, round: int, sender: str) -> int:
    """Where a sender's mail comes in the round of its arrival, under the order `shuffled`."""
    return int.from_bytes(blake2b(f"{seed} {step} {round} {sender}".encode()).digest()[:8]) >> 1
