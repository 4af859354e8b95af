"""Where the parts of a date or time stand in a pattern such as `99/9/9999 9:99 PM`."""

import re
from functools import lru_cache
from typing import NamedTuple

from feedgate.reading.formats import FamilyName

ORDERS = ("dmy", "mdy", "ymd")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 9)} | {
    "sept": 9
}
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_ZONE = (
    r"(?P<zone> ?(?:z|utc|gmt)| ?(?:utc|gmt)?(?P<sign>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?"
)
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    "(?:[ \u202f]?(?P<half>[ap])\\.?m\\.?)?"
)
_DATES = (
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<middle>\d\d?)(?P=mark)(?P<year>\d{4})",
    r"(?P<first>\d\d?)/(?P<middle>\d\d?)/(?P<year>\d\d)",
    r"(?P<first>\d\d)(?P<mark>[-.])(?P<middle>\d\d)(?P=mark)(?P<year>\d\d)",  # Not 1.2.10, a version.
    rf"{_WEEKDAY}{_DAY}[- /]?{_NAME},?[- /]?(?P<year>\d{{4}}|\d\d)",
    rf"{_WEEKDAY}{_NAME}[- /]{_DAY}(?:, ?|[- /])(?P<year>\d{{4}})",
    rf"(?P<year>\d{{4}})[- /]{_NAME}[- /](?P<day>\d\d?)",
    r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
)
_COMPACT = (
    r"(?P<year>9\d{3})(?P<month>\d\d)(?P<day>\d\d)(?:(?P<t>t)?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)"
    + _ZONE
    + ")?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d(:?\d\d)?)?)?", re.ASCII)
_NUMBERS = ("year", "month", "day", "hour", "minute", "second", "fraction", "zone_hour", "zone_minute")


class Layout(NamedTuple):
    family: FamilyName
    spans: dict[str, tuple[int, int]]  # Each number's first byte and length.
    month: int  # Where it is given by name.
    half: str  # "a" or "p" on a twelve-hour clock.
    zone_sign: int
    ordered: bool  # It takes a date order to read it.
    compact: bool  # Bare digits, which are a date only where one is expected.
    iso: bool  # Arrow can read it.


@lru_cache(maxsize=1)
def _spellings() -> list[re.Pattern[str]]:
    dated = [rf"{date}(?:(?:t|,? +|:| at ){_CLOCK}{_ZONE})?" for date in _DATES]
    return [re.compile(text, re.I | re.ASCII) for text in (*dated, _COMPACT, _CLOCK)]


@lru_cache(maxsize=8192)
def layout(pattern: str, order: str) -> Layout | None:
    if "9" not in pattern and "0" not in pattern:
        return None
    match = next(filter(None, (spelling.fullmatch(pattern) for spelling in _spellings())), None)
    if not match:
        return None
    part = {name: text for name, text in match.groupdict().items() if text}
    groups = {name: name for name in _NUMBERS if name in part}
    if "first" in part:
        if order == "ymd":
            if len(part["year"]) > 2 or len(part["first"]) < 2:
                return None
            groups |= {"year": "first", "month": "middle", "day": "year"}
        else:
            groups |= (
                {"day": "first", "month": "middle"} if order == "dmy" else {"month": "first", "day": "middle"}
            )
    month = _MONTHS.get(part["name"].lower()) if "name" in part else 0
    if month is None:
        return None
    return Layout(
        family="zoned" if "zone" in part else "local" if "year" in part else "time",
        spans={name: (len(pattern[: match.start(g)].encode()), len(part[g])) for name, g in groups.items()},
        month=month,
        half=part.get("half", "").lower(),
        zone_sign=-1 if part.get("sign") == "-" else 1,
        ordered="first" in part,
        compact=match.re.pattern == _COMPACT and "t" not in part,
        iso=bool(_ISO.fullmatch(pattern)),
    )
