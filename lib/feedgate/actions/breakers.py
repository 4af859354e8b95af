"""Circuit breakers: the checks of a feed, what a task records, and what a steward does about an open one."""

from collections.abc import Iterator
from datetime import timedelta

from feedgate.contracts.rules.model import RULE_FAILED, Rule, waiver_of
from feedgate.contracts.rules.words import finding as found_words
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import FeedgateError, InvalidRequestError, NotFoundError
from feedgate.core.feed_names import check_feed_name
from feedgate.core.words import counted, listed
from feedgate.intake.examining import Examiner
from feedgate.intake.workspace import Workspace
from feedgate.ledger.journal import Deed, record_deed
from feedgate.ledger.state import FeedState
from feedgate.monitoring import deadlines
from feedgate.monitoring.breakers import Breaker, Breakers, Check, Finding, Override
from feedgate.store.layout import path_of

LONGEST_OVERRIDE = timedelta(days=30)


def check_feed(workspace: Workspace, actor: Actor, feed: str, rule: str | None = None) -> Finding:
    """One rule, or the whole feed. It stops at the first breaches, so that no later fault can hide them."""
    actor.require(Role.VIEWER, "check a feed", feed)
    state = workspace.ledger.state(check_feed_name(feed))
    if not state.number:
        raise NotFoundError(f"There is no feed {feed}.")
    rules = [each for each in state.contract.rules if rule in (None, each.name)]
    if rule is not None and not rules:
        raise NotFoundError(f"{feed} has no rule called “{rule}”.")
    if reasons := tuple(_standing_breaches(workspace, state, rule)):
        return Finding(outcome="breach", reasons=reasons)
    finding = Finding(outcome="passed")
    for are_quick in (True, False):  # Those that fetch other rows or run SQL can fail, or use up the time.
        group = [each for each in rules if each.stands_alone == are_quick]
        findings = list(_rule_findings(workspace, state, group, ages_to_now=rule is not None))
        if reasons := tuple(each.reasons[0] for each in findings if each.outcome == "breach"):
            return Finding(outcome="breach", reasons=reasons)
        finding = findings[0] if findings else finding
    return finding


def _standing_breaches(workspace: Workspace, state: FeedState, rule: str | None) -> Iterator[str]:
    latest, held = state.latest(), state.held()
    if rule is None and (late := deadlines.overdue(state, workspace.now())):
        yield f"{state.feed} is late ({deadlines.describe(late)})."
    if rule is not None:  # The last passed file keeps the rule, but a newer one that it holds is news too.
        held = [
            d
            for d in held
            if d.last.cause and d.last.cause.code == RULE_FAILED and rule in d.last.cause.columns
        ]
        held = [d for d in held if not latest or d.arrival.age_order > latest.arrival.age_order]
    if held:
        names = listed([path_of(delivery.key) for delivery in held], 3)
        yield f"{counted(len(held), 'file')} failed{' this rule' * (rule is not None)}: {names}."
    elif latest is None:
        yield f"No file of {state.feed} has passed."


def _rule_findings(
    workspace: Workspace, state: FeedState, rules: list[Rule], ages_to_now: bool
) -> Iterator[Finding]:
    """On the rows that consumers get from the last passed file. A steward's release in spite of a rule stands."""
    latest = state.latest()
    if latest is None or not (rules := [rule for rule in rules if waiver_of(rule.name) not in latest.waived]):
        return
    with Examiner(workspace) as examiner:
        if not (rows := examiner.clean_files(state.feed, [latest])):
            raise NotFoundError(f"The clean file of {latest.key} is missing. Read the file again.")
        others = [delivery for delivery in state.live() if delivery is not latest]
        contract, as_of = state.contract.but(rules=tuple(rules)), workspace.now() if ages_to_now else None
        for result in examiner.run(contract, rows[0], latest.arrival, others, as_of):
            said = f"on {path_of(latest.key)}. {found_words(result)}"
            if result.outcome == "breached":
                yield Finding(outcome="breach", reasons=(f"The rule “{result.rule}” fails {said}",))
            elif result.outcome == "not_run":
                yield Finding(outcome="error", reasons=(f"The rule “{result.rule}” could not run {said}",))


def override_for(workspace: Workspace, actor: Actor, breaker: Breaker) -> Override | None:
    actor.require(Role.VIEWER, "see circuit breakers", _scope(breaker.check))
    return Breakers(workspace.store).override_of(breaker.id, workspace.now())


def report(workspace: Workspace, actor: Actor, breaker: Breaker) -> None:
    """For a task, after its check."""
    actor.require(Role.ADMIN, "record a circuit breaker's check")
    breakers = Breakers(workspace.store)
    if breaker.finding.outcome == "passed":
        breakers.remove(breaker.id)
        breakers.set_override(
            breaker.id, None
        )  # It was for a fault that is over, and must not hide the next.
    else:
        before = breakers.get(breaker.id)
        breakers.put(breaker.but(since=before.since) if before else breaker)


