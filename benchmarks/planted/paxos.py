"""Paxos for one value, the third protocol of the hunting benchmark."""

import comity
from comity import Agent, Content, Message, Model, System, on


class Ballot(Content):
    number: int


class Promise(Content):
    number: int
    accepted: tuple[int, str] | None


class Proposal(Content):
    number: int
    value: str


class Acceptor(Agent):
    watch = ("promised", "accepted")
    durable = ("promised", "accepted")

    def __init__(self):
        self.promised, self.accepted = 0, None

    @on("query-ref")
    def promise(self, ballot: Message[Ballot]):
        if ballot.content.number > self.promised:
            self.promised = ballot.content.number
            self.reply(ballot, "inform", Promise(number=self.promised, accepted=self.accepted))

    @on("propose")
    def accept(self, proposal: Message[Proposal]):
        number = proposal.content.number
        if number >= self.promised:
            self.promised, self.accepted = number, (number, proposal.content.value)
            self.reply(proposal, "accept-proposal", Ballot(number=number))


class Proposer(Agent):
    watch = ("phase", "chosen")
    durable = ("number", "chosen")

    def __init__(self, place):
        self.number, self.phase, self.chosen = place, "idle", None

    def on_start(self):
        self.after(self.rng.randint(1, 8), self.prepare)

    def prepare(self):
        if self.chosen is None:
            self.number += 10
            self.phase, self.promises, self.acceptances = "preparing", {}, {}
            self.send(self.find(Acceptor), "query-ref", Ballot(number=self.number))
            self.after(self.rng.randint(4, 8), self.prepare)

    def counts(self, promise):
        return promise.number == self.number

    def pick(self, accepted):
        return max(accepted)[1]

    @on("inform")
    def hear_promise(self, promise: Message[Promise]):
        if self.phase == "preparing" and self.counts(promise.content):
            self.promises[promise.sender] = promise.content.accepted
            if len(self.promises) == 2:
                accepted = [each for each in self.promises.values() if each]
                self.phase, self.value = "proposing", self.pick(accepted) if accepted else self.name
                proposal = Proposal(number=self.number, value=self.value)
                self.send(self.find(Acceptor), "propose", proposal)

    @on("accept-proposal")
    def hear_acceptance(self, ballot: Message[Ballot]):
        if self.phase == "proposing" and ballot.content.number == self.number:
            self.acceptances[ballot.sender] = True
            if len(self.acceptances) == 2:
                self.phase, self.chosen = "done", self.value


class Paxos(Model):
    def acceptor(self):
        return Acceptor()

    def proposer(self, place):
        return Proposer(place)

    def build(self):
        proposers = {f"p{place}": self.proposer(place) for place in (1, 2, 3)}
        return System(proposers | {f"a{place}": self.acceptor() for place in (1, 2, 3)}, steps=60)

    @comity.invariant
    def one_value_is_chosen(self, agents, memory):
        for name, proposer in agents.of(Proposer).items():
            if proposer.chosen is not None:
                first = memory.setdefault("value", proposer.chosen)
                assert first == proposer.chosen, f"{name} has {proposer.chosen} and not {first}"
