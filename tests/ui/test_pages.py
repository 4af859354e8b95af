from unittest.mock import Mock, patch

import pytest
from streamlit import config
from streamlit.testing.v1 import AppTest

from feedgate.actions import decisions
from feedgate.core.masking import inert
from feedgate.reading.options import ReadOptions
from feedgate.store.folder import FolderStore
from feedgate.store.protocol import StoreUnavailableError
from feedgate.ui import services
from feedgate.ui.desk import deployment
from tests.support.dashboard import APP, click, labelled, words_on
from tests.support.desk import FEED, STEWARD, VIEWER
from tests.support.faults import READS
from tests.support.waiting import wait_for

ADVICE = {
    "overview": "drop a CSV file",
    "files": "Upload a file",
    "schemas": "Upload a file",
    "feeds": "take on a partner",
    "dispatches": "GitHub is not set up",
}
GOOD, RENAMED, CUT_OFF = "sku,qty\nK1,4\nK2,7\n", "sku,quantity\nK3,5\nK4,6\n", "sku,qty\nK5,4\nK6"


def settled(desk, check):
    wait_for(lambda: check(desk.state()) and not desk.state().open, "the run that the page started")


@pytest.mark.parametrize("page", ADVICE)
def test_an_empty_page_says_what_to_do(draw, page):
    app = draw(page)
    assert ADVICE[page] in words_on(app)
    assert not app.error


@pytest.mark.parametrize("page", ADVICE)
def test_a_store_that_cannot_be_opened_is_one_sentence(draw, page, monkeypatch):
    monkeypatch.setenv("FEEDGATE_STORE", "ftp://somewhere")
    assert "The store must be s3://bucket/prefix or a folder" in words_on(draw(page))


@pytest.mark.parametrize("address", [None, "0.0.0.0"])
def test_without_sign_in_no_page_serves_another_address(desk, draw, address):
    desk.daily(1, GOOD)
    config.set_option("server.address", address)
    words = words_on(draw("files"))
    assert "sign-in" in words
    assert "crm_orders" not in words


def test_overview_groups_failures_by_cause_and_can_reach_zero(desk, draw):
    for day, content in enumerate((GOOD, RENAMED, RENAMED + "K7,1\n", CUT_OFF), 1):
        desk.daily(day, content)
    app = draw("overview")
    assert all(words in words_on(app) for words in ("Column renamed: qty", "crm.orders · 2 files"))
    assert "Cut-off file" in words_on(app)
    assert [(m.label, m.value) for m in app.metric][:2] == [("Passed", "1"), ("Failed", "3")]

    click(app, "Confirm")
    labelled(app.radio, FEED).set_value("snapshots").run()
    click(app, "Confirm 1 contract")
    assert (desk.state().contract.status, desk.state().contract.policy.files_are) == (
        "confirmed",
        "snapshots",
    )
    decisions.dismiss(desk.workspace, STEWARD, FEED, [held.id for held in desk.state().held()], "Tests")
    assert "Nothing needs you" in words_on(draw("overview"))


def test_a_card_offers_a_viewer_its_file_and_no_action(desk, draw, monkeypatch):
    desk.daily(1, CUT_OFF)
    monkeypatch.setattr("feedgate.ui.desk.identify", lambda _: VIEWER)
    app = draw("overview")
    [menu] = app.menu_button
    assert (menu.options, menu.disabled) == (["Open the file"], False)
    assert all(button.disabled for button in app.button)


def test_rejecting_moves_the_group_to_waiting_on_partner(desk, draw):
    desk.daily(1, CUT_OFF)
    app = click(draw("overview"), "Write to partner")
    assert "Line 3 has 1 of 2 fields" in app.text_area[0].value
    assert "meant to stay" not in app.text_area[0].value  # Nothing changed: the file broke.
    assert "Waiting on partner (1)" in words_on(click(app, "Reject and wait on partner"))


def test_a_resend_is_summed_up_before_it_is_answered(desk, draw):
    desk.daily(1, GOOD)
    desk.daily(1, "sku,qty\nK1,4\nK2,8\nK3,1\n")
    app = click(draw("overview"), "Replace or add")
    assert [m.value for m in app.metric if "file" in m.label or "both" in m.label] == ["1", "1", "2"]
    click(app, "Replace")
    settled(desk, lambda state: not state.held())
    assert desk.clean("count(*)") == [(3,)]


def test_a_selection_follows_its_file_when_another_arrives_on_top(desk, draw):
    b, c = (desk.deliver(f"crm_orders_{number}.csv", CUT_OFF + name) for number, name in enumerate("bc"))
    app = draw("files", place="failed")
    app.session_state["files chosen"] = [b.id]
    app.run()
    a = desk.deliver("crm_orders_9.csv", CUT_OFF + "a")
    wait_for(lambda: len(app.run().dataframe[0].value) == 3, "the new file to be listed")
    click(app, "Reprocess 1 selected")
    settled(desk, lambda state: len(state.deliveries[b.id].attempts) == 2)
    assert [len(desk.now(delivery).attempts) for delivery in (a, b, c)] == [1, 2, 1]


