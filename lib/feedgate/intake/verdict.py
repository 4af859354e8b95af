"""Decides on one file, given its feed's state. The pipeline and the previews of a decision share it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from feedgate.contracts.checking import AMBIGUITIES, HELD_BY_POLICY, SCHEMA_BREAKS, SCHEMA_QUESTIONS, check
from feedgate.contracts.evolving import Timing
from feedgate.contracts.model import Contract
from feedgate.contracts.rules import positions
from feedgate.contracts.rules.model import RULE_FAILED, RuleResult
from feedgate.core.problems import Problem
from feedgate.core.words import counted
from feedgate.intake.rule_problems import holding, rule_problems
from feedgate.ledger.events import ContractChanged, Event, Judged
from feedgate.ledger.lookup import Lookup
from feedgate.ledger.records import Arrival, Cause, Delivery
from feedgate.ledger.sketches import UNUSUAL
from feedgate.ledger.state import FeedState
from feedgate.monitoring.unusual import unusual_problems
from feedgate.reading.profile import Profile
from feedgate.store.layout import path_of

# Failures that say nothing is wrong with the file's form, so a steward may let it through.
WAIVABLE = ("empty_delivery", "snapshot_shrank", "nothing_left", RULE_FAILED, UNUSUAL)


# Runs the rules of the contract as the file would leave it. The deliveries are those that it would stand beside.
Examine = Callable[[Contract, Sequence[Delivery]], tuple[RuleResult, ...]]


@dataclass(frozen=True, slots=True)
class Candidate:
    arrival: Arrival
    key: str
    size: int
    sha256: str | None


@dataclass(frozen=True, slots=True)
class Verdict:
    judged: Judged  # Its key is still the candidate's.
    contract_change: ContractChanged | None = None

    @property
    def events(self) -> list[Event]:
        return [self.contract_change, self.judged] if self.contract_change else [self.judged]


def timing_of(state: FeedState, arrival: Arrival, lookup: Lookup | None = None) -> Timing:
    """A held file whose schema was accepted counts as passed: the contract already follows it."""
    brought = (state.deliveries.get(version.delivery_id or "") for version in state.versions)
    known = ((lookup or state).latest(), *(delivery for delivery in brought if delivery and delivery.is_held))
    return Timing(arrival.data_date, all(d.arrival.age_order <= arrival.age_order for d in known if d))


def decide(
    state: FeedState,
    file: Candidate,
    read: Callable[[], Profile],
    example: Callable[[], Profile | None],
    examine: Examine,
    lookup: Lookup | None = None,
) -> Verdict:
    """`read` is not called for a duplicate. `example` gives the profile of the latest file that passed.

    `examine` is called only where there are rules, and nothing else holds the file.
    A caller with many files saves time by keeping a `lookup` of the state.
    """
    lookup = lookup or Lookup(state)
    arrival, contract = file.arrival, state.contract
    before = state.deliveries.get(arrival.id)
    # A passed file that is read again keeps its place among the others.
    is_new = not (before and before.is_live)
    previous = next(lookup.older_than(arrival), None) if is_new else None
    same = lookup.live_with(file.sha256) if is_new else []
    judged = Judged(arrival=arrival, key=file.key, size=file.size, sha256=file.sha256, outcome="failed")
    judged = judged.but(contract_version=contract.version or None)
    if original := _original_of(arrival, same, previous, contract.policy.files_are == "snapshots"):
        return Verdict(judged.but(outcome="duplicate", duplicate_of=original.id))

    profile = read()
    checked = check(contract, profile, timing_of(state, arrival, lookup), example)
    rivals = [other for other in lookup.covering_same_as(arrival) if is_new and other.is_live]
    answer = (before.answer if before else None) or _standing_answer(state, arrival, rivals)
    problems = list(checked.problems)
    if before and before.sha256 not in (None, file.sha256):
        problems.append(Problem("changed_in_place", "notice", "The file was edited after its last attempt."))
    if not profile.errors and contract.policy.files_are == "snapshots":
        problems += _shrinkage(profile.row_count, previous)
    waived, aside = before.waived if before else (), 0
    problems = _after_waivers(problems, waived)
    if contract.rules and not _cause_of(problems):
        leaving = {arrival.id, *(rival.id for rival in rivals if answer != "add")}
        results = examine(checked.contract, lookup.live_except(leaving))
        judged, aside = judged.but(rules=results), len(positions.set_aside(results))
        problems += rule_problems(results, waived)
        if aside and not any(problem.code == "snapshot_shrank" for problem in problems):
            problems += _after_waivers(_too_few_left(contract, profile.row_count - aside, previous), waived)
    if not _cause_of(problems):
        problems += _after_waivers(unusual_problems(state, lookup, arrival, profile), waived)
    if rivals and answer is None and not _cause_of(problems):
        problems.append(_resend(rivals))
    judged = judged.but(profile=profile, problems=tuple(problems), cause=_cause_of(problems))
    if judged.cause and judged.cause.code == RULE_FAILED:
        return Verdict(judged.but(cause=judged.cause.but(columns=holding(judged.rules, waived))))
    if judged.cause:
        return Verdict(judged)

    replaces = tuple(rival.id for rival in rivals) if answer == "replace" else ()
    judged = judged.but(
        outcome="passed", replaces=replaces, corrects=_corrected(lookup, arrival), set_aside=aside
    )
    if checked.contract == contract:
        return Verdict(judged)
    grown = checked.contract.but(version=contract.version + 1)
    reason = "A compatible change" if contract.columns else "Drafted from the first good file"
    change = ContractChanged(contract=grown, reason=reason, delivery_id=arrival.id, automatic=True)
    return Verdict(judged.but(contract_version=grown.version), change)


def _original_of(
    arrival: Arrival, same: Sequence[Delivery], previous: Delivery | None, are_snapshots: bool
) -> Delivery | None:
    if are_snapshots:  # A table can go back to what it was, and that is news.
        same = [other for other in same if other is previous or other.arrival.covers_same_as(arrival)]
    return same[0] if same else None


def _standing_answer(state: FeedState, arrival: Arrival, rivals: Sequence[Delivery]) -> str | None:
    answer = state.contract.policy.on_resend
    is_stale = any(rival.arrival.arrived_at > arrival.arrived_at for rival in rivals)
    # A file released late must not replace its own correction unasked.
    return None if answer == "ask" or (answer == "replace" and is_stale) else answer


def _corrected(lookup: Lookup, arrival: Arrival) -> tuple[str, ...]:
    return tuple(
        other.id
        for other in lookup.covering_same_as(arrival)
        if other.is_held
        and other.id != arrival.id
        and other.arrival.arrived_at <= arrival.arrived_at
        # Nothing is wrong with a file that only waits for "replace or add?", so nothing corrects it.
        and not (other.last.cause and other.last.cause.code == "resend")
    )


def _after_waivers(problems: Iterable[Problem], waived: Sequence[str]) -> list[Problem]:
    return [replace(p, severity="warning") if p.code in waived else p for p in problems]


def _too_few_left(contract: Contract, rows: int, previous: Delivery | None) -> Iterator[Problem]:
    """Setting rows aside must not do what an empty or a shrunken file may not."""
    if not rows and contract.policy.on_empty_file == "hold":
        message = (
            "The rules would set every row aside. Ask for a corrected file, or let it through with no rows."
        )
        yield Problem("nothing_left", "error", message)
    elif contract.policy.files_are == "snapshots":
        yield from _shrinkage(rows, previous, "good row")


def _shrinkage(rows: int, previous: Delivery | None, noun: str = "row") -> Iterator[Problem]:
    if previous and 0 < rows < previous.passed_rows / 2:
        message = (
            f"This snapshot has {counted(rows, noun)}, under half of the {previous.passed_rows:,} "
            "in the last one, so part of it may be missing. Ask for it again, or let it through."
        )
        yield Problem("snapshot_shrank", "error", message)


def _resend(rivals: Sequence[Delivery]) -> Problem:
    message = (
        f"{path_of(rivals[-1].key)} has already passed for {rivals[-1].arrival.period}, with other content. "
        "Taking both could count rows twice: replace or add?"
    )
    return Problem("resend", "error", message, choices=("replace", "add"))


def _cause_of(problems: Sequence[Problem]) -> Cause | None:
    errors = [problem for problem in problems if problem.severity == "error"]
    if not errors:
        return None
    others = [error for error in errors if error.code not in SCHEMA_QUESTIONS]
    if others and (others[0].code not in WAIVABLE or len(others) == len(errors)):
        return Cause(code=others[0].code)
    # A change of columns goes first: accepting it can settle a renamed column's ambiguity too.
    code = min((error.code for error in errors if error not in others), key=SCHEMA_QUESTIONS.index)
    family = next(family for family in (SCHEMA_BREAKS, HELD_BY_POLICY, AMBIGUITIES) if code in family)
    return Cause(code=code, columns=tuple(sorted({e.column or "" for e in errors if e.code in family})))
