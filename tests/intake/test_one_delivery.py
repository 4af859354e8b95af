import hashlib
import json
from datetime import date
from decimal import Decimal

import pytest

from feedgate.actions.ingest import ingest, survey
from feedgate.core.errors import NotAllowedError
from feedgate.reading.options import ReadOptions
from feedgate.settings import LimitSettings
from tests.support.desk import FEED, STEWARD, VIEWER, Desk

GOOD = "sku,qty\nK1,4\nK2,7\n"


def codes(delivery, severity="error"):
    return [problem.code for problem in delivery.problems if problem.severity == severity]


def schema(desk):
    return json.loads(desk.bytes_at("schemas/crm_orders_schema.json"))


def test_a_first_good_file_drafts_the_contract_and_is_published(any_desk):
    desk = any_desk
    delivery = desk.deliver("crm/orders/2026-01-15.csv", GOOD)
    assert desk.keys("incoming/") == desk.keys("_feedgate/work/") == desk.keys("_feedgate/leases/") == []
    assert desk.bytes_at("processed/crm/orders/2026-01-15.csv") == GOOD.encode()
    assert (delivery.sha256, delivery.row_count) == (hashlib.sha256(GOOD.encode()).hexdigest(), 2)
    assert desk.keys("clean/") == [f"clean/{FEED}/{delivery.id}.parquet"]
    assert desk.clean() == [("K1", 4), ("K2", 7)]
    contract = desk.again().state().contract
    assert (contract.version, contract.status) == (1, "draft")
    assert [(c.name, c.type) for c in contract.columns] == [("sku", "string"), ("qty", "integer")]


def test_a_bad_file_fails_unchanged_and_stops_no_other(any_desk):
    desk = any_desk
    for day, row in enumerate(("K1,4", "K2,lots", "K3,7"), 1):
        desk.land(f"crm_orders_2026010{day}.csv", f"sku,qty\n{row}\n")
    results = desk.ingest().results
    assert [result.outcome for result in results] == ["passed", "failed", "passed"]
    [problem] = [problem for problem in results[1].problems if problem.severity == "error"]
    assert (problem.code, problem.line, problem.column) == ("type_changed", 2, "qty")
    assert "integer" in problem.message
    assert "lots" not in problem.message
    assert desk.bytes_at("failed/crm_orders_20260102.csv") == b"sku,qty\nK2,lots\n"
    assert desk.clean() == [("K1", 4), ("K3", 7)]


def test_files_are_judged_by_their_data_date_not_their_arrival(desk):
    desk.land("crm_orders_20260102.csv", "sku,qty,depot\nK2,7,north\n")
    desk.land("crm_orders_20260101.csv", "sku,qty\nK1,4\n")
    assert desk.ingest().counts()["passed"] == 2
    assert [len(version.contract.columns) for version in desk.state().versions] == [2, 3]


def test_order_case_and_spacing_of_names_are_no_change(desk):
    desk.daily(1, "Units Sold,returned\n80,1\n")
    desk.daily(2, "\ufeff RETURNED ;units_sold\r\n2;90\r\n")
    assert desk.state().contract.version == 1
    assert desk.clean("units_sold, returned") == [(80, 1), (90, 2)]


def test_compatible_changes_pass_and_all_versions_read_as_one_table(desk):
    desk.daily(1, "sku,qty,note\nK1,4,\n")
    widened = desk.daily(2, "sku,qty,note\n" + "K2,4,\n" * 3000 + "K3,4.6,\n")
    desk.daily(3, "sku,qty,note,shipped\nK4,1.255,late,2026-01-03\n")
    assert [(p.code, p.line) for p in widened.problems if p.column == "qty"] == [("type_widened", 3002)]
    assert desk.state().contract.version == 3
    assert desk.clean("DISTINCT *") == [
        ("K1", 4, None, None),
        ("K2", 4, None, None),
        ("K3", Decimal("4.6"), None, None),
        ("K4", Decimal("1.255"), "late", date(2026, 1, 3)),
    ]


