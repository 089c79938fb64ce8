"""FIPA's further protocols, played by agents."""

import pytest
from shortcuts import play

from comity import Agent, Content, on, trace


class Price(Content):
    amount: int


class Bidder(Agent):
    def __init__(self, limit):
        self.limit, self.paid, self.news = limit, None, 0

    @on("inform")
    def hear(self, message):
        self.news += 1

    @on("cfp")
    def consider(self, call):
        if call.content.amount <= self.limit:  # and otherwise it is silent
            self.reply(call, "propose", call.content)

    @on("accept-proposal")
    def lead(self, message):
        pass

    @on("request")
    def pay(self, request):
        self.paid = request.content.amount
        self.reply(request, "inform")


class Auctioneer(Agent):
    def __init__(self, protocol, price):
        self.protocol, self.price, self.best = protocol, price, None

    def on_start(self):
        self.auction = self.open(self.protocol, self.find(Bidder), "inform")
        self.call()

    def call(self):
        price = Price(amount=self.price)
        self.auction.send(self.find(Bidder), "cfp", price, within=0, then=self.judge)

    def choose(self, bids):
        self.best = (bids[0].sender, self.price)
        self.reply(bids[0], "accept-proposal")
        for bid in bids[1:]:
            self.reply(bid, "reject-proposal")


class Rising(Auctioneer):
    def judge(self, bids):
        if bids:
            if self.best and self.best[0] not in [bid.sender for bid in bids]:
                self.auction.send(self.best[0], "reject-proposal")
            self.choose(bids)
            self.price += 1
            self.after(1, self.call)
        else:
            self.auction.send(self.find(Bidder), "inform")
            self.auction.send(self.best[0], "request", Price(amount=self.best[1]), then=len)


class Falling(Auctioneer):
    def judge(self, bids):
        if bids:
            self.choose(bids)
            self.auction.send(self.find(Bidder), "inform")
        else:
            self.price -= 1
            self.after(1, self.call)


def outcomes(run):
    assert trace.check(run).counts == {}
    assert trace.check(trace.import_(trace.export(run, "acl", "log.acl"), "back")).ok
    return [thread["outcome"] for thread in trace.show(run).to_pylist()[0]["threads"]]


def bidders():
    return {"a": Bidder(3), "b": Bidder(6), "c": Bidder(4)}


@pytest.mark.slow
def test_an_english_auction_goes_to_the_last_bidder_who_then_pays():
    agents, run = play({"seller": Rising("fipa-auction-english", 1), **bidders()})
    assert [(agents[name].paid, agents[name].news) for name in "abc"] == [
        (None, 2),
        (6, 2),
        (None, 2),
    ]
    assert outcomes(run) == ["ended", "done", "ended"]


@pytest.mark.slow
def test_a_dutch_auction_keeps_its_silent_bidders_until_one_bids():
    agents, run = play({"seller": Falling("fipa-auction-dutch", 9), **bidders()})
    assert agents["seller"].best == ("b", 6)
    assert outcomes(run) == ["ended", "sold", "ended"]


class Client(Agent):
    def __init__(self, protocol, performative):
        self.opening, self.heard = (protocol, "agent", performative), []

    def on_start(self):
        self.open(*self.opening, Price(amount=1), within=0, then=self.answered)

    def answered(self, answers):
        self.heard.append(("then", self.now, answers[0].sender))

    @on("inform")
    def hear(self, message):
        self.heard.append((message.content.amount, self.now, message.sender))


class Middle(Agent):
    @on("request-when")
    def wait(self, request):
        self.reply(request, "agree")
        self.after(5, self.reply, request, "inform")

    @on("proxy")
    def forward(self, proxy):
        self.reply(proxy, "agree")
        if proxy.protocol.name == "fipa-brokering":
            self.request("shop", None, then=lambda got: self.reply(proxy, "inform", got[0].content))
        else:
            self.send("shop", "confirm")
        self.reply(proxy, "inform")


class Shop(Agent):
    @on("request")
    def serve(self, request):
        self.after(1, self.reply, request, "inform", Price(amount=7))

    @on("confirm")
    def serve_directly(self, message):
        self.after(1, self.send, "client", "inform", Price(amount=7))


@pytest.mark.parametrize(
    ("protocol", "performative", "heard"),
    [
        ("fipa-request-when", "request-when", [("then", 5, "agent")]),
        ("fipa-brokering", "proxy", [("then", 0, "agent"), (7, 1, "agent")]),
        ("fipa-recruiting", "proxy", [("then", 0, "agent"), (7, 1, "shop")]),
    ],
)
def test_a_later_or_delegated_result_reaches_the_client(protocol, performative, heard):
    agents, run = play(
        {"client": Client(protocol, performative), "agent": Middle(), "shop": Shop()}
    )
    assert agents["client"].heard == heard
    assert outcomes(run) == ["done"]
