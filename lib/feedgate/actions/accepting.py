"""Accepts the schema of a failed file."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from feedgate.actions import decisions
from feedgate.actions.contracts import Saved, checked, save_contract
from feedgate.actions.reprocess import Target
from feedgate.contracts.checking import AMBIGUITIES, SCHEMA_QUESTIONS, is_settled
from feedgate.contracts.diff import Pair, Side, compare
from feedgate.contracts.evolving import Choices, ColumnChoice, absorb
from feedgate.contracts.model import Contract
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import InvalidRequestError
from feedgate.core.problems import Problem
from feedgate.intake.verdict import WAIVABLE, timing_of
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.reading.profile import Profile


@dataclass(frozen=True, slots=True)
class Proposal:
    state: FeedState
    delivery: Delivery
    before: Side
    after: Side
    pairs: list[Pair]
    contract: Contract  # Under the version that it was made from.
    questions: tuple[Problem, ...]  # What only a person can settle, answered or not.
    unanswered: tuple[Problem, ...]

    @property
    def renames(self) -> dict[str, str]:
        return {pair.suggestion.old: pair.suggestion.new for pair in self.pairs if pair.suggestion}


def contract_side(
    workspace: Workspace, state: FeedState, version: int | None = None, beside: Delivery | None = None
) -> Side:
    """A version of the contract, with the figures of the newest file that passed under it, or before it.

    `beside` a failed file, it is the newest that had passed when that failed, so the same renames are suggested.
    """
    contract = state.version(version).contract if version else state.contract
    fitting = [d for d in state.live() if d.row_count and (d.last.contract_version or 0) <= contract.version]
    earlier = [d for d in fitting if beside and d.last.entry <= beside.last.entry]
    example = max(earlier or fitting, key=lambda delivery: delivery.arrival.age_order, default=None)
    return Side.of_contract(contract, workspace.ledger.profile(state, example) if example else None)


def propose(
    workspace: Workspace,
    actor: Actor,
    feed: str,
    delivery_id: str,
    renames: dict[str, str] | None = None,
    columns: dict[str, ColumnChoice] | None = None,
) -> Proposal:
    """What accepting would make of the contract. Without `renames`, the suggested ones are taken."""
    actor.require(Role.VIEWER, "see a schema change", feed)
    state = workspace.ledger.state(feed)
    delivery = state.delivery(delivery_id)
    profile = workspace.ledger.profile(state, delivery) or Profile()
    if broken := [error for error in profile.errors if error.code not in SCHEMA_QUESTIONS]:
        raise InvalidRequestError(
            f"The file itself is broken, so it has no schema to accept. {broken[0].message}"
        )
    before, after = contract_side(workspace, state, beside=delivery), Side.of_file(profile)
    pairs = compare(before, after, renames)
    if renames is None:
        renames = {pair.suggestion.old: pair.suggestion.new for pair in pairs if pair.suggestion}
    contract = absorb(
        state.contract, profile, timing_of(state, delivery.arrival), Choices(renames, columns or {})
    )
    questions = tuple(error for error in profile.errors if error.code in AMBIGUITIES)
    unanswered = tuple(question for question in questions if not is_settled(question, contract, profile))
    return Proposal(state, delivery, before, after, pairs, checked(contract), questions, unanswered)


def accept(workspace: Workspace, actor: Actor, proposal: Proposal, reason: str = "") -> Saved:
    actor.require(Role.STEWARD, "accept a schema", proposal.state.feed)
    if proposal.delivery.last.outcome != "failed":
        raise InvalidRequestError(f"{proposal.delivery.key} has not failed, so there is nothing to accept.")
    if proposal.unanswered:
        raise InvalidRequestError(f"One choice is still open. {proposal.unanswered[0].message}")
    return save_contract(
        workspace, actor, proposal.contract, reason or "Accepted", brought_by=proposal.delivery.id
    )


def accept_as_suggested(
    workspace: Workspace,
    actor: Actor,
    feed: str,
    delivery_id: str,
    resend: Literal["replace", "add"] | None = None,
    answers: Collection[str] = (),
    reason: str = "",
) -> Saved:
    """Everything that it takes to release one file. `answers` are a date order and a decimal mark."""
    proposal = propose(workspace, actor, feed, delivery_id)
    delivery, chosen = proposal.delivery, dict[str, ColumnChoice]()
    if not delivery.is_held:
        raise InvalidRequestError(
            f"{delivery.key} is not waiting for a decision, so there is nothing to accept."
        )
    for question in proposal.questions:
        if answer := next((answer for answer in answers if answer in question.choices), None):
            chosen[question.column or ""] = choice_for(question, answer)
    if chosen:
        proposal = propose(workspace, actor, feed, delivery_id, columns=chosen)
    for question in proposal.unanswered:
        flag = question.code.removeprefix("ambiguous_").replace("_", "-")
        raise InvalidRequestError(f"{question.message} Answer with --{flag} {' or '.join(question.choices)}.")
    cause = delivery.last.cause
    if resend:
        decisions.answer_resend(workspace, actor, feed, [delivery_id], resend)
    elif cause and cause.code == "resend":
        raise InvalidRequestError(f"{delivery.problems[0].message} Answer with --replace or --add.")
    if cause and cause.code in WAIVABLE:
        decisions.waive(workspace, actor, feed, [delivery_id], cause.code, reason)
    saved = accept(workspace, actor, proposal, reason)
    if saved.awaits_approval:
        return saved
    others = [target for target in saved.to_reprocess if target.id != delivery_id]
    return Saved(saved.contract, [Target.of(feed, delivery), *others])


def choice_for(question: Problem, answer: str) -> ColumnChoice:
    option: dict[str, Any] = {question.code.removeprefix("ambiguous_"): answer}
    return ColumnChoice(**option)
