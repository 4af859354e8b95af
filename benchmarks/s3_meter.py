"""A relay on loopback that counts the requests to an S3 server, and can delay each as distance would."""

import asyncio
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

DELAY_SECONDS = 0.03  # About what a request to Amazon S3 takes.
_PIECE = 1024**2
_BODY_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class Meter:
    def __init__(self, port: int) -> None:
        self.endpoint = ""
        self.delay = 0.0
        self._port = port
        self._requests: list[str] = []

    def take(self) -> Counter[str]:
        """The requests since the last call, by kind."""
        requests, self._requests = self._requests, []
        return Counter(requests)

    async def relay(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        replies = asyncio.create_task(_pour(server, to_client))
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                head = await client.readuntil(b"\r\n\r\n")
                self._requests.append(_kind_of(head))
                if self.delay:
                    await asyncio.sleep(self.delay)
                to_server.write(head)
                left = int(found[1]) if (found := _BODY_LENGTH.search(head)) else 0
                while left:
                    to_server.write(await client.readexactly(min(left, _PIECE)))
                    left -= min(left, _PIECE)
                    await to_server.drain()
        to_server.close()
        replies.cancel()


@contextmanager
def metered(endpoint: str) -> Iterator[Meter]:
    meter, ready, stop = Meter(urlsplit(endpoint).port or 80), threading.Event(), threading.Event()

    async def serve() -> None:
        server = await asyncio.start_server(meter.relay, "127.0.0.1", 0, backlog=1024)
        meter.endpoint = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        ready.set()
        await asyncio.to_thread(stop.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    ready.wait()
    try:
        yield meter
    finally:
        stop.set()
        thread.join()


def in_words(requests: Counter[str], each: float) -> str:
    kinds = ", ".join(f"{count / each:.1f} {kind}" for kind, count in requests.most_common())
    return f"{requests.total() / each:.1f} ({kinds})"


def _kind_of(head: bytes) -> str:
    if b"list-type=2" in head.partition(b"\r\n")[0]:
        return "LIST"
    return "COPY" if b"\r\nx-amz-copy-source:" in head.lower() else head.partition(b" ")[0].decode()


async def _pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError):
            while data := await source.read(_PIECE):
                sink.write(data)
                await sink.drain()
    finally:
        sink.close()
