from datetime import date

import pytest

from feedgate.actions import contents, files
from feedgate.actions.files import FileFilter
from feedgate.actions.reprocess import Target
from feedgate.actions.reprocess_runs import follow, request_reprocess
from feedgate.core.errors import InvalidRequestError, NotAllowedError
from tests.support.desk import FEED, STEWARD, VIEWER
from tests.support.waiting import wait_for

GOOD = "sku,qty\nK1,4\n"


def listing(desk, **wanted):
    desk.workspace.index.refresh()
    return sorted(files.list_files(desk.workspace, VIEWER, FileFilter(**wanted)), key=lambda row: row.key)


def finished(desk, run_id):
    wait_for(lambda: follow(desk.workspace, VIEWER, run_id).finished, "the run")
    return [result.outcome for _, result in follow(desk.workspace, VIEWER, run_id).files]


def test_files_that_other_tools_left_are_listed_previewed_and_reprocessed(any_desk):
    desk = any_desk
    desk.put("failed/old/crm_orders_20250101.csv", GOOD)
    desk.put("processed/old/crm_orders_20250102.csv", "sku,qty\nK2,5\n")
    desk.put("processed/old/crm_orders_20250103.csv", "sku,qty\nK2,5\nK3")
    rows = listing(desk)
    assert [(row.status, row.feed) for row in rows] == [("unrecorded", "old.crm_orders")] * 3
    assert desk.keys("_feedgate/") == []
    assert contents.preview(desk.workspace, VIEWER, rows[0]).rows == [["K1", "4"]]
    desk.reprocess([Target.of_row(row) for row in rows])
    now = files.files_by_id(desk.workspace, VIEWER, [row.id for row in rows])
    assert sorted(now, key=lambda row: row.key) == listing(desk)
    assert [(row.key, row.status) for row in listing(desk)] == [
        ("failed/old/crm_orders_20250103.csv", "failed"),
        ("processed/old/crm_orders_20250101.csv", "passed"),
        ("processed/old/crm_orders_20250102.csv", "passed"),
    ]


def test_a_waiting_file_keeps_its_id_once_another_process_has_judged_it(desk):
    desk.land("crm_orders_20260101.csv", GOOD)
    desk.land("notes.pdf", "%PDF")
    waiting, other = listing(desk)
    assert (waiting.status, other.status) == ("waiting", "not_taken")
    assert "Only .csv" in files.why_still_waiting(desk.workspace, other)
    desk.again().ingest()
    desk.workspace.index.refresh_feeds()
    assert files.find_file(desk.workspace, VIEWER, waiting.id).status == "passed"
    assert files.count_files(desk.workspace, VIEWER, FileFilter()) == {
        "incoming": 1,
        "processed": 1,
        "failed": 0,
    }


def test_a_removed_file_keeps_its_history_and_its_key_is_not_used_again(desk):
    first = desk.deliver("crm_orders.csv", GOOD)
    desk.store.delete(first.key)
    desk.deliver("crm_orders.csv", "sku,qty\nK2,5\n")
    assert [(row.key, row.gone) for row in listing(desk)] == [
        ("processed/crm_orders (2).csv", False),
        (first.key, True),
    ]
    [result] = desk.reprocess([Target.of(FEED, first)]).results
    assert (result.outcome, result.message) == ("skipped", "It is no longer where it was.")


def test_filters_take_text_as_text(desk):
    for path in ("crm/orders/2026-01-01.csv", "crm/100%_'x/2026-01-02.csv", "erp_stock_20260103.csv"):
        desk.land(path, GOOD)
    assert [row.data_date.day for row in listing(desk, search="%_'")] == [2]
    assert [row.data_date.day for row in listing(desk, folder="crm", until=date(2026, 1, 1))] == [1]
    assert [row.data_date.day for row in listing(desk, search="STOCK erp", since=date(2026, 1, 2))] == [3]
    assert files.folders_in(desk.workspace, VIEWER, "incoming") == ["crm", "crm/100%_'x", "crm/orders"]


def test_a_double_click_makes_one_run_and_the_next_click_another(desk):
    targets = [Target.of(FEED, desk.daily(1, "sku,qty\nK1,4\nK2"))]
    first, second = (request_reprocess(desk.workspace, STEWARD, targets) for _ in range(2))
    assert finished(desk, first) == ["failed"]
    assert first == second == request_reprocess(desk.workspace, STEWARD, targets)
    [delivery] = desk.state().held()
    assert [attempt.by.run for attempt in delivery.attempts] == [None, first]

    desk.put(delivery.key, GOOD)  # Mended where it lies.
    assert finished(desk, request_reprocess(desk.workspace, STEWARD, [Target.of(FEED, delivery)])) == [
        "passed"
    ]
    assert "changed_in_place" in [problem.code for problem in desk.now(delivery).problems]


def test_a_request_cannot_point_outside_the_three_prefixes(desk):
    desk.put("elsewhere/a.csv", GOOD)
    [result] = desk.reprocess([Target(feed=FEED, id="x", key="elsewhere/a.csv")]).results
    assert result.outcome == "skipped"


def test_an_upload_overwrites_nothing_and_names_its_sender(desk):
    ids = [
        contents.upload(desk.workspace, STEWARD, "../orders.csv", data, "crm")
        for data in (b"a\n1\n", b"a\n2\n")
    ]
    assert desk.keys("incoming/") == ["incoming/crm/orders (2).csv", "incoming/crm/orders.csv"]
    assert [(d.kind, d.ids, d.by.actor) for d in desk.state().decisions] == [
        ("uploaded", (i,), "steward") for i in ids
    ]
    for name, folder in (("orders.xlsx", ""), ("orders.csv", "../clean")):
        with pytest.raises(InvalidRequestError):
            contents.upload(desk.workspace, STEWARD, name, b"", folder)


@pytest.mark.parametrize(
    "content",
    [
        "contact,salary,depot\nmailbox2@example.invalid,48127,south\n",
        "contact,pay,depot\nmailbox2@example.invalid,48127,south\n",
        "contact,salary,depot\nmailbox2@example.invalid,48127 a year,south\n",
        "contact,salary,depot\nx@example.invalid,1,north\nmailbox2@example.invalid,,48127,south\n",
        "mailbox2@example.invalid,48127,south\nmailbox2@example.invalid,48127,north\n",
    ],
)
def test_sensitive_values_are_masked_until_revealed(desk, content):
    desk.daily(1, "contact,salary,depot\nmailbox1@example.invalid,73911,north\n")
    desk.edit_column("salary", sensitive=True)
    delivery = desk.daily(2, content)
    row = files.find_file(desk.workspace, VIEWER, delivery.id)

    def everything_shown(actor, revealed):
        findings = contents.recorded_findings(desk.workspace, actor, row, revealed=revealed)
        lines = contents.lines_of(desk.workspace, actor, row, findings, [1, 2, 3], revealed=revealed)
        preview = contents.preview(desk.workspace, actor, row, revealed=revealed)
        return repr((findings, lines, preview, row, files.public_record(desk.workspace, row)))

    assert not any(value in everything_shown(VIEWER, False) for value in ("mailbox2", "48127"))
    assert "48127" in everything_shown(STEWARD, True)
    with pytest.raises(NotAllowedError):
        everything_shown(VIEWER, True)
