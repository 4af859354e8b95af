"""Who did what, when and why: the feeds' logs and the journal, as one trail."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from feedgate.contracts.history import describe_edit
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.masking import spreadsheet
from feedgate.core.words import listed
from feedgate.intake.workspace import Workspace
from feedgate.ledger.journal import Deed, read_deeds
from feedgate.ledger.records import Attempt, Decision, DecisionKind, Delivery, Version
from feedgate.ledger.state import FeedState
from feedgate.store.layout import path_of

DECISION_WORDS: dict[DecisionKind, str] = {
    "rejected": "Rejected, with a note for the partner",
    "dismissed": "Dismissed",
    "reopened": "Reopened",
    "commented": "Comment",
    "withdrawn": "Withdrawn",
    "restored": "Rows put back",
    "replace": "Chosen to replace the earlier file",
    "add": "Chosen to count beside the earlier file",
    "waived": "Let through",
    "reassigned": "Moved to another feed",
    "retried": "Asked for another try",
    "uploaded": "Uploaded",
    "downloaded": "Downloaded",
    "excused": "Excused a day",
    "acknowledged": "Unusual, and found to be fine",
    "revealed": "Sensitive values revealed",
    "proposed": "Proposed a change for approval",
    "declined": "Declined a proposed change",
}
_BEFORE_AND_AFTER: dict[DecisionKind, tuple[str, str]] = {
    "rejected": ("failed", "waiting on partner"),
    "dismissed": ("failed", "dismissed"),
    "reopened": ("closed or waiting", "failed"),
    "withdrawn": ("passed", "withdrawn"),
    "restored": ("withdrawn", "passed"),
}
HEADINGS = ("When", "Who", "What", "Feed", "About", "Why", "Before", "After")


def trail(workspace: Workspace, actor: Actor, since: datetime, until: datetime) -> list[Deed]:
    """Newest first. What the system did by itself is in each file's history, and not here."""
    actor.require(Role.VIEWER, "see the audit trail")
    index, deeds = workspace.seen_by(actor), []
    for state in index.states().values():
        deeds += index.memo.answer(state, "deeds", None, partial(_deeds_of, state))
    for deed in read_deeds(workspace.store, since, until):
        if actor.covers(deed.feed or "*"):
            deeds.append(deed)
    return sorted((d for d in deeds if since <= d.by.at < until), key=lambda deed: deed.by.at, reverse=True)


def cells_of(deed: Deed) -> tuple[str, ...]:
    """Those after the time, in the order of `HEADINGS`."""
    return deed.by.actor, deed.action, deed.feed or "", deed.subject, deed.reason, deed.before, deed.after


def as_csv(deeds: Sequence[Deed]) -> bytes:
    return spreadsheet(HEADINGS, ((d.by.at.isoformat(timespec="seconds"), *cells_of(d)) for d in deeds))


def _deeds_of(state: FeedState) -> list[Deed]:
    return [
        *(_of_version(state, version) for version in state.versions if not version.automatic),
        *(_of_decision(state, decision) for decision in state.decisions),
        *_of_reprocessing(state),
    ]


def _of_version(state: FeedState, version: Version) -> Deed:
    number = version.contract.version
    before = state.version(number - 1).contract if number > 1 else None
    brought = state.deliveries.get(version.delivery_id or "")
    return Deed(
        by=version.by,
        action=f"Approved the change of {version.proposed_by}"
        if version.proposed_by
        else "Changed the contract",
        subject=path_of(brought.key) if brought else "",
        feed=state.feed,
        reason=version.reason,
        before=f"version {number - 1}" if before else "no contract",
        after=f"version {number}: {'; '.join(describe_edit(before, version.contract))}",
    )


def _of_decision(state: FeedState, decision: Decision) -> Deed:
    kind, detail = decision.kind, decision.detail
    files = [state.deliveries[i] for i in decision.ids if i in state.deliveries]
    is_key = kind in ("uploaded", "downloaded", "revealed")
    before, after = _BEFORE_AND_AFTER.get(
        kind, (state.feed if kind == "reassigned" else "", "" if is_key else detail)
    )
    subject = path_of(detail) if is_key else detail if kind == "excused" else _named(files)
    return Deed(
        by=decision.by,
        action=DECISION_WORDS[kind],
        subject=subject,
        feed=state.feed,
        reason=decision.reason,
        before=before,
        after=after,
    )


def _of_reprocessing(state: FeedState) -> Iterator[Deed]:
    runs: dict[tuple[str, str | int], list[tuple[Delivery, str, Attempt]]] = {}
    for delivery in state.deliveries.values():
        for position, attempt in enumerate(delivery.attempts):
            if attempt.by.actor != SYSTEM.name and (
                position or not delivery.arrival.origin.startswith("incoming/")
            ):
                before = delivery.attempts[position - 1].outcome if position else "not judged"
                runs.setdefault((attempt.by.actor, attempt.by.run or attempt.entry), []).append(
                    (delivery, before, attempt)
                )
    for files in runs.values():
        yield Deed(
            by=files[0][2].by,
            action="Reprocessed",
            subject=_named([delivery for delivery, _, _ in files]),
            feed=state.feed,
            before=_tally([before for _, before, _ in files]),
            after=_tally([attempt.outcome for _, _, attempt in files]),
        )


def _named(files: Sequence[Delivery]) -> str:
    return listed([path_of(delivery.key) for delivery in files], 3)


def _tally(outcomes: list[str]) -> str:
    return ", ".join(f"{outcomes.count(outcome):,} {outcome}" for outcome in dict.fromkeys(outcomes))
