"""Slack's documented rules on a loopback webhook, and a real SMTP server."""

import email
import email.policy
import json
import re
import time
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from tests.support.receiver import Receiver
from tests.support.servers import free_ports

_LONGEST = {"header": 150, "section": 3000}


class Slack(Receiver):
    """`pings` has whatever Slack would have made a mention or a link of."""

    def __init__(self, pause=0.0):
        super().__init__()
        self.pings, self.pause, self._last = [], pause, float("-inf")

    def answer(self, headers, data):
        if time.monotonic() - self._last < self.pause:
            return 429, {"Retry-After": "1"}, "rate_limited"
        body = json.loads(data)
        blocks = body.get("blocks", [])
        if not (body.get("text") or blocks):
            return 400, {}, "no_text"
        sized = [(block["text"]["text"], _LONGEST[block["type"]]) for block in blocks if "text" in block]
        if len(blocks) > 50 or not all(0 < len(text) <= longest for text, longest in sized):
            return 400, {}, "invalid_payload"
        texts = [{"type": "mrkdwn", "text": body["text"]}]
        texts += [text for block in blocks for text in block.get("elements") or [block["text"]]]
        for text in texts:
            self.pings += re.findall(r"<([^|>]*)", text["text"])
            if text["type"] == "mrkdwn" and not text.get("verbatim"):
                self.pings += re.findall(r"@\w+|https?://\S+|\w+\.com\b", text["text"])
        self._last = time.monotonic()
        return super().answer(headers, data)

    @property
    def titles(self):
        return [body["blocks"][0]["text"]["text"] for body in self.bodies]


class Mailbox:
    def __init__(self):
        self.mails, self.refused = [], set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"

    def subjects(self, address):
        return [mail["Subject"].removeprefix("[Feedgate] ") for to, mail in self.mails if to == [address]]


@contextmanager
def mail_server(**options):
    box = Mailbox()
    [box.port] = free_ports(1)
    server = Controller(
        box, hostname="127.0.0.1", port=box.port, server_hostname="localhost", ready_timeout=30, **options
    )
    server.start()
    try:
        yield box
    finally:
        server.stop()
