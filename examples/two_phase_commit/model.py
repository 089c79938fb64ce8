"""Two-phase commit: either every store carries out a transaction, or none does.

comity hunt examples/two_phase_commit/model.py --seconds 20
"""

from pydantic import Field

import comity
from comity import Agent, Content, Message, Model, System, on


class Transaction(Content):
    number: int


class Outcome(Content):
    number: int
    outcome: str


class Coordinator(Agent):
    watch = ("outcomes",)
    durable = ("begun", "outcomes")

    def __init__(self, transactions: int, patience: int) -> None:
        self.transactions, self.patience = transactions, patience
        self.begun = 0
        self.outcomes: dict[int, str] = {}
        self.votes: list[str] = []

    def on_start(self) -> None:
        self.stores = self.find(Store)
        if self.begun:  # the votes were lost in a crash
            self.decide(self.begun, "aborted")
        self.after(1, self.begin)

    def begin(self) -> None:
        if self.begun < self.transactions:
            self.begun += 1
            self.votes = []
            self.send(self.stores, "propose", Transaction(number=self.begun))
            self.after(self.patience, self.decide, self.begun, "aborted")
            self.after(self.patience + 1, self.begin)

    def counts(self, vote: Message[Transaction]) -> bool:
        return vote.content.number == self.begun and vote.sender not in self.votes

    @on("accept-proposal")
    def count(self, vote: Message[Transaction]) -> None:
        if self.counts(vote):
            self.votes.append(vote.sender)
            if len(self.votes) == len(self.stores):
                self.decide(self.begun, "committed")

    @on("reject-proposal")
    def abort(self, vote: Message[Transaction]) -> None:
        self.decide(vote.content.number, "aborted")

    def decide(self, number: int, outcome: str) -> None:
        if number not in self.outcomes:
            self.outcomes[number] = outcome
            self.send(self.stores, "inform", Outcome(number=number, outcome=outcome))

    @on("query-ref")
    def remind(self, question: Message[Transaction]) -> None:
        number = question.content.number
        if number in self.outcomes:
            self.reply(question, "inform", Outcome(number=number, outcome=self.outcomes[number]))

    def results(self) -> dict[str, int]:
        return {"committed": list(self.outcomes.values()).count("committed")}


class Store(Agent):
    watch = ("states",)
    durable = ("states",)

    def __init__(self, willing: float, patience: int) -> None:
        self.willing, self.patience = willing, patience
        #: For each transaction that it has heard of: prepared, committed or aborted.
        self.states: dict[int, str] = {}

    def on_start(self) -> None:
        for number in self.states:
            self.ask(number)

    @on("propose")
    def vote(self, proposal: Message[Transaction]) -> None:
        number = proposal.content.number
        if number not in self.states:
            self.states[number] = "prepared" if self.rng.random() < self.willing else "aborted"
            self.after(self.patience, self.ask, number)
        vote = "reject-proposal" if self.states[number] == "aborted" else "accept-proposal"
        self.reply(proposal, vote, proposal.content)

    def ask(self, number: int) -> None:
        # A store that has voted yes may not decide for itself, however long it has to wait.
        if self.states[number] == "prepared":
            self.send("coordinator", "query-ref", Transaction(number=number))
            self.after(self.patience, self.ask, number)

    @on("inform")
    def finish(self, news: Message[Outcome]) -> None:
        self.states[news.content.number] = news.content.outcome


class TwoPhaseCommit(Model):
    """`committed` is the number of transactions that went through."""

    stores: int = Field(3, ge=1)
    transactions: int = Field(6, ge=1)
    willing: float = Field(0.9, ge=0, le=1, description="The chance that a store votes yes.")
    patience: int = Field(4, ge=1, description="How long anyone waits for an answer.")
    steps: int = Field(80, ge=1)

    def coordinator(self) -> Coordinator:
        return Coordinator(self.transactions, self.patience)

    def store(self) -> Store:
        return Store(self.willing, self.patience)

    def build(self) -> System:
        stores = {f"store-{number}": self.store() for number in range(1, self.stores + 1)}
        return System({"coordinator": self.coordinator(), **stores}, steps=self.steps)

    @comity.invariant
    def stores_agree(self, agents, memory):
        for name, store in agents.of(Store).items():
            for number, state in store.states.items():
                if state != "prepared":
                    who, first = memory.setdefault(number, (name, state))
                    assert first == state, f"{who} {first} transaction {number}; {name} {state} it"

    @comity.eventually(within=20)
    def no_store_is_left_in_doubt(self, agents):
        return all("prepared" not in store.states.values() for store in agents.of(Store).values())

    @comity.measure
    def in_doubt(self, agents):
        stores = agents.of(Store).values()
        return sum(list(store.states.values()).count("prepared") for store in stores)
