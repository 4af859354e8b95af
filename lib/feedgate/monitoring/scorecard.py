"""How each partner did in one calendar month."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from feedgate.ledger.state import FeedState
from feedgate.monitoring.deadlines import indexed_outcomes
from feedgate.monitoring.schedule import dues

if TYPE_CHECKING:
    from feedgate.ledger.index import IndexView

DEFINITIONS = {
    "On time": "Of the files due in the month, the share for which a usable file had landed by the end of the "
    "grace. Each day is held to the deadline in force then. Holidays and excused days are left out.",
    "Right first time": "Of the files that landed in the month, the share that did not fail when first judged.",
    "Time to fix": "For those that failed: the median time from the failure until the file passed or a "
    "correction did. Files that still wait, or were dismissed, are counted beside it and not in it.",
}


@dataclass(frozen=True, slots=True)
class Score:
    partner: str
    due: int
    on_time: int
    excused: int
    files: int = 0
    right_first_time: int = 0
    fixed: int = 0
    seconds_to_fix: float | None = None


def scorecard(
    index: "IndexView",
    states: Mapping[str, FeedState],
    month: date,
    zone: ZoneInfo,
    now: datetime,
    by_feed: bool,
) -> list[Score]:
    """A partner is the first part of a feed's name."""
    first = month.replace(day=1)
    start, end = (
        datetime.combine(d, time(), zone) for d in (first, (first + timedelta(days=31)).replace(day=1))
    )
    instant = timedelta(microseconds=1)
    wanted = {feed: dues(state, start - instant, min(end - instant, now)) for feed, state in states.items()}
    results: dict[str, Counter[str]] = {}
    for feed, found in indexed_outcomes(index, states, wanted, "month").items():
        partner = feed if by_feed else feed.partition(".")[0]
        results.setdefault(partner, Counter()).update(one.result for one in found)
    rows = index.query(
        f"""SELECT {"feed" if by_feed else "split_part(feed, '.', 1)"}, count(*), count(*) - count(first_cause),
                   count(fix), median(fix)
            FROM (SELECT *, if(status = 'dismissed', NULL, released_at - judged_at) AS fix FROM files)
            WHERE attempts > 0 AND arrived_at >= ? AND arrived_at < ? AND feed IN (SELECT unnest(?::VARCHAR[]))
            GROUP BY 1""",
        [start.timestamp(), end.timestamp(), list(states)],
    )
    quality = {partner: rest for partner, *rest in rows}
    scores = []
    for partner in sorted({*results, *quality}):
        counts = results.get(partner, Counter())
        excused = counts["excused"]
        scores.append(
            Score(partner, counts.total() - excused, counts["on_time"], excused, *quality.get(partner, ()))
        )
    return scores
