"""What a decision would do to a feed's files, before it is made."""

import math
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial

from feedgate.actions.reprocess import Target
from feedgate.actions.rule_preview import RulePreview
from feedgate.actions.secrecy import require_sight_of_other_feed
from feedgate.contracts.model import Column, Contract
from feedgate.contracts.types import fits, read_together
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import FeedgateError
from feedgate.intake import clean
from feedgate.intake.examining import Examiner
from feedgate.intake.verdict import Candidate, decide
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import ContractChanged, Judged
from feedgate.ledger.lookup import Lookup
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState, oldest_first
from feedgate.reading.profile import Profile

_READ_THREADS = 4
_SECONDS_FOR_RULES = 0.6


@dataclass(frozen=True, slots=True)
class FileEffect:
    delivery: Delivery
    verdict: Judged | None  # None if the file could not be read.
    message: str  # Why it would fail, or could not be read.
    changed_columns: tuple[str, ...] = ()  # For a passed file read again: those whose values would differ.
    awaits_rules: bool = False  # Nothing else holds it, and there was no time to run the rules on it.

    @property
    def passes(self) -> bool:
        return self.verdict is not None and self.verdict.outcome != "failed"


@dataclass(frozen=True, slots=True)
class Effect:
    feed: str
    files: tuple[FileEffect, ...]
    in_full: Callable[[], "Effect"] = field(
        compare=False
    )  # The same with no file undecided, however long it takes.

    @property
    def undecided(self) -> list[FileEffect]:
        return [file for file in self.files if file.awaits_rules]

    @property
    def released(self) -> list[FileEffect]:
        return [
            file for file in self.files if file.passes and not file.delivery.is_live and not file.awaits_rules
        ]

    @property
    def still_failing(self) -> list[FileEffect]:
        return [file for file in self.files if not file.passes and not file.delivery.is_live]

    @property
    def read_again(self) -> list[FileEffect]:
        return [file for file in self.files if file.delivery.is_live and not file.awaits_rules]

    @property
    def targets(self) -> list[Target]:
        """The files to reprocess: all but those that would fail just as they did."""
        return [
            Target.of(self.feed, file.delivery)
            for file in self.files
            if file.verdict and (file.passes or file.verdict.cause != file.delivery.last.cause)
        ]


def effect_of_contract(
    workspace: Workspace, actor: Actor, proposed: Contract, brought_by: str | None = None
) -> Effect:
    """On the held files, and on passed ones whose clean files would no longer read with the new ones."""
    actor.require(Role.VIEWER, "preview a decision", proposed.feed)
    state = workspace.ledger.state(proposed.feed)
    if proposed.rules != state.contract.rules:  # A rule's count can give a masked value away.
        actor.require(Role.STEWARD, "try out a rule", proposed.feed)
        for rule in set(proposed.rules) - set(state.contract.rules):
            require_sight_of_other_feed(workspace, actor, rule)
    affected = [*state.held(), *stranded(state, proposed)]
    return _simulate(workspace, state, proposed, affected, brought_by, _SECONDS_FOR_RULES)


def effect_of_reprocessing(workspace: Workspace, actor: Actor, feed: str, ids: Collection[str]) -> Effect:
    """Under today's contract, for held files or passed ones."""
    actor.require(Role.VIEWER, "preview a decision", feed)
    state = workspace.ledger.state(feed)
    return _simulate(workspace, state, state.contract, [state.delivery(i) for i in ids], None, math.inf)


def stranded(state: FeedState, contract: Contract) -> list[Delivery]:
    """The passed files whose clean files do not read as one table with those of `contract`."""
    clashing = {v.contract.version for v in state.versions if _clashes(v.contract, contract)}
    return [delivery for delivery in state.live() if delivery.last.contract_version in clashing]


def _clashes(old: Contract, new: Contract) -> bool:
    types = {column.key: column.type for column in new.columns}
    return any(not read_together(column.type, types.get(column.key, column.type)) for column in old.columns)


