"""Runs rules for the preview of a decision: within a time, and once for each file however often it is drawn."""

import time
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock

from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import RuleResult
from feedgate.intake import clean
from feedgate.intake.end_to_end import Examined, can_run_end_to_end, examine_end_to_end, form_of
from feedgate.intake.examining import Examiner
from feedgate.intake.setting_aside import without_set_aside
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import Judged
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.reading.profile import Profile

_REMEMBERED = 5_000
_SMALL_BYTES, _GROUP_BYTES = 1000**2, 32 * 1000**2
_BYTES_A_SECOND = 30 * 1000**2  # Roughly. A file that would overrun the time is not begun.

Results = tuple[RuleResult, ...]
_known: OrderedDict[object, Results] = OrderedDict()
_remembering = Lock()


@dataclass(frozen=True, slots=True)
class _Group:
    """Files that were read end to end."""

    contract: Contract
    compared: set[str]  # The deliveries in which repeats were looked for.
    examined: dict[str, Examined]


class RulePreview:
    """`files` are those that will be asked about, in that order, each with its profile."""

    def __init__(
        self,
        workspace: Workspace,
        state: FeedState,
        examiner: Examiner,
        seconds: float,
        files: Iterable[tuple[Delivery, Profile]],
    ) -> None:
        self._workspace, self._state, self._examiner = workspace, state, examiner
        self._deadline = time.monotonic() + seconds
        self.put_off: set[str] = set()  # The deliveries for which the time did not suffice.
        # Those that may be read end to end with others of their form, and have not been yet.
        self._small = {
            delivery.id: (delivery, form)
            for delivery, profile in files
            if not delivery.is_live
            and delivery.size <= _SMALL_BYTES
            and delivery.row_count == profile.row_count
            if (form := form_of(profile))
        }
        self._groups: dict[str, _Group] = {}  # By delivery id.

    def results(
        self, delivery: Delivery, recorded: Judged, contract: Contract, others: Sequence[Delivery]
    ) -> Results:
        """Nothing, for a delivery that is put off."""
        key, rows = self._key(delivery, contract, others), None
        results = self._recorded(recorded, contract) or _known.get(key)
        if results is None and (examined := self._in_group(delivery, contract, others)):
            self._examiner.unstored[delivery.id] = cache(
                lambda: examined.write_passed_rows(self._examiner.new_path())
            )
            _remember(key, examined.results)
            return examined.results
        if results is None:
            # What follows a file that was put off may depend on it.
            is_stuck = bool(self.put_off) and _looks_at_own_feed(contract)
            if is_stuck or not self._has_time_for(delivery.size):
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

    def _has_time_for(self, size: int) -> bool:
        return time.monotonic() + size / _BYTES_A_SECOND <= self._deadline

    def _in_group(
        self, delivery: Delivery, contract: Contract, others: Sequence[Delivery]
    ) -> Examined | None:
        if delivery.id in self._small and can_run_end_to_end(contract):
            self._examine_group(delivery, contract, others)
        group = self._groups.get(delivery.id)
        if group is None or not (group.contract is contract or _is_alike(group.contract, contract)):
            return None
        if _looks_at_own_feed(contract) and not all(other.id in group.compared for other in others):
            return None
        return group.examined.get(delivery.id)

    def _examine_group(self, first: Delivery, contract: Contract, others: Sequence[Delivery]) -> None:
        """That file, and those of its form that follow it."""
        form, members, size = self._small.pop(first.id)[1], [first], first.size
        for delivery, its_form in self._small.values():
            if its_form == form and delivery.arrival.age_order > first.arrival.age_order:
                if (size := size + delivery.size) > _GROUP_BYTES or not self._has_time_for(size):
                    break
                members.append(delivery)
        if len(members) == 1 or (self.put_off and _looks_at_own_feed(contract)):
            return
        examined = examine_end_to_end(self._workspace, self._examiner, contract, form, members, others)
        group = _Group(contract, {delivery.id for delivery in (*others, *members)}, examined)
        for delivery in members:
            self._small.pop(delivery.id, None)
            self._groups[delivery.id] = group

    def _recorded(self, recorded: Judged, contract: Contract) -> Results | None:
        if not recorded.rules or not all(rule.stands_alone for rule in contract.rules):
            return None
        then = self._state.version(recorded.contract_version or 1).contract
        return recorded.rules if _is_alike(then, contract) else None

    def _key(self, delivery: Delivery, contract: Contract, others: Sequence[Delivery]) -> object:
        feeds = sorted({rule.feed for rule in contract.rules if rule.feed})
        return (
            self._workspace.store.url(delivery.key),
            delivery.id,
            delivery.last.entry,
            _what_matters(contract),
            tuple(self._examiner.state_of(feed).number for feed in feeds),
            _looks_at_own_feed(contract) and hash(tuple((o.id, o.last.entry, o.set_aside) for o in others)),
        )


def _looks_at_own_feed(contract: Contract) -> bool:
    return any(rule.looks_back or rule.feed == contract.feed for rule in contract.rules)


def _is_alike(one: Contract, other: Contract) -> bool:
    return _what_matters(one) == _what_matters(other)


def _what_matters(contract: Contract) -> object:
    return contract.rules, contract.read, contract.expected(), contract.policy.files_are


def _remember(key: object, results: Results) -> None:
    if all(result.outcome != "not_run" for result in results):  # A time-out need not happen again.
        with _remembering:
            _known[key] = results
            if len(_known) > _REMEMBERED:
                _known.popitem(last=False)
