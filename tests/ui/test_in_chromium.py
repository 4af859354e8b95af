"""The real dashboard, with real Airflow behind it."""

from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg

from feedgate.services.airflow import REPROCESS_DAG, connect
from feedgate.ui import prefetch
from tests.support.dashboard import press, see, visit
from tests.support.desk import Desk
from tests.support.waiting import wait_for


def test_a_bad_upload_fails_with_its_cause_and_one_double_click_makes_one_new_attempt(product, page):
    visit(page, product, "files")
    press(page, "Upload")
    dialog = page.get_by_role("dialog")
    file = {
        "name": "browser_upload.csv",
        "mimeType": "text/csv",
        "buffer": b"sku,qty,depot\nK1,4,north\nK2,7,\nK3,1",
    }
    dialog.locator("input[type=file]").set_input_files(file)
    dialog.get_by_test_id("stBaseButton-primary").click()
    see(page, "in failed/")
    see(page, "Line 4 has 2 of 3 fields and no line ending")
    see(page, "> 4 | K3,1")

    page.get_by_role("button", name="Reprocess").dblclick()
    see(page, "1 failed again")
    page.get_by_role("tab", name="History").click()
    see(page, "Attempt 2: failed. Cut-off file")
    [delivery] = product.workspace.ledger.state("browser.upload").held()
    _, again = delivery.attempts
    assert connect(product.airflow).run(REPROCESS_DAG, again.by.run).state == "success"


def test_one_click_releases_390_renamed_files_and_leaves_the_10_cut_off(product, page):
    desk, feed = Desk(product.settings), "browser.bulk"
    desk.land("browser_bulk_20260101.csv", "sku,qty,depot\nK0,0,north\n")
    for number in range(400):
        content = f"sku,quantity,depot\nK{number},{number},north\n" + "K9,1" * (number % 40 == 39)
        desk.land(f"browser_bulk_20260102_{number}.csv", content)
    wait_for(lambda: len(desk.state(feed).held()) == 400, "every file to fail", timeout=240)

    visit(page, product)
    see(page, "browser.bulk · 390 files")
    see(page, "browser.bulk · 10 files")
    press(page, "Review change")  # The largest group comes first.
    see(page, "10 files would stay failed")
    press(page, "Accept and release 390 files")
    expect(page.get_by_text("Reprocessed 390 files")).to_be_visible(timeout=240_000)
    see(page, "390 passed")
    expect(page.locator("table[aria-rowcount='391']")).to_be_attached()
    state = desk.state(feed)
    assert (len(state.live()), [held.last.cause.code for held in state.held()]) == (391, ["cut_off"] * 10)


def test_a_partners_names_stay_text(product, page):
    desk = Desk(product.settings)
    names = [
        "**bold** :red[x] $a$ :tada:",
        "![i](http://127.0.0.1:9/i.png) www.example.com a@example.com <b>b</b>",
    ]
    desk.land("browser_markup_20260101.csv", f"sku,{names[0]}\nK1,4\n")
    desk.land("browser_markup_20260102.csv", f"sku,{names[1]}\nK2,north\n")
    wait_for(lambda: desk.state("browser.markup").held(), "the second file to fail")
    visit(page, product, "schemas", feed="browser.markup")
    see(page, "If you accept")
    main = page.get_by_test_id("stMain")
    assert all(name in main.inner_text().replace("\u2060", "") for name in names)
    assert main.locator("a[href*=example], img[src*='i.png'], b, .katex").count() == 0


def test_a_timer_that_fires_before_the_browser_has_the_new_address_does_not_lead_back(product, page):
    """As on a slow link: the page's timer asks with the old address, and the widgets of the old view."""
    held, link = None, {}

    def hear(message):
        link["browser"].send(message) if held is None else held.append(message)

    def connect_slowly(browser):
        link["browser"] = browser
        browser.connect_to_server().on_message(hear)

    page.route_web_socket("**/_stcore/stream", connect_slowly)
    visit(page, product, "files")
    press(page, "Upload")
    dialog = page.get_by_role("dialog")
    file = {"name": "browser_slow.csv", "mimeType": "text/csv", "buffer": b"sku,qty\nK1,4\n"}
    dialog.locator("input[type=file]").set_input_files(file)
    expect(dialog.get_by_test_id("stBaseButton-primary")).to_be_enabled()
    held = []
    dialog.get_by_test_id("stBaseButton-primary").click()
    page.wait_for_timeout(6500)  # The timer fires every five seconds at least.
    messages, held = held, None
    for message in messages:
        hear(message)
    see(page, "in processed/")
    assert "file=" in page.url


def test_an_idle_overview_fetches_the_code_of_tables_and_filters_ahead(product, page):
    fetched = set()
    page.on("response", lambda response: response.ok and fetched.add(response.url.rpartition("/")[2]))
    visit(page, product)
    assert all(map(prefetch.files_of, prefetch.ELEMENTS + prefetch.CHARTS)), "Streamlit has renamed one"
    wanted = {name for element in prefetch.ELEMENTS for name in prefetch.files_of(element)}
    wait_for(lambda: page.wait_for_timeout(50) or wanted <= fetched, "the browser to fetch them")
    assert page.get_by_test_id("stDataFrame").count() == 0


def test_a_click_that_a_timer_carries_to_the_server_first_is_not_lost(product, page):
    """A busy browser runs an overdue timer between taking a click and sending it."""
    timers, clicks, link = [], None, {}

    def pass_on(message):
        if (rerun := BackMsg.FromString(message).rerun_script).is_auto_rerun:
            timers.append(rerun.fragment_id)
        link["server"].send(message) if clicks is None else clicks.extend(
            [message] * (not rerun.is_auto_rerun)
        )

    def connect(browser):
        link["server"] = browser.connect_to_server()
        browser.on_message(pass_on)

    page.route_web_socket("**/_stcore/stream", connect)
    visit(page, product, "files", search="no such file")
    see(page, "No file matches")
    wait_for(lambda: page.wait_for_timeout(100) or timers, "the page's timer")
    clicks = []
    page.get_by_test_id("stMain").get_by_text("Failed 0").click()
    wait_for(lambda: page.wait_for_timeout(50) or clicks, "the click")
    timer = BackMsg.FromString(clicks[0])
    timer.rerun_script.fragment_id, timer.rerun_script.is_auto_rerun = timers[-1], True
    link["server"].send(timer.SerializeToString())
    page.wait_for_url(lambda url: "place=failed" in url)
    link["server"].send(clicks[0])
    expect(page.get_by_role("button", name="Reprocess all")).to_be_visible()
