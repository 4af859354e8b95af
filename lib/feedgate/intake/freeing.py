"""Lets rows that were set aside pass, once the other files no longer give a reason against them.

It only ever frees rows: the file is not judged anew, its rules are those that it passed under, and what has passed
stays.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from feedgate.contracts.model import Policy
from feedgate.contracts.rules import positions
from feedgate.contracts.rules.model import LINES_KEPT, Rule, RuleResult, waiver_of
from feedgate.core.problems import Problem
from feedgate.core.words import counted
from feedgate.intake import clean
from feedgate.intake.examining import Examiner
from feedgate.intake.rule_problems import ROWS_SET_ASIDE, rule_problems
from feedgate.intake.setting_aside import LINE
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import Judged
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.reading.arrays import Integers, to_numpy
from feedgate.store import layout
from feedgate.store.protocol import ArchivedError, SourceChangedError

ROWS_FREED = "rows_freed"


def freeing_verdict(
    workspace: Workspace, examiner: Examiner, state: FeedState, delivery: Delivery
) -> Judged | None:
    """None if no row can be freed. That includes a file whose bytes are gone: clean rows are written from those."""
    verdict = workspace.ledger.verdict(state.feed, delivery)
    try:
        results = _results_now(workspace, examiner, state, delivery, verdict.rules)
        aside = len(positions.set_aside(results))
        if aside == delivery.set_aside or not _is_unchanged(workspace, delivery):
            return None
    except (SourceChangedError, ArchivedError):
        return None
    message = (
        f"{counted(delivery.set_aside - aside, 'row')} that had been set aside passed on a second look, "
        "after a change in the files that the rules look in."
    )
    problems = (
        *(problem for problem in verdict.problems if problem.code not in (ROWS_SET_ASIDE, ROWS_FREED)),
        *rule_problems([result for result in results if result.sets_aside], ()),
        Problem(ROWS_FREED, "notice", message),
    )
    kept = verdict.but(key=delivery.key, move=None, replaces=(), corrects=(), seconds=0)
    return kept.but(rules=results, set_aside=aside, problems=problems)


def _results_now(
    workspace: Workspace, examiner: Examiner, state: FeedState, delivery: Delivery, then: Sequence[RuleResult]
) -> tuple[RuleResult, ...]:
    from pyarrow import parquet

    contract, aside = state.version(delivery.last.contract_version or 1).contract, positions.set_aside(then)
    asked = [rule.finding_every_row for rule in contract.rules if _is_asked_again(rule, delivery)]
    # A look-up needs only the rows set aside. To those, the file's own clean rows are one more increment.
    lookups = contract.but(rules=tuple(rule for rule in asked if not rule.sql), policy=Policy())
    beside = [delivery] if state.contract.policy.files_are == "snapshots" else state.live()
    with workspace.store.fetch(layout.set_aside_key(state.feed, delivery.id)) as path:
        failing = {
            name: aside[rows]
            for name, rows in _rows_of(examiner.run(lookups, path, delivery.arrival, beside))
        }
        with parquet.ParquetFile(path) as kept:
            lines = to_numpy(kept.read([LINE]).column(0).combine_chunks(), np.int64)
    if (queries := tuple(rule for rule in asked if rule.sql)) and _is_unchanged(workspace, delivery):
        with clean.read_stored(workspace, contract, delivery.key) as reading:
            found, _ = examiner.examine(reading, contract.but(rules=queries), delivery.arrival, state.live())
        failing |= {name: np.intersect1d(rows, aside) for name, rows in _rows_of(found)}

    def revised(rule: Rule, result: RuleResult) -> RuleResult:
        if (rows := failing.get(rule.name)) is None:
            return result
        if not result.sets_aside and not len(rows := _newly_against(rule, result, rows)):
            return result
        return result.but(
            outcome=rule.outcome(len(rows), result.checked) if result.sets_aside else "breached",
            action="set_aside",
            failed=len(rows),
            rows=positions.pack(rows),
            lines=tuple(lines[np.searchsorted(aside, rows[:LINES_KEPT])].tolist()),
        )

    return tuple(map(revised, contract.rules, then))


def _rows_of(results: Sequence[RuleResult]) -> list[tuple[str, Integers]]:
    return [(result.rule, positions.unpack(result.rows)) for result in results if result.outcome != "not_run"]


def _is_asked_again(rule: Rule, delivery: Delivery) -> bool:
    """Also a rule that the rows kept at the time: a later file may have brought the same key since."""
    return rule.looks_around and rule.action != "warn" and waiver_of(rule.name) not in delivery.waived


def _newly_against(rule: Rule, result: RuleResult, rows: Integers) -> Integers:
    """The rows that a rule which the file kept must now keep out, for the file to go on keeping it."""
    new = np.setdiff1d(rows, positions.unpack(result.rows))
    return new[:0] if rule.tolerates(result.failed + len(new), result.checked) else new


def _is_unchanged(workspace: Workspace, delivery: Delivery) -> bool:
    with workspace.store.fetch(delivery.key) as path, path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == delivery.sha256
