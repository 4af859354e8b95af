"""A reverse proxy on loopback that adds headers, as a sign-in proxy does."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


@contextmanager
def proxy_to(url, headers):
    """Yields its own URL. The headers go on each connection's first request, which is all that a WebSocket has."""
    added = "".join(f"\r\n{name}: {value}" for name, value in headers.items()).encode()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", urlsplit(url).port)) as upstream:
                upstream.sendall(self.request.recv(65_536).replace(b"\r\n", added + b"\r\n", 1))
                threading.Thread(target=_pour, args=(self.request, upstream), daemon=True).start()
                _pour(upstream, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def _pour(source, sink):
    with suppress(OSError):
        while data := source.recv(65_536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