def test_a_files_page_shows_its_lines_columns_rows_and_history(desk, draw):
    failed = desk.daily(1, CUT_OFF)
    assert "> 3 | K6" in words_on(draw("files", file=failed.id))
    passed = desk.daily(2, GOOD)
    assert "qty,whole number,0.0,2,4 to 7" in words_on(draw("files", file=passed.id))
    assert "K2,7" in words_on(draw("files", file=passed.id, tab="First rows"))
    history = words_on(draw("files", file=passed.id, tab="History"))
    assert all(
        text in history for text in (passed.sha256, "Attempt 1: passed", "Drafted from the first good file")
    )


def test_a_large_waiting_file_is_previewed_from_its_start_and_says_so(desk, draw):
    desk.land("crm_orders.csv", "sku,qty\n" + "K1,4\n" * 300_000 + "broken")
    words = words_on(draw("files", file="incoming/crm_orders.csv", tab="First rows"))
    assert "rest on a sample: the first 1.0 MB" in words
    assert "K1,4" in words


def test_sensitive_values_appear_only_once_revealed_and_that_is_recorded(desk, draw):
    delivery = desk.daily(
        1, "contact,salary\nmailbox1@example.invalid,73911\nmailbox2@example.invalid,48127\n"
    )
    desk.edit_column("salary", sensitive=True)
    desk.daily(2, "contact,pay\nmailbox1@example.invalid,73911\n")
    views = [("files", {"file": delivery.id, "tab": tab}) for tab in ("Columns", "History", "First rows")]
    for page, parameters in [("schemas", {}), ("schemas", {"view": "compare"}), ("overview", {}), *views]:
        app = draw(page, **parameters)
        assert not any(value in words_on(app) for value in ("mailbox1", "mailbox2", "73911", "48127"))
    assert "73911" in words_on(click(app, "Reveal"))
    assert desk.state().decisions[-1].kind == "revealed"


def test_a_withdrawal_shows_its_effect_and_can_be_undone(desk, draw):
    app = click(draw("files", file=desk.daily(1, GOOD).id), "Withdraw")
    assert "2 rows will leave crm.orders" in words_on(app)
    labelled(app.text_input, "Why").set_value("Test data")
    [button for button in app.button if button.label == "Withdraw"][-1].click().run()
    assert desk.clean() == []
    click(app, "Put rows back")
    [button for button in app.button if button.label == "Put rows back"][-1].click().run()
    assert desk.clean("count(*)") == [(2,)]


def test_a_rename_shows_its_evidence_and_effect_and_can_be_corrected(desk, draw):
    for day, content in enumerate((GOOD, RENAMED, CUT_OFF), 1):
        desk.daily(day, content)
    app = draw("schemas")
    words = words_on(app)
    assert all(
        text in words for text in ("% sure", "1 file would pass", "1 file would stay failed**: Cut-off file")
    )
    labelled(app.selectbox, "is now").select_index(0).run()
    assert "qty is now optional" in words_on(app)
    click(app, "Accept and release 1 file")
    settled(desk, lambda state: len(state.held()) == 1)
    assert desk.clean("count(qty), count(quantity)") == [(2, 2)]


def test_an_ambiguous_date_must_be_answered_before_accepting(desk, draw):
    desk.daily(1, "sku,shipped_on\nK1,03/04/2026\n")
    app = draw("schemas")
    assert labelled(app.button, "Accept").disabled
    app.radio[0].set_value("mdy").run()
    click(app, "Accept and release 1 file")
    settled(desk, lambda state: not state.held())
    assert desk.clean("shipped_on::VARCHAR") == [("2026-03-04",)]


def test_an_effect_is_worked_out_again_after_an_outage_and_after_a_new_file(desk, draw):
    desk.daily(1, GOOD)
    desk.daily(2, RENAMED)
    desk.edit(read=ReadOptions(null_words=("-",)))  # So the effect has to read the held file again.
    with patch.object(FolderStore, "fetch", side_effect=StoreUnavailableError("No answer.")):
        app = draw("schemas")
        assert "1 file would stay failed**: No answer" in words_on(app)
    assert "1 file would pass" in words_on(app.run())
    desk.daily(3, RENAMED + "K5,7\n")
    assert "2 files would pass" in words_on(app.run())


def test_five_hundred_columns_fold_to_a_page_of_changes(desk, draw):
    names = [f"measure_{number}" for number in range(500)]
    row = "\n" + ",".join(map(str, range(500))) + "\n"
    desk.daily(1, ",".join(names) + row)
    desk.daily(2, ",".join(name + "_total" * (number < 30) for number, name in enumerate(names)) + row)
    app = draw("schemas")
    assert "**30 renamed**" in words_on(app)
    assert words_on(app).count("**Renamed**") == 10
    assert "470 unchanged columns" in [expander.label for expander in app.expander]