def test_a_text_column_keeps_values_that_look_like_numbers_as_written(desk):
    desk.daily(1, "sku,qty\nK1,4\n")
    desk.daily(2, "sku,qty\n1.50,5\n")
    assert desk.clean() == [("1.50", 5), ("K1", 4)]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("sku,sold_at\nK3,2026-01-02 10:00\n", "column_missing"),
        ("sku,quantity,sold_at\nK3,5,2026-01-02 10:00\n", "column_renamed"),
        ("sku,qty,sold_at\nK3,007,2026-01-02 10:00\n", "type_changed"),
        ("sku,qty,sold_at\nK3,5,2026-01-02T10:00:00+02:00\n", "type_changed"),
        ("sku,qty,sold_at\nK3,5,01/22/2026 10:00\n", "date_order_changed"),
        ("sku,qty,sold_at\n", "empty_delivery"),
        ("sku,qty,sold_at\nK3,5,2026-01-02 10:00\nK4,1", "cut_off"),
        ("K3,5,2026-01-02 10:00\nK4,1,2026-01-02 11:00\n", "missing_header"),
    ],
)
def test_a_breaking_file_fails_for_its_cause_and_changes_nothing(desk, content, code):
    desk.daily(1, "sku,qty,sold_at\nK1,4,31/12/2025 10:00\n")
    before = desk.state().contract
    delivery = desk.daily(2, content)
    assert (delivery.place, delivery.last.cause.code, codes(delivery)) == ("failed", code, [code])
    assert desk.state().contract == before
    assert len(desk.keys("clean/")) == 1


def test_amounts_in_another_currency_are_not_mixed_in_unasked(desk):
    desk.daily(1, "sku,price\nK1,$4.50\n")
    assert desk.daily(2, "sku,price\nK2,5.25\n").is_live
    held = desk.daily(3, "sku,price\nK3,€4.50\n")
    assert codes(held) == ["currency_changed"]
    desk.accept(held)
    assert (desk.now(held).is_live, desk.state().contract.column("price").currency) == (True, "€")


def test_a_number_that_a_float_column_would_round_is_held_and_can_be_kept_as_text(desk):
    desk.daily(1, "sku,reading\nK1,1e-300\nK2,2.5\n")
    assert desk.state().contract.column("reading").type == "float"
    held = desk.daily(2, f"sku,reading\nK3,{2**53 + 1}\n")
    assert codes(held) == ["type_changed"]
    desk.accept(held)
    assert ("K3", str(2**53 + 1)) in desk.clean()


def test_a_feed_remembers_the_date_order_that_its_files_proved(desk):
    desk.daily(1, "sku,shipped\nK1,31/01/2026\n")
    desk.daily(2, "sku,shipped\nK2,03/04/2026\n")
    assert desk.clean("shipped") == [(date(2026, 1, 31),), (date(2026, 4, 3),)]


def test_a_stricter_feed_holds_compatible_changes_and_a_laxer_one_takes_empty_files(desk):
    desk.daily(1, GOOD)
    desk.policy(on_new_column="hold", on_wider_type="hold", on_empty_file="accept")
    assert codes(desk.daily(2, "sku,qty,depot\nK1,4,north\n")) == ["column_added"]
    assert codes(desk.daily(3, "sku,qty\nK1,4.5\n")) == ["type_widened"]
    assert desk.daily(4, "sku,qty\n").is_live
    assert desk.state().contract.column("qty").type == "integer"


@pytest.mark.parametrize(("rule", "outcome"), [("hold", "failed"), ("accept", "passed")])
def test_a_header_alone_follows_the_feeds_rule_and_changes_nothing_for_its_neighbour(desk, rule, outcome):
    desk.daily(1, GOOD)
    desk.policy(on_empty_file=rule)
    before = desk.state().contract
    desk.land("crm_orders_20260102.csv", "sku,qty\n")
    desk.land("crm_orders_20260103.csv", "sku,qty\nK3,1\n")
    assert [(r.outcome, r.row_count) for r in desk.ingest().results] == [(outcome, 0), ("passed", 1)]
    assert desk.state().contract == before


