"""Changes to a feed's contract. Each makes a new version: history is never rewritten."""

import codecs
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Literal

from pydantic import ValidationError

from feedgate.actions.effects import effect_of_contract
from feedgate.actions.reprocess import Target
from feedgate.actions.secrecy import as_shown, require_sight_of_other_feed
from feedgate.contracts.checking import AMBIGUITIES
from feedgate.contracts.evolving import Timing, absorb
from feedgate.contracts.history import describe_edit, is_breaking, merge
from feedgate.contracts.model import Contract
from feedgate.contracts.privacy import sensitive_keys
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import EditConflictError, InvalidRequestError, NotAllowedError, NotFoundError
from feedgate.core.feed_names import check_feed_name
from feedgate.core.record import explain
from feedgate.core.scratch import scratch_file
from feedgate.core.words import listed
from feedgate.intake import clean
from feedgate.intake.finishing import commit_decision
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import ContractChanged, Decided, Event, Proposed
from feedgate.ledger.state import FeedState
from feedgate.loading.catalog import check_feed_table
from feedgate.reading.profile import Profile
from feedgate.store import layout

if TYPE_CHECKING:
    from feedgate.mapping.formats import ExportFormat


@dataclass(frozen=True, slots=True)
class Saved:
    contract: Contract
    to_reprocess: list[Target]  # The files whose verdict the new version changes.
    awaits_approval: bool = False  # Then the contract is still as it was.

    @property
    def summary(self) -> str:
        if self.awaits_approval:
            return f"The change to {self.contract.feed} now waits for a second person's approval."
        return f"{self.contract.feed} is at version {self.contract.version}."


def feed_state(workspace: Workspace, actor: Actor, feed: str) -> FeedState:
    actor.require(Role.VIEWER, "see a feed", feed)
    state = workspace.ledger.state(check_feed_name(feed))
    if not state.number:
        raise NotFoundError(f"There is no feed {feed}.")
    return state


def save_contract(
    workspace: Workspace, actor: Actor, edited: Contract, reason: str, *, brought_by: str | None = None
) -> Saved:
    """`edited` still has the version that it was made from. If there is a later one, nothing is saved."""

    def edit(state: FeedState) -> Contract:
        if state.contract.version != edited.version and state.contract != edited.but(
            version=state.contract.version
        ):
            raise _conflict(state, edited.version)
        _check_rules(workspace, actor, checked(edited), state.contract)
        return edited

    contract = _change(workspace, actor, edited.feed, edit, reason, brought_by)
    proposal = workspace.ledger.known_state(edited.feed).proposal
    if proposal and proposal.contract == checked(edited):
        return Saved(contract, [], awaits_approval=True)
    return Saved(contract, effect_of_contract(workspace, actor, contract).targets)


def as_approved(state: FeedState) -> Contract:
    """The proposed change, on top of whatever has been saved since it was proposed."""
    if state.proposal is None:
        raise InvalidRequestError(f"No change to {state.feed} waits for approval any more.")
    proposed = state.proposal.contract
    return merge(state.version(proposed.version).contract, proposed, state.contract)


def approve(workspace: Workspace, actor: Actor, seen: FeedState) -> Saved:
    """Approves the proposal that the actor saw in `seen`."""
    if seen.proposal and seen.proposal.by.actor == actor.name:
        raise NotAllowedError("You proposed this change, so someone else must approve it.")
    # Saved now, it would be a new proposal of the approver's, and take the place of one that waits.
    if feed_state(workspace, actor, seen.feed).proposal != seen.proposal:
        raise InvalidRequestError("This change has been decided or replaced meanwhile. Nothing was changed.")
    return save_contract(workspace, actor, as_approved(seen), "")


def decline(workspace: Workspace, actor: Actor, feed: str, reason: str) -> None:
    actor.require(Role.STEWARD, "decline a change", feed)

    def decide(state: FeedState) -> list[Event]:
        edits = "; ".join(describe_edit(state.contract, as_approved(state)))
        return [Decided(kind="declined", ids=(), reason=reason, detail=edits)]

    commit_decision(workspace, feed, workspace.author(actor), decide)


