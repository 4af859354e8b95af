"""Keeps a partner's text from becoming a link or a mention in a reader that looks for them."""

import re

JOINER = "\u2060"  # Invisible, and no part of any address.
_TRIGGERS = re.compile(
    r"(?<=@)|(?=@)|(?<=:)(?=\S)|(?<=\\)(?=\\)|(?<=\w\.)(?!(?:[ctp]sv|gz|zst)\b)(?=[^\W\d]{2})"
)


def one_line(text: str) -> str:
    """Without line breaks, control characters or marks that turn the direction of writing."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def unlinked(text: str) -> str:
    return _TRIGGERS.sub(JOINER, one_line(text))
