"""The record of a run's outside calls.

Each answer is added to `calls.jsonl` as it returns, and that file is never cut back. The table
`calls.parquet` is made from it when the run stops, and takes its place once the run has finished.
"""

from collections.abc import Iterable
from os import fsencode
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ..errors import BadInput

if TYPE_CHECKING:
    import pyarrow as pa

CALLS_LOG, CALLS_TABLE = "calls.jsonl", "calls.parquet"


class Answer(msgspec.Struct, kw_only=True):
    """A call and what came of it: a row of the table `calls`."""

    step: int
    round: int
    agent: str
    #: The id of the timer that runs its callback.
    id: str
    cause: str | None
    function: str
    #: JSON, as is the result. `result_type` is the module and class of a `Content`.
    arguments: str
    result: str | None = None
    result_type: str | None = None
    #: For a final failure, its class's name, a colon and its message.
    error: str | None = None
    attempts: int = 0
    seconds: float = 0.0
    #: The step in which the agent gets the answer.
    due: int
    #: 1 if the answer was taken from another run.
    reused: int = 0
    #: A hash of the function's name and the arguments, and how often the agent had asked that.
    key: str


#: Answers by agent and key.
AnswerBook = dict[tuple[str, str], Answer]


def read_answers(source: Path) -> AnswerBook:
    """The answers in a run's folder, or in one file of either kind. There may be none.

    Raises:
        BadInput: If the file is damaged.
    """
    path = source
    if source.is_dir():
        path = source / (CALLS_LOG if (source / CALLS_LOG).exists() else CALLS_TABLE)
    if not path.exists():
        return {}
    try:
        if path.suffix == ".parquet":
            import pyarrow as pa
            import pyarrow.parquet as pq

            with pa.OSFile(fsencode(path)) as file:
                answers = msgspec.convert(pq.ParquetFile(file).read().to_pylist(), list[Answer])
        else:  # a last line without its end was cut off by a kill
            whole = path.read_bytes().rpartition(b"\n")[0]
            answers = msgspec.json.Decoder(Answer).decode_lines(whole)
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise BadInput(f"{path} is damaged: {error}") from None
    return {(answer.agent, answer.key): answer for answer in answers}


def calls_table(answers: Iterable[Answer]) -> "pa.Table":
    """The table `calls`, in an order that does not depend on which call ended first."""
    import pyarrow as pa

    from .schema import CALLS

    def place(answer: Answer) -> tuple[int, int, str, int, str]:
        return answer.step, answer.round, answer.agent, len(answer.id), answer.id

    return pa.Table.from_pylist(msgspec.to_builtins(sorted(answers, key=place)), schema=CALLS)


class AnswerLog:
    """A file that answers are added to, one line each."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b")
        self._file.seek(0)
        self._file.truncate(self._file.read().rfind(b"\n") + 1)

    def add(self, answer: Answer) -> None:
        """Write an answer, so that it outlasts this process."""
        self._file.write(msgspec.json.encode(answer) + b"\n")
        self._file.flush()

    def close(self) -> None:
        """Close the file."""
        self._file.close()
