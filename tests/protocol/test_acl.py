"""The samples are as JADE 4.6.5 prints them, and expected.json is what it reads back."""

import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comity.protocol.acl import AclError, AclMessage, AgentId, read_messages, write_message
from comity.protocol.acl.envelope import FIPA_PERFORMATIVES, TEXT_PARAMETERS
from comity.protocol.acl.syntax import MAX_DEPTH

SAMPLES = Path(__file__).parent / "acl_samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text(encoding="utf-8"))
TEXTS = {path.name: path.read_text(encoding="utf-8") for path in sorted(SAMPLES.glob("*.acl"))}


def read_one(text):
    (message,) = read_messages(text)
    return message


@pytest.mark.parametrize("name", TEXTS)
def test_a_jade_message_reads_as_jade_reads_it(name):
    message = read_one(TEXTS[name])
    fields = json.loads(msgspec.json.encode(message)) | {"content_bytes_hex": None}
    if isinstance(message.content, bytes):
        fields |= {"content": None, "content_bytes_hex": message.content.hex()}
    assert fields == EXPECTED[name]
    assert read_one(write_message(message)) == message


def test_messages_may_follow_one_another():
    assert list(read_messages("".join(TEXTS.values()))) == list(map(read_one, TEXTS.values()))


AWKWARD = st.text() | st.text('\\"()#: 1aé🚚\r\n\ufeff', max_size=8)
USER = st.dictionaries(st.text("abAB-_.1", max_size=5), AWKWARD, max_size=2)
AGENTS = st.recursive(
    st.builds(AgentId, AWKWARD, st.lists(AWKWARD, max_size=3).map(tuple), st.just(()), USER),
    lambda agents: st.builds(AgentId, AWKWARD, st.just(()), st.tuples(agents), USER),
    max_leaves=3,
)
DATES = st.builds(
    lambda date, zone: date.isoformat(timespec="milliseconds") + zone,
    st.datetimes(),
    st.sampled_from(["", "Z"]),
) | st.sampled_from(["+0000-00-00T01:30:00.000", "-0000-00-01T00:00:00.000"])
MESSAGES = st.builds(
    AclMessage,
    st.sampled_from(sorted(FIPA_PERFORMATIVES)),
    sender=st.none() | AGENTS,
    receiver=st.lists(AGENTS, max_size=2).map(tuple),
    reply_to=st.lists(AGENTS, max_size=1).map(tuple),
    content=st.none() | AWKWARD | st.binary(),
    reply_by=st.none() | DATES,
    user=USER,
    **{name.replace("-", "_"): st.none() | AWKWARD for name in TEXT_PARAMETERS},
)


@pytest.mark.slow
@settings(max_examples=200)
@given(st.lists(MESSAGES, max_size=2))
def test_any_message_comes_back_from_its_text(messages):
    assert list(read_messages("\n".join(map(write_message, messages)))) == messages


@pytest.mark.slow
@settings(max_examples=500)
@given(st.sampled_from(sorted(TEXTS.values())), st.data())
def test_damaged_text_is_read_or_refused_with_a_place(text, data):
    for _ in range(data.draw(st.integers(1, 3))):
        place = data.draw(st.integers(0, len(text)))
        added = data.draw(st.sampled_from(["", "(", ")", "()", '"', '""', "\\", '#3"', " :", "\0"]))
        text = text[:place] + added + text[place + data.draw(st.integers(0, 20)) :]
    try:
        messages = list(read_messages(text))
    except AclError as error:
        assert 1 <= error.column <= len(text.split("\n")[error.line - 1])
    else:
        assert [read_one(write_message(message)) for message in messages] == messages


@pytest.mark.parametrize(
    ("written", "content"),
    [
        (r'"C:\new\table"', r"C:\new\table"),
        ('#4"a\\"\\', 'a\\"\\'),
        ('#7"Grüße', "Grüße"),
        ('#5"Grüße', "Grüße"),
        ('#7"Grüße x', "Grüße x"),
        ('#3"🚚!', "🚚!"),
        ('((price "a)" 3))', '((price "a)" 3))'),
    ],
)
def test_strings_in_every_form(written, content):
    assert read_one(f"(inform :content {written} :language x)").content == content


def test_case_and_order_are_free_and_a_name_may_stand_alone():
    message = read_one("(Query-If :Receiver (SET bo (Agent-Identifier :NAME cy)) :SENDER Ann)")
    assert message == AclMessage("query-if", AgentId("Ann"), (AgentId("bo"), AgentId("cy")))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("(infrom)", "line 1, column 2: unknown performative 'infrom'; did you mean 'inform'"),
        (
            "(inform\n :sendr a)",
            "line 2, column 2: unknown parameter 'sendr'; did you mean 'sender'",
        ),
        ('(inform)\n(inform :content "ab', "line 2, column 18: this string never ends"),
        ("(inform :sender a", r"line 1, column 1: this '\(' is never closed"),
        ("(inform))", r"column 9: expected '\(' to open a message"),
        ("(inform :content :language x)", "column 9: :content has no value"),
        ("(inform :content a b)", "column 20: expected a :parameter, not 'b'"),
        ("(inform :content a :CONTENT b)", "column 20: :CONTENT is given twice"),
        ("(inform :reply-by 20260230T000000000Z)", "column 19: .* is not a date"),
        ("(inform :sender (agent-identifier))", "column 17: .* has no :name"),
        ('(inform :content #99999999999999999999"a)', "column 18: this string should have"),
        ('(inform :X-JADE-Encoding Base64 :content "*")', "column 42: .* marked as Base64"),
        ("()", "column 1: a message must begin with its performative"),
        ("(" * 1_000_000, f"column {MAX_DEPTH + 1}: brackets nest more than {MAX_DEPTH} deep"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_is_named_with_its_line_and_column(text, problem):
    with pytest.raises(AclError, match=problem):
        list(read_messages(text))
