"""An agent for a `ZooWorld`."""

from typing import Any

from .. import Agent, Message, on
from .world import Action, Percept


class ZooAgent(Agent):
    """Acts by its `policy` in every step of an episode. It may hold conversations too."""

    def policy(self, percept: Percept) -> Any:
        """A value from this agent's action space, or None to call `choose` later in the step.

        Args:
            percept: What the agent sees as the step opens.
        """
        raise NotImplementedError(f"{type(self).__name__} has no policy()")

    def episode_ended(self, percept: Percept) -> None:
        """Takes the last observation and reward of an episode.

        Args:
            percept: The episode's last.
        """

    def choose(self, action: Any) -> None:
        """Act with a value from the action space. Of several in a step, the last counts.

        Args:
            action: The value.
        """
        self.act(Action.of(action))

    @on("inform")
    def perceive(self, news: Message[Percept]) -> None:
        """Pass each percept to `policy`, or to `episode_ended` if it is an episode's last.

        Args:
            news: The world's message.
        """
        if news.content.over:
            self.episode_ended(news.content)
        elif (action := self.policy(news.content)) is not None:
            self.choose(action)
