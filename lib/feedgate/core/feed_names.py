"""What a path says about a file: whether it is a delivery, its feed, and the day that it is for."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache

from feedgate.core.column_names import column_key
from feedgate.core.errors import InvalidRequestError

DATA_SUFFIX = re.compile(r"\.(csv|tsv|psv)(\.(gz|zst))?\Z", re.IGNORECASE)
_LONGEST_PART = 80  # Bytes. A feed's name is a file name in the store, with suffixes.

_MONTHS = (
    "january february march april may june july august september october november december".split()  # noqa: SIM905
)
_MONTH_NAME = "(?<![a-z])(?P<name>" + "|".join(f"{m[:3]}(?:{m[3:]})?" for m in _MONTHS) + "|sept)(?![a-z])"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_GAP = r"[-_./ ]"
# Longer spellings come first, so that a day is not taken for a month and a number.
_DATES = [
    re.compile(rf"(?<!\d){spelling}")
    for spelling in (
        rf"{_YEAR}(?P<gap>{_GAP})(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)(?!\d)",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?=(?:\d\d|\d{{4}}|\d{{6}}|\d{{9}})?(?!\d))",
        rf"(?P<first>\d\d?)(?P<gap>[-_. ])(?P<second>\d\d?)(?P=gap){_YEAR}(?!\d)",
        rf"(?P<first>\d\d)(?P<second>\d\d){_YEAR}(?!\d)",
        rf"(?P<day>\d\d?){_GAP}?{_MONTH_NAME}{_GAP}?{_YEAR}(?!\d)",
        rf"{_MONTH_NAME}{_GAP}?(?P<day>\d\d?),?{_GAP}{_YEAR}(?!\d)",
        rf"{_YEAR}{_GAP}?{_MONTH_NAME}(?:{_GAP}?(?P<day>\d\d?)(?!\d))?",
        rf"{_MONTH_NAME}{_GAP}?{_YEAR}(?!\d)",
        rf"{_YEAR}{_GAP}?w(?P<week>\d\d?)(?!\d)",
        rf"{_YEAR}{_GAP}?q(?P<quarter>[1-4])(?!\d)",
        rf"(?<![a-z])q(?P<quarter>[1-4]){_GAP}?{_YEAR}(?!\d)",
        rf"{_YEAR}{_GAP}?(?P<month>\d\d)(?!\d)",
        r"(?P<epoch>1[4-9]\d{8})(?=(?:\d{3})?(?!\d))",
    )
]
_CLOCK = re.compile(r"(?<![a-z])t(?=\d\d)|(?<=\d)(?:z|utc)(?![a-z])|(?<=\d\d)[h+](?=\d\d)")
_PARTITION_NAME = re.compile(r"(?:^|(?<=/))\w+=")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NUMBERED_REVISION = re.compile(
    r"\(\d{1,6}\)|(?<![^\W_])(?:v|ver|version|rev)[ _-]?\d{1,3}(?:\.\d+)?(?![^\W_])"
)
_SEQUENCE_LABEL = re.compile(r"(?<![^\W_])(?:part|seq|chunk)[ _-]?(?=\d)|(?<=\d)[ _-]?of[ _-]?\d+|#(?=\d)")
_REVISION_WORD = re.compile(r"(?:final|corrected|correction|revised|fixed|copy|resend|resent)\d*")


@dataclass(frozen=True, slots=True)
class PathFacts:
    feed: str
    day: date | None  # None where the path has no date, or one that can be read two ways.
    period: str | None  # The same for two paths with the same date. None without a date.
    sequence: tuple[int, ...]  # The time of day and other numbers, in the order written.
    day_first: bool | None  # Set where the date proves it, as 31-01-2026 does.


def is_passed_over(path: str) -> bool:
    """Folder markers, dot files and uploads that are still under way."""
    return (
        not path
        or path.endswith(("/", "_$folder$"))
        or any(part.startswith(".") for part in path.split("/"))
        or path.lower().endswith((".part", ".tmp"))
    )


@lru_cache(maxsize=65_536)
def read_path(path: str, day_first: bool | None = None) -> PathFacts:
    """`path` is below the prefix. `day_first` settles a date such as 03-04-2026."""
    text = _PARTITION_NAME.sub("", DATA_SUFFIX.sub("", path).casefold())
    text = _UUID.sub(lambda found: f"_{int(found[0][:8], 16):020}_", text)
    text = _NUMBERED_REVISION.sub("_", text)
    day = period = proved = None
    while dated := _find_date(text, day_first):
        found, its_day, its_period, its_proof = dated
        if period is None or (day and its_day and its_day >= day):  # Of a range or nested folders, the last.
            day, period, proved = its_day, its_period, its_proof
        seconds = f"{int(found['epoch']) % 86_400}_" if "epoch" in found.re.groupindex else ""
        text = f"{text[: found.start()]}{'/' if '/' in found[0] else '_'}{seconds}{text[found.end() :]}"
    text = _SEQUENCE_LABEL.sub("_", _CLOCK.sub("_", text) if period else text)
    segments = [column_key(segment.replace("-", "_")).split("_") for segment in text.split("/")]
    sequence = tuple(int(word[-18:]) for word in _numbers(segments))
    return PathFacts(_feed_of(segments), day, period, sequence, proved)


def day_first_in(paths: Iterable[str]) -> bool | None:
    """The order of day and month that a feed's file names prove, if they agree."""
    proofs = {read_path(path).day_first for path in paths} - {None}
    return proofs.pop() if len(proofs) == 1 else None


