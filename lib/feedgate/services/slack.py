"""Slack's incoming webhooks."""

import html
import re
from collections.abc import Sequence

from pydantic import SecretStr

from feedgate.services.links import one_line, unlinked
from feedgate.services.webhook import post_json

_HEADER, _SECTION = 150, 3000  # The longest texts that Slack takes.


def post_to_slack(
    url: SecretStr, message_id: str, title: str, lines: Sequence[str], links: Sequence[str | None]
) -> None:
    """`links` has one address for each line, or None. All else is plain text, in which Slack parses nothing."""
    blocks: list[dict[str, object]] = [{"type": "header", "text": _plain(title, _HEADER)}]
    for line, link in zip(lines, links, strict=True):
        blocks.append({"type": "section", "text": _plain(line, _SECTION)})
        if link:
            text = {"type": "mrkdwn", "text": f"<{_escaped(link)}|Open in Feedgate>", "verbatim": True}
            blocks.append({"type": "context", "elements": [text]})
    body = {"text": _escaped(unlinked(title)), "mrkdwn": False, "unfurl_links": False, "blocks": blocks}
    post_json(url, body, message_id, name="Slack")


def _plain(text: str, longest: int) -> dict[str, object]:
    text = _escaped(one_line(text))
    if len(text) > longest:
        text = re.sub(r"&\w*$", "", text[: longest - 1]) + "…"
    return {"type": "plain_text", "text": text, "emoji": False}


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
