"""Markers are planted in cells and secrets, every feature is used, and every output is searched for them."""

import gzip
import logging
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

import pytest

from feedgate.actions import comparing, decisions, doctor, overview, partners
from feedgate.actions.tick import tick
from feedgate.contracts.diff import compare
from feedgate.contracts.rules.model import Rule
from feedgate.core.actor import SYSTEM
from feedgate.settings import load_settings
from tests.support import github
from tests.support.alerting import Slack, mail_server
from tests.support.dashboard import APP, words_on
from tests.support.desk import FEED, STEWARD, VIEWER, Desk
from tests.support.receiver import Receiver, serving
from tests.support.waiting import wait_for

CELLS = ("zqcell", "7391155")
SECRETS = (github.TOKEN, "very-secret", "zqsecret")
HEADER, ROW = "contact,salary,note\n", "zqcell{0}@example.invalid,7391155{0},zqcell\n"


def deliveries():
    """A good file, then one of each kind of trouble."""
    rows = "".join(map(ROW.format, range(5)))
    return [
        HEADER + rows,
        HEADER.replace("salary", "pay") + rows,
        HEADER + rows + "zqcell@example.invalid,zqcell,zqcell\n",
        HEADER + rows + "zqcell@example.invalid,7391155.5,zqcell\n",
        HEADER + rows + "zqcell,7391155",
        HEADER + rows + "zqcell,7391155,zqcell,zqcell\n" + rows,
        HEADER + rows + '"zqcell,7391155,zqcell\n' + rows,
        HEADER + rows + rows,
        rows,
        "zqcell export\n\n" + HEADER + ROW.format(9),
        "<html><body>zqcell</body></html>",
        (HEADER + rows).encode() + b"zqcell\xff\x81\x00,7391155,x\n",
        gzip.compress((HEADER + rows * 500).encode())[:-20],
    ]


def found_in(text, markers):
    """Each marker that occurs, with the text around it."""
    places = {marker: text.lower().find(marker.lower()) for marker in markers}
    return {marker: text[max(0, place - 150) : place + 30] for marker, place in places.items() if place >= 0}


@pytest.fixture
def outside(desk, monkeypatch):
    """Every service, on loopback."""
    with ExitStack() as stack:
        hub, mail = stack.enter_context(github.github_server()), stack.enter_context(mail_server())
        slack, hook = stack.enter_context(serving(Slack())), stack.enter_context(serving(Receiver()))
        variables = {
            "STORE": desk.workspace.settings.store,
            "GITHUB__REPO": github.REPO,
            "GITHUB__TOKEN": github.TOKEN,
            "GITHUB__API_URL": hub.address,
            "ALERTS__SLACK_URL": slack.url,
            "ALERTS__WEBHOOK_URL": hook.url,
            "ALERTS__EMAIL_TO": '["stewards@example.com"]',
            "SMTP__HOST": "127.0.0.1",
            "SMTP__PORT": str(mail.port),
            "SMTP__SECURITY": "none",
            "ACCESS__PROXY__SECRET": "zqsecret",
        }
        for name, value in variables.items():
            monkeypatch.setenv(f"FEEDGATE_{name}", value)
        yield hub, mail, slack, hook


def test_no_cell_leaves_the_store_and_no_secret_shows_anywhere(outside, draw, caplog):
    hub, mail, slack, hook = outside
    caplog.set_level(logging.DEBUG, "feedgate")
    desk, (first, *troubles) = Desk(load_settings()), deliveries()
    desk.daily(1, first)
    desk.edit(
        columns=tuple(column.but(sensitive=True) for column in desk.state().contract.columns),
        rules=(Rule(name="One row each", kind="unique", columns=("contact",), action="hold"),),
    )
    desk.policy(dispatch="every_file")
    renamed, *_ = [desk.daily(day, content) for day, content in enumerate(troubles, 2)]
    notes = [
        partners.rejection_note(desk.workspace, STEWARD, FEED, group.ids).body
        for group in overview.failure_groups(desk.workspace, STEWARD)
    ]
    slack.replies.append((404, {}, "no_service"))  # An error must not quote its secret address.
    for hours in (0, 1, 25):
        tick(replace(desk.workspace, now=lambda h=hours: desk.workspace.now() + timedelta(hours=h)), SYSTEM)
        if not hours:
            desk.accept(renamed)
            decisions.withdraw(desk.workspace, STEWARD, FEED, renamed.id, "Wrong")
    assert all((hub.dispatched, mail.mails, slack.bodies, hook.bodies))
    assert len(notes) > 7

    pages = [draw(page.stem) for page in (APP.parent / "pages").glob("*.py")]
    pages += [
        draw("files", file=i, tab=t) for i in desk.state().deliveries for t in ("Problems", "First rows")
    ]
    kept = [
        desk.bytes_at(key).decode()
        for prefix in ("schemas/", "_feedgate/outbox/")
        for key in desk.keys(prefix)
    ]
    outputs = {
        "GitHub": repr(hub.dispatched),
        "alerts": repr((slack.bodies, hook.bodies, [str(message.get_body()) for _, message in mail.mails])),
        "notes": repr(notes),
        "logs": caplog.text,
        "doctor": repr(doctor.examine(desk.workspace.settings, SYSTEM)),
        "schemas and outbox": repr(kept),
        "pages": repr([words_on(page) for page in pages]),
    }
    assert {name: found for name, text in outputs.items() if (found := found_in(text, CELLS + SECRETS))} == {}
    everything = b"".join(map(desk.bytes_at, desk.keys(""))).decode("latin-1")
    assert tuple(found_in(everything, CELLS + SECRETS)) == CELLS


@pytest.mark.parametrize("header", ["id,qty,email\n", ""])
def test_a_comparison_masks_every_column_of_a_broken_file(desk, header):
    rows = "".join(f"{n},{n},buyer{n}@example.invalid\n" for n in range(30))
    desk.daily(1, "id,qty,email\n" + rows)
    broken = desk.daily(2, header + rows + "1,zqcell@example.invalid,\n2,3\n" + rows)
    old = comparing.version_side(desk.workspace, VIEWER, FEED, 1)
    new = comparing.delivery_side(desk.workspace, VIEWER, FEED, broken.id)
    shown = comparing.masked_pairs(desk.state().contract, old, new, compare(old, new))
    assert found_in(repr(shown), CELLS) == {}


def test_no_cell_reaches_airflows_logs_or_database(product):
    desk, contents = Desk(product.settings), deliveries()
    for day, content in enumerate(contents, 1):
        desk.land(f"leaks_airflow_202601{day:02}.csv", content)
    wait_for(lambda: len(desk.state("leaks.airflow").deliveries) == len(contents), "every verdict")

    def kept_by_airflow():
        files = (*(product.home / "airflow").rglob("*"), *(product.home / "logs").rglob("*"))
        return b"".join(path.read_bytes() for path in files if path.is_file()).decode("latin-1")

    wait_for(
        lambda: f"leaks_airflow_202601{len(contents)}" in kept_by_airflow(), "the task's log", interval=1
    )
    assert found_in(kept_by_airflow(), CELLS) == {}
