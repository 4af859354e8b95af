"""A webhook on loopback."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Receiver:
    url: str = ""
    received: list = field(default_factory=list)  # (headers, body) of each request that it took.
    replies: list = field(default_factory=list)  # (status, headers, text) to give first, one a request.

    @property
    def bodies(self):
        return [body for _, body in self.received]

    def answer(self, headers, data):
        self.received.append((headers, json.loads(data)))
        return 200, {}, "ok"


@contextmanager
def serving(receiver):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            data = self.rfile.read(int(self.headers["Content-Length"]))
            status, headers, text = (
                receiver.replies.pop(0) if receiver.replies else receiver.answer(self.headers, data)
            )
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(text.encode())}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}/hooks/T0/very-secret"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()
