from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedgate.core.column_names import column_key, match_names
from feedgate.core.errors import InvalidRequestError
from feedgate.core.feed_names import check_feed_name, day_first_in, is_passed_over, read_path

DAY = date(2026, 1, 15)


@pytest.mark.parametrize(
    "path",
    [
        "crm_order_items_20260115_0930.csv",
        "crm/order_items/2026-01-15.csv",
        "CRM-Order Items 2026.01.15 (1).CSV",
        "crm_order_items_2026_01_15_v2.tsv.gz",
        "crm_order_items_v2_20260115.psv.zst",
        "crm_order_items_20260115_FINAL_corrected.csv",
        "crm_order_items_20260115 - Copy.csv",
        "crm_order_items_2026-01-15T09:30:00Z.csv",
        "crm_order_items_2026-01-15T09:30:00+01:00.csv",
        "crm_order_items20260115093000.csv",
        "20260115_crm_order_items.csv",
        "crm_order_items_15-01-2026.csv",
        "crm_order_items_01152026.csv",
        "crm_order_items_15Jan2026.csv",
        "crm order items January 15, 2026.csv",
        "crm/order_items/2026/01/15/part-0001.csv",
        "crm/order_items/year=2026/month=01/day=15/0.csv",
        "crm/order_items/dt=2026-01-15/crm_order_items_2of3.csv",
        "crm/2026-01/order_items_20260115.csv",
        "crm/order_items/order_items_1768469400.csv",
        "crm_order_items_20260101_20260115.csv",
        "crm_order_items_20260115_0b0e5f3a-1c2d-4e5f-8a9b-0c1d2e3f4a5b.csv",
    ],
)
def test_dates_numbers_and_revision_marks_are_not_part_of_the_feed(path):
    facts = read_path(path)
    assert (facts.feed, facts.day) == ("crm.order_items", DAY)


@pytest.mark.parametrize(
    ("path", "feed"),
    [
        ("orders.csv", "default.orders"),
        ("final.csv", "default.final"),
        ("2026-01-15.csv", "default.unnamed"),
        ("school_final_grades.csv", "school.final_grades"),
        ("ga4_events_0007.csv", "ga4.events"),
        ("acme_corp/orders/2026-01-15.csv", "acme_corp.orders"),
        ("crm_market_2026.csv", "crm.market"),
        ("Bäckerei_Umsätze_20260115.csv", "bäckerei.umsätze"),
    ],
)
def test_feed_comes_from_the_remaining_words(path, feed):
    assert read_path(path).feed == feed


def test_a_revision_has_the_period_and_sequence_of_its_original():
    original, revised, later = (read_path(f"a_b_20260115_{end}.csv") for end in ("0930", "0930 (2)", "1030"))
    assert (revised.period, revised.sequence) == (original.period, original.sequence)
    assert original.sequence < later.sequence


def test_a_month_is_dated_by_its_first_day():
    facts = read_path("yellow_tripdata_2009-11.csv")
    assert (facts.feed, facts.day, facts.period) == ("yellow.tripdata", date(2009, 11, 1), "2009-11")


def test_an_ambiguous_date_is_settled_only_by_the_feeds_other_names():
    assert read_path("a_b_03-04-2026.csv").day is None
    order = day_first_in(["a_b_03-04-2026.csv", "a_b_03-22-2026.csv"])
    assert read_path("a_b_03-04-2026.csv", order).day == date(2026, 3, 4)


@pytest.mark.parametrize("path", ["crm/", ".hidden.csv", "a/.sync/b.csv", "a.csv.part", "a.TMP"])
def test_markers_and_unfinished_uploads_are_passed_over(path):
    assert is_passed_over(path)


@given(st.text(max_size=300))
def test_any_path_gives_a_valid_feed_name(path):
    feed = read_path(path + ".csv").feed
    assert check_feed_name(feed) == feed


@pytest.mark.parametrize("name", ["", "orders", "a.b.c", "../x", "Crm.Orders", "a/b.c", "a."])
def test_other_feed_names_are_refused(name):
    with pytest.raises(InvalidRequestError):
        check_feed_name(name)


def test_case_spacing_and_separators_do_not_make_another_column():
    known = {"order_date": ["Order Date"], "sku": ["sku", "article"]}
    assert match_names(["ARTICLE", "orderdate"], known) == {0: "sku", 1: "order_date"}
    assert match_names([" order-date "], known) == {0: "order_date"}


def test_symbols_do_make_another_column():
    assert len({column_key(name) for name in ("Price ($)", "Price (€)", "Price %", "Price")}) == 4
