import json

import pytest

from feedgate.actions.dispatch import queries
from feedgate.actions.tick import tick
from feedgate.core.actor import SYSTEM
from feedgate.settings import Settings
from tests.support.dashboard import click, labelled, words_on
from tests.support.desk import FEED, STEWARD, Desk
from tests.support.github import github_server
from tests.support.waiting import wait_for

GOOD = "sku,qty\nK1,4\n"


@pytest.fixture
def github():
    with github_server() as running:
        yield running


@pytest.fixture
def gate(desk, github, monkeypatch):
    for name, value in github.variables.items():
        monkeypatch.setenv(name, value)
    return Desk(Settings(store=desk.workspace.settings.store))


def test_without_github_the_payload_and_the_files_can_still_be_seen_and_downloaded(desk, draw):
    desk.daily(1, GOOD)
    app = click(draw("dispatches"), "Preview a dispatch")
    assert "s3_file_path,processed/crm_orders_20260101.csv" in words_on(app)
    assert "Send to GitHub" not in [button.label for button in app.button]
    assert len(app.get("download_button")) == 2
    app = draw("dispatches", view="send", tab="Generated files")
    assert "source(" in app.code[0].value
    assert len(app.get("download_button")) == 1


def test_a_refusal_is_on_overview_as_a_fault_of_the_settings(gate, github, draw):
    github.state = "disabled_manually"
    gate.daily(1, GOOD)
    assert "Check settings" in words_on(draw("dispatches"))
    app = draw("overview")
    assert "not the partner's fault" in words_on(app)
    assert "Enable it" in words_on(app)
    github.state = "active"
    click(app, "Try again now")
    wait_for(lambda: not queries.stuck_dispatches(gate.workspace, STEWARD), "the dispatch")
    assert len(github.dispatched) == 1


def test_a_cancelled_dispatch_can_be_sent_again(gate, github, draw):
    github.outage = 503, "", {}
    gate.daily(1, GOOD)
    [dispatch] = queries.list_dispatches(gate.workspace, STEWARD)
    app = click(draw("dispatches", dispatch=dispatch.id), "Cancel")
    assert "Cancelled by" in words_on(app)
    github.outage = None
    app = click(app, "Send again")
    previewed = json.loads(app.json[0].value)
    click(app, "Send to GitHub")
    assert wait_for(lambda: github.schemas, "the dispatch") == [previewed]


def test_a_link_to_no_dispatch_is_one_sentence(draw):
    assert "There is no dispatch" in words_on(draw("dispatches", dispatch="../../format"))


def test_the_feeds_page_keeps_the_choice(desk, draw):
    desk.daily(1, GOOD)
    app = draw("feeds", feed=FEED, tab="Policy")
    labelled(app.selectbox, "Ask GitHub").set_value("every_file").run()
    assert "Dispatch: every file" in words_on(app)
    click(app, "Save as version 2")
    assert desk.state().contract.policy.dispatch == "every_file"


def test_without_github_a_dispatch_says_how_to_set_it_up_and_offers_no_sending(desk, draw):
    desk.daily(1, GOOD)
    tick(desk.workspace, SYSTEM)
    [dispatch] = queries.list_dispatches(desk.workspace, STEWARD)
    app = draw("dispatches", dispatch=dispatch.id)
    assert "`github.repo`" in words_on(app)
    assert "Send again" not in [button.label for button in app.button]
