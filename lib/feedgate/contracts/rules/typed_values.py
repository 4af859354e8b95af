"""Bounds and values as a steward types them, in the way of the column's own files, put as a rule stores them."""

import re
import unicodedata
from contextlib import suppress
from datetime import date

from feedgate.contracts.model import Column
from feedgate.core.errors import InvalidRequestError
from feedgate.reading.options import ReadOptions


def as_stored(typed: str, column: Column, read: ReadOptions) -> str:
    """What it does not recognise is left as it is, for the rule to take or refuse."""
    typed = unicodedata.normalize("NFC", typed.strip())  # As cells are.
    match column.type:
        case "integer" | "decimal" | "float":
            return _number(
                typed.replace("\N{MINUS SIGN}", "-"), column.decimal_mark or read.decimal_mark or "."
            )
        case "date" | "timestamp":
            day, _, time = typed.partition(" ")
            return f"{_date(day, column.date_order or read.date_order)} {_time(time)}".strip()
        case "time":
            return _time(typed)
    return typed


def as_count(typed: str) -> str:
    """Without marks between its thousands."""
    typed = typed.strip()
    return re.sub(r"\D", "", typed) if re.fullmatch(r"[0-9]{1,3}([ ,.'][0-9]{3})+", typed) else typed


def _number(typed: str, decimal_mark: str) -> str:
    if decimal_mark == "," and re.fullmatch(r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}", typed):
        whole, fraction = typed.replace(".", ""), typed.replace(".", ",")
        raise InvalidRequestError(f"{typed} can be read in two ways here. Write {whole} or {fraction}.")
    thousands = r"[ .']" if decimal_mark == "," else r"[ ,']"
    whole, mark, fraction = typed.partition(decimal_mark)
    if re.fullmatch(rf"[+-]?([0-9]+|[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+)", whole):
        return re.sub(thousands, "", whole) + "." * bool(mark) + fraction
    return typed


def _date(typed: str, order: str | None) -> str:
    parts = re.split(r"[./-]", typed)
    order = "ymd" if len(parts[0]) == len("2026") else order
    with suppress(ValueError):
        named = dict(zip(order or "", parts, strict=True))
        if len(named["y"]) == len("2026"):
            return date(*(int(named[part]) for part in "ymd")).isoformat()
    return typed


def _time(typed: str) -> str:
    return f"0{typed}" if re.match(r"[0-9]:", typed) else typed
