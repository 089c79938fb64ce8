"""The pieces of source from which random models are made.

An agent folds the type and value of all that it meets into `total`, which it sends and reports. So
any difference between two runs reaches the record.
"""

from typing import NamedTuple


class Part(NamedTuple):
    """Some source, and the place in `TEMPLATE` where it goes."""

    slot: str
    code: str
    #: If comity may refuse it: a pattern that the error must match, to count as naming the cause.
    cause: str | None = None


TEMPLATE = """\
import collections, dataclasses, enum, itertools, random, zlib
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from functools import partial
from math import inf, nan
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import networkx as nx
import numpy as np
from pydantic import BaseModel

import comity
from comity import Array, Content, Graph, Grid, Plane, on

Name = enum.StrEnum("Name", "ann bo cy di ed")
Mixed = enum.Enum("Mixed", {{name: name for name in "ann bo cy di ed".split()}}, type=str)
Verb = enum.StrEnum("Verb", "inform confirm")
Count = enum.IntEnum("Count", "ONE TWO THREE")
TALLY, SEEN, TICKETS, SHARED_RNG = 0, [], itertools.count(), random.Random(1)

class Pair(NamedTuple):
    x: int
    y: float

@dataclasses.dataclass
class Costs:
    each: Any

class Note(Content):
    number: int
{module}

class Player(comity.Agent):
    watch = ("total", "last")
    born, register = 0, {{}}

    def __init__(self, given, young=False):
        self.given, self.young, self.total, self.last, self.talks = given, young, 0, None, []

    def note(self, *values):
        self.total = zlib.crc32(repr([(type(v).__name__, v) for v in values]).encode(), self.total)

    def said(self):
        return Note(number=self.total)

    def on_start(self):
        self.note(self.name, self.given)
        self.every(1, self.turn)

    def turn(self):
        rng, others = self.rng, self.find(Player)
        to = rng.sample(others, min(len(others), 2))
        within = rng.choice([0, 1, 3])
{turn}

    def gather(self, answers):
        self.note(answers.silent)
        for message in (*answers, *answers.refused):
            self.hear(message)

    def award(self, bids):
        self.gather(bids)
        bids.accept(bids[:1], self.said(), within=1, then=self.gather)

    def lazy(self, *given):
        yield

    async def waiting(self, *given):
        pass

    def remember(self, value, memory=[]):
        memory.append(value)
        return len(memory)

    @on("inform", "confirm", "failure", "refuse", "not-understood")
    def hear(self, message):
        fields = dict(message.content) if isinstance(message.content, Content) else {{}}
        self.note(message.sender, message.performative, *message.receivers, *fields.values())

    @on("request", "query-ref", "cfp", "accept-proposal", "subscribe")
    def consider(self, message):
        self.hear(message)
        self.after(self.rng.randrange(2), self.answer, message)

    def answer(self, message):
        if moves := self.legal_moves(message):
            self.reply(message, self.rng.choice(moves), self.said())

    def results(self):
        return {{"total": self.total}}

class World(comity.Environment):
    watch = ("total",)

    def start(self):
        self.total = 0

    def answer(self, agent, question):
        return Note(number=self.total)

    def apply(self, actions):
        for agent, action in actions:
            self.total = zlib.crc32(repr((agent, action)).encode(), self.total)
            self.tell(agent, Note(number=self.total + self.rng.randrange(9)))
{world}

class Made(comity.Model):
    odd: Any = None

    def build(self, rng):
        names, steps, more, world = ["ann", "bo", "cy", "di", "ed"], 8, {{}}, World()
{names}
        agents = {{name: Player((self.odd, rng.random())) for name in names}}
{build}
        return comity.System(agents, world, steps, **more)

    @comity.measure
    def totals_so_far(self, agents):
        return sum(agent.total for agent in agents.values())

SETTINGS = {{}}
{settings}
"""


