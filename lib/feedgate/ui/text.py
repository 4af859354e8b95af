"""Partners' text in Markdown, where it must stay text."""

import re

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit makes links, emoji and arrows after escapes are resolved. An invisible joiner breaks those up.
_TRIGGERS = re.compile(
    r"(?<=www)(?=\.)|(?<=http)(?=s?://)|(?<=\S)(?=@)|(?<=:)(?=[\w+/-]+:)|(?<=[-<>~])(?=[->=](?:\s|$))",
    re.IGNORECASE,
)


def plain(text: object) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", _TRIGGERS.sub("\u2060", " ".join(str(text).split())))
