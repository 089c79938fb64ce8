"""The run folder's tables."""

import pyarrow as pa

_TEXT, _WHOLE = pa.string(), pa.int64()
_WHEN_AND_WHO = {"step": _WHOLE, "round": _WHOLE, "agent": _TEXT}


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns)


MESSAGES = _schema(
    seq=_WHOLE,
    id=_TEXT,
    step=_WHOLE,
    round=_WHOLE,
    sender=_TEXT,
    receiver=_TEXT,
    performative=_TEXT,
    protocol=_TEXT,
    conversation=_TEXT,
    in_reply_to=_TEXT,
    reply_by=_WHOLE,
    cause=_TEXT,
    content_type=_TEXT,
    content=_TEXT,
    fate=_TEXT,
    dropped_by=_TEXT,
    delay=_WHOLE,
    copy=_WHOLE,
)

#: The tables that grow as a run goes on, each a folder of parts.
STREAMED = {
    "messages": MESSAGES,
    "metrics": _schema(**_WHEN_AND_WHO, metric=_TEXT, value=pa.float64()),
    "decisions": _schema(**_WHEN_AND_WHO, kind=_TEXT, cause=_TEXT, reasons=_TEXT),
    "events": _schema(**_WHEN_AND_WHO, kind=_TEXT, id=_TEXT, cause=_TEXT, detail=_TEXT),
    "states": _schema(**_WHEN_AND_WHO, attribute=_TEXT, value=_TEXT, cause=_TEXT),
    "world": _schema(**_WHEN_AND_WHO, state=_TEXT),
}

LEARNT = _schema(agent=_TEXT, table=_TEXT, state=_TEXT, action=_TEXT, value=pa.float64())

CALLS = _schema(
    **_WHEN_AND_WHO,
    id=_TEXT,
    cause=_TEXT,
    function=_TEXT,
    arguments=_TEXT,
    result=_TEXT,
    result_type=_TEXT,
    error=_TEXT,
    attempts=_WHOLE,
    seconds=pa.float64(),
    due=_WHOLE,
    reused=_WHOLE,
    key=_TEXT,
)