def _parts(slot, *given):
    return [Part(slot, *([each] if isinstance(each, str) else each)) for each in given]


MOVES = _parts(
    "turn",
    "self.send(to, 'inform', self.said())",
    "self.send(set(to), Verb.confirm, self.said())",
    "self.send(np.array(to), np.str_('inform'), self.said())",
    "others and self.send(np.random.default_rng(self.total).choice(others), 'inform')",
    "self.talks.append(self.request(to, self.said(), within=within, then=self.gather))",
    "self.talks.append(self.query(others, within=np.int64(within), then=self.gather, quorum=1))",
    "self.request(others, within=Count.TWO, then=self.gather, quorum=np.int8(2))",
    "self.call_for_proposals(to, self.said(), within=within, then=self.award)",
    "self.open('fipa-request', to, 'request', within=1, then=lambda got: self.gather(got))",
    "self.talks.append(self.subscribe(to, within=within)); self.publish(self.said())",
    "self.talks and self.talks.pop(0).cancel()",
    "self.act(self.said())",
    "self.observe(then=self.gather)",
    "self.after(np.int64(within), self.note, self.now)",
    "self.after(Count.ONE, partial(self.send, to, 'inform', self.said()))",
    "self.after(np.uint8(2), lambda: self.note(self.now, rng.random()))",
    "self.after(3, self.every(np.int32(1), self.note, 'tick', after=within).cancel)",
    "self.when_quiet(self.send, to, 'confirm', self.said())",
    "self.young or self.now > 2 or self.note(self.spawn(Player(self.total, True)))",
    "self.young or self.now != 1 or self.spawn(np.str_(self.name + '2'), Player(to, True))",
    "rng.random() < 0.15 and self.leave()",
    "self.now > 5 and rng.random() < 0.2 and self.stop()",
    "self.offer('help', level=np.int64(self.total % 3), tags=(Name.bo, inf))",
    "self.offer(Name.cy); self.note(self.find('cy'), self.providers('help'))",
    "self.withdraw('help')",
    "self.send(self.find('help', level=lambda level: level < 2), 'inform', self.said())",
    "self.record('luck', rng.choice([np.float32(0.1), inf, -inf, nan, np.int64(3), True]))",
    "self.decided(Name.ann, why=np.arange(2), cost=inf, by={1: Count.TWO}, to=set(to))",
    "self.last = rng.choice([{2: inf}, np.ones(2), set(to), Count.ONE, nan, -0.0, 0, False])",
    "self.last = self.last + [self.now] if type(self.last) is list else []",
    "type(self.last) is list and self.last.append(self.total)",
    "hasattr(self, 'space') and self.broadcast(Verb.inform, self.said())",
    "hasattr(self, 'space') and self.note(*self.nearby(Player))",
    "hasattr(self, 'position') and self.move_to(np.array(self.space.random_place(rng)))",
    "hasattr(self, 'position') and self.note(self.nearby_positions(reach=np.float32(2)))",
    "self.log.info('turn', total=self.total, cost=inf)",
)


def _value(number, kind, value, refused=False):
    """A content class with one field, and a move that sends it."""
    cause = rf"Odd{number}\b" if refused else None
    declared = f"class Odd{number}(Content):\n    value: {kind}"
    sent = f"self.send(others, 'inform', Odd{number}(value={value}))"
    return Part("module", declared, cause), Part("turn", sent, cause)


