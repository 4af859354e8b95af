"""Runs overlap in a burst, and must not repeat each other's work."""

from contextlib import ExitStack

from feedgate.actions import report
from feedgate.actions.ingest import survey
from feedgate.store.lease import leased
from tests.support.desk import FEED, STEWARD
from tests.support.faults import FaultyStore, assert_sound, with_store

CONTENTS = [b"sku,qty\nK%d,4\n" % day for day in range(1, 4)]


def test_a_run_whose_files_were_taken_since_its_listing_tries_none_of_them(desk):
    for day, content in enumerate(CONTENTS, 1):
        desk.land(f"crm_orders_2026010{day}.csv", content)
    store = FaultyStore(desk.store)
    assert with_store(desk, store).ingest(on_plan=lambda _: desk.ingest()).results == ()
    assert "copy" not in store.operations
    assert_sound(desk, CONTENTS)


def test_a_survey_leaves_out_a_feed_only_while_a_worker_has_it(desk):
    desk.land("crm_orders.csv", CONTENTS[0])
    desk.land("crm_people.csv", CONTENTS[1])
    with leased(desk.store, FEED, 0):
        assert set(survey(desk.workspace, STEWARD)) == {"crm.people"}
    assert set(survey(desk.workspace, STEWARD)) == {"crm.people", FEED}


def test_free_feeds_are_taken_before_a_busy_one_is_waited_for(desk, monkeypatch):
    monkeypatch.setattr(report, "FEEDS_AT_ONCE", 1)
    desk.land("crm_orders.csv", CONTENTS[0])
    desk.land("crm_people.csv", CONTENTS[1] + b"K9,1\n")
    with ExitStack() as other_worker:
        other_worker.enter_context(leased(desk.store, FEED, 0))
        results = desk.ingest(patience=20, on_result=lambda _: other_worker.close()).results
    assert [result.feed for result in results] == ["crm.people", FEED]
