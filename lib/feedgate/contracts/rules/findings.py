"""From what a query found to a rule's result."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from feedgate.contracts.rules import positions
from feedgate.contracts.rules.model import Rule, RuleResult
from feedgate.core.words import counted, readable_age
from feedgate.reading.arrays import Integers

KEPT_ROWS = 1_000  # Of a rule whose failing rows are not set aside.
NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True, slots=True)
class Found:
    failed: int
    rows: Integers = field(default_factory=lambda: NO_ROWS)
    note: str = ""
    of: int | None = None  # What a share is taken of, if not of the rows.


def these(rows: Integers) -> Found:
    return Found(len(rows), np.sort(rows))


def miscount(rule: Rule, count: int) -> Found:
    bound = min(max(count, int(rule.minimum or 0)), int(rule.maximum or 2**62))
    if bound == count:
        return Found(0)
    side = "fewer than the least" if count < bound else "more than the most"
    note = f"It has {counted(count, 'row')}, {side} expected, {bound:,}."
    return Found(abs(count - bound), note=note, of=bound)


def staleness(rule: Rule, name: str, count: int, newest: float | None, as_of: datetime) -> Found:
    if newest is None:
        return Found(1, note=f"{name} has no values.") if count else Found(0)
    if as_of.timestamp() - newest <= rule.hours * 3600:
        return Found(0)
    allowed = readable_age(timedelta(hours=rule.hours)) if rule.hours % 24 == 0 else f"{rule.hours:g} hours"
    return Found(1, note=f"The newest value of {name} is more than {allowed} old.")


def result_of(rule: Rule, count: int, found: Found) -> RuleResult:
    outcome = rule.outcome(found.failed, found.of or count)
    sets_aside = outcome == "breached" and rule.action == "set_aside"
    return RuleResult(
        rule=rule.name,
        outcome=outcome,
        action=rule.action,
        checked=count,
        failed=found.failed,
        note=found.note,
        rows=positions.pack(found.rows if sets_aside else found.rows[:KEPT_ROWS]),
    )
