"""Runs rules for the preview of a decision: within a time, and once for each file however often it is drawn."""

import time
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from threading import Lock

from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import RuleResult
from feedgate.intake import clean
from feedgate.intake.examining import Examiner
from feedgate.intake.setting_aside import without_set_aside
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import Judged
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState

_REMEMBERED = 5_000
_BYTES_A_SECOND = 30 * 1000**2  # Roughly. A file that would overrun the time is not begun.

Results = tuple[RuleResult, ...]
_known: OrderedDict[object, Results] = OrderedDict()
_remembering = Lock()


class RulePreview:
    def __init__(self, workspace: Workspace, state: FeedState, examiner: Examiner, seconds: float) -> None:
        self._workspace, self._state, self._examiner = workspace, state, examiner
        self._deadline = time.monotonic() + seconds
        self.put_off: set[str] = set()  # The deliveries for which the time did not suffice.

    def results(
        self, delivery: Delivery, recorded: Judged, contract: Contract, others: Sequence[Delivery]
    ) -> Results:
        """Nothing, for a delivery that is put off."""
        key = self._key(delivery, contract, others)
        results, rows = self._recorded(recorded, contract) or _known.get(key), None
        if results is None:
            # What follows a file that was put off may depend on it.
            is_stuck = bool(self.put_off) and not all(rule.stands_alone for rule in contract.rules)
            if is_stuck or time.monotonic() + delivery.size / _BYTES_A_SECOND > self._deadline:
                self.put_off.add(delivery.id)
                return ()
            with clean.read_stored(self._workspace, contract, delivery.key) as reading:
                results, rows = self._examiner.examine(reading, contract, delivery.arrival, others)
            _remember(key, results)

        @cache
        def clean_file() -> Path:
            assert results is not None
            with clean.read_stored(self._workspace, contract, delivery.key) as reading:
                every = rows or clean.write_clean(reading, contract, self._examiner.new_path())
                return without_set_aside(reading, every, results)

        is_whole = not any(result.sets_aside for result in results)
        self._examiner.unstored[delivery.id] = (lambda: rows) if rows and is_whole else clean_file
        return results

    def _recorded(self, recorded: Judged, contract: Contract) -> Results | None:
        if not recorded.rules or not all(rule.stands_alone for rule in contract.rules):
            return None
        then = self._state.version(recorded.contract_version or 1).contract
        return recorded.rules if _what_matters(then) == _what_matters(contract) else None

    def _key(self, delivery: Delivery, contract: Contract, others: Sequence[Delivery]) -> object:
        feeds = sorted({rule.feed for rule in contract.rules if rule.feed})
        looks_around = contract.feed in feeds or any(rule.looks_back for rule in contract.rules)
        return (
            self._workspace.store.url(delivery.key),
            delivery.id,
            delivery.last.entry,
            _what_matters(contract),
            tuple(self._examiner.state_of(feed).number for feed in feeds),
            looks_around and hash(tuple((other.id, other.last.entry, other.set_aside) for other in others)),
        )


def _what_matters(contract: Contract) -> object:
    return contract.rules, contract.read, contract.expected(), contract.policy.files_are


def _remember(key: object, results: Results) -> None:
    if all(result.outcome != "not_run" for result in results):  # A time-out need not happen again.
        with _remembering:
            _known[key] = results
            if len(_known) > _REMEMBERED:
                _known.popitem(last=False)
