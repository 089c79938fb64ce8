"""Serving the page, and windows of the run as it asks for them, on loopback behind a token."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl

from ...errors import BadInput
from ..folder import Run
from ..patterns.steps import last_step
from ..query import Database, connect, traced
from .bundle import as_json, page
from .curves import curves
from .overview import episodes, overview, parting, patterns_shown, progress
from .searching import UNSEARCHED, count_matches, is_id, next_match
from .windows import conversations_in, locate, window, window_around

#: The bytes of each table in one window: about 10,000 short messages.
SERVED_BYTES = 2_000_000
#: A run of so few messages is given whole, so that filters and search see all of it.
WHOLE_ROWS = 60_000

Query = dict[str, str]


class Server(ThreadingTCPServer):
    """Serves one run, or two side by side. It reads their folders afresh for each request.

    Args:
        folders: The runs' folders.
        port: The loopback port, or 0 for any free one.
        first: The step to open at. None opens where the run failed or the two part, if they do.

    Raises:
        BadInput: If the port cannot be used.
    """

    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, folders: Sequence[Path], port: int = 0, first: int | None = None) -> None:
        self.folders = folders
        self.first = first
        self.token = secrets.token_urlsafe(24)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise BadInput(f"cannot serve on port {port}: {error}") from None

    @property
    def url(self) -> str:
        """The page's address, token included."""
        return f"http://127.0.0.1:{self.server_address[1]}/{self.token}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        token, slash, route = path.removeprefix("/").partition("/")
        if not (slash and secrets.compare_digest(token.encode(), self.server.token.encode())):
            self.send_error(HTTPStatus.FORBIDDEN, "Use the whole address that comity view printed")
        elif route and route not in (*_ROUTES, "progress"):
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self._send(*self._answer(route, dict(parse_qsl(query))))

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged, since each holds the token."""

    def _answer(self, route: str, query: Query) -> tuple[str, bytes]:
        try:
            folders = self.server.folders
            if not route:
                return "text/html", _page(list(map(traced, folders)), self.server.first).encode()
            run = traced(folders[-1 if _number(query, "run") else 0])
            if route == "progress":  # asked every few seconds, so it opens no table
                return "application/json", as_json(progress(run))
            with connect(run) as database:
                return "application/json", as_json(_ROUTES[route](database, run, query))
        except BadInput as problem:
            if route:
                return "application/json", as_json({"problem": str(problem)})
            return "text/plain", str(problem).encode()

    def _send(self, kind: str, body: bytes) -> None:
        with suppress(ConnectionError):  # the reader has moved on
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write(body)


def opening(runs: Sequence[Run], first: int | None) -> dict[str, Any]:
    """What a served and a saved page both begin with, such as the `step` to open at."""
    parted = parting(*runs) if len(runs) > 1 else None
    event = parted or runs[0].failure or {}
    step = (event.get("step") or 0) if first is None else first
    return {"parting": parted, "step": step, "asked": first is not None, "unsearched": UNSEARCHED}


def _page(runs: Sequence[Run], first: int | None) -> str:
    data, shown = opening(runs, first), []
    for run in runs:
        with connect(run) as database:
            held = _window(database, run, {"step": str(data["step"])})
            shown.append({"overview": overview(database, run), "window": held})
    return page(shown[0]["overview"]["name"], data | {"served": True, "runs": shown})


def _window(database: Database, run: Run, query: Query) -> dict[str, Any]:
    end = last_step(database, run)
    if "id" in query:
        step, skip = locate(database, query["id"])
    else:
        step, skip = min(_number(query, "step"), end), _number(query, "skip")
    if run.messages <= WHOLE_ROWS:
        whole = window(database, 0, end, 10 * SERVED_BYTES)
        if whole["last"] == end and whole["rest"] is None:
            return whole
    return window_around(database, step, end, SERVED_BYTES, skip)


def _conversations(database: Database, run: Run, query: Query) -> Any:
    return conversations_in(database, run, _number(query, "first"), _number(query, "last"))


def _search(database: Database, run: Run, query: Query) -> Any:
    place = [_number(query, name) for name in ("step", "round", "seq")]
    place[2] -= 1  # a decision's is -1
    return {"match": next_match(database, query, place, _number(query, "backwards") > 0)}


def _patterns(database: Database, run: Run, query: Query) -> Any:
    return patterns_shown(run, _number(query, "environment") > 0)


def _number(query: Query, name: str) -> int:
    text = query.get(name, "0")
    if not (text.isdecimal() and len(text) < 19):
        raise BadInput(f"{name} must be a whole number, not {text!r}")
    return int(text)


_ROUTES: dict[str, Callable[[Database, Run, Query], Any]] = {
    "window": _window,
    "conversations": _conversations,
    "search": _search,
    "count": lambda database, _, query: count_matches(database, query),
    "is-id": lambda database, _, query: {"found": is_id(database, query.get("id", ""))},
    "patterns": _patterns,
    "overview": lambda database, run, _: overview(database, run),
    "episodes": lambda database, *_: episodes(database),
    "curves": lambda database, run, query: curves(
        database, last_step(database, run), query.get("agent")
    ),
}
