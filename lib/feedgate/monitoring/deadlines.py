"""What came of each file that was due."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Literal, NamedTuple
from zoneinfo import ZoneInfo

from feedgate.core.words import listed
from feedgate.ledger.file_rows import row_of_delivery
from feedgate.ledger.state import FeedState
from feedgate.monitoring.schedule import Due, deadline_of, dues

if TYPE_CHECKING:
    from feedgate.ledger.index import IndexView

LOOKBACK = timedelta(days=30)
LONGEST_PERIOD = timedelta(days=93)  # A quarter's file is dated by its first day.
_LONGEST_GAP = timedelta(days=400)
_FEW_FEEDS = 5

Result = Literal["on_time", "arrived_late", "missing", "repeated", "unusable", "excused"]
WORDS: dict[Result, str] = {
    "on_time": "on time",
    "arrived_late": "arrived late",
    "missing": "not arrived",
    "repeated": "only an earlier file came again",
    "unusable": "arrived, unusable",
    "excused": "excused",
}


class Sent(NamedTuple):
    """The columns of a file's row in the index that a deadline asks about."""

    id: str
    status: str
    arrived_at: float
    data_date: date
    period: str | None
    row_count: int


class Expected(NamedTuple):
    due: Due
    result: Result
    file: Sent | None = None  # The one that met the deadline, or else the last that did not.

    @property
    def is_open(self) -> bool:
        return self.result in ("missing", "repeated", "unusable")


def is_late(state: FeedState, now: datetime) -> bool:
    """Whether a file is overdue and not excused. It makes no request."""
    return bool(overdue(state, now))


def overdue(state: FeedState, now: datetime) -> list[Expected]:
    """Oldest first. `describe` puts them in words."""
    return [one for one in outcomes(state, recent_dues(state, now)) if one.is_open]


def describe(late: Sequence[Expected]) -> str:
    """Such as `1 Jan and 2 Jan: not arrived`."""
    days: dict[Result, dict[str, None]] = {}
    for one in late:
        days.setdefault(one.result, {})[f"{one.due.data_date.day} {one.due.data_date:%b}"] = None
    return "; ".join(f"{listed(list(names))}: {WORDS[result]}" for result, names in days.items())


def recent_dues(state: FeedState, now: datetime) -> list[Due]:
    """Those of the last thirty days, or the last one of a feed that delivers less often."""
    if not deadline_of(state.contract):
        return []
    return dues(state, now - LOOKBACK, now) or dues(state, now - _LONGEST_GAP, now)[-1:]


def outcomes(state: FeedState, wanted: Sequence[Due], files: Iterable[Sent] | None = None) -> list[Expected]:
    """`files` saves going through the feed's whole history."""
    if not wanted:
        return []
    if files is None:
        files = sent_since(state, min(due.data_date for due in wanted) - LONGEST_PERIOD)
    # A day with several files due is matched whole, also where only a part of it is asked about.
    margin = timedelta(days=1)
    dates = {due.data_date for due in wanted}
    due_on: dict[date, list[Due]] = {}
    for due in sorted({*wanted, *dues(state, wanted[0].late_at - margin, wanted[-1].late_at + margin)}):
        if due.data_date in dates:
            due_on.setdefault(due.data_date, []).append(due)
    sent_for: dict[date, list[Sent]] = {}
    zone = ZoneInfo(wanted[-1].timezone)
    for file in sorted(files, key=lambda file: file.arrived_at):
        for day in _days_covered(file, zone):
            sent_for.setdefault(day, []).append(file)
    excused = {decision.detail for decision in state.decisions if decision.kind == "excused"}
    are_snapshots = state.contract.policy.files_are == "snapshots"
    found = {
        one.due: one._replace(result="excused") if one.result != "on_time" and str(day) in excused else one
        for day, of_day in due_on.items()
        for one in _match(of_day, sent_for.get(day, ()), are_snapshots)
    }
    return [found[due] for due in wanted]


def sent_since(state: FeedState, first: date) -> Iterator[Sent]:
    for delivery in state.deliveries.values():
        if delivery.arrival.data_date >= first and delivery.standing != "reassigned":
            row = row_of_delivery(state.feed, delivery)
            yield Sent(*(getattr(row, name) for name in Sent._fields))


