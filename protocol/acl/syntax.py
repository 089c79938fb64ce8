r"""Words, strings and brackets.

In a quoted string the only escape is `\"`, and other backslashes stand for themselves. A string
can also be `#N"` and then N bytes, which no regular grammar can read; hence this tokenizer.

Two programs print more loosely. JADE does not guard a final backslash, which then seems to escape
the closing quote, and leaves a protocol's name unquoted. PADE escapes and quotes nothing, but
gives each parameter a line of its own.
"""

import re
from collections.abc import Iterator
from typing import cast

from msgspec import Struct

from ...errors import BadInput

#: How deep brackets may nest.
MAX_DEPTH = 64

#: A terminal's code for a colour, which outside a string counts as space.
COLOUR = r"\x1b\[[0-9;]*m"

_TOKEN = re.compile(
    rf"""(?:[\s\ufeff]++|{COLOUR})*+ (?:
        (\() | (\)) | "(.*?)(?<!\\)" | \#([0-9]+)" | ([^\s()"][^\s()\x1b]*) | (") | \Z
    )""",
    re.DOTALL | re.VERBOSE,
)
_OPEN, _CLOSE, _QUOTED, _COUNTED, _WORD, _UNENDED = range(1, 7)
_AFTER_A_VALUE = re.compile(r"\s*\)|\s+:")
_FINAL_BACKSLASH = re.compile(r'\\"(?=\s+(?:\)|:[A-Za-z]))')
_SEVERAL_WORDS = re.compile(r'[ \t]+([^\s()"#]+(?: +[^\s()":][^\s()"]*)+)[ \t]*\r?\n')

_PADE = re.compile(r"\([\w-]+\r?\n:conversationID ")
_PADE_LINES = "conversationID|reply-with|reply-by|in-reply-to|language|encoding|ontology|protocol"
_PADE_KEY = re.compile(f":(?:{_PADE_LINES})")
_PADE_VALUE = re.compile(r" ([^\r\n]*)\r?\n(?=[:)])")
_PADE_CONTENT = re.compile(
    rf' "(.*?)"\r?\n(?=(?::(?:{_PADE_LINES}) [^\n]*\n){{0,8}}(?:\)|:reply-to\s))', re.DOTALL
)


class AclError(BadInput):
    """Text that is not ACL, with the line and column of the fault."""

    def __init__(self, text: str, offset: int, cause: str) -> None:
        self.offset, self.cause = offset, cause
        self.line = text.count("\n", 0, offset) + 1
        self.column = offset - text.rfind("\n", 0, offset)
        super().__init__(f"line {self.line}, column {self.column}: {cause}")


class Node(Struct, gc=False):
    """A word, a string or a bracketed list."""

    start: int
    #: A word or string's value, or a list as it was written.
    text: str
    quoted: bool = False
    items: "list[Node] | None" = None


def expressions(text: str, place: int = 0) -> Iterator[Node]:
    """The outermost bracketed lists, in order, from an offset on."""
    open_lists: list[Node] = []
    items: list[Node] = []
    pade = False
    while (token := _TOKEN.match(text, place)) and (kind := token.lastindex):
        start, place = token.start(kind), token.end()
        if kind == _OPEN:
            if len(open_lists) == MAX_DEPTH:
                raise AclError(text, start, f"brackets nest more than {MAX_DEPTH} deep")
            if not open_lists:
                pade = bool(_PADE.match(text, start))
            items = []
            open_lists.append(Node(start, "", False, items))
        elif not open_lists:
            found = token[0].strip()
            cause = f"expected '(' to open a message, not {found[:30]!r}"
            raise AclError(text, place - len(found), cause)
        elif kind == _WORD:
            items.append(Node(start, token[kind]))
            if len(open_lists) == 1 and (bare := _bare_value(text, place, token[kind], pade)):
                items.append(Node(bare.start(1), bare[1], True))
                place = bare.end()
        elif kind in (_QUOTED, _UNENDED):
            first = start if kind == _QUOTED else place
            end = _closing_quote(text, first, place - 1 if kind == _QUOTED else None, items)
            items.append(Node(first - 1, text[first:end].replace('\\"', '"'), True))
            place = end + 1
        elif kind == _CLOSE:
            closed = open_lists.pop()
            closed.text = text[closed.start : place]
            if open_lists:
                items = cast(list[Node], open_lists[-1].items)
                items.append(closed)
            else:
                yield closed
        else:
            value = _counted(text, start - 1, place, token[kind])
            items.append(Node(start - 1, value, True))
            place += len(value)
    if open_lists:
        raise AclError(text, open_lists[-1].start, "this '(' is never closed; is the file cut off?")


def _bare_value(text: str, place: int, key: str, pade: bool) -> re.Match[str] | None:
    """A parameter's value, if it was printed without the quotes or escapes that it needs."""
    if pade and key == ":content":
        return _PADE_CONTENT.match(text, place)
    if pade and _PADE_KEY.fullmatch(key):
        return _PADE_VALUE.match(text, place)
    return _SEVERAL_WORDS.match(text, place) if key == ":protocol" else None


def _closing_quote(text: str, first: int, unescaped: int | None, before: list[Node]) -> int:
    """The first unescaped quote, unless only an earlier one lets the message go on."""
    if unescaped is not None and _AFTER_A_VALUE.match(text, unescaped + 1):
        return unescaped
    ends = list(_FINAL_BACKSLASH.finditer(text, first, unescaped or len(text)))
    if ends and before and is_key(before[-1]):
        return ends[-1].end() - 1
    if unescaped is None:
        raise AclError(text, first - 1, "this string never ends; is the file cut off?")
    return unescaped


def is_key(node: Node) -> bool:
    """Whether it looks like a parameter's name."""
    return not node.quoted and node.text[0] == ":"


def _counted(text: str, start: int, first: int, digits: str) -> str:
    """The standard counts bytes and JADE counts UTF-16 units. Take the one that ends at a gap."""
    size = int(digits) if len(digits) < 12 else 4 * len(text)
    rest = text[first : first + size]
    readings = []
    for encoding, width in (("utf-8", 1), ("utf-16-le", 2)):
        data = rest.encode(encoding)[: size * width]
        value = data.decode(encoding, "ignore")
        if len(value.encode(encoding)) == size * width:
            if value.endswith("\\") or _AFTER_A_VALUE.match(text, first + len(value)):
                return value
            readings.append(value)
    if not readings:
        raise AclError(text, start, f"this string should have {digits[:20]} bytes, and does not")
    return readings[0]
