"""What of a feed's rules and notes a person may read. The saved contract decides, and never an unsaved edit."""

from feedgate.contracts.model import Contract
from feedgate.contracts.privacy import masked_rule, sensitive_keys
from feedgate.contracts.rules.model import Rule
from feedgate.core.actor import Actor, Role
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Decision
from feedgate.ledger.state import FeedState


def sensitive_in(state: FeedState) -> frozenset[str]:
    return sensitive_keys(version.contract for version in state.versions)


def as_shown(workspace: Workspace, actor: Actor, contract: Contract) -> Contract:
    """Any version of a contract, with its rules masked for all but the feed's stewards, who write them."""
    if actor.can(Role.STEWARD, contract.feed):
        return contract
    hidden = sensitive_in(workspace.ledger.known_state(contract.feed))
    return contract.but(rules=tuple(masked_rule(rule, hidden) for rule in contract.rules))


def require_sight_of_other_feed(workspace: Workspace, actor: Actor, rule: Rule) -> None:
    """A reference tells whether a value is in the other feed, which for a masked column is to read it."""
    if rule.feed:
        actor.require(Role.VIEWER, "look in a feed", rule.feed)
        if sensitive_in(workspace.ledger.state(rule.feed)).intersection(rule.feed_columns):
            actor.require(Role.STEWARD, "look up sensitive values", rule.feed)


def note_of(state: FeedState, rejection: Decision) -> str:
    """A note to a partner quotes cells and rules, and masks only the columns that were sensitive at the time."""
    then = sensitive_keys(version.contract for version in state.versions if version.by.at <= rejection.by.at)
    if sensitive_in(state) - then:
        return "The note is masked, since a column has been marked sensitive after it was written."
    return rejection.detail
