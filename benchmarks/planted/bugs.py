"""The planted bugs. Each is a correct model with one method or one `durable` changed."""

from pathlib import Path
from sys import modules

from paxos import Acceptor, Paxos, Proposer

from comity import Message, on
from comity.running.catalog import find_model

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
Raft = find_model(str(EXAMPLES / "raft/model.py"))
raft = modules[Raft.__module__]
TwoPhaseCommit = find_model(str(EXAMPLES / "two_phase_commit/model.py"))
commit = modules[TwoPhaseCommit.__module__]


class CommitsEarlierTerms(raft.Server):
    def may_commit(self, length):
        return self.is_majority(1 + sum(matched >= length for matched in self.matched.values()))


class ForgetsItsVote(raft.Server):
    durable = ("term", "entries")


class CountsAVoteTwice(raft.Server):
    def counts(self, vote):
        return vote.content.term == self.term


class CountsOldVotes(raft.Server):
    def counts(self, vote):
        return vote.sender not in self.voters


class PrefersLongLogs(raft.Server):
    def is_up_to_date(self, candidacy):
        return candidacy.length >= len(self.entries)


class AlwaysTruncates(raft.Server):
    def store(self, append):
        self.entries[append.after :] = append.entries


class GivesUpWaiting(commit.Store):
    def ask(self, number):
        if self.states[number] == "prepared":
            self.states[number] = "aborted"


class NeverAsksAfterACrash(commit.Store):
    def on_start(self):
        pass


class ForgetsOutcomes(commit.Coordinator):
    durable = ("begun",)


class CountsLateVotes(commit.Coordinator):
    def counts(self, vote):
        return vote.sender not in self.votes


class ForgetsItsPromise(Acceptor):
    durable = ("accepted",)


class AcceptsWithoutPromising(Acceptor):
    @on("propose")
    def accept(self, proposal: Message):
        promised = self.promised
        super().accept(proposal)
        self.promised = promised


class PicksTheFirstValue(Proposer):
    def pick(self, accepted):
        return accepted[0][1]


class CountsOldPromises(Proposer):
    def counts(self, promise):
        return True


def raft_with(kind):
    class Planted(Raft):
        def server(self):
            return kind(self.timeout, self.heartbeat, self.commands)

    return Planted


def commit_with(coordinator=commit.Coordinator, store=commit.Store):
    class Planted(TwoPhaseCommit):
        def coordinator(self):
            return coordinator(self.transactions, self.patience)

        def store(self):
            return store(self.willing, self.patience)

    return Planted


def paxos_with(proposer=Proposer, acceptor=Acceptor):
    class Planted(Paxos):
        def proposer(self, place):
            return proposer(place)

        def acceptor(self):
            return acceptor()

    return Planted


CORRECT = {"raft": Raft(), "commit": TwoPhaseCommit(), "paxos": Paxos()}
PLANTED = {
    "raft: commits an earlier term's entry": raft_with(CommitsEarlierTerms)(),
    "raft: forgets its vote in a crash": raft_with(ForgetsItsVote)(),
    "raft: counts a vote twice": raft_with(CountsAVoteTwice)(servers=5),
    "raft: counts an earlier term's vote": raft_with(CountsOldVotes)(),
    "raft: votes for the longer log": raft_with(PrefersLongLogs)(),
    "raft: truncates on an old append": raft_with(AlwaysTruncates)(),
    "commit: a prepared store gives up": commit_with(store=GivesUpWaiting)(),
    "commit: a store never asks after a crash": commit_with(store=NeverAsksAfterACrash)(),
    "commit: the coordinator forgets outcomes": commit_with(ForgetsOutcomes)(),
    "commit: counts an earlier transaction's vote": commit_with(CountsLateVotes)(),
    "paxos: forgets its promise in a crash": paxos_with(acceptor=ForgetsItsPromise)(),
    "paxos: accepts without promising": paxos_with(acceptor=AcceptsWithoutPromising)(),
    "paxos: picks the first value, not the latest": paxos_with(PicksTheFirstValue)(),
    "paxos: counts an earlier ballot's promise": paxos_with(CountsOldPromises)(),
}

#: What uniform seeds run under: every kind of fault by chance, and a partition drawn by the seed.
UNIFORM = {
    "order": "shuffled",
    "network": {
        "loss": 0.1,
        "duplication": 0.05,
        "jitter": 3,
        "crash": 0.02,
        "end": 50,
        "partitions": [{"groups": 2, "start": 15, "end": 35}],
    },
}
