"""Buyers find the sellers of a book in the directory, and buy from the cheapest by contract net."""

from pydantic import Field

import comity
from comity import Agent, Content, Message, Model, System, on


class Book(Content):
    title: str


class Price(Content):
    price: int


class Seller(Agent):
    watch = ("stock",)

    def __init__(self, stock):
        self.stock = stock  # one copy of each title, with its price

    def on_start(self):
        self.advertise()

    def advertise(self):
        if self.stock:
            self.offer("book-selling", titles=list(self.stock))
        else:
            self.withdraw("book-selling")

    @on("cfp")
    def quote(self, call: Message[Book]):
        if call.content.title in self.stock:
            self.reply(call, "propose", Price(price=self.stock[call.content.title]))
        else:
            self.reply(call, "refuse")

    @on("accept-proposal")
    def sell(self, order: Message[Book]):
        """Another buyer may have taken the copy since it was quoted."""
        if (price := self.stock.pop(order.content.title, None)) is None:
            self.reply(order, "failure")
        else:
            self.reply(order, "inform", Price(price=price))
            self.advertise()


class Buyer(Agent):
    watch = ("title", "paid")

    def __init__(self, title):
        self.title, self.paid = title, None

    def on_start(self):
        self.search = self.every(1, self.shop)

    def shop(self):
        if sellers := self.find("book-selling", titles=self.title):
            self.call_for_proposals(sellers, Book(title=self.title), then=self.choose)

    def choose(self, bids):
        cheapest = min(bids, key=lambda bid: bid.content.price, default=None)
        bids.accept(cheapest, Book(title=self.title), within=0, then=self.pay)

    def pay(self, receipts):
        if receipts:
            self.paid = receipts[0].content.price
            self.search.cancel()


class BookTrading(Model):
    """Buyers arrive during the first half of the run, and each wants one title."""

    sellers: int = Field(12, ge=0)
    buyers: int = Field(40, ge=0)
    titles: int = Field(8, ge=3, description="Each seller stocks three of them.")
    steps: int = Field(40, ge=2)

    def build(self, rng):
        titles = [f"book{n}" for n in range(self.titles)]
        buyers = {f"buyer{n}": Buyer(rng.choice(titles)) for n in range(self.buyers)}
        joins = {name: rng.randrange(self.steps // 2) for name in buyers}
        sellers = {
            f"seller{n}": Seller({title: rng.randint(10, 50) for title in rng.sample(titles, 3)})
            for n in range(self.sellers)
        }
        return System(sellers | buyers, steps=self.steps, joins=joins)

    @comity.measure
    def market(self, agents):
        paid = [buyer.paid for buyer in agents.of(Buyer).values() if buyer.paid is not None]
        return {"sold": len(paid)} | ({"price": sum(paid) / len(paid)} if paid else {})
