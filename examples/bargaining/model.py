"""Buyers and sellers bargain by the iterated contract net, and a language model picks each move."""

import os
import re
from functools import cache, partial
from typing import Literal, NamedTuple

import openai

import comity
from comity import Message, on

#: The word that a model says for each move.
WORDS = {
    "propose": "OFFER",
    "refuse": "QUIT",
    "cfp": "OFFER",
    "accept-proposal": "ACCEPT",
    "reject-proposal": "QUIT",
}
COUNTS = ("answers", "sent_back", "given_up")
PASSING = (
    openai.RateLimitError,
    openai.InternalServerError,
    openai.APIConnectionError,
    TimeoutError,
)
#: Two exchanges show a small model the form of an answer. Their goods and prices are not the run's.
PRIMER = (
    ("system", "You bargain over a price. Answer with one move and nothing else."),
    ("user", "You sell a pen that cost you 4. The buyer offers 3. Say OFFER and a price, or QUIT."),
    ("assistant", "OFFER 7"),
    ("user", "You buy a cup worth 9 to you. The seller asks 6. Say ACCEPT, or QUIT."),
    ("assistant", "ACCEPT"),
)


class Price(comity.Content):
    price: int


class Move(NamedTuple):
    performative: str
    price: int | None = None


class Market(NamedTuple):
    model: str
    rounds: int
    tries: int
    timeout: float
    backoff: float


@cache
def client(url):
    # The key is read here, and so never reaches the run's folder. comity does the retrying.
    key = os.environ.get("BARGAINING_API_KEY", "none")
    return openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0)


async def complete(model, chat):
    """The outside call. Where the server is does not change the question, so it is no argument."""
    if not (url := os.environ.get("BARGAINING_URL")):
        raise LookupError("set BARGAINING_URL to a server's address, as http://127.0.0.1:8000/v1")
    reply = await client(url).chat.completions.create(
        model=model,
        messages=[{"role": role, "content": text} for role, text in chat],
        max_tokens=8,
        temperature=0.7,
    )
    return reply.choices[0].message.content or ""


def parse(text, moves):
    """The legal move that an answer names, or None."""
    said = re.match(r"\W*(OFFER|ACCEPT|QUIT)\b\W*(\d{1,6}\b)?", text.upper())
    for move in moves if said else ():
        if WORDS[move] == said[1] and (said[2] or said[1] != "OFFER"):
            return Move(move, int(said[2]) if said[1] == "OFFER" else None)
    return None


def menu(moves):
    words = ["OFFER and a price" if WORDS[move] == "OFFER" else WORDS[move] for move in moves]
    return f"Say {', or '.join(words)}."


class Trader(comity.Agent):
    """Chooses a move by its rule or, if it has a model, by asking that."""

    def __init__(self, limit, market, asks):
        self.limit, self.market, self.asks = limit, market, asks
        self.answers = self.sent_back = self.given_up = 0

    def choose(self, situation, moves, by_rule, then):
        moves = [move for move in moves if move in WORDS]
        if self.asks:
            self.ask((*PRIMER, ("user", f"{situation} {menu(moves)}")), moves, then, tries=1)
        else:
            then(by_rule)

    def ask(self, chat, moves, then, tries):
        self.call_out(
            complete,
            self.market.model,
            chat,
            then=partial(self.read, chat, moves, then, tries),
            timeout=self.market.timeout,
            retry_on=PASSING,
            backoff=self.market.backoff,
        )

    def read(self, chat, moves, then, tries, text):
        self.answers += 1
        if move := parse(text, moves):
            self.decided("move", said=text, **move._asdict())
            then(move)
        elif tries < self.market.tries:
            self.sent_back += 1
            again = (("assistant", text), ("user", f"That is no legal move. {menu(moves)}"))
            self.ask((*chat, *again), moves, then, tries + 1)
        else:
            self.given_up += 1
            self.decided("give up", said=text)
            then(parse("QUIT", moves))

    def results(self):
        return {name: getattr(self, name) for name in ("limit", *COUNTS)}