@pytest.mark.parametrize(
    ("content", "wrong", "problem", "right"),
    [
        (
            b"town,qty\nM\xe1laga,2\n",
            {"encoding": "utf-8"},
            ("bad_encoding", 2),
            {"encoding": "windows-1252"},
        ),
        ("Málaga,2\n", {"null_words": ("-",)}, ("missing_header", 1), {"has_header": False}),
    ],
)
def test_a_feeds_read_options_decide_whether_a_file_passes(desk, content, wrong, problem, right):
    desk.daily(1, "town,qty\nLeeds,1\n")
    desk.edit(read=ReadOptions(**wrong))
    held = desk.daily(2, content)
    assert [(each.code, each.line) for each in held.problems] == [problem]
    desk.edit(read=ReadOptions(**right))
    desk.retry(held)
    assert desk.clean() == [("Leeds", 1), ("Málaga", 2)]


def test_a_late_old_file_needs_no_newer_column_and_leaves_the_schema_document_alone(desk):
    desk.daily(2, GOOD)
    newest = desk.daily(3, "sku,qty,depot\nK3,1,north\n")
    assert desk.daily(1, "sku,qty\nK0,9\n").is_live
    assert schema(desk)["delivery_id"] == newest.id
    assert codes(desk.daily(4, "sku,qty\nK4,9\n")) == ["column_missing"]


def test_the_same_bytes_again_are_a_duplicate_and_other_bytes_a_question(any_desk):
    desk = any_desk
    original = desk.deliver("crm_orders_20260101.csv", GOOD)
    assert desk.ingest().results == ()
    for name in ("crm_orders_20260101 (1).csv", "crm_orders_20260101.csv"):
        copy = desk.deliver(name, GOOD)
        assert (copy.place, copy.duplicate_of, copy.row_count) == ("processed", original.id, 2)
    assert copy.key == "processed/crm_orders_20260101 (2).csv"
    changed = desk.deliver("crm_orders_20260101.csv", "sku,qty\nK1,5\n")
    assert (changed.place, codes(changed)) == ("failed", ["resend"])
    assert desk.bytes_at(original.key) == GOOD.encode()
    assert desk.clean() == [("K1", 4), ("K2", 7)]


def test_an_undated_name_or_another_sequence_number_is_the_next_delivery(desk):
    names = ["crm_orders.csv", "crm_orders.csv", "crm_orders_20260101_1.csv", "crm_orders_20260101_2.csv"]
    assert all(desk.deliver(name, f"sku,qty\nK,{number}\n").is_live for number, name in enumerate(names))


def test_in_a_feed_of_snapshots_only_a_repeat_of_the_latest_is_a_duplicate(desk):
    desk.daily(1, GOOD)
    desk.policy(files_are="snapshots")
    outcomes = [
        desk.daily(day, text).last.outcome for day, text in enumerate((GOOD, GOOD + "K3,1\n", GOOD), 2)
    ]
    assert outcomes == ["duplicate", "passed", "passed"]


def test_a_snapshot_under_half_the_last_is_held(desk):
    desk.daily(1, "sku,qty\n" + "K1,4\n" * 10)
    desk.policy(files_are="snapshots")
    assert codes(desk.daily(2, "sku,qty\n" + "K1,4\n" * 4)) == ["snapshot_shrank"]
    assert desk.daily(3, "sku,qty\n" + "K1,4\n" * 5).is_live


def test_a_correction_closes_the_file_that_it_corrects(desk):
    desk.daily(1, GOOD)
    broken, other_day = desk.daily(2, "sku,qty\nK1,x\n"), desk.daily(3, "sku,qty\nK1,y\n")
    fixed = desk.deliver("crm_orders_20260102_corrected.csv", "sku,qty\nK1,5\n")
    assert (desk.now(broken).standing, desk.now(broken).successor) == ("corrected", fixed.id)
    assert desk.state().held() == [other_day]
    assert desk.retry(broken).attempts == broken.attempts


