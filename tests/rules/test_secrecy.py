"""A rule can be made of sensitive values. Only those who may write it can read them."""

import pytest

from feedgate.actions import contracts, decisions, partners, rule_rows, rules
from feedgate.actions.secrecy import note_of
from feedgate.contracts.rules.engine import run_rules
from feedgate.contracts.rules.model import Rule
from feedgate.core.actor import Actor, Role
from feedgate.core.database import connect_offline
from feedgate.core.errors import InvalidRequestError, NotAllowedError
from feedgate.ui import desk as ui_desk
from tests.rules.support import POSITIVE, orders, ruled
from tests.support.dashboard import click, words_on
from tests.support.desk import FEED, STEWARD, VIEWER

SECRETS = ("anna@", "bert@", "carl@", "77123", "88123")
RULES = (
    Rule(name="Staff", kind="allowed_values", columns=("email",), values=("anna@example.com",)),
    Rule(name="Form", kind="pattern", columns=("email",), pattern="bert@.*"),
    Rule(name="Band", kind="range", columns=("amount",), minimum="77123", maximum="88123"),
    Rule(name="Query", kind="sql", sql="from data where data::varchar like '%carl@%'"),
    Rule(name="Open", kind="range", columns=("id",), maximum="55123"),
)
SECOND = Actor("second", Role.STEWARD)


def told(text):
    return [secret for secret in SECRETS if secret in text]


@pytest.fixture
def held(desk):
    """The amount is marked sensitive only after the file has failed."""
    ruled(desk, *RULES)
    delivery = desk.daily(2, orders((3, 1)))
    note = partners.rejection_note(desk.workspace, STEWARD, FEED, [delivery.id])
    decisions.reject(desk.workspace, STEWARD, FEED, [delivery.id], note.body)
    assert told(note_of(desk.state(), desk.state().decisions[-1])) == ["77123", "88123"]
    desk.edit_column("amount", sensitive=True)
    return delivery


def test_no_page_shows_a_viewer_the_values_of_a_rule(held, draw, monkeypatch):
    assert told(words_on(draw("feeds", feed=FEED, tab="Rules"))) == ["anna@", "bert@", "77123", "88123"]
    monkeypatch.setattr(ui_desk, "identify", lambda _: VIEWER)
    pages = [draw("feeds", feed=FEED, tab="Rules"), draw("files", file=held.id, tab="Rules")]
    assert all("55123" in words_on(page) for page in pages)
    pages += [draw("files", file=held.id, tab=tab) for tab in ("Problems", "History")] + [draw("audit")]
    assert told(" ".join(map(words_on, pages))) == []


def test_a_viewers_export_is_masked_and_cannot_replace_the_rules(desk, held):
    for format in ("dbt", "odcs", "frictionless", "feedgate"):
        text = contracts.exported(desk.workspace, VIEWER, FEED, format)
        assert told(text) == []
    assert told(contracts.exported(desk.workspace, STEWARD, FEED, "feedgate")) == list(SECRETS)
    imported, _ = contracts.read_import(desk.workspace, STEWARD, text, FEED)
    with pytest.raises(InvalidRequestError, match="is masked"):
        contracts.save_contract(desk.workspace, STEWARD, imported, "")


def test_an_old_rule_stays_masked_once_its_column_has_left_the_contract(desk, held):
    desk.edit(rules=(), columns=desk.state().contract.columns[:1])
    assert told(str(rule_rows.results_of(desk.workspace, VIEWER, FEED, held))) == []
    assert told(contracts.exported(desk.workspace, VIEWER, FEED, "feedgate", 2)) == []


def test_unticking_sensitive_without_saving_unmasks_nothing(desk):
    for day in (1, 2, 3):
        desk.daily(day, "id,name\n" + "".join(f"{day}{n:02},anna@\n" for n in range(20)))
    unticked = desk.state().contract
    assert told(str(rules.suggestions(desk.workspace, VIEWER, unticked))) == ["anna@"]
    desk.edit_column("name", sensitive=True)
    assert told(str(rules.suggestions(desk.workspace, VIEWER, unticked))) == []
    listing = unticked.but(rules=(RULES[0].but(columns=("name",)),))
    assert told(partners.specification(desk.workspace, listing)) == []


def test_why_a_rule_could_not_run_does_not_quote_it():
    broken = [RULES[1].but(pattern="(bert@"), RULES[3].but(sql='from data where email = "carl@"')]
    results = run_rules(broken, connect_offline().sql("select 'x' as email"))
    assert [(result.outcome, told(result.note)) for result in results] == [("not_run", [])] * 2


def test_a_reference_cannot_probe_a_column_that_is_masked_from_its_author(desk):
    ruled(desk)
    desk.deliver("hr_people_20260101.csv", orders((1, 1)))
    author, contract = Actor("crm", Role.STEWARD, ("crm.*",), ("hr.*",)), desk.state().contract
    probe = Rule(name="Probe", kind="reference", columns=("id",), feed="hr.people", feed_columns=("email",))
    with pytest.raises(NotAllowedError):
        rules.back_test(desk.workspace, author, contract, probe)
    with pytest.raises(NotAllowedError):
        contracts.save_contract(desk.workspace, author, contract.but(rules=(probe,)), "")
    assert rules.back_test(desk.workspace, author, contract, probe.but(feed_columns=("id",)))


def test_a_second_person_approves_changes_to_rules_and_unmasking(desk, draw):
    ruled(desk, POSITIVE)
    desk.policy(second_approval=True)
    assert not desk.edit_column("amount", sensitive=True).awaits_approval
    assert desk.edit_column("amount", sensitive=False).awaits_approval
    for proposed in ((), (POSITIVE, RULES[4]), looser := (POSITIVE.but(minimum="-5"),)):
        assert desk.edit(rules=proposed).awaits_approval
    assert desk.state().contract.rules == (POSITIVE,)
    words = words_on(click(draw("overview"), "Review"))
    assert words.index("amount is at least 0") < words.index("amount is at least -5")
    assert contracts.approve(desk.workspace, SECOND, desk.state()).contract.rules == looser