def _simulate(
    workspace: Workspace,
    state: FeedState,
    contract: Contract,
    deliveries: Sequence[Delivery],
    brought_by: str | None,
    seconds_for_rules: float,
) -> Effect:
    """Judges as the pipeline would, oldest first, each file on top of the last. Nothing is stored."""
    ledger, deliveries = workspace.ledger, oldest_first(deliveries)
    verdicts = {verdict.arrival.id: verdict for verdict in ledger.verdicts(state.feed, deliveries)}
    stored = [verdicts[delivery.id].profile or Profile() for delivery in deliveries]
    with ThreadPoolExecutor(_READ_THREADS) as pool:
        profiles = list(pool.map(partial(_profile_under, workspace, state, contract), deliveries, stored))

    by, number = workspace.author(Actor("preview", Role.VIEWER)), state.number + 1
    draft, passed = state.fork(), dict[str, Profile]()
    if contract != state.contract:
        change = ContractChanged(
            contract=contract.but(version=state.contract.version + 1), delivery_id=brought_by
        )
        draft.apply(change, by, number)

    lookup = Lookup(draft)

    @cache
    def profile_of(delivery_id: str) -> Profile | None:
        return passed.get(delivery_id) or ledger.profile(state, state.deliveries[delivery_id])

    def example() -> Profile | None:
        return profile_of(latest.id) if (latest := draft.latest()) else None

    def judge(delivery: Delivery, before: Profile, profile: Profile | str, rules: RulePreview) -> FileEffect:
        if isinstance(profile, str):
            return FileEffect(delivery, None, profile)
        candidate = Candidate(delivery.arrival, delivery.key, delivery.size, delivery.sha256)
        examine = partial(rules.results, delivery, verdicts[delivery.id])
        try:
            verdict = decide(draft, candidate, partial(_itself, profile), example, examine, lookup)
        except FeedgateError as error:
            return FileEffect(delivery, None, str(error))
        for event in verdict.events:
            draft.apply(event, by, number)
        draft.open.clear()  # Nothing will be carried out, and the list would grow with each file.
        lookup.add(delivery.id)
        passed[delivery.id], cause = profile, verdict.judged.cause
        message = next((p.message for p in verdict.judged.problems if cause and p.code == cause.code), "")
        awaits_rules = delivery.id in rules.put_off and not cause
        return FileEffect(delivery, verdict.judged, message, _changed_columns(before, profile), awaits_rules)

    with Examiner(workspace) as examiner:
        readable = ((d, p) for d, p in zip(deliveries, profiles, strict=True) if isinstance(p, Profile))
        rules = RulePreview(workspace, state, examiner, seconds_for_rules, readable)
        files = tuple(map(partial(judge, rules=rules), deliveries, stored, profiles))
    return Effect(
        state.feed, files, partial(_simulate, workspace, state, contract, deliveries, brought_by, math.inf)
    )


def _itself(profile: Profile) -> Profile:
    return profile


def _profile_under(
    workspace: Workspace, state: FeedState, contract: Contract, delivery: Delivery, stored: Profile
) -> Profile | str:
    """The stored profile where the contract cannot change the verdict on it, else a new one, or why not."""
    version = delivery.last.contract_version
    read_under = state.version(version).contract if version else Contract(feed=state.feed)
    if not delivery.sha256 or not (delivery.is_live or _reads_differently(read_under, contract, stored)):
        return stored
    try:
        with clean.read_stored(workspace, contract, delivery.key) as reading:
            return reading.profile
    except FeedgateError as error:
        return str(error)


def _reads_differently(old: Contract, new: Contract, stored: Profile) -> bool:
    if old.read != new.read:
        return True
    names = [column.name for column in stored.columns]
    if any(problem.code == "missing_header" for problem in stored.errors):
        return old.expected() != new.expected()
    before = old.match(names)
    return any(
        not fits(stored.columns[position].type, column.type)
        and _hints(before.get(position)) != _hints(column)
        for position, column in new.match(names).items()
    )


def _hints(column: Column | None) -> object:
    return column and (column.type, column.null_words, column.date_order, column.decimal_mark)


def _changed_columns(before: Profile, after: Profile) -> tuple[str, ...]:
    if before is after:
        return ()
    figures = {c.name: (c.type, c.null_count, c.min, c.max, c.top_values) for c in before.columns}
    return tuple(
        c.name
        for c in after.columns
        if figures.get(c.name) != (c.type, c.null_count, c.min, c.max, c.top_values)
    )
