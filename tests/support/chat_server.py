"""A chat server on loopback that is slow, turns calls away, hangs, and cuts replies short."""

import json
import random
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ChatServer(ThreadingHTTPServer):
    """`faults` says what befalls each request in turn. Once `hold_after` are answered, all wait."""

    request_queue_size = 128

    def __init__(self, faults=(), seconds=0.0, hold_after=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.faults, self.seconds, self.hold_after = list(faults), seconds, hold_after
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock, self.released = threading.Lock(), threading.Event()
        #: The last message of each request, and how many are being held.
        self.asked, self.held = [], 0


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        with server.lock:
            server.asked.append(prompt["content"])
            fault = server.faults.pop(0) if server.faults else None
            hold = server.hold_after is not None and len(server.asked) > server.hold_after
            server.held += hold
        if hold or fault == "hang":
            server.released.wait()
        time.sleep(server.seconds)
        said = {"prattle": "Well, let me see", "illegal": "ACCEPT"}.get(fault)
        if said is None:
            can_offer = "OFFER" in prompt["content"]
            said = f"OFFER {random.randrange(30, 90)}" if can_offer else "ACCEPT"
        message = {"role": "assistant", "content": said}
        body = json.dumps({"choices": [{"index": 0, "message": message}]}).encode()
        with suppress(OSError):  # the caller may have gone
            self.send_response(fault if fault in (429, 500) else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:20] if fault == "cut" else body)

    def log_message(self, *details):
        pass


@contextmanager
def chat_server(**options):
    with ChatServer(**options) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
