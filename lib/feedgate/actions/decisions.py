"""A steward's decisions about deliveries."""

from collections.abc import Callable, Sequence
from typing import Literal

from feedgate.actions.effects import stranded
from feedgate.actions.reassigning import judging_owed, targets_in
from feedgate.actions.reprocess import Target
from feedgate.actions.second_looks import follow_up
from feedgate.contracts.rules.model import RULE_FAILED
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import InvalidRequestError
from feedgate.core.feed_names import check_feed_name
from feedgate.intake.finishing import commit_decision
from feedgate.intake.verdict import WAIVABLE
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import ContractChanged, Decided, Event
from feedgate.ledger.records import DecisionKind, Delivery
from feedgate.ledger.state import FeedState
from feedgate.store.protocol import ArchivedError, ObjectInfo

Refusal = Callable[[FeedState, Delivery], str | None]


def reject(workspace: Workspace, actor: Actor, feed: str, ids: Sequence[str], note: str) -> None:
    """The files wait on the partner, who has been given `note`."""
    _decide(workspace, actor, feed, "rejected", ids, _unless_held, detail=note)


def dismiss(workspace: Workspace, actor: Actor, feed: str, ids: Sequence[str], reason: str) -> None:
    _decide(workspace, actor, feed, "dismissed", ids, _unless_held, _required(reason))


def reopen(workspace: Workspace, actor: Actor, feed: str, ids: Sequence[str]) -> None:
    def refusal(_: FeedState, delivery: Delivery) -> str | None:
        return (
            None
            if delivery.last.outcome == "failed" and delivery.standing != "reassigned"
            else "has not failed"
        )

    _decide(workspace, actor, feed, "reopened", ids, refusal)


def comment(workspace: Workspace, actor: Actor, feed: str, ids: Sequence[str], text: str) -> None:
    _decide(
        workspace, actor, feed, "commented", ids, lambda *_: None, _required(text, "Write the comment first.")
    )


def withdraw(workspace: Workspace, actor: Actor, feed: str, delivery_id: str, reason: str) -> None:
    """Its rows leave `clean/`. Its bytes and its history stay, and what was stopped for repeating them is freed."""

    def refusal(_: FeedState, delivery: Delivery) -> str | None:
        return (
            None if delivery.is_live else f"has no rows in clean/: it is {delivery.status.replace('_', ' ')}"
        )

    _decide(workspace, actor, feed, "withdrawn", [delivery_id], refusal, _required(reason))
    follow_up(workspace)


def restore(
    workspace: Workspace, actor: Actor, feed: str, delivery_id: str, reason: str = ""
) -> list[Target]:
    """Undoes a withdrawal, or a replacement whose replacement has been withdrawn.

    Gives the file to reprocess, if its rows may no longer go with the others: a column's type has changed
    meanwhile, or a rule looks across deliveries.
    """

    def refusal(state: FeedState, delivery: Delivery) -> str | None:
        why = why_not_restorable(state, delivery)
        return why or _unless_readable(delivery, workspace.store.stat(delivery.key))

    state = _decide(workspace, actor, feed, "restored", [delivery_id], refusal, reason)
    looks_across = any(rule.across_deliveries for rule in state.contract.rules)
    doubtful = state.live() if looks_across else stranded(state, state.contract)
    return [Target.of(feed, delivery) for delivery in doubtful if delivery.id == delivery_id]


def why_not_restorable(state: FeedState, delivery: Delivery) -> str | None:
    if delivery.standing not in ("withdrawn", "replaced"):
        return "has not been withdrawn"
    for other in state.live():
        were_added = "add" in (delivery.answer, other.answer, state.contract.policy.on_resend)
        is_rival = other.arrival.covers_same_as(delivery.arrival) and (
            delivery.standing == "replaced" or not were_added
        )
        if is_rival or (other.sha256 == delivery.sha256 and state.contract.policy.files_are == "increments"):
            return f"would double the rows of {other.key}. Withdraw that first"
    return None


def answer_resend(
    workspace: Workspace,
    actor: Actor,
    feed: str,
    ids: Sequence[str],
    answer: Literal["replace", "add"],
    *,
    remember: bool = False,
) -> list[Target]:
    """Gives the files to reprocess. `remember` makes it the feed's answer from now on."""

    def policy_change(state: FeedState) -> list[Event]:
        contract = state.contract
        if not remember or contract.policy.on_resend == answer:
            return []
        contract = contract.but(version=contract.version + 1, policy=contract.policy.but(on_resend=answer))
        return [ContractChanged(contract=contract, reason="The answer to re-sends is remembered")]

    return _targets(
        _decide(workspace, actor, feed, answer, ids, _unless_failed_for("resend"), also=policy_change), ids
    )