VALUES = [
    _value(number, *given)
    for number, given in enumerate(
        [
            ("int", "rng.choice([np.int64(3), Count.TWO, True, 2**80])"),
            ("float", "rng.choice([inf, -inf, -0.0, 1, np.float32(0.1), 5e-324, Count.ONE])"),
            ("str", "rng.choice([np.str_('a'), Name.bo, Mixed.cy, '\\0é\\U0001f600', 'Infinity'])"),
            ("int | float | None", "rng.choice([1, 1.0, inf, None, np.float64(2), np.int64(2)])"),
            ("float | str", "rng.choice([1.5, 'Infinity', inf])", True),
            ("bool | int", "rng.choice([True, 1, np.True_])"),
            ("float", "nan", True),
            ("str", "'\\ud800'", True),
            ("Mapping[str, float]", "{name: inf for name in reversed(others)}"),
            ("Mapping[int, tuple[float, ...]]", "{np.int64(2): [inf, 1], 1: np.ones(2)}"),
            ("Mapping[tuple[int, int], Count]", "MappingProxyType({(1, 2): Count.TWO})"),
            ("Mapping[float, bool]", "collections.OrderedDict({inf: True, -0.0: False})"),
            ("Mapping[int | str, int]", "{1: 1, '1': 2}", True),
            ("Mapping[Name, Note]", "{Name.di: self.said()}"),
            ("tuple[str, ...]", "np.array(others)"),
            ("Array", "rng.choice([np.eye(2, dtype='f4').T, np.array([inf, -0.0]), np.ones(0)])"),
            ("Array", "np.arange(6, dtype='>i2')[::-2]", True),
            ("Pair", "Pair(np.int64(1), inf)"),
            ("Count | Name", "rng.choice([Count.ONE, Name.ed])"),
            ("Decimal", "rng.choice([Decimal('1.10'), Decimal('1E+2'), Decimal('-0')])"),
            ("bytes", "rng.choice([b'a', b'\\xff'])", True),
            ("timedelta", "timedelta(days=-1, microseconds=self.now)"),
            ("datetime", "datetime(2024, 3, 1, tzinfo=rng.choice([UTC, None]))"),
            ("datetime", "datetime(2024, 3, 1, tzinfo=timezone(timedelta(hours=2), 'EET'))", True),
            ("datetime", "datetime(2024, 3, 1, tzinfo=ZoneInfo('Europe/Paris'))", True),
            ("datetime", "datetime(2024, 10, 27, 2, fold=1)", True),
            ("date | datetime", "rng.choice([date(2024, 1, 1), datetime(2024, 1, 1)])", True),
        ]
    )
]

NAMES = _parts(
    "names",
    "names = list(np.array(names))",
    "names = list(Name)",
    "names = list(Mixed)",
    "names = ['ann', 'a b', 'é/ü', '0', 'x.y']",
)

LENGTHS = _parts(
    "names",
    "steps = np.int16(steps)",
    "steps = enum.IntEnum('Length', {'SHORT': 7}).SHORT",
)

SPACES = _parts(
    "build",
    *(
        f"more['space'] = {space}; "
        "more['at'] = {name: np.array(more['space'].random_place(rng)) for name in names}"
        for space in ("Plane(np.float32(6), 3)", "Plane((9, 4), 2, True)", "Grid(np.int64(4))")
    ),
    "more['space'] = Graph(nx.cycle_graph(names))",
    "more['space'] = Graph(nx.path_graph(names, nx.DiGraph))",
)

COMINGS = _parts(
    "build",
    "more['joins'] = {names[3]: np.int64(2), names[4]: Count.THREE}",
    "more['leaves'] = {names[1]: np.uint8(5)}",
)

WORLDS = _parts(
    "world",
    "self.now == 2 and self.tell(np.str_(agent), Note(number=np.int64(1)))",
    "self.now == 3 and self.remove(agent)",
    "self.now == 1 and self.spawn(Player(self.total, True))",
    "self.record('acts', np.float64(len(actions)))",
)

