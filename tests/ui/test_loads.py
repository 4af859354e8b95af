import pytest

from feedgate.actions import loads
from feedgate.actions.load_runs import run_loads
from feedgate.contracts.model import FeedTable
from feedgate.loading import notes
from tests.support.dashboard import click, labelled, press, see, visit, words_on
from tests.support.desk import FEED, STEWARD, Desk
from tests.support.product import running_product
from tests.support.waiting import wait_for

MERGED = FeedTable(target="warehouse", table="orders", mode="merge", key=("id",))


@pytest.fixture
def loaded(desk):
    delivery = desk.daily(1, "id,amount\n1,2.5\n2,3.5\n")
    desk.edit(status="confirmed", load=MERGED)
    run_loads(desk.workspace, STEWARD)
    return delivery


def test_with_no_load_the_page_says_what_to_do(draw):
    assert "No table is loaded yet" in words_on(draw("loads"))


def test_a_steward_chooses_a_feeds_table(desk, draw):
    desk.daily(1, "id,amount\n1,2.5\n")
    app = draw("feeds", feed=FEED, tab="Table")
    labelled(app.selectbox, "Load into").select("warehouse").run()
    labelled(app.radio, "When a file passes").set_value("merge").run()
    labelled(app.multiselect, "identify a row").select("id").run()
    assert "Nothing loads until the contract is confirmed" in words_on(app)
    click(app, "Save as version 2")
    assert desk.state().contract.load == MERGED.but(table="crm_orders")


def test_other_pages_name_the_table(desk, draw, loaded):
    app = draw("files", file=loaded.id, tab="History")
    assert "Its rows are in the table warehouse.orders" in words_on(app)
    renamed = desk.daily(2, "id,total_amount,note\n3,4.5,x\n")
    words = words_on(draw("schemas", feed=FEED, file=renamed.id))
    assert "The table warehouse.orders keeps the name amount and gains note" in words


def test_the_withdrawal_dialog_names_the_table_that_it_corrects(draw, loaded):
    app = click(draw("files", file=loaded.id), "Withdraw")
    assert "**warehouse.orders** will be corrected" in words_on(app)


def test_a_failed_load_is_a_card_whose_button_retries_it(desk, draw, loaded):
    status = notes.read_status(desk.store, FEED)
    notes.write_status(
        desk.store, status.but(stage="stage", state="running")
    )  # As a killed worker leaves it.
    assert "Its worker stopped in the middle" in words_on(draw("loads"))
    app = draw("overview")
    assert "A table was not loaded: warehouse.orders" in words_on(app)
    click(app, "Retry")
    wait_for(
        lambda: loads.feed_view(desk.workspace, STEWARD, desk.state()).condition == "loaded", "the retry"
    )


def test_run_all_in_a_browser_without_airflow(tmp_path, page):
    with running_product(tmp_path / "up", None, "--no-airflow") as product:
        desk = Desk(product.settings)
        desk.land("crm_orders_20260101.csv", "id,amount\n1,2.5\n2,3.5\n")
        wait_for(lambda: desk.state().live(), "the file to pass")
        desk.edit(status="confirmed", load=MERGED)
        visit(page, product, "loads")
        press(page, "Run all")
        see(page, "Started 1 load")
        see(page, "2 rows · as of")
