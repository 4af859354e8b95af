"""Choosing a feed's rules: what its history suggests, what a rule would have done, and how they have fared."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from feedgate.actions.secrecy import require_sight_of_other_feed
from feedgate.contracts.evolving import Timing, absorb
from feedgate.contracts.model import Contract
from feedgate.contracts.privacy import sensitive_keys
from feedgate.contracts.rules.model import Rule, RuleResult, Tally
from feedgate.contracts.rules.suggesting import Suggestion, suggest
from feedgate.contracts.rules.vetting import vet
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import FeedgateError
from feedgate.intake import clean
from feedgate.intake.examining import Examiner
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState, oldest_first
from feedgate.reading.reader import Reading

FILES_TRIED, FILES_LEARNED_FROM = 10, 30
_MOST_BYTES_TRIED = 1000**3


@dataclass(frozen=True, slots=True)
class Trial:
    delivery: Delivery
    result: RuleResult


def suggestions(workspace: Workspace, actor: Actor, contract: Contract) -> list[Suggestion]:
    """From the profiles in the log: no file is read."""
    actor.require(Role.VIEWER, "see a feed", contract.feed)
    state = workspace.ledger.known_state(contract.feed)
    recent = oldest_first(state.live())[-FILES_LEARNED_FROM:]
    profiles = (verdict.profile for verdict in workspace.ledger.verdicts(state.feed, recent))
    files = [(d.arrival.data_date, p) for d, p in zip(recent, profiles, strict=True) if p]
    # The saved columns, so that an edit that is not saved, or not allowed, unmasks nothing.
    marked = sensitive_keys([contract])
    columns = tuple(c.but(sensitive=c.sensitive or c.key in marked) for c in state.contract.columns)
    return suggest(contract.but(columns=columns), files)


def files_to_try(state: FeedState) -> list[Delivery]:
    """The last few that passed, or that only a rule holds. Newest first, and fewer where they are large."""
    ready = oldest_first(
        d for d in state.deliveries.values() if d.is_live or (d.is_held and d.rules is not None)
    )
    chosen = ready[::-1][:FILES_TRIED]
    while len(chosen) > 1 and sum(delivery.size for delivery in chosen) > _MOST_BYTES_TRIED:
        chosen.pop()
    return chosen


def back_test(workspace: Workspace, actor: Actor, contract: Contract, rule: Rule) -> list[Trial]:
    """What the rule would have found in every row of each file, given the files before it. Nothing is stored."""
    actor.require(Role.STEWARD, "try out a rule", contract.feed)  # Its count can give a masked value away.
    require_sight_of_other_feed(workspace, actor, rule)
    vet(contract, [rule])
    state = workspace.ledger.state(contract.feed)
    with Examiner(workspace) as examiner:

        def trial(delivery: Delivery) -> RuleResult:
            arrival = delivery.arrival
            older = [d for d in state.live() if d.arrival.age_order < arrival.age_order]
            older = [d for d in older if delivery.is_live or not d.arrival.covers_same_as(arrival)]
            try:
                whole = examiner.clean_files(
                    state.feed, [delivery] * (delivery.is_live and not delivery.set_aside)
                )
                if not whole:
                    with read_as_judged(workspace, state, delivery) as (reading, judged_under):
                        whole = [clean.write_clean(reading, judged_under, examiner.new_path())]
                return examiner.run(contract.but(rules=(rule,)), whole[0], arrival, older)[0]
            except FeedgateError as error:
                return RuleResult(
                    rule=rule.name, outcome="not_run", action=rule.action, checked=0, note=str(error)
                )

        return [Trial(delivery, trial(delivery)) for delivery in files_to_try(state)]


@contextmanager
def read_as_judged(
    workspace: Workspace, state: FeedState, delivery: Delivery
) -> Iterator[tuple[Reading, Contract]]:
    """With the contract that its rules ran under: that of a held file has the columns that it would have added."""
    contract = state.version(delivery.last.contract_version or 1).contract
    with clean.read_stored(workspace, contract, delivery.key) as reading:
        yield reading, absorb(contract, reading.profile, Timing(delivery.arrival.data_date))


def results_over_time(
    workspace: Workspace, actor: Actor, feed: str, days: int
) -> list[tuple[Delivery, Sequence[Tally]]]:
    """For the files of the feed's last `days` data dates on which rules ran, oldest first. It makes no request."""
    actor.require(Role.VIEWER, "see a feed", feed)
    state = workspace.ledger.known_state(feed)
    examined = oldest_first(
        d for d in state.deliveries.values() if d.rules is not None and d.standing != "reassigned"
    )

    def tallies(delivery: Delivery) -> list[Tally]:
        found = {tally.rule: tally for tally in delivery.rules or ()}
        rules = state.version(delivery.last.contract_version or 1).contract.rules
        return [found.get(rule.name) or Tally(rule=rule.name, outcome="passed") for rule in rules]

    return [
        (d, tallies(d))
        for d in examined
        if (examined[-1].arrival.data_date - d.arrival.data_date).days < days
    ]