def is_usable(file: Sent, are_snapshots: bool) -> bool:
    # Two days without rows have the same bytes, and the second is no old increment.
    return file.status == "passed" or (file.status == "duplicate" and (are_snapshots or not file.row_count))


def _days_covered(file: Sent, zone: ZoneInfo) -> Iterable[date]:
    first, period = file.data_date, file.period
    if period is None:  # Its day is that of its arrival, which is the partner's day where the zones differ.
        return (datetime.fromtimestamp(file.arrived_at, zone).date(),)
    if len(period) == len("2026-01-15"):
        return (first,)
    months = 3 if "Q" in period else 1
    days = (first + timedelta(days=n) for n in range(7 if "W" in period else LONGEST_PERIOD.days))
    return [day for day in days if "W" in period or day.month - first.month in range(months)]


def _match(of_day: Sequence[Due], files: Sequence[Sent], are_snapshots: bool) -> list[Expected]:
    """Each file answers the time nearest to its arrival that is still open, an earlier before a later one."""
    times = [due.at.timestamp() for due in of_day]
    found = [Expected(due, "missing") for due in of_day]
    unmet = set(range(len(found)))

    def place(file: Sent) -> int:
        after = min(bisect_left(times, file.arrived_at), len(times) - 1)
        nearest = after - (after > 0 and file.arrived_at - times[after - 1] < times[after] - file.arrived_at)
        return next(n for n in chain(range(nearest, -1, -1), range(nearest, len(times))) if n in unmet)

    usable = [file for file in files if is_usable(file, are_snapshots)]
    # A file that was replaced did its job until then, so it counts for as long as its day has a usable one.
    stand_ins = [file for file in files if file.status == "replaced"][: len(usable)]
    met = sorted(usable + stand_ins, key=lambda file: file.arrived_at)[: len(usable)] if stand_ins else usable
    for file in met[: len(found)]:
        unmet.remove(position := place(file))
        due = of_day[position]
        found[position] = Expected(
            due, "on_time" if file.arrived_at <= due.late_at.timestamp() else "arrived_late", file
        )
    for file in files if unmet else ():
        if not is_usable(file, are_snapshots) and file.status not in ("replaced", "corrected"):
            one = found[position := place(file)]
            if file.status != "duplicate" or one.result != "unusable":
                found[position] = Expected(
                    one.due, "repeated" if file.status == "duplicate" else "unusable", file
                )
    return found


def indexed_outcomes(
    index: "IndexView", states: Mapping[str, FeedState], wanted: Mapping[str, Sequence[Due]], topic: str
) -> dict[str, list[Expected]]:
    """For many feeds. They are kept under `topic` until a feed, or what is wanted of it, changes."""
    found = {feed: of_feed for feed, of_feed in wanted.items() if of_feed}
    files: dict[str, list[Sent]] = {}

    def work_out(feed: str) -> list[Expected]:
        if feed not in files:  # Mostly one feed has changed. Where several have, one query serves them all.
            files.update(_sent(index, found if len(files) >= _FEW_FEEDS else {feed: found[feed]}))
        return outcomes(states[feed], found[feed], files[feed])

    return {
        feed: index.memo.answer(states[feed], topic, found[feed], partial(work_out, feed)) for feed in found
    }


def _sent(index: "IndexView", wanted: Mapping[str, Sequence[Due]]) -> dict[str, list[Sent]]:
    """The files that can matter."""
    days = [due.data_date for of_feed in wanted.values() for due in of_feed]
    margin = timedelta(days=1)  # For an undated file in another zone.
    rows = index.query(
        f"""SELECT feed, {", ".join(Sent._fields)} FROM files
            WHERE attempts > 0 AND data_date <= $2 AND feed IN (SELECT unnest($4))
              AND (data_date >= $1 OR length(period) < 10 AND data_date >= $3)""",
        [min(days) - margin, max(days) + margin, min(days) - LONGEST_PERIOD, list(wanted)],
    )
    files: dict[str, list[Sent]] = {feed: [] for feed in wanted}
    for row in rows:
        files[row[0]].append(Sent._make(row[1:]))
    return files
