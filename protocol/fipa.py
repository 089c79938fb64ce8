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

#: Those that an agent has methods for.
BASIC = (REQUEST, QUERY, CONTRACT_NET, ITERATED_CONTRACT_NET, PROPOSE, SUBSCRIBE)
PROTOCOLS = BASIC
