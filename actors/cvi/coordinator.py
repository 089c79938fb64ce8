"""The collective layer under state abstraction: it shares out the tasks, and names an option each.

Like the tabular layer it never waits for a later step. An agent that has not been heard in an
epoch is judged by its last report.
"""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

from ... import Agent, Message, on
from ...learning.cvi import IND_OP
from ...learning.maxq import Completion, Prospect
from ...learning.options import Option
from ...learning.q_learning import epsilon_greedy
from ...learning.teamwork import Share, allocate
from .reports import Charter, Poll
from .shares import Assignment, Standing, Workload


class Coordinator(Agent):
    """Learns one completion table from everyone's options, and makes a factored joint choice."""

    def __init__(
        self, roots: Mapping[str, Option], work: Workload, load: int, charter: Charter
    ) -> None:
        #: The options that it may name. For any other it says indOp.
        self.collective = {
            name: {option.name for option in root.choices.values() if option.collective}
            for name, root in roots.items()
        }
        self.work = work
        self.load = load
        self.charter = charter
        self.completion = Completion(charter.alpha)
        self.episode = 0
        self.latest: dict[str, Message[Standing]] = {}
        self.prospects: dict[str, Prospect] = {}
        self.shares: dict[str, Share] = {}
        #: The step in which each agent was last heard.
        self.heard: dict[str, int] = {}
        self.asks: dict[str, Message[Standing]] = {}
        self.epoch_is_open = False

    def tables(self) -> dict[str, Any]:
        return {"completion": self.completion.table.rows}

    @on("inform")
    def take_report(self, message: Message[Standing]) -> None:
        report, sender = message.content, message.sender
        if report.episode > self.episode:
            self.episode = report.episode
            self.latest.clear()
        known = self.latest.get(sender)
        if report.episode < self.episode or (known and _sent(message) <= _sent(known)):
            return  # overtaken, or a copy
        self.latest[sender], self.heard[sender] = message, self.now
        work, outlook = self.work, dict(zip(report.options, report.values, strict=True))
        self.shares[sender] = work.share(report.tasks)
        self.prospects[sender] = now = work.prospect(sender, report.observation, outlook)
        if report.ended is not None:
            began = work.prospect(sender, report.began_at, dict.fromkeys(report.began_with, 0.0))
            share = work.share(report.ended_for)
            self.completion.learn(began, share, report.ended, now, report.halted)
        if report.halted and now.tasks and message.protocol is None:
            self.open_epoch()  # it may have left tasks, or have opened some to others

    @on("request")
    def take_request(self, ask: Message[Standing]) -> None:
        self.take_report(ask)
        if ask.reply_by is not None and ask.reply_by < self.now:
            return
        if (earlier := self.asks.get(ask.sender)) is not None:
            self.reply(earlier, "failure")
        self.asks[ask.sender] = ask
        self.open_epoch()

    @on("refuse")
    def take_refusal(self, refusal: Message[None]) -> None:
        """An agent that has seen nothing yet has nothing to report."""

    def open_epoch(self) -> None:
        if not self.epoch_is_open:
            self.epoch_is_open = True
            self.when_quiet(self.poll)

    def unheard(self) -> list[str]:
        return [name for name in self.work.places if self.heard.get(name) != self.now]

    def poll(self) -> None:
        if missing := self.unheard():
            self.request(missing, Poll(level=1), within=self.charter.patience)
        self.when_quiet(self.close_epoch)

    def close_epoch(self) -> None:
        shares, assignments = self.share_out(), {}
        epsilon = self.charter.exploration(self.episode)
        for name, share in shares.items():
            if name in self.asks or share != self.shares[name]:
                option = None
                if values := self.completion.values(self.prospects[name], share):
                    option = epsilon_greedy(values, epsilon, self.rng)
                    option = option if option in self.collective[name] else IND_OP
                tasks = self.work.names(share)
                assignments[name] = Assignment(episode=self.episode, tasks=tasks, option=option)
        if self.tracing:
            worth = self.completion.worth
            self.decided(
                "joint option",
                choice={name: [a.option, *a.tasks] for name, a in assignments.items()},
                values={n: worth(self.prospects[n], share) for n, share in shares.items() if share},
                epsilon=epsilon,
                unheard=self.unheard(),
            )
        for name, assignment in assignments.items():
            if name in self.asks:
                self.reply(self.asks.pop(name), "inform", assignment)
            else:
                self.send(name, "inform", assignment)
        for ask in self.asks.values():
            self.reply(ask, "failure")
        self.asks.clear()
        self.shares |= shares
        self.epoch_is_open = False

    def share_out(self) -> dict[str, Share]:
        """A share for each agent in play. One that has just decided alone keeps its own."""
        places = Counter({number: task.agents for number, task in enumerate(self.work.tasks)})
        open_to = {}
        for name in filter(self.latest.__contains__, self.work.places):
            report = self.latest[name].content
            if report.alone and self.latest[name].step == self.now:
                places.subtract(self.shares[name])
            elif not report.halted:
                open_to[name] = self.prospects[name].open

        @cache
        def worth(name: str, share: Share) -> float:
            return self.completion.worth(self.prospects[name], share)

        open_to = {name: [t for t in tasks if places[t] > 0] for name, tasks in open_to.items()}
        return allocate(open_to, places, self.load, worth, self.shares)


def _sent(message: Message[Standing]) -> tuple[int, int]:
    return message.step, message.round