def open_breakers(workspace: Workspace, actor: Actor) -> list[tuple[Breaker, Override | None]]:
    """The longest open first. It costs one request while there is none."""
    actor.require(Role.VIEWER, "see circuit breakers")
    found = [each for each in Breakers(workspace.store).all() if actor.covers(_scope(each.check))]
    return [
        (each, override_for(workspace, actor, each)) for each in sorted(found, key=lambda each: each.since)
    ]


def check_again(workspace: Workspace, actor: Actor, breaker_id: str) -> str:
    """Says what came of it. Only Airflow has the connections that a query or Monte Carlo needs."""
    breaker = _for_steward(workspace, actor, breaker_id, "run a check again")
    check = breaker.check
    _note(workspace, actor, breaker, "Ran a circuit breaker's check again")
    if check.kind != "feed" or not check.feed:
        if not breaker.stopped_run:
            raise InvalidRequestError(
                "Its last run went on, so this check runs again with the DAG's next run."
            )
        _retry(workspace, actor, breaker)
        return f"Airflow is running {breaker.task_id} again."
    finding = check_feed(workspace, actor, check.feed, check.rule)
    if finding.outcome != "passed":
        Breakers(workspace.store).put(breaker.but(finding=finding, checked_at=workspace.now()))
        return "The check still fails."
    Breakers(workspace.store).remove(breaker.id)
    Breakers(workspace.store).set_override(breaker.id, None)
    return f"The check passes now. {_resume(workspace, actor, breaker)}".strip()


def override(workspace: Workspace, actor: Actor, breaker_id: str, lasting: timedelta, reason: str) -> str:
    """Until it ends, or the check passes, the breaker's task succeeds whatever it finds."""
    breaker = _for_steward(workspace, actor, breaker_id, "override a circuit breaker")
    if not reason.strip():
        raise InvalidRequestError("Give a reason: it is kept in the audit trail.")
    if not timedelta(0) < lasting <= LONGEST_OVERRIDE:
        raise InvalidRequestError(f"An override can last up to {LONGEST_OVERRIDE.days} days.")
    granted = Override(by=workspace.author(actor), until=workspace.now() + lasting, reason=reason.strip())
    until = f"until {granted.until.astimezone(workspace.settings.timezone):%Y-%m-%d %H:%M %Z}"
    _note(workspace, actor, breaker, "Overrode a circuit breaker", granted.reason, until)
    Breakers(workspace.store).set_override(breaker.id, granted)
    return f"Overridden {until}. {_resume(workspace, actor, breaker)}".strip()


def end_override(workspace: Workspace, actor: Actor, breaker_id: str) -> None:
    breaker = _for_steward(workspace, actor, breaker_id, "end an override")
    _note(workspace, actor, breaker, "Ended a circuit breaker's override")
    Breakers(workspace.store).set_override(breaker.id, None)


def forget(workspace: Workspace, actor: Actor, breaker_id: str) -> None:
    """For one whose task is gone. It lets nothing through: a task that runs again opens it again."""
    breaker = _for_steward(workspace, actor, breaker_id, "clear a circuit breaker")
    _note(workspace, actor, breaker, "Cleared a circuit breaker from the Overview")
    Breakers(workspace.store).set_override(breaker.id, None)
    Breakers(workspace.store).remove(breaker.id)


def _scope(check: Check) -> str:
    """One that is about no feed is for those whose role covers them all."""
    return check.feed or "*"


def _for_steward(workspace: Workspace, actor: Actor, breaker_id: str, to: str) -> Breaker:
    actor.require(Role.STEWARD, to)
    if not breaker_id.isalnum() or (breaker := Breakers(workspace.store).get(breaker_id)) is None:
        raise NotFoundError("This circuit breaker is no longer open.")
    actor.require(Role.STEWARD, to, _scope(breaker.check))
    return breaker


def _note(
    workspace: Workspace, actor: Actor, breaker: Breaker, action: str, reason: str = "", after: str = ""
) -> None:
    subject = f"{breaker.dag_id}.{breaker.task_id}"
    deed = Deed(by=workspace.author(actor), action=action, subject=subject, feed=breaker.check.feed)
    record_deed(
        workspace.store, deed.but(reason=reason, before=" ".join(breaker.finding.reasons), after=after)
    )


def _retry(workspace: Workspace, actor: Actor, breaker: Breaker) -> None:
    from feedgate.actions.runs.control import retry  # Tasks never need Airflow's REST client.

    if not retry(workspace, actor, breaker.dag_id, breaker.run_id):
        raise InvalidRequestError(
            "Its run is not failed at the moment. If it fails, retry it on the Runs page."
        )


def _resume(workspace: Workspace, actor: Actor, breaker: Breaker) -> str:
    if not breaker.stopped_run:
        return ""
    try:
        _retry(workspace, actor, breaker)
    except FeedgateError as error:
        return f"The run that it stopped has not been started again. {error}"
    return "The run that it stopped goes on."