def confirm_contract(
    workspace: Workspace, actor: Actor, feed: str, files_are: Literal["increments", "snapshots"]
) -> Contract:
    def confirm(state: FeedState) -> Contract:
        if not state.contract.columns:
            raise InvalidRequestError(f"{feed} has no columns to confirm yet: no file of it has passed.")
        return state.contract.but(status="confirmed", policy=state.contract.policy.but(files_are=files_are))

    return _change(workspace, actor, feed, confirm, "Confirmed")


def set_retired(workspace: Workspace, actor: Actor, feed: str, retired: bool, reason: str) -> Contract:
    """A retired feed's new files stay in `incoming/`. Brought back, it has the status that it had."""

    def change(state: FeedState) -> Contract:
        earlier = (v.contract.status for v in reversed(state.versions) if v.contract.status != "retired")
        return state.contract.but(status="retired" if retired else next(earlier, "draft"))

    return _change(workspace, actor, feed, change, reason)


def rolled_back(state: FeedState, version: int) -> Contract:
    """Today's contract with that version's columns and read options. Owner, policy and patterns stay."""
    earlier = state.version(version).contract
    hidden = {
        column.key for column in state.contract.columns if column.sensitive
    }  # Going back unmasks nothing.
    columns = tuple(c.but(sensitive=c.sensitive or c.key in hidden) for c in earlier.columns)
    return state.contract.but(columns=columns, read=earlier.read)


def contract_of(workspace: Workspace, actor: Actor, feed: str, version: int | None = None) -> Contract:
    state = feed_state(workspace, actor, feed)
    if not state.versions:
        raise NotFoundError(f"{feed} has no contract yet: no file of it has passed.")
    return as_shown(workspace, actor, state.version(version).contract if version else state.contract)


def exported(
    workspace: Workspace, actor: Actor, feed: str, format: "ExportFormat", version: int | None = None
) -> str:
    from feedgate.mapping.formats import export_contract

    contract = contract_of(workspace, actor, feed, version)
    return export_contract(contract, format, clean_location=workspace.store.url(layout.clean_folder(feed)))


def read_import(
    workspace: Workspace, actor: Actor, text: str, feed: str | None
) -> tuple[Contract, tuple[str, ...]]:
    """A document as its feed's next version, not yet saved, and what of the document it leaves out."""
    from feedgate.mapping.formats import parse_contract, read_contract

    tree = parse_contract(text)
    feed = check_feed_name(feed or read_contract(tree).contract.feed)
    actor.require(Role.VIEWER, "see a feed", feed)
    state = workspace.ledger.state(feed)
    current = state.contract
    imported = read_contract(tree, feed=feed, current=current if current.version else None)
    if state.live():
        _check_keys(current, imported.contract)
    return as_shown(
        workspace, actor, checked(imported.contract.but(version=current.version))
    ), imported.left_out


def draft_from_sample(
    workspace: Workspace, actor: Actor, feed: str, sample: bytes
) -> tuple[Contract, Profile]:
    """A contract for a new feed, not yet saved. The sample is only read: it does not become a delivery."""
    actor.require(Role.STEWARD, "take on a feed", feed)
    state = workspace.ledger.state(check_feed_name(feed))
    if state.contract.columns:
        raise InvalidRequestError(f"The feed {feed} already has a contract. Choose another name, or edit it.")
    with scratch_file(sample) as path, clean.read_under(workspace, state.contract, path) as reading:
        profile = reading.profile
    if errors := [error for error in profile.errors if error.code not in AMBIGUITIES]:
        raise InvalidRequestError(f"The sample cannot be used. {errors[0].message}")
    return absorb(state.contract, profile, Timing(date.min)), profile


def checked(contract: Contract) -> Contract:
    """Refuses what a form or a document can hold but no file could be read under."""
    check_feed_name(contract.feed)
    try:
        contract = Contract.model_validate(contract.model_dump(warnings=False))
        codecs.lookup(contract.read.encoding or "utf-8")
    except ValidationError as error:
        raise InvalidRequestError(f"The contract is not valid: {explain(error)}.") from None
    except LookupError:
        raise InvalidRequestError(f"There is no encoding called {contract.read.encoding}.") from None
    marks: Mapping[str, str | None] = {"separator": contract.read.delimiter, "quote": contract.read.quote}
    for name, mark in marks.items():
        if mark is not None and (len(mark) > 1 or mark.isalnum() or (mark and mark in "\r\n")):
            raise InvalidRequestError(f"The {name} must be one character that is not a letter or a digit.")
    if too_wide := [
        pattern for pattern in contract.patterns if not any(map(str.isalnum, pattern.removesuffix(".csv")))
    ]:
        raise InvalidRequestError(
            f"The pattern {too_wide[0]} would take every feed's files. Add a word to it."
        )
    return contract


