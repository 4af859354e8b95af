"""Partners' text in Markdown and HTML, where it must stay text."""

import html
import re
from collections.abc import Iterable

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit makes links, emoji and arrows after escapes are resolved. An invisible joiner breaks those up.
_TRIGGERS = re.compile(
    r"(?<=www)(?=\.)|(?<=http)(?=s?://)|(?<=\S)(?=@)|(?<=:)(?=[\w+/-]+:)|(?<=[-<>~])(?=[->=](?:\s|$))",
    re.IGNORECASE,
)


def plain(text: object) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", _TRIGGERS.sub("\u2060", " ".join(str(text).split())))


def verbatim(lines: Iterable[str]) -> str:
    """For `st.html`. `st.code` would load a highlighter for every language, which takes a browser half a second."""
    style = "margin: 0; padding: 0.75rem 1rem; border-radius: 0.5rem; background: #8791a020; overflow-x: auto"
    text = html.escape("\n".join(lines))
    return f'<pre style="{style}; font: 0.875rem/1.6 Source Code Pro, monospace">{text}</pre>'
