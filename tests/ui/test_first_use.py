"""What a new steward does on the sample data, in Chromium, starting each time from Overview.

Each task takes the clicks that the steward's guide gives for it, so that a longer way round fails.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import expect

from tests.support.dashboard import APP, NARROW, expect_to_fit, press, see, visit
from tests.support.desk import Desk
from tests.support.github import github_server
from tests.support.product import running_product
from tests.support.runs import variables_for
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with running_product(tmp_path_factory.mktemp("sample"), None, "--demo", "--no-airflow") as product:
        yield product


def clicks_to(task):
    guide = (APP.parent / "docs" / "stewards.md").read_text()
    return int(re.search(rf"^\| {task}.*\| (\d+) \|$", guide, re.MULTILINE)[1])


class Steward:
    def __init__(self, page):
        self.page, self.clicks = page, 0
        page.set_default_timeout(60_000)

    @property
    def dialog(self):
        return self.page.get_by_role("dialog")

    def settle(self):
        self.page.wait_for_timeout(400)
        self.page.locator("[data-test-script-state=notRunning]").wait_for(state="attached")

    def click(self, locator):
        self.settle()
        locator.locator("visible=true").first.click()
        self.clicks += 1

    def press(self, name, scope=None):
        self.click((scope or self.page).get_by_role("button", name=name))

    def go_to(self, page):
        self.click(self.page.get_by_test_id("stSidebarNav").get_by_text(page, exact=True))
        expect(self.page.get_by_role("heading", name=page, exact=True)).to_be_visible()

    def tab(self, name):
        self.click(self.page.get_by_role("tab", name=name))

    def type(self, label, text):
        self.click(field := self.page.get_by_label(label, exact=True))
        field.locator("visible=true").fill(text)

    def choose_file(self, file):
        self.settle()
        self.page.locator("input[type=file]").set_input_files(file)
        self.clicks += 1  # The one that opens the system's own window.

    def card(self, title):
        cards = self.page.get_by_test_id("stVerticalBlock").filter(has_text=title)
        return cards.filter(has=self.page.get_by_role("button")).last

    def open_first_row(self):
        self.settle()
        self.page.get_by_test_id("stDataFrame").click(position={"x": 70, "y": 50}, delay=50)

    def open_square(self, feed, day):
        """Of the grid on Overview, whose rows are feeds and whose last column is today."""
        grid = self.page.get_by_role("figure", name="each feed's files")
        row = grid.locator(".ytick").filter(has_text=feed)
        days_back = (datetime.now(UTC).date() - day).days

        def is_pointed_at():  # Plotly takes a click only on what it has shown its label for.
            with suppress(PlaywrightError, TypeError):  # It is still being drawn.
                row.scroll_into_view_if_needed()
                area, label = grid.locator(".nsewdrag").bounding_box(), row.bounding_box()
                x = area["x"] + area["width"] * (29.5 - days_back) / 30
                self.page.mouse.move(x, label["y"] + label["height"] / 2)
            return grid.locator(".hovertext").filter(has_text=f"{feed}, {day:%a} {day.day} ").count()

        self.settle()
        wait_for(is_pointed_at, "the square's label", interval=0.3)
        self.page.mouse.down()
        self.page.mouse.up()
        self.clicks += 1
        see(self.page, "All files")


@pytest.fixture
def steward(sample, page):
    visit(page, sample)
    see(page, "Needs a decision")
    return Steward(page)


def days_ago(sample, days):
    """By the sample's own dates, in case midnight has passed since it was made."""
    newest = max(d.arrival.data_date for d in sample.workspace.ledger.state("till.sales").deliveries.values())
    return newest - timedelta(days=days)


def test_what_needs_attention_this_morning_takes_no_click(steward):
    for words in (
        "Column renamed: amount",
        "Cut-off file",
        "replace or add?",
        "Rule failed",
        "Sample data",
    ):
        expect(steward.page.get_by_text(words).first).to_be_in_viewport()
    assert steward.clicks == clicks_to("Find out")


def test_no_table_scrolls_sideways_in_a_narrow_window(steward):
    page = steward.page
    page.set_viewport_size(NARROW)
    for name, table in (("Audit", "What people did"), ("Dispatches", "Dispatches"), ("Feeds", "Every feed")):
        steward.go_to(name)
        expect_to_fit(page, table)
    steward.open_first_row()
    expect_to_fit(page, "The contract's columns")
    steward.tab("Deadline")
    expect_to_fit(page, "The files that were due")
    steward.go_to("Files")
    expect_to_fit(page, "Files, newest first")
    steward.open_first_row()
    steward.tab("Columns")
    expect_to_fit(page, "Each column's type")


def test_learn_why_a_file_failed_and_write_to_the_partner(steward):
    see(steward.page, "so the upload was probably cut off")
    steward.press("Write to partner", steward.card("Cut-off file"))
    expect(steward.dialog.get_by_role("link", name="Open in e-mail")).to_have_attribute(
        "href", re.compile("^mailto:data@till")
    )
    steward.clicks += 1  # That link opens another program.
    steward.press("Reject and wait on partner")
    see(steward.page, "Waiting on partner (2)")
    assert steward.clicks == clicks_to("Learn why")