def test_later_files_can_wait_behind_a_failed_one_until_it_is_corrected(desk):
    desk.daily(1, GOOD)
    desk.policy(wait_behind_failed=True)
    desk.land("crm_orders_20260102.csv", "sku,qty\nK1,x\n")
    desk.land("crm_orders_20260103.csv", "sku,qty\nK3,3\n")
    desk.ingest()
    assert desk.keys("incoming/") == ["incoming/crm_orders_20260103.csv"]
    assert survey(desk.workspace, STEWARD) == {}
    desk.land("crm_orders_20260102.csv", "sku,qty\nK2,2\n")
    assert desk.ingest().counts()["passed"] == 2


def test_a_paused_feeds_files_stay_and_wake_no_one(desk):
    desk.daily(1, GOOD)
    desk.policy(paused=True)
    desk.land("crm_orders_20260102.csv", "sku,qty\nK3,3\n")
    assert (survey(desk.workspace, STEWARD), desk.ingest().results) == ({}, ())
    desk.policy(paused=False)
    assert list(survey(desk.workspace, STEWARD)) == [FEED]


def test_a_pattern_goes_before_the_name(desk):
    desk.daily(1, GOOD)
    desk.edit(patterns=("export/ORD*.csv",))
    assert desk.deliver("export/ord-7.CSV", "sku,qty\nK3,3\n").id in desk.state().deliveries


def test_what_is_not_a_data_file_stays_where_it_is(any_desk):
    names = [".DS_Store", "crm_orders.csv.part", "crm_orders.xlsx"]
    for name in names:
        any_desk.land(name, GOOD)
    assert any_desk.ingest().results == ()
    assert any_desk.keys("incoming/") == [f"incoming/{name}" for name in names]


def test_a_file_past_the_limit_fails_unread(desk):
    small = Desk(desk.workspace.settings.model_copy(update={"limits": LimitSettings(file_bytes=10)}))
    delivery = small.daily(1, GOOD)
    assert (delivery.place, delivery.sha256, desk.bytes_at(delivery.key)) == ("failed", None, GOOD.encode())
    assert desk.retry(delivery).is_live


def test_the_longest_name_can_arrive_twice(desk):
    name = "crm_" + "o" * 247 + ".csv"
    first, second = desk.deliver(name, GOOD), desk.deliver(name, GOOD + "K3,1\n")
    assert (first.key, second.key[-10:], second.is_live) == (f"processed/{name}", "oo (2).csv", True)


def test_the_schema_document_has_the_old_fields_and_no_cell(desk):
    theirs = b'{"source_system": "crm", "columns": []}'
    desk.put("schemas/crm_orders_schema.json", theirs)
    desk.daily(1, "contact,salary\nmailbox1@example.invalid,73911\n,48127\n")
    document = schema(desk)
    assert {k: document[k] for k in ("source_system", "table_name", "filename", "row_count")} == {
        "source_system": "crm",
        "table_name": "orders",
        "filename": "crm_orders_20260101.csv",
        "row_count": 2,
    }
    old_fields = (
        "name",
        "dtype",
        "null_count",
        "null_percentage",
        "unique_count",
        "sample_values",
        "semantic_type",
    )
    assert [document["columns"][1][k] for k in old_fields] == [
        "salary",
        "int64",
        0,
        0,
        2,
        ["99999"],
        "numeric",
    ]
    assert document["columns"][0]["null_percentage"] == 50
    assert not any(cell in json.dumps(document) for cell in ("mailbox1", "73911", "48127"))
    assert [desk.bytes_at(key) for key in desk.keys("_feedgate/replaced_schemas/")] == [theirs]


def test_two_feeds_with_one_schema_name_keep_a_document_each(desk):
    desk.deliver("a_b/c/1.csv", GOOD)
    desk.deliver("a/b_c/1.csv", GOOD)
    assert sorted(json.loads(desk.bytes_at(key))["feed"] for key in desk.keys("schemas/")) == [
        "a.b_c",
        "a_b.c",
    ]


def test_a_viewer_cannot_take_files_in(desk):
    with pytest.raises(NotAllowedError):
        ingest(desk.workspace, VIEWER)