def _change(
    workspace: Workspace,
    actor: Actor,
    feed: str,
    change: Callable[[FeedState], Contract],
    reason: str,
    brought_by: str | None = None,
) -> Contract:
    actor.require(Role.STEWARD, "change a contract", feed)

    def decide(state: FeedState) -> list[Event]:
        contract = checked(change(state)).but(version=state.contract.version)
        if contract == state.contract:
            return []
        if contract.load != state.contract.load:
            check_feed_table(workspace.settings, contract)
        if actor.is_limited and not set(contract.patterns) <= set(state.contract.patterns):
            raise NotAllowedError(
                "A pattern can take other feeds' files, so only a steward of all feeds may add one."
            )
        next_version = contract.but(version=contract.version + 1)
        if not _needs_approval(state.contract, contract):
            return [ContractChanged(contract=next_version, reason=reason, delivery_id=brought_by)]
        # Two people who ask for the same change have approved it.
        if (first := state.proposal) and first.by.actor != actor.name and as_approved(state) == contract:
            approved = ContractChanged(
                contract=next_version, reason=first.reason, delivery_id=first.delivery_id
            )
            return [approved.but(proposed_by=first.by.actor)]
        if first and first.by.actor != actor.name:
            raise EditConflictError(
                f"A change by {first.by.actor} waits for approval. Approve or decline that first."
            )
        edits = "; ".join(describe_edit(state.contract, contract))
        return [
            Proposed(contract=contract, reason=reason, delivery_id=brought_by),
            Decided(kind="proposed", ids=(brought_by,) if brought_by else (), reason=reason, detail=edits),
        ]

    return commit_decision(workspace, check_feed_name(feed), workspace.author(actor), decide).contract


def _needs_approval(old: Contract, new: Contract) -> bool:
    """Turning the policy off needs it too, or it would hold no one back. Masking a column never waits."""
    return old.policy.second_approval and (
        is_breaking(old, new)
        or set(old.rules) != set(new.rules)
        or not sensitive_keys([old]) <= sensitive_keys([new])
        or not new.policy.second_approval
    )


def _check_keys(current: Contract, imported: Contract) -> None:
    """Under a new key, a column's earlier and later rows would be two half-empty columns downstream."""
    known, kept = current.column_names, imported.column_names
    for position, old in current.match([column.name for column in imported.columns]).items():
        if (new := imported.columns[position]).key not in known and old.key not in kept:
            raise InvalidRequestError(
                f"The column {new.name} has the key {old.key} in the clean files of {current.feed}, and a key "
                f"never changes. Write {old.key} in place of {new.key}."
            )


def _check_rules(workspace: Workspace, actor: Actor, edited: Contract, current: Contract) -> None:
    if not (new := [rule for rule in edited.rules if rule not in current.rules]):
        return
    from feedgate.contracts.rules.vetting import vet  # It loads DuckDB.

    vet(edited, new)
    for rule in (rule for rule in new if rule.feed):
        require_sight_of_other_feed(workspace, actor, rule)
        theirs = edited if rule.feed == edited.feed else workspace.ledger.state(rule.feed).contract
        if lacking := [key for key in rule.feed_columns if key not in theirs.column_names]:
            raise InvalidRequestError(
                f"The rule “{rule.name}” cannot run. {rule.feed} has no column {lacking[0]}."
            )


def _conflict(state: FeedState, base: int) -> EditConflictError:
    later = state.versions[base:]
    edits = describe_edit(state.version(base).contract if base else None, state.contract)
    return EditConflictError(
        f"{listed(sorted({version.by.actor for version in later}))} saved version {state.contract.version} of "
        f"{state.feed} in the meantime ({listed(edits) or 'no difference'}). Nothing of yours was saved or lost."
    )
