"""What agents and the task world say to each other."""

from ...protocol.content import Content


class Found(Content):
    """You stand on a cooperative task that nobody owns. Answer with Take or Decline."""

    at: tuple[int, int]
    reward: float
    helpers: int
    #: Your reward as this step began, and what a specific task pays.
    total: float
    specific_reward: float


class Sight(Content):
    """Your state, told in a step with a call to the callers and the free. The free may ask too."""

    at: tuple[int, int]
    goal: tuple[int, int]
    total: float
    specific_reward: float


class Arrived(Content):
    """You have reached the task that you are helping with."""


class Settled(Content):
    """Your contract has fallen due, and everyone in it is free."""

    #: False if a helper was missing, so that the task stays and nothing is paid.
    finished: bool
    kept: float
    helpers_paid: bool
    total: float
    specific_reward: float


class Take(Content):
    """Own the task just found, and stand still. The call for bids comes after the set-up."""

    set_up: int
    success: float


class Decline(Content):
    """Leave the task just found."""


class Hire(Content):
    """Make a contract for the owned task, which settles in step `due`, or once all are there."""

    due: int
    pay: tuple[tuple[str, float], ...]


class Abandon(Content):
    """Give up the owned task, and move on."""


class Help(Content):
    """Go to this agent's task, and wait there."""

    leader: str


class Resume(Content):
    """Stop helping, and go back to your own tasks."""
