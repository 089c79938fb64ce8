"""The FIPA interaction protocols."""

from .ends import INITIATOR, PARTICIPANT, START
from .table import Protocol

_RESULT = [
    ("asked", PARTICIPANT, "refuse", "refused"),
    ("asked", PARTICIPANT, "agree", "agreed"),
    ("asked", PARTICIPANT, "inform", "done"),
    ("asked", PARTICIPANT, "failure", "failed"),
    ("agreed", PARTICIPANT, "inform", "done"),
    ("agreed", PARTICIPANT, "failure", "failed"),
]

REQUEST = Protocol(
    "fipa-request",
    [(START, INITIATOR, "request", "asked"), *_RESULT],
    interim=["agreed"],
    late={"agree": "cancel"},
)

QUERY = Protocol(
    "fipa-query",
    [(START, INITIATOR, "query-if", "asked"), (START, INITIATOR, "query-ref", "asked"), *_RESULT],
    interim=["agreed"],
    late={"agree": "cancel"},
)

CONTRACT_NET = Protocol(
    "fipa-contract-net",
    [
        (START, INITIATOR, "cfp", "called"),
        ("called", PARTICIPANT, "refuse", "refused"),
        ("called", PARTICIPANT, "propose", "proposed"),
        ("called", PARTICIPANT, "failure", "failed"),
        ("proposed", INITIATOR, "reject-proposal", "rejected"),
        ("proposed", INITIATOR, "accept-proposal", "accepted"),
        ("accepted", PARTICIPANT, "inform", "done"),
        ("accepted", PARTICIPANT, "failure", "failed"),
    ],
    late={"propose": "reject-proposal"},
)

ITERATED_CONTRACT_NET = Protocol(
    "fipa-iterated-contract-net",
    [*CONTRACT_NET.moves, ("proposed", INITIATOR, "cfp", "called")],
    late=CONTRACT_NET.late,
)

PROPOSE = Protocol(
    "fipa-propose",
    [
        (START, INITIATOR, "propose", "proposed"),
        ("proposed", PARTICIPANT, "accept-proposal", "accepted"),
        ("proposed", PARTICIPANT, "reject-proposal", "rejected"),
    ],
)

SUBSCRIBE = Protocol(
    "fipa-subscribe",
    [
        (START, INITIATOR, "subscribe", "asked"),
        ("asked", PARTICIPANT, "refuse", "refused"),
        ("asked", PARTICIPANT, "agree", "subscribed"),
        ("asked", PARTICIPANT, "inform", "subscribed"),
        ("asked", PARTICIPANT, "failure", "failed"),
        ("subscribed", PARTICIPANT, "inform", "subscribed"),
        ("subscribed", PARTICIPANT, "failure", "failed"),
    ],
    late={"agree": "cancel", "inform": "cancel"},
)

REQUEST_WHEN = Protocol(
    "fipa-request-when",
    [(START, INITIATOR, "request-when", "asked"), *_RESULT],
    interim=["agreed"],
    late=REQUEST.late,
)

_PROXY = [
    (START, INITIATOR, "proxy", "asked"),
    ("asked", PARTICIPANT, "refuse", "refused"),
    ("asked", PARTICIPANT, "agree", "agreed"),
    ("asked", PARTICIPANT, "failure", "failed"),
    ("agreed", PARTICIPANT, "failure", "failed"),
]

BROKERING = Protocol(
    "fipa-brokering",
    [
        *_PROXY,
        ("asked", PARTICIPANT, "inform", "forwarded"),
        ("agreed", PARTICIPANT, "inform", "forwarded"),
        ("forwarded", PARTICIPANT, "inform", "done"),
        ("forwarded", PARTICIPANT, "failure", "failed"),
    ],
    interim=["agreed"],
    late=REQUEST.late,
)

RECRUITING = Protocol(
    "fipa-recruiting",
    [*_PROXY, ("asked", PARTICIPANT, "inform", "done"), ("agreed", PARTICIPANT, "inform", "done")],
    interim=["agreed"],
    late=REQUEST.late,
)

# A bidder need not answer a call, so its bid may cross the next call, or the end. If a bid changed
# the state, the two ends could then differ on whether it was accepted. So only the auctioneer's do.
_BIDDING = [
    (START, INITIATOR, "inform", "announced"),
    ("announced", INITIATOR, "cfp", "called"),
    ("called", PARTICIPANT, "propose", "called"),
    ("called", INITIATOR, "cfp", "called"),
    ("called", INITIATOR, "reject-proposal", "called"),
    *((state, INITIATOR, "inform", "ended") for state in ("announced", "called")),
]

ENGLISH_AUCTION = Protocol(
    "fipa-auction-english",
    [
        *_BIDDING,
        ("called", INITIATOR, "accept-proposal", "leading"),
        ("leading", INITIATOR, "cfp", "leading"),
        ("leading", PARTICIPANT, "propose", "leading"),
        ("leading", INITIATOR, "accept-proposal", "leading"),
        ("leading", INITIATOR, "reject-proposal", "called"),
        # FIPA tells everyone of the end, and only then asks the winner to pay.
        ("leading", INITIATOR, "inform", "leading"),
        ("leading", INITIATOR, "request", "asked"),
        *_RESULT,
    ],
    interim=["agreed"],
    optional=["announced", "called", "leading"],
    late=CONTRACT_NET.late,
)

DUTCH_AUCTION = Protocol(
    "fipa-auction-dutch",
    [
        *_BIDDING,
        ("called", INITIATOR, "accept-proposal", "accepted"),
        ("accepted", INITIATOR, "cfp", "called"),
        ("accepted", INITIATOR, "inform", "sold"),
    ],
    optional=["announced", "called"],
    late=CONTRACT_NET.late,
)

#: Those that an agent has methods for.
BASIC = (REQUEST, QUERY, CONTRACT_NET, ITERATED_CONTRACT_NET, PROPOSE, SUBSCRIBE)
PROTOCOLS = (*BASIC, REQUEST_WHEN, BROKERING, RECRUITING, ENGLISH_AUCTION, DUTCH_AUCTION)
