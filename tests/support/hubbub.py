"""A model that makes every legal move of every FIPA protocol, at random, for tests of traces."""

from hypothesis import strategies as st

from comity import Agent, Content, Environment, Model, System, on


class Note(Content):
    number: int


class Fair(Environment):
    def start(self):
        self.places = {}

    def apply(self, actions):
        for name, action in actions:
            self.tell(name, Note(number=action.number + self.rng.randrange(10)))

    def answer(self, agent, question):
        return Note(number=self.now)

    def joined(self, agent):
        self.places[agent] = len(self.places)
        self.tell(agent, Note(number=-1))

    def positions(self):
        return {name: ((place + self.now) % 5,) for name, place in self.places.items()}


class Trader(Agent):
    def __init__(self, depth=0):
        self.depth = depth
        self.talks = []
        self.total = 0
        self.children = 0

    def note(self):
        """Content that depends on everything heard so far, and its order."""
        return Note(number=self.total)

    def hear(self, message):
        heard = getattr(message.content, "number", 1) + len(message.receivers) + message.rank
        self.total = (self.total * 31 + heard + message.round + self.rng.randrange(9)) % 9973

    def soon(self, callback, *arguments):
        way = self.rng.randrange(4)
        if way == 0:
            self.after(self.rng.randrange(3), callback, *arguments)
        else:
            callback(*arguments)

    def on_start(self):
        self.after(0, self.turn)

    def turn(self):
        self.after(self.rng.randint(1, 2), self.turn)
        rng, others = self.rng, self.find(Trader)
        to = rng.sample(others, min(len(others), rng.randint(1, 3)))
        within, move = rng.choice([0, 1, 3, None]), rng.randrange(20)
        if move < 5:
            talk = self.call_for_proposals(to, self.note(), within=within, then=self.award)
        elif move < 13:
            begin = rng.choice([self.request, self.query, self.propose])
            talk = begin(to, self.note(), within=within, then=self.gather)
        elif move == 13:
            talk = self.subscribe(to, within=within)
        else:
            return self.aside(move, to)
        self.talks.append(talk)
        if rng.random() < 0.2:
            self.soon(rng.choice(self.talks[-3:]).cancel)
        return None

    def aside(self, move, to):
        if move == 14:
            self.publish(self.note())
        elif move == 15:
            self.act(self.note())
            self.observe(then=self.gather)
        elif move == 16:
            self.send(to, self.rng.choice(["inform", "confirm"]), self.note())
        elif move in (17, 18) and self.depth < 2 and self.children < 1:
            self.children += 1
            self.spawn(f"{self.name}.child", Trader(self.depth + 1))
        elif move == 19 and self.rng.random() < 0.5:
            self.leave()

    def award(self, bids):
        self.gather(bids)
        self.decided("award", bids=len(bids))
        bids.accept(bids[:1], self.note(), within=self.rng.choice([1, None]), then=self.gather)

    def gather(self, answers):
        for message in (*answers, *answers.refused):
            self.hear(message)

    @on("cfp", "request", "query-ref", "propose", "subscribe", "accept-proposal")
    def consider(self, message):
        self.hear(message)
        choices = {
            "cfp": ["propose", "propose", "refuse"],
            "propose": ["accept-proposal", "reject-proposal"],
            "accept-proposal": ["inform", "failure"],
            "subscribe": ["agree", "refuse"],
        }.get(message.performative, ["inform", "refuse", "agree", "failure"])
        if self.rng.random() < 0.9:
            self.soon(self.answer, message, self.rng.choice(choices))

    def answer(self, message, performative):
        if performative in self.legal_moves(message):
            self.reply(message, performative, self.note())
            if performative == "agree":
                self.soon(self.answer, message, "inform")

    @on("inform", "failure", "refuse", "not-understood")
    def listen(self, message):
        self.hear(message)


class Hubbub(Model):
    steps: int = 25

    def build(self):
        traders = {name: Trader() for name in ("ann", "bo", "cy", "di")}
        return System(traders, Fair(), steps=self.steps, joins={"di": 2})


SETTINGS = st.fixed_dictionaries(
    {
        "order": st.sampled_from(["fixed", "shuffled"]),
        "skip_idle_steps": st.booleans(),
        "network": st.sampled_from(
            [
                {},
                {"loss": 0.2},
                {"range": 2, "jitter": 1},
                {"jitter": 2, "duplication": 0.2},
                {"loss": 0.1, "delay": 1, "jitter": 1, "duplication": 0.1, "environment": True},
                {"jitter": 1, "performatives": ["inform", "propose"]},
            ]
        ),
    }
)
