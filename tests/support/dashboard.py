"""The dashboard, under AppTest and in Chromium."""

from html import unescape
from pathlib import Path
from urllib.parse import urlencode

import pytest
import streamlit as st
from playwright.sync_api import expect
from streamlit import config
from streamlit.testing.v1 import AppTest

from tests.support.waiting import wait_for

NARROW = {"width": 1024, "height": 900}
APP = Path(__file__).parents[2] / "app.py"
expect.set_options(timeout=60_000)  # Generous, for a busy machine: nothing here is timed.


@pytest.fixture
def draw(desk, monkeypatch):
    """Draws a page over the `desk` fixture's store, and fails on an exception that reaches Streamlit."""
    monkeypatch.setenv("FEEDGATE_STORE", desk.workspace.settings.store)
    config.set_option("server.address", "127.0.0.1")

    def draw(page, **parameters):
        st.cache_resource.clear()  # A new process, which sees at once what the test has done.
        app = AppTest.from_file(APP, default_timeout=60).switch_page(f"pages/{page}.py")
        app.query_params.update(parameters)
        assert not app.run().exception
        return app

    yield draw
    st.cache_resource.clear()


def words_on(app):
    """All the text of a drawn page, without Markdown's escapes."""
    kinds = (
        "title",
        "header",
        "subheader",
        "markdown",
        "caption",
        "text",
        "code",
        "info",
        "success",
        "warning",
        "error",
    )
    texts = [element.value for kind in kinds for element in getattr(app, kind)]
    texts += [unescape(block.proto.body) for block in app.get("html")]
    texts += [table.value.to_csv() for table in app.dataframe]
    return "\n".join(texts).replace("\\", "").replace("\u2060", "")


def click(app, label):
    next(button for button in app.button if button.label.replace("\\", "") == label).click()
    assert not app.run().exception
    return app


def labelled(widgets, label):
    return next(widget for widget in widgets if label in widget.label.replace("\\", ""))


def visit(page, product, path="", **parameters):
    page.goto(f"{product.dashboard_url}/{path}?{urlencode(parameters)}")


def press(scope, name):
    scope.get_by_role("button", name=name).first.click(timeout=60_000)


def expect_to_fit(page, table):
    """The table with that description needs no scrolling sideways."""
    frame = page.get_by_test_id("stDataFrame").filter(has=page.get_by_label(table))
    expect(frame.locator("td").first).to_be_attached()  # Its columns have been measured.
    scroller = frame.locator(".dvn-scroller")
    wait_for(
        lambda: scroller.evaluate("e => e.scrollWidth <= e.clientWidth"), f"{table!r} to fit", timeout=30
    )


def see(scope, text):
    expect(scope.get_by_text(text).locator("visible=true").first).to_be_visible()