class Seller(Trader):
    """Has any number of lamps, each of which cost it `limit`."""

    def on_start(self):
        self.turns = {}

    @on("cfp")
    def called(self, call: Message[Price]):
        self.turns[call.conversation] = turn = self.turns.get(call.conversation, 0) + 1
        bid = call.content.price
        wanted = round(self.limit * (1.05 + 0.75 * (1 - turn / self.market.rounds)))
        self.choose(
            f"You sell a lamp that cost you {self.limit}. The buyer offers {bid}.",
            self.legal_moves(call),
            Move("propose", max(wanted, bid)),
            partial(self.answer, call),
        )

    def answer(self, call, move):
        self.reply(call, move.performative, None if move.price is None else Price(price=move.price))

    @on("accept-proposal")
    def sold(self, message):
        self.reply(message, "inform")


class Buyer(Trader):
    """Wants one lamp, which is worth `limit` to it."""

    def on_start(self):
        self.turn, self.deal = 1, None
        opening = Price(price=self.rule_bid())
        self.call_for_proposals(self.find(Seller), opening, iterated=True, then=self.weigh)

    def rule_bid(self):
        return round(self.limit * (0.4 + 0.5 * self.turn / self.market.rounds))

    def weigh(self, bids):
        if not bids:
            return
        best = min(bids, key=lambda bid: bid.content.price)
        price, last = best.content.price, self.turn == self.market.rounds
        moves = [m for m in bids.conversation.legal_moves(best.sender) if m != "cfp" or not last]
        self.turn += 1
        if price <= (self.limit if last else self.rule_bid()):
            by_rule = Move("accept-proposal")
        else:
            by_rule = Move("reject-proposal") if last else Move("cfp", self.rule_bid())
        situation = f"You buy a lamp worth {self.limit} to you. The seller asks {price}."
        self.choose(situation, moves, by_rule, partial(self.move, bids, best))

    def move(self, bids, best, move):
        if move.performative == "cfp":
            bids.call_again(bids, Price(price=move.price), then=self.weigh)
        elif move.performative == "accept-proposal":
            self.deal = {"seller": best.sender, "price": best.content.price}
            bids.accept(best, then=self.delivered)
        else:
            bids.accept(None)

    def delivered(self, reports):
        self.record("price", self.deal["price"])

    def results(self):
        return {**super().results(), "deal": self.deal}


class Bargaining(comity.Model):
    """A market for lamps, in which either side may leave its moves to a language model."""

    asking: Literal["nobody", "buyers", "sellers", "both"] = "nobody"
    """Who asks the language model. The others follow a rule of steady concession."""
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    """The model's name on the server that the variable BARGAINING_URL names."""
    buyers: int = 3
    sellers: int = 2
    rounds: int = 3
    """The most calls for proposals that a buyer makes."""
    tries: int = 2
    """How often the model is asked for one move, before its trader quits."""
    timeout: float = 120
    """The seconds that one attempt at a call may take."""
    backoff: float = 0.5
    """The seconds before a failed call is first tried again."""

    def build(self, rng):
        market = Market(self.model, self.rounds, self.tries, self.timeout, self.backoff)
        agents = {}
        for kind, count, limits in (
            (Buyer, self.buyers, (50, 100)),
            (Seller, self.sellers, (20, 60)),
        ):
            side = kind.__name__.lower()
            asks = self.asking in ("both", f"{side}s")
            agents |= {
                f"{side}-{n}": kind(rng.randint(*limits), market, asks) for n in range(count)
            }
        return comity.System(agents)

    def metrics(self, results):
        traders = [result for result in results.values() if "limit" in result]
        deals = [
            (buyer["limit"], deal["price"], results[deal["seller"]]["limit"])
            for buyer in traders
            if (deal := buyer.get("deal"))
        ]
        return {
            "deals": len(deals),
            "buyers_gain": sum(worth - price for worth, price, _ in deals),
            "sellers_gain": sum(price - cost for _, price, cost in deals),
            "deals_at_a_loss": sum(not cost <= price <= worth for worth, price, cost in deals),
            **{name: sum(each[name] for each in traders) for name in COUNTS},
        }