def test_the_timeline_rolls_back_with_a_new_version(desk, draw):
    desk.daily(1, GOOD)
    desk.accept(desk.daily(2, RENAMED))
    app = draw("schemas", feed=FEED)
    assert all(text in words_on(app) for text in ("Renamed qty to quantity", "By steward: Accepted"))
    click(click(app, "Roll back"), "Roll back to version 1")
    assert (desk.state().contract.version, desk.state().contract.column("qty").name) == (3, "qty")


def test_a_version_can_be_compared_with_a_local_file(desk, draw):
    desk.daily(1, GOOD)
    app = draw("schemas", view="compare", after="upload")
    app.file_uploader[0].set_value(("next.csv", b"sku;qty;depot\nK1;4,5;north\n", "text/csv")).run()
    assert "**1 retyped, 1 added** · all compatible" in words_on(app)


def test_the_second_of_two_editors_is_told_and_loses_nothing(desk, draw):
    desk.daily(1, GOOD)
    app = draw("feeds", feed=FEED, tab="Partner")
    assert "Not saved yet" not in words_on(app)
    labelled(app.text_input, "Owner").set_value("Finance").run()
    app.query_params["tab"] = "Policy"
    assert "Owner: Finance" in words_on(app.run())
    desk.policy(on_empty_file="accept")
    assert "While you were editing, steward saved version 2" in words_on(click(app, "Save as version 2"))
    click(app, "Save mine on top of theirs")
    contract = desk.state().contract
    assert (contract.version, contract.owner, contract.policy.on_empty_file) == (3, "Finance", "accept")


def test_a_partner_is_taken_on_from_a_sample(desk, draw):
    app = draw("feeds", new="1")
    app.file_uploader[0].set_value(("CRM Orders 2026-01-15.csv", GOOD.encode(), "text/csv")).run()
    app.radio[0].set_value("increments").run()
    click(app, "Create crm.orders")
    assert desk.state().contract.status == "confirmed"
    app = draw("feeds", feed=FEED, tab="Partner")
    assert desk.store.url("incoming/crm/orders/YYYY-MM-DD.csv") in words_on(app)
    labelled(app.text_input, "Test a file name").set_value("export_20260115.csv").run()
    assert "It would go to **default.export**" in words_on(app)


def test_a_samples_ambiguous_date_is_a_question_whose_answer_the_contract_keeps(desk, draw):
    app = draw("feeds", new="1")
    app.file_uploader[0].set_value(("crm_orders.csv", b"sku,day\nK1,03/04/2026\n", "text/csv")).run()
    labelled(app.radio, "How is **day** written").set_value("mdy").run()
    labelled(app.radio, "Their files are").set_value("increments").run()
    click(app, "Create crm.orders")
    assert desk.state().contract.column("day").date_order == "mdy"
    app = draw("feeds", feed=FEED, tab="Columns")
    app.query_params["tab"] = "Reading"
    assert "Not saved yet" not in words_on(app.run())  # Neither table drops what the other one holds.


def test_overview_gathers_each_services_state_once_and_names_one_that_is_down(draw, monkeypatch):
    monkeypatch.setenv("FEEDGATE_AIRFLOW__URL", "http://127.0.0.1:1")
    app = draw("overview")
    wait_for(lambda: "**Airflow** &nbsp;:red-badge[Not working]" in words_on(app.run()), "the check")
    with patch.object(services, "_findings", wraps=services._findings) as gathered:
        app.run()
    assert gathered.call_count == 1


def test_a_store_that_goes_away_is_one_error_above_what_is_still_known(desk, draw, monkeypatch):
    desk.daily(1, GOOD)
    app = draw("overview")
    for name in READS:
        monkeypatch.setattr(FolderStore, name, Mock(side_effect=StoreUnavailableError("No answer.")))
    wait_for(lambda: deployment()[1].look(0) and deployment()[1].error, "the next refresh")
    [error] = app.run().error
    assert "may be out of date" in error.value
    assert "until the store answers again" in words_on(app)
    assert (app.metric[0].label, app.metric[0].value) == ("Passed", "1")


def test_a_buttons_error_is_a_toast_once_and_stays_on_the_page(desk, draw, monkeypatch):
    desk.daily(1, CUT_OFF)
    monkeypatch.setenv("FEEDGATE_AIRFLOW__URL", "http://127.0.0.1:1")
    app = click(draw("overview"), "Reprocess")
    assert "Airflow does not answer" in app.toast[0].value
    assert (len(app.run().toast), len(app.error)) == (0, 1)


@pytest.mark.parametrize(
    ("text", "is_defused"),
    [("=1+1", True), ("@SUM(A1)", True), ("-2+cmd", True), ("-2.5", False), ("K1", False)],
)
def test_a_cell_cannot_become_a_formula(text, is_defused):
    assert (inert(text) != text) == is_defused


def test_a_link_shows_what_is_newer_than_the_last_refresh(desk, draw):
    desk.daily(1, GOOD)
    draw("schemas")
    deployment()[1].stop()
    desk.daily(2, RENAMED)
    followed = AppTest.from_file(APP, default_timeout=60).switch_page("pages/schemas.py")
    followed.query_params["feed"] = FEED
    assert "If you accept" in words_on(followed.run())
