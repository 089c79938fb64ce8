"""What the individual layers of all the learners have in common."""

from collections.abc import Callable
from math import exp, isfinite
from typing import Any

from ... import Agent, Answers, Content, Conversation, Message, on
from ...environment.episodic import Observed
from ...learning.cvi import decides_alone, log_ratio
from ...learning.options import Option
from ...learning.q_learning import epsilon_greedy
from .reports import COLLECTIVE, Charter, Poll


class Player(Agent):
    """Plays an episodic world, and may ask the collective layer, over a network that can fail."""

    #: The observation that it goes by.
    seen: Observed

    def __init__(self, charter: Charter) -> None:
        self.charter = charter
        #: The steps of `seen`, and of the newest news, which may not yet show its last action.
        self.episode = self.seen_in = self.told_in = -1
        #: The step by which its last action will have been carried out, and the rewards meanwhile.
        self.done_by, self.meanwhile = -1, 0.0
        #: The request that it is waiting on.
        self.asking: Conversation | None = None
        self.epsilon = 0.0
        self.alone = self.asked = self.unanswered = 0

    def take_step(self, before: Observed | None, steps: int) -> None:
        """Deal with `seen`, which came so many steps after `before`: None in a new episode."""
        raise NotImplementedError

    def answer_poll(self, poll: Message[Poll]) -> None:
        """Reply to the collective's request for a report."""
        raise NotImplementedError

    def results(self) -> dict[str, int]:
        return {"alone": self.alone, "asked": self.asked, "unanswered": self.unanswered}

    @property
    def learning(self) -> bool:
        """False in the last, greedy episode."""
        return self.episode < self.charter.episodes

    @on("inform")
    def take_news(self, news: Message[Observed]) -> None:
        if news.step <= self.told_in:  # overtaken, or a copy
            return
        seen, self.told_in = news.content, news.step
        before = self.seen if seen.episode == self.episode else None
        if before is not None:
            if news.step <= self.done_by and not (seen.over or seen.parked):
                # To act on this would overshoot, and credit the wrong action.
                self.meanwhile += seen.reward
                return
            if self.meanwhile:
                seen = seen.model_copy(update={"reward": self.meanwhile + seen.reward})
        else:
            self.epsilon = self.charter.exploration(seen.episode)
        if before is None or seen.over:
            self.asking = None
        steps, self.meanwhile = news.step - self.seen_in, 0.0
        self.seen, self.seen_in, self.episode = seen, news.step, seen.episode
        self.take_step(before, steps)

    def act(self, action: Content) -> None:
        self.done_by = self.now + self.charter.lag
        super().act(action)

    @on("request")
    def take_poll(self, poll: Message[Poll]) -> None:
        if self.seen_in < 0:
            self.reply(poll, "refuse")
        else:
            self.answer_poll(poll)

    def ask(self, content: Content, then: Callable[[Answers[Any]], object]) -> None:
        """Ask the collective, in place of any earlier request."""
        self.asking = self.request(COLLECTIVE, content, within=self.charter.patience, then=then)

    def is_awaited(self, answers: Answers[Any]) -> bool:
        """End the wait, unless events have overtaken the request that these answer."""
        if answers.conversation is not self.asking:
            return False
        self.asking = None
        return True

    def regulate(self, collective: float, individual: float) -> bool:
        """Whether to decide alone, given the best value of each kind of option: −∞ for none."""
        kappa, chi = self.charter.kappa, self.charter.chi
        alone = decides_alone(collective, individual, kappa, chi)
        if self.tracing and isfinite(collective + individual):
            self.decided(
                "regulation",
                alone=alone,
                ratio=exp(min(log_ratio(collective, individual, chi), 700)),
                kappa=kappa,
                collective=collective,
                individual=individual,
            )
        self.count_decision(alone)
        return alone

    def pick(self, chooser: Option, values: dict[str, float]) -> str:
        """One of an option's choices, by this agent's own values."""
        epsilon = self.epsilon if chooser.explores else 0.0
        choice = epsilon_greedy(values, epsilon, self.rng)
        if self.tracing:
            self.decided(
                "option", within=chooser.name, choice=choice, values=values, epsilon=epsilon
            )
        return choice

    def count_decision(self, alone: bool) -> None:
        if self.learning:
            self.alone += alone
            self.asked += not alone

    def count_unanswered(self, answers: Answers[Any]) -> None:
        self.unanswered += self.learning
        self.decided("unanswered", request=answers.conversation.id, silent=bool(answers.silent))