SETTINGS = _parts(
    "settings",
    *(
        f"SETTINGS['odd'] = {value}"
        for value in (
            "{1: 5.0, (2, 3): [(4, inf)], None: -0.0}",
            "[np.float32(0.1), np.str_('a'), np.arange(4, dtype='u1').reshape(2, 2), np.True_]",
            "datetime(2024, 10, 27, 2, fold=1, tzinfo=ZoneInfo('Europe/Paris'))",
            "(Decimal('1.10'), Fraction(1, 3), 1j, b'\\xff', Path('a/b'), range(3), nan)",
            "collections.OrderedDict(b=collections.Counter('aab'), a=collections.deque([1], 3))",
            "collections.defaultdict(list, {'$tuple': [1], 'a.b': {}})",
            "frozenset({1, 2, 3})",
        )
    ),
    ("SETTINGS['odd'] = Costs({Count.TWO: Pair(1, 2)})", "odd"),
    ("SETTINGS['odd'] = MappingProxyType({1: 2})", "odd|mappingproxy"),
)

NETWORKS = _parts(
    "settings",
    "SETTINGS['order'] = 'shuffled'",
    "SETTINGS['skip_idle_steps'] = False",
    "SETTINGS['network.loss'] = np.float64(0.2)",
    "SETTINGS['network.duplication'] = 0.2",
    "SETTINGS['network.delay'] = np.int64(1)",
    "SETTINGS['network.jitter'] = Count.TWO",
    "SETTINGS['network.budget'] = 3",
    "SETTINGS['network.partitions'] = [{'groups': 2, 'start': 2, 'end': 5}]",
    "SETTINGS |= {'network.crash': 0.1, 'network.downtime': (1, 3)}",
)

_GENERATOR = r"made\.py, line \d+.* used .*generator"
SLIPS = [
    *_parts(
        "turn",
        ("self.note(random.random())", _GENERATOR),
        ("random.shuffle(to); self.note(to)", _GENERATOR),
        ("self.note(np.random.rand())", _GENERATOR),
        ("self.now == 7 and self.note(np.random.normal())", _GENERATOR),
        ("random.seed(self.total); self.after(1, lambda: self.note(random.random()))", _GENERATOR),
        ("self.note(SHARED_RNG.random())", "SHARED_RNG"),
        ("global TALLY; TALLY += 1; self.note(TALLY)", "TALLY"),
        ("SEEN.append(self.name); self.note(len(SEEN))", "SEEN"),
        ("SEEN.append(self.name); self.note(len(SEEN)); self.when_quiet(SEEN.clear)", "SEEN"),
        ("self.note(next(TICKETS))", "TICKETS"),
        ("Player.born += 1; self.note(self.born)", "born"),
        ("type(self).latest = getattr(self, 'latest', 0) + 1; self.note(self.latest)", "latest"),
        ("self.register[self.name] = self.now; self.note(self.register)", "register"),
        ("self.note(self.remember(self.now))", "memory|remember"),
        ("self.after(1, self.lazy)", "lazy"),
        ("self.every(2, partial(self.lazy, 1))", "lazy"),
        ("self.when_quiet(lambda: self.lazy())", "lazy|lambda"),
        ("self.request(to, within=1, then=self.waiting)", "waiting"),
        ("self.young or self.spawn(Player(Costs(self), True))", r"given\.each"),
    ),
    *_parts("world", ("self.total += random.randrange(9)", "random")),
    *_parts(
        "build",
        ("agents[names[0]].given = random.random()", _GENERATOR),
        ("Player.born += 1; agents[names[0]].given = Player.born", "born"),
        ("agents[names[0]].friends = [agents[names[1]]]", "friends"),
        ("agents[names[0]].ask = agents[names[1]].said", "ask"),
        ("agents[names[2]].home = Costs(world)", "home"),
        ("world.players = agents", "players"),
    ),
]

#: What comity is known not to notice. These are tested one by one, so that they hide nothing else.
GAPS = [
    *_parts("settings", "SETTINGS['odd'] = frozenset({3, 11, 19})"),
    *_parts(
        "turn",
        "self.met = getattr(self, 'met', set()); self.met ^= {rng.randrange(40) for _ in 'abc'}; "
        "self.note(*self.met)",
    ),
]