def test_accept_a_rename_and_release_the_files_behind_it(steward):
    steward.press("Review change", steward.card("Column renamed: amount"))
    steward.press("Accept and release 4 files")
    see(steward.page, "4 passed")
    assert steward.clicks == clicks_to("Accept a rename")


def test_take_on_a_partner_with_a_deadline_and_two_rules(steward, sample):
    page = steward.page
    steward.go_to("Feeds")
    steward.press("Take on a partner")
    file = {
        "name": "acme_prices_20260115.csv",
        "mimeType": "text/csv",
        "buffer": b"sku,price\nK1,4.50\nK2,7.25\n",
    }
    see(page, "A sample of their file")
    steward.choose_file(file)
    steward.click(page.get_by_text("Snapshots: each file has the whole table"))
    steward.click(page.get_by_text("Expect files by a deadline"))
    see(page, "Grace, in minutes")
    steward.press("Create acme.prices")
    see(page, "incoming/acme/prices/YYYY-MM-DD.csv")
    steward.tab("Rules")
    for column in ("sku", "price"):
        steward.press("Add a rule")
        steward.click(steward.dialog.get_by_test_id("stMultiSelect").locator("input"))
        steward.click(page.get_by_role("option", name=column))
        page.keyboard.press("Tab")
        steward.press("Add rule")
        expect(steward.dialog).to_be_hidden()
    steward.press("Save as version 2")
    see(page, "acme.prices is at version 2")
    contract = sample.workspace.ledger.state("acme.prices").contract
    assert (contract.deadline is not None, len(contract.rules)) == (True, 2)
    assert steward.clicks == clicks_to("Take on")


def test_find_last_tuesdays_file_who_approved_its_schema_and_where_its_rows_went(steward, sample):
    today = days_ago(sample, 0)
    steward.open_square("crm.customers", today - timedelta(days=(today.weekday() - 2) % 7 + 1))
    steward.tab("History")
    for words in ("Checked with the partner", "by sample steward", "the table", "clean/crm.customers/"):
        see(steward.page, words)
    assert steward.clicks == clicks_to("Find last Tuesday")


def test_start_a_dag_and_a_dispatch_and_see_both_finish(product, page, tmp_path):
    """On a dashboard of its own, which has GitHub set up and uses the shared Airflow."""
    with (
        github_server() as github,
        running_product(tmp_path / "up", variables=github.variables | variables_for(product.airflow)) as own,
    ):
        github.after_start = lambda: github.finish(branch="feedgate/crm.orders")
        Desk(own.settings).daily(1, "sku,qty\nK1,4\n")
        visit(page, own)
        see(page, "Needs a decision")
        steward = Steward(page)
        steward.go_to("Runs")
        steward.press("Start", page.locator(".st-key-start-report"))
        steward.press("Start", steward.dialog)
        see(page, "reports/deliveries_")
        see(page, "Succeeded")
        assert list(product.workspace.store.list("reports/"))
        page.set_viewport_size(NARROW)
        press(page, "All runs")  # No step of the task.
        expect_to_fit(page, "Airflow's runs")

        steward.go_to("Dispatches")
        steward.press("Dispatch by hand")
        steward.press("Send to GitHub")
        see(page, "Workflow run: succeeded")
        see(page, "Pull request #")
        assert steward.clicks == clicks_to("Start a DAG")

        page.get_by_role("link", name="Its file").click()
        see(page, "Dispatch: new schema, version 1")
        link = page.get_by_role("link", name="Open on GitHub").first
        assert link.get_attribute("href") in [pull["html_url"] for pull in github.pulls]


def test_pull_back_yesterdays_wrong_file_and_take_its_correction(steward, sample):
    name = f"till_sales_{days_ago(sample, 1):%Y%m%d}.csv"
    steward.open_square("till.sales", days_ago(sample, 1))
    steward.press("Withdraw")
    steward.type("Why?", "Wrong prices")
    steward.press("Withdraw", steward.dialog)
    see(steward.page, "Withdrawn")
    corrected = Path(sample.store, "processed", name).read_bytes().replace(b",S01,", b",S13,")
    steward.press("Upload a correction")
    see(steward.dialog, "CSV files")
    steward.choose_file({"name": name, "mimeType": "text/csv", "buffer": corrected})
    steward.click(steward.dialog.get_by_test_id("stBaseButton-primary"))
    expect(steward.page.get_by_role("button", name="Read again")).to_be_visible()
    state = sample.workspace.ledger.state("till.sales")
    assert [d.status for d in state.deliveries.values() if d.arrival.origin.endswith(name)] == [
        "withdrawn",
        "passed",
    ]
    assert steward.clicks == clicks_to("Pull back")


def test_report_last_months_on_time_rate(steward):
    steward.go_to("Metrics")
    steward.tab("Scorecard")
    see(steward.page, "Of the files due in the month")
    expect(steward.page.get_by_test_id("stMetric").first).to_contain_text(re.compile(r"On time\s*\d+\.\d%"))
    steward.page.set_viewport_size(NARROW)
    expect_to_fit(steward.page, "The scorecard")
    with steward.page.expect_download() as download:
        steward.press("Download")
    assert "On time" in Path(download.value.path()).read_text()
    assert steward.clicks == clicks_to("Report")
