import json
import pickle

import pytest

from comity import BadInput, Protocol
from comity.protocol import fipa

ASK = ("start", "initiator", "request", "asked")
ANSWER = ("asked", "participant", "inform", "done")


def dialogues(protocol, longest):
    """Every way to the end by the table's own rows, as words such as `I:cfp`."""
    paths, found = [("start", ())], set()
    for _ in range(longest):
        paths = [
            (move.then, (*said, f"{move.role[0].upper()}:{move.performative}"))
            for state, said in paths
            for move in protocol.moves
            if move.state == state
        ]
        found |= {" ".join(said) for end, said in paths if protocol.end("initiator", end).final}
    return found


RESULTS = ["P:refuse", "P:inform", "P:failure", "P:agree P:inform", "P:agree P:failure"]
BIDDING = [
    "P:refuse",
    "P:failure",
    "P:propose I:reject-proposal",
    "P:propose I:accept-proposal P:inform",
    "P:propose I:accept-proposal P:failure",
]


@pytest.mark.parametrize(
    ("protocol", "longest", "expected"),
    [
        (fipa.REQUEST, 9, [f"I:request {end}" for end in RESULTS]),
        (fipa.QUERY, 9, [f"I:query-{how} {end}" for how in ("if", "ref") for end in RESULTS]),
        (fipa.CONTRACT_NET, 9, [f"I:cfp {end}" for end in BIDDING]),
        (
            fipa.ITERATED_CONTRACT_NET,
            4,
            [f"I:cfp {end}" for end in BIDDING]
            + [f"I:cfp P:propose I:cfp {end}" for end in BIDDING[:2]],
        ),
        (fipa.PROPOSE, 9, ["I:propose P:accept-proposal", "I:propose P:reject-proposal"]),
        (
            fipa.SUBSCRIBE,
            3,
            [
                f"I:subscribe {end}"
                for end in ("P:refuse", "P:failure", "P:agree P:failure", "P:inform P:failure")
            ],
        ),
    ],
)
def test_the_tables_allow_fipas_dialogues_and_no_others(protocol, longest, expected):
    assert dialogues(protocol, longest) == set(expected)


@pytest.mark.parametrize("protocol", fipa.PROTOCOLS, ids=repr)
def test_every_open_state_allows_cancel_and_not_understood(protocol):
    for name in {move.state for move in protocol.moves} - {"start"}:
        initiator, participant = (protocol.end(r, name) for r in ("initiator", "participant"))
        assert initiator.sends["not-understood"].final
        assert participant.sends["not-understood"].final
        assert "cancel" in initiator.sends
        assert set(participant.receives["cancel"].sends) == {"inform", "failure", "not-understood"}


@pytest.mark.parametrize("protocol", fipa.PROTOCOLS, ids=repr)
def test_a_table_survives_json_and_pickle(protocol):
    assert Protocol(**json.loads(protocol.definition)) == protocol
    assert pickle.loads(pickle.dumps(protocol)) == protocol


@pytest.mark.parametrize(
    ("moves", "options", "problem"),
    [
        ([("start", "initiator", "reqest", "asked")], {}, "did you mean 'request'"),
        ([("start", "initator", "request", "asked")], {}, "did you mean 'initiator'"),
        ([ASK, ("askd", "participant", "inform", "done")], {}, "did you mean 'asked'"),
        ([ASK, ANSWER], {"interim": ["ask"]}, "did you mean 'asked'"),
        ([ASK, ANSWER], {"late": {"inform": "cancl"}}, "did you mean 'cancel'"),
        ([], {}, "must have a move from 'start'"),
        ([("start", "participant", "inform", "done")], {}, "only the initiator"),
        ([ASK, ANSWER, (*ANSWER[:3], "other")], {}, "two rows"),
        ([ASK[:3]], {}, "is not a row"),
        (ASK, {}, "is not a row"),
        ([ASK, (*ANSWER[:3], "start")], {}, "back to 'start'"),
        ([(*ASK[:3], "cancelled"), ("cancelled", *ANSWER[1:])], {}, "ends every protocol"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(moves, options, problem):
    with pytest.raises(BadInput, match=f"protocol 'mine': .*{problem}"):
        Protocol("mine", moves, **options)


def test_a_states_name_stays_text_in_a_diagram():
    diagram = Protocol("odd", [(*ASK[:3], 'a" --> <b>\n')]).diagram()
    assert [line.strip() for line in diagram.splitlines()] == [
        "stateDiagram-v2",
        'state "a#34; --#62; #60;b#62;#10;" as s0',
        "[*] --> s0: I request",
        "s0 --> [*]",
    ]