def waive(
    workspace: Workspace, actor: Actor, feed: str, ids: Sequence[str], code: str, reason: str
) -> list[Target]:
    """Lets these files through in spite of one finding. Gives the files to reprocess."""
    if code not in WAIVABLE:
        raise InvalidRequestError("A file with this problem cannot be let through as it is.")
    if code == RULE_FAILED:
        _required(reason, "Give a reason for letting a file through in spite of a rule.")
    return _targets(
        _decide(workspace, actor, feed, "waived", ids, _unless_failed_for(code), reason, code), ids
    )


def reassign(workspace: Workspace, actor: Actor, feed: str, ids: Sequence[str], to_feed: str) -> list[Target]:
    """Takes misnamed files, and their rows, out of a feed. Gives them as files for the right one to judge.

    If no one has them judged, the next tick does.
    """
    for each in (feed, to_feed):
        actor.require(Role.STEWARD, "move files between feeds", each)
    right = workspace.ledger.state(check_feed_name(to_feed))
    if to_feed == feed or not right.contract.columns:
        raise InvalidRequestError("Choose another feed, and one that has a contract.")

    known = workspace.ledger.state(check_feed_name(feed))
    stored = workspace.store.stat_all([known.delivery(each).key for each in ids])

    def refusal(state: FeedState, delivery: Delivery) -> str | None:
        if delivery.standing in ("withdrawn", "replaced", "corrected", "reassigned"):
            return f"is {delivery.standing}"
        return _unless_readable(delivery, stored.get(delivery.key))

    def targets(state: FeedState) -> list[Target]:
        return targets_in(right, [state.deliveries[each] for each in ids])

    def owed(state: FeedState) -> list[Event]:
        return [judging_owed(workspace, actor, targets(state))]

    return targets(_decide(workspace, actor, feed, "reassigned", ids, refusal, detail=to_feed, also=owed))


def retry_now(workspace: Workspace, actor: Actor, feed: str, ids: Sequence[str]) -> None:
    """Ends the back-off of files that a fault left in `incoming/`, and brings back those set apart."""
    actor.require(Role.STEWARD, "try a file again", feed)
    record(workspace, actor, feed, "retried", ids)


def record(
    workspace: Workspace, actor: Actor, feed: str, kind: DecisionKind, ids: Sequence[str], detail: str = ""
) -> None:
    """Notes something that a person did to files that may have no verdict yet."""
    event = Decided(kind=kind, ids=tuple(ids), detail=detail)
    workspace.ledger.checkpoint(
        workspace.ledger.commit(check_feed_name(feed), workspace.author(actor), lambda _: [event])
    )


def _decide(
    workspace: Workspace,
    actor: Actor,
    feed: str,
    kind: DecisionKind,
    ids: Sequence[str],
    refusal: Refusal,
    reason: str = "",
    detail: str = "",
    also: Callable[[FeedState], list[Event]] = lambda _: [],
) -> FeedState:
    actor.require(Role.STEWARD, "decide about a file", feed)
    if not ids:
        raise InvalidRequestError("No file was chosen.")

    def decide(state: FeedState) -> list[Event]:
        for delivery in map(state.delivery, ids):
            if why := refusal(state, delivery):
                raise InvalidRequestError(f"{delivery.key} {why}. Nothing was changed.")
        return [Decided(kind=kind, ids=tuple(ids), reason=reason.strip(), detail=detail), *also(state)]

    return commit_decision(workspace, check_feed_name(feed), workspace.author(actor), decide)


def _targets(state: FeedState, ids: Sequence[str]) -> list[Target]:
    return [Target.of(state.feed, state.deliveries[delivery_id]) for delivery_id in ids]


def _unless_held(_: FeedState, delivery: Delivery) -> str | None:
    return None if delivery.is_held else "is not waiting for a decision"


def _unless_readable(delivery: Delivery, info: ObjectInfo | None) -> str | None:
    if info is None or info.size != delivery.size:
        return "is gone or has been changed, so its rows cannot be read again"
    if info.archived:
        raise ArchivedError(delivery.key)
    return None


def _unless_failed_for(code: str) -> Refusal:
    def refusal(state: FeedState, delivery: Delivery) -> str | None:
        cause = delivery.last.cause
        return _unless_held(state, delivery) or (
            None if cause and cause.code == code else "failed for another reason"
        )

    return refusal


def _required(text: str, message: str = "Give a reason: it is kept in the file's history.") -> str:
    if not text.strip():
        raise InvalidRequestError(message)
    return text
