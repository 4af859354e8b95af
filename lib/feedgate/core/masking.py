"""What may be said about a cell without giving it away, and how it is kept harmless."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,\s()-]*(e[+-]?\d+)?$)")
MASK = "•••"
_LONGEST_SHAPE = 24


def shape(value: str, longest: int = _LONGEST_SHAPE) -> str:
    """`Anna 42` becomes `Aaaa 99`. Only ASCII punctuation and spaces stay as they are."""
    shaped = "".join(map(_shape_of, value[:longest]))
    return shaped + "…" if len(value) > longest else shaped


def _shape_of(character: str) -> str:
    if character.isdigit():
        return "9"
    if character.isalpha():
        return "A" if character.isupper() else "a"
    if character.isspace():
        return " "
    return character if character.isascii() and character.isprintable() else "?"


def inert(text: str) -> str:
    """For a table that can be downloaded: a spreadsheet would run text that starts like a formula."""
    return f"\u2060{text}" if _FORMULA.match(text) else text


def spreadsheet(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    """CSV for people: no cell is a formula, None is an empty cell, and a mark keeps Excel from misreading accents."""
    writer = csv.writer(text := io.StringIO())
    for row in (headings, *rows):
        writer.writerow(inert(cell) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue().encode("utf-8-sig")
