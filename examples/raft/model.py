"""Raft: servers elect a leader, who has the others copy its log.

comity hunt examples/raft/model.py --seconds 20
"""

from pydantic import Field

import comity
from comity import Agent, Content, Message, Model, System, on

#: An entry of a log: the term in which it was written, and its command.
Entry = tuple[int, str]


class Candidacy(Content):
    term: int
    last_term: int
    length: int


class Vote(Content):
    term: int


class Append(Content):
    term: int
    #: The entries follow so many others, of which the last was written in `after_term`.
    after: int
    after_term: int
    entries: tuple[Entry, ...]
    committed: int


class Appended(Content):
    term: int
    fitted: bool
    #: How much of the log now matches the leader's, or else where the leader should try next.
    length: int


class Server(Agent):
    watch = ("role", "term", "entries", "committed")
    durable = ("term", "voted_for", "entries")

    def __init__(self, timeout: int, heartbeat: int, commands: int) -> None:
        self.timeout, self.heartbeat, self.commands = timeout, heartbeat, commands
        self.role, self.term, self.voted_for = "follower", 0, None
        self.entries: list[Entry] = []
        self.committed = 0
        self.timer = None

    def on_start(self) -> None:
        self.peers = self.find(Server)
        self.wait_for_a_leader()

    def results(self) -> dict[str, int]:
        return {"committed": self.committed, "term": self.term}

    def term_at(self, length: int) -> int:
        return self.entries[length - 1][0] if length else 0

    def is_majority(self, count: int) -> bool:
        return 2 * count > len(self.peers) + 1

    def wait_for_a_leader(self) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = self.after(self.rng.randint(self.timeout, 2 * self.timeout), self.stand)

    def catch_up(self, term: int) -> None:
        if term > self.term:
            if self.role == "leader":
                self.wait_for_a_leader()
            self.role, self.term, self.voted_for = "follower", term, None

    # The election

    def stand(self) -> None:
        self.role, self.term, self.voted_for = "candidate", self.term + 1, self.name
        self.voters = [self.name]
        length = len(self.entries)
        candidacy = Candidacy(term=self.term, last_term=self.term_at(length), length=length)
        self.send(self.peers, "propose", candidacy)
        self.wait_for_a_leader()

    def is_up_to_date(self, candidacy: Candidacy) -> bool:
        length = len(self.entries)
        return (candidacy.last_term, candidacy.length) >= (self.term_at(length), length)

    @on("propose")
    def vote(self, message: Message[Candidacy]) -> None:
        self.catch_up(message.content.term)
        is_free = message.content.term == self.term and self.voted_for in (None, message.sender)
        if is_free and self.is_up_to_date(message.content):
            self.voted_for = message.sender
            self.reply(message, "accept-proposal", Vote(term=self.term))
            self.wait_for_a_leader()

    def counts(self, vote: Message[Vote]) -> bool:
        return vote.content.term == self.term and vote.sender not in self.voters

    @on("accept-proposal")
    def count(self, vote: Message[Vote]) -> None:
        if self.role == "candidate" and self.counts(vote):
            self.voters.append(vote.sender)
            if self.is_majority(len(self.voters)):
                self.role, self.written = "leader", 0
                self.next = dict.fromkeys(self.peers, len(self.entries))
                self.matched = dict.fromkeys(self.peers, 0)
                self.timer.cancel()
                self.timer = self.every(self.heartbeat, self.lead)

    # The log

    def lead(self) -> None:
        if self.written < self.commands:  # this stands for the clients
            self.written += 1
            self.entries.append((self.term, f"{self.name}.{self.written}"))
        for peer in self.peers:
            self.replicate(peer)

    def replicate(self, peer: str) -> None:
        after = self.next[peer]
        append = Append(
            term=self.term,
            after=after,
            after_term=self.term_at(after),
            entries=tuple(self.entries[after : after + 1]),
            committed=self.committed,
        )
        self.send(peer, "request", append)

    def fits(self, append: Append) -> bool:
        return append.after <= len(self.entries) and self.term_at(append.after) == append.after_term

    def store(self, append: Append) -> None:
        for place, entry in enumerate(append.entries, append.after):
            if place >= len(self.entries) or self.entries[place][0] != entry[0]:
                self.entries[place:] = [entry]

    @on("request")
    def follow(self, message: Message[Append]) -> None:
        append = message.content
        self.catch_up(append.term)
        if append.term == self.term:
            self.role = "follower"
            self.wait_for_a_leader()
        fitted = append.term == self.term and self.fits(append)
        length = max(min(append.after - 1, len(self.entries)), 0)
        if fitted:
            self.store(append)
            length = append.after + len(append.entries)
            self.committed = max(self.committed, min(append.committed, length))
        self.reply(message, "inform", Appended(term=self.term, fitted=fitted, length=length))

    def may_commit(self, length: int) -> bool:
        copies = 1 + sum(matched >= length for matched in self.matched.values())
        # An earlier term's entry can still be overwritten, even if most servers have it.
        return self.is_majority(copies) and self.term_at(length) == self.term

    @on("inform")
    def advance(self, message: Message[Appended]) -> None:
        answer, peer = message.content, message.sender
        self.catch_up(answer.term)
        if self.role != "leader" or answer.term != self.term:
            return
        before = self.next[peer]
        if answer.fitted:
            self.next[peer] = self.matched[peer] = max(self.matched[peer], answer.length)
            if answer.length > self.committed and self.may_commit(answer.length):
                self.committed = answer.length
        else:
            self.next[peer] = max(self.matched[peer], min(before, answer.length))
        if self.next[peer] != before and self.next[peer] < len(self.entries):
            self.replicate(peer)


class Raft(Model):
    """`committed` is the length of the log that is safe, and `terms` the number of terms."""

    servers: int = Field(3, ge=2)
    timeout: int = Field(5, ge=1, description="The least wait for a leader. The most is twice it.")
    heartbeat: int = Field(2, ge=1)
    commands: int = Field(2, ge=1, description="How many entries each leader writes.")
    steps: int = Field(120, ge=1)

    def server(self) -> Server:
        return Server(self.timeout, self.heartbeat, self.commands)

    def build(self) -> System:
        names = [f"s{number}" for number in range(1, self.servers + 1)]
        return System({name: self.server() for name in names}, steps=self.steps)

    @comity.invariant
    def one_leader_in_a_term(self, agents, memory):
        for name, server in agents.items():
            if server.role == "leader":
                first = memory.setdefault(server.term, name)
                assert first == name, f"{first} and {name} have both led term {server.term}"

    @comity.invariant
    def committed_entries_never_change(self, agents, memory):
        for name, server in agents.items():
            assert server.committed <= len(server.entries), f"{name} has lost a committed entry"
            for place, entry in enumerate(server.entries[: server.committed], 1):
                first = memory.setdefault(place, entry)
                assert first == entry, f"entry {place} was {first}, and {name} has {entry}"

    @comity.eventually(within=80)
    def everyone_has_the_leaders_log(self, agents):
        leaders = [server for server in agents.values() if server.role == "leader"]
        return bool(leaders) and all(
            server.committed == len(leaders[0].entries) for server in agents.values()
        )

    @comity.measure
    def safe(self, agents):
        return max((server.committed for server in agents.values()), default=None)

    def metrics(self, results):
        servers = [result for result in results.values() if result]
        return {
            "committed": max(server["committed"] for server in servers),
            "terms": max(server["term"] for server in servers),
        }
