"""When two spellings name the same column."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

_SYMBOL_WORDS = {"%": "pct", "#": "num", "&": "and", "@": "at", "*": "star"}
_MINUS_SIGN = re.compile(r"(?<![^\s(])-(?=\d)")


@lru_cache(maxsize=65_536)
def column_key(name: str) -> str:
    """`Order Date` and `order-date` give `order_date`. Empty for a name with no letter, digit or symbol.

    Symbols are spelled out, because `Price ($)` and `Price (€)` are different columns.
    """
    folded = _MINUS_SIGN.sub(" minus ", unicodedata.normalize("NFKC", name).casefold())
    return "_".join("".join(map(_key_text, folded)).split())


def _key_text(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] in "LNM":
        return character
    if category == "Cf":  # Invisible: a stray byte-order mark or a soft hyphen.
        return ""
    if character in _SYMBOL_WORDS:
        return f" {_SYMBOL_WORDS[character]} "
    if category in ("Sc", "Sm", "So"):
        return " " + unicodedata.name(character, "").lower().replace(" sign", "").replace("-", " ") + " "
    return " "


def _unspaced_key(name: str) -> str:
    return column_key("".join(name.split()))


def match_names(written: Sequence[str], known: Mapping[str, Iterable[str]]) -> dict[int, str]:
    """Pair positions in `written` with the keys of `known`, which lists each column's name, then its aliases.

    Letter case, spacing and separators are no difference. Each side is used once, and a name beats an alias.
    """
    spellings = sorted(
        ((rank, key, name) for key, names in known.items() for rank, name in enumerate(names)),
        key=lambda spelling: spelling[0] > 0,
    )
    pairs: dict[int, str] = {}
    taken: set[str] = set()
    for fold in (column_key, _unspaced_key):
        free = {fold(name): position for position, name in enumerate(written) if position not in pairs}
        for _, key, name in spellings:
            if key not in taken and (position := free.pop(fold(name), None)) is not None:
                pairs[position] = key
                taken.add(key)
    return pairs