def check_feed_name(name: str) -> str:
    parts = name.split(".")
    if len(parts) != 2 or not all(part and part == _shortened(column_key(part)) for part in parts):
        raise InvalidRequestError(
            f"{name!r} is not a feed name. Use source.table in lower case, such as crm.order_items."
        )
    return name


def _numbers(segments: list[list[str]]) -> list[str]:
    return [word for words in segments for word in words if word.isdecimal()]


def _find_date(
    text: str, day_first: bool | None
) -> tuple[re.Match[str], date | None, str, bool | None] | None:
    for spelling in _DATES:
        for found in spelling.finditer(text):
            with suppress(ValueError):  # Digits that are no date are a sequence number.
                return found, *_date_of(found.groupdict(), day_first)
    return None


def _date_of(parts: dict[str, str], day_first: bool | None) -> tuple[date | None, str, bool | None]:
    if "epoch" in parts:
        day = datetime.fromtimestamp(int(parts["epoch"]), UTC).date()
        return day, day.isoformat(), None
    year = int(parts["year"])
    if "week" in parts:
        return date.fromisocalendar(year, int(parts["week"]), 1), f"{year}-W{int(parts['week']):02}", None
    if "quarter" in parts:
        return date(year, int(parts["quarter"]) * 3 - 2, 1), f"{year}-Q{parts['quarter']}", None
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        proved = first > 12 if max(first, second) > 12 else None
        order = day_first if proved is None else proved
        day = date(year, second, first) if order else date(year, first, second)
        # The period is as written, so that it stays the same once the order is known.
        return (None if order is None and first != second else day), f"{first:02}-{second:02}-{year}", proved
    month = int(parts["month"]) if "month" in parts else [m[:3] for m in _MONTHS].index(parts["name"][:3]) + 1
    day = date(year, month, int(parts.get("day") or 1))
    return day, day.isoformat() if parts.get("day") else f"{day:%Y-%m}", None


def _feed_of(segments: list[list[str]]) -> str:
    named = [kept for words in segments if (kept := [w for w in words if w and not w.isdecimal()])]
    while named and _REVISION_WORD.fullmatch(named[-1][-1]) and sum(map(len, named)) > 1:
        named[-1].pop()
        named = [words for words in named if words]
    parts: list[list[str]] = []
    for words in named:
        # A file often repeats its folders' names: crm/orders/crm_orders.csv.
        for start in range(len(parts)):
            above = [word for part in parts[start:] for word in part]
            if words[: len(above)] == above:
                words = words[len(above) :]
                break
        if words:
            parts.append(words)
    if len(parts) < 2:
        words = parts[0] if parts else ["unnamed"]
        parts = [words[:1], words[1:]] if len(words) > 1 else [["default"], words]
    table = [word for part in parts[1:] for word in part]
    return f"{_shortened('_'.join(parts[0]))}.{_shortened('_'.join(table))}"


def _shortened(part: str) -> str:
    encoded = part.encode()
    if len(encoded) <= _LONGEST_PART:
        return part
    start = encoded[: _LONGEST_PART - 9].decode(errors="ignore").rstrip("_")
    return f"{start}_{hashlib.sha256(encoded).hexdigest()[:8]}"
