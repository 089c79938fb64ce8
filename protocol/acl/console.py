"""Finding the messages in a console's output, among its other lines and prefixes.

Whatever opens as a message must read as one, so that a damaged message is never taken for noise.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice

from .envelope import FIPA_PERFORMATIVES, TEXT_PARAMETERS, AclMessage
from .reading import read_message
from .syntax import COLOUR, AclError

_VERB = "|".join([*sorted(FIPA_PERFORMATIVES), "call-for-proposal"])
_FIRST_KEY = "sender|receiver|conversationID"
_KEY = "|".join([_FIRST_KEY, "content|reply-to|reply-by|X-[^\\s()]*", *TEXT_PARAMETERS])
_GAP = rf"(?:\s|{COLOUR})++"
_OPENING = re.compile(
    rf"""\( \s*+ (?:
        (?:{_VERB}) {_GAP} :[a-z]
        | [\w-]++ {_GAP} :(?:{_FIRST_KEY}) \s
        | (?:{_VERB}) (?P<bare> \s*+ (?: \) | \Z ) )
        | (?:{_VERB}) [ \t\r]*+ \n (?P<prefix> [^\n]{{1,300}}? ) [ \t]*+ :(?:{_KEY}) \s
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_STRAY_SENDER = re.compile(r":sender\s+\(\s*agent-identifier", re.IGNORECASE)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_NEXT = re.compile(r"[ \t\r]*(?:\n|\(|\Z)")
_FIRST_LINES = 16


class Console:
    """The messages in a text, which iterating gives in order.

    Iterating raises `AclError` at the first message that cannot be read.

    Args:
        text: Messages, with any other lines between them. A message may begin in mid-line, and
            each of its lines may have a prefix, such as a time or a container's name.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        #: The lines so far that are neither blank nor part of a message.
        self.skipped = 0

    def __iter__(self) -> Iterator[AclMessage]:
        text, end, place = self.text, 0, 0
        while opening := _OPENING.search(text, place):
            start, place = opening.span()
            if opening["bare"] is not None and self._is_a_remark(opening, end):
                continue
            self._skip(end, start, cut_off=not end)
            if opening["prefix"]:
                message, end = self._read_prefixed(start, opening["prefix"])
            else:
                message, end = read_message(text, start)
            place = end
            yield message
        self._skip(end, len(text), cut_off=False)

    def _is_a_remark(self, opening: re.Match[str], end: int) -> bool:
        """Such as the "(failure)" of "test 3 (failure)", which is no message without parameters."""
        start = opening.start()
        before = self.text[max(end, start - 80) : start].rpartition("\n")[2]
        alone = not before.strip(" \t\ufeff") and _NEXT.match(self.text, opening.end())
        return not (alone or "\n" in opening["bare"])

    def _skip(self, start: int, end: int, cut_off: bool) -> None:
        """Pass over what lies between messages. The first may have had its head cut off."""
        text = self.text
        if not cut_off and (stray := _STRAY_SENDER.search(text, start, end)):
            raise AclError(text, stray.start(), "this belongs to a message whose opening is lost")
        lines = text[start:end].split("\n")
        # The first line may hold the end of a message, and the last the start of one.
        whole = lines[bool(start) and text[start - 1] != "\n" : -1 if end < len(text) else None]
        self.skipped += sum(1 for line in whole if line.strip(" \t\r\ufeff"))

    def _read_prefixed(self, start: int, example: str) -> tuple[AclMessage, int]:
        text, count = self.text, _FIRST_LINES
        shapes = (
            r"\d+" if part.isdecimal() else r"[ \t]+" if part.isspace() else re.escape(part)
            for part in re.findall(r"\d+|\s+|.", example.strip())
        )
        prefix = re.compile(r"[ \t]*" + "".join(shapes) + " ?")
        while True:  # where it ends is known only once it is read, so try ever more lines
            lines = list(islice(_LINE.finditer(text, start), count))
            #: Where each line's own text begins, in the console and in the message.
            outer, inner, own, foreign = [start], [0], [lines[0][0]], []
            for line in lines[1:]:
                if found := prefix.match(text, line.start()):
                    outer.append(found.end())
                    inner.append(inner[-1] + len(own[-1]))
                    own.append(text[found.end() : line.end()])
                else:
                    foreign.append(line.span())
            try:
                message, end = read_message("".join(own), 0)
                break
            except AclError as error:
                if len(lines) < count:
                    raise AclError(text, _outer(error.offset, inner, outer), error.cause) from None
                count *= 4
        end = _outer(end - 1, inner, outer) + 1
        for first, last in foreign:
            if first < end:
                self._skip(first, last, cut_off=False)
        return message, end


def _outer(offset: int, inner: list[int], outer: list[int]) -> int:
    line = bisect_right(inner, offset) - 1
    return outer[line] + offset - inner[line]
