"""Working out which conversation each message of another system's log belongs to.

`in-reply-to` decides first, as it does in JADE, then `conversation-id`, and with neither the
protocol's name. Programs often use one id again and again, so several threads between two agents
may fit. A message then goes to one in which it is a legal move, and an opening move that is legal
in none begins a new conversation. Any other goes to the latest, where `check` will find it.
"""

import re
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from ...protocol.acl import AclMessage
from ...protocol.ends import START, End
from ...protocol.table import Protocol

#: What begins a conversation where there is no table to say.
_OPENINGS = frozenset(
    {"cfp", "query-if", "query-ref", "request", "request-when", "request-whenever", "subscribe"}
)
#: How a FIPA platform names the agent that it could not reach.
_UNREACHED = re.compile(
    r'\(\s*MTS-error\s*\(\s*agent-identifier\s+:name\s+(?:"([^"]*)"|([^\s()]+))', re.IGNORECASE
)
_PADE_SUFFIX = re.compile(r"[ -]protocol$")


class Belonging(NamedTuple):
    """Where a message belongs. Each id is that of a message."""

    conversation: str
    protocol: str | None
    #: What its in-reply-to names, if that is in the log.
    answered: str | None
    #: That, or else the last message that its sender got in the conversation.
    cause: str | None
    #: For each receiver, the two ends of the thread that sender and receiver stand for. None if
    #: it makes no move, as when another receiver has already heard it for that end.
    ends: dict[str, tuple[str, str] | None]
    #: If it is the platform's notice: the message that did not arrive, and its receiver.
    undelivered: tuple[str, str] | None


class _Talk:
    __slots__ = ("id", "label", "protocol", "initiator", "opening", "content", "threads", "heard")

    def __init__(self, id: str, sender: str, protocol: str | None, message: AclMessage) -> None:
        self.id, self.initiator, self.protocol = id, sender, protocol
        self.label, self.opening = message.conversation_id, message.performative
        self.content = hash(message.content)
        self.threads: dict[str, _Pair] = {}
        #: The last message to each agent.
        self.heard: dict[str, str] = {}


class _Pair:
    """One thread of a conversation, as far as the log has gone."""

    __slots__ = ("talk", "participant", "number", "end", "askers", "asked", "routes")

    def __init__(self, talk: _Talk, participant: str, number: int) -> None:
        self.talk, self.participant, self.number = talk, participant, number
        #: The initiator's state, if a table gives one.
        self.end: End | None = None
        #: Each end, and those that its reply-to has named.
        self.askers, self.asked = [talk.initiator], [participant]
        self.routes: list[_Route] = []

    def after(self, sender: str, performative: str) -> End | None:
        if self.end is None:
            return None
        return (self.end.sends if sender in self.askers else self.end.receives).get(performative)

    def move(self, end: End) -> None:
        for route in self.routes:
            route.drop(self)
        self.end = end
        for route in self.routes:
            route.file(self)


class _Route:
    """The threads that messages with the same ids, from one agent to another, may belong to."""

    __slots__ = ("latest", "waiting")

    def __init__(self, latest: _Pair) -> None:
        self.latest = latest
        #: By state, so that a choice costs the same however many are open.
        self.waiting: dict[End, OrderedDict[_Pair, None]] = {}

    def add(self, pair: _Pair) -> None:
        self.latest = pair
        if self not in pair.routes:
            pair.routes.append(self)
            self.file(pair)

    def file(self, pair: _Pair) -> None:
        if pair.end is not None and not pair.end.final:
            self.waiting.setdefault(pair.end, OrderedDict())[pair] = None

    def drop(self, pair: _Pair) -> None:
        if pair.end is not None and pair.end in self.waiting:
            self.waiting[pair.end].pop(pair, None)
            if not self.waiting[pair.end]:
                del self.waiting[pair.end]

    def legal(self, sender: str, performative: str) -> _Pair | None:
        """Requests are served in order. A bid or an award is for the latest call."""
        choices = []
        for end, pairs in self.waiting.items():
            first = next(iter(pairs))
            newest = sender in first.askers or first.talk.opening == "cfp"
            pair = next(reversed(pairs)) if newest else first
            if after := pair.after(sender, performative):
                choices.append((after is end, -pair.number if newest else pair.number, pair))
        return min(choices)[-1] if choices else None


