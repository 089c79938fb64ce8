"""The verbs that a message can have."""

#: The 22 FIPA performatives, and `bid`.
PERFORMATIVES = frozenset(
    {
        "accept-proposal", "agree", "bid", "cancel", "cfp", "confirm", "disconfirm", "failure",
        "inform", "inform-if", "inform-ref", "not-understood", "propagate", "propose", "proxy",
        "query-if", "query-ref", "refuse", "reject-proposal", "request", "request-when",
        "request-whenever", "subscribe",
    }
)  # fmt: skip


def plain_text(text: str) -> str:
    """A `str` itself, for an instance of a subclass such as NumPy's or an enum.

    Only that is the same in a formatted id, on another host and in the trace.
    """
    return str.__str__(text) if isinstance(text, str) else text