class Matcher:
    """Takes a log's messages in order.

    Args:
        tables: The protocols that are known, by name.
        assumed: The names of those to assume of a conversation that names none, and opens as
            one of them does.
    """

    def __init__(self, tables: Mapping[str, Protocol], assumed: Sequence[str] = ()) -> None:
        self._tables, self._assumed = tables, assumed
        #: By conversation-id, protocol, sender and receiver. Either of the first two may be None.
        self._routes: dict[Hashable, _Route] = {}
        #: By reply-with, and the answer's sender and receiver: the latest message of each thread.
        self._asked: dict[Hashable, dict[_Pair, str]] = {}
        #: By conversation-id, protocol and initiator.
        self._begun: dict[Hashable, _Talk] = {}
        #: By sender, and then by receiver, reply-with or conversation-id: the latest message.
        self._sent: dict[Hashable, tuple[str, str, _Pair]] = {}
        self._numbers = count()

    def place(
        self, id: str, sender: str, receivers: Sequence[str], message: AclMessage
    ) -> Belonging:
        """Find a message's conversation, or begin one with it."""
        protocol = self._protocol(message.protocol)
        if notice := self._as_notice(id, sender, receivers[0], message, protocol):
            return notice
        found = {name: self._find(sender, name, message, protocol) for name in receivers}
        answered, first = next((each for each in found.values() if each[1]), (None, None))
        answered = answered or next((each[0] for each in found.values() if each[0]), None)
        talk = first.talk if first else self._begin(id, sender, receivers, message, protocol)
        cause = answered or talk.heard.get(sender)
        ends: dict[str, tuple[str, str] | None] = {}
        moved: set[_Pair] = set()
        for name, (_, pair) in found.items():
            if pair is None or pair.talk is not talk:
                asking = first is None or sender in first.askers
                pair = self._pair(talk, name, message) if asking or not first else first
            elif pair not in moved and (after := pair.after(sender, message.performative)):
                pair.move(after)
            both = (talk.initiator, pair.participant)
            ends[name] = None if pair in moved else both if sender in pair.askers else both[::-1]
            moved.add(pair)
            talk.heard[name] = id
            self._note(id, sender, name, message, pair)
        return Belonging(talk.id, talk.protocol, answered, cause, ends, None)

    def _protocol(self, name: str | None) -> str | None:
        known = name and _PADE_SUFFIX.sub("", name.lower())
        return known if known in self._tables else name

    def _find(
        self, sender: str, receiver: str, message: AclMessage, protocol: str | None
    ) -> tuple[str | None, _Pair | None]:
        """The message that this answers, and the thread that it goes on with."""
        label, verb, answered = message.conversation_id, message.performative, None
        if asked := self._asked.get(key := (message.in_reply_to, sender, receiver)):
            shared = self._routes.get(key)
            pair = (shared and shared.legal(sender, verb)) or next(reversed(asked))
            answered, talk = asked[pair], pair.talk
            if label in (None, talk.label) and protocol in (None, talk.protocol):
                anew = talk.protocol in self._tables and self._begins_anew(verb, talk)
                return answered, None if anew else pair
        names = [protocol] if label or protocol else self._assumed
        routes = [self._routes.get((label, name, sender, receiver)) for name in names]
        for route in filter(None, routes):
            if legal := route.legal(sender, verb):
                return answered, legal
        for route in filter(None, routes):
            talk = route.latest.talk
            # With no ids, only its own word ties a move that does not fit to a conversation.
            tied = label or (protocol and talk.label is None)
            if tied and not self._begins_anew(verb, talk):
                return answered, route.latest
        return answered, None

    def _as_notice(
        self, id: str, sender: str, receiver: str, message: AclMessage, protocol: str | None
    ) -> Belonging | None:
        """The place of a platform's failure for a message that it could not deliver."""
        if message.performative != "failure":
            return None
        if named := isinstance(message.content, str) and _UNREACHED.search(message.content):
            missing = named[1] or named[2]
            answered, pair = self._find(missing, receiver, message, protocol)
            last = self._sent.get((receiver, missing))
            if pair is not None and (lost := answered or pair.talk.heard.get(missing)):
                last = (lost, missing, pair)
        elif sender.lower().partition("@")[0] == "ams":
            last = self._sent.get((receiver, "reply-with", message.in_reply_to))
            if last is None and not self._find(sender, receiver, message, protocol)[1]:
                last = self._sent.get((receiver, "label", message.conversation_id))
            if last and last[1] != sender and len((talk := last[2].talk).threads) > 1:
                # It does not say which of them was missing, so it ends no thread.
                return Belonging(talk.id, talk.protocol, None, last[0], {receiver: None}, None)
        else:
            return None
        if last is None or last[1] == sender:
            return None
        lost, missing, pair = last
        talk = pair.talk
        if after := pair.after(missing, "not-understood"):  # which ends any thread
            pair.move(after)
        talk.heard[receiver] = id
        both = (talk.initiator, pair.participant)
        ends = both if missing in pair.askers else both[::-1]
        answered = lost if message.in_reply_to else None
        return Belonging(talk.id, talk.protocol, answered, lost, {receiver: ends}, (lost, missing))

    def _begin(
        self, id: str, sender: str, to: Sequence[str], message: AclMessage, protocol: str | None
    ) -> _Talk:
        label, verb = message.conversation_id, message.performative
        opened = (name for name in self._assumed if verb in self._tables[name].after_sending)
        protocol = protocol or next(opened, None)
        begun = self._begun.get((label, protocol, sender))
        if (
            begun
            and begun.opening == verb
            and begun.threads.keys().isdisjoint(to)
            and (label or begun.content == hash(message.content))
        ):
            return begun  # one call, sent to each participant in turn
        talk = _Talk(id, sender, protocol, message)
        if label or protocol:
            self._begun[label, protocol, sender] = talk
        return talk

    def _pair(self, talk: _Talk, participant: str, message: AclMessage) -> _Pair:
        if participant not in talk.threads:
            pair = talk.threads[participant] = _Pair(talk, participant, next(self._numbers))
            if table := self._tables.get(talk.protocol or ""):
                pair.end = table.after_sending.get(message.performative)
        return talk.threads[participant]

    def _note(self, id: str, sender: str, receiver: str, message: AclMessage, pair: _Pair) -> None:
        """Note the ways by which an answer may come."""
        ours, theirs = (pair.askers, pair.asked)[:: 1 if sender in pair.askers else -1]
        delegates = [agent.name for agent in message.reply_to if agent.name not in theirs]
        ours += [name for name in dict.fromkeys(delegates) if name not in ours]
        for key in _keys(pair):
            self._route(key, pair)
        for name in dict.fromkeys([sender, *delegates]) if message.reply_with else ():
            asked = self._asked.setdefault(key := (message.reply_with, receiver, name), {})
            if asked and pair not in asked:  # one reply-with, in several threads
                self._route(key, next(reversed(asked)))
                self._route(key, pair)
            asked.pop(pair, None)
            asked[pair] = id
        self._sent[sender, receiver] = sent = (id, receiver, pair)
        for kind, value in (("reply-with", message.reply_with), ("label", message.conversation_id)):
            if value:
                self._sent[sender, kind, value] = sent

    def _route(self, key: Hashable, pair: _Pair) -> None:
        if key not in self._routes:
            self._routes[key] = _Route(pair)
        self._routes[key].add(pair)

    def _begins_anew(self, performative: str, talk: _Talk) -> bool:
        table = self._tables.get(talk.protocol or "")
        if table is None:
            opens = (performative in self._tables[name].after_sending for name in self._assumed)
            return performative in _OPENINGS or any(opens)
        states = {move.state for move in table.moves if move.performative == performative}
        foreign = not states and performative in _OPENINGS and talk.protocol in self._assumed
        return states == {START} or foreign


def _keys(pair: _Pair) -> Iterator[Hashable]:
    label, protocol = pair.talk.label, pair.talk.protocol
    for scope in {(label, protocol), (label, None), (None, protocol)} - {(None, None)}:
        for asker in pair.askers:
            for asked in pair.asked:
                yield (*scope, asker, asked)
                yield (*scope, asked, asker)
