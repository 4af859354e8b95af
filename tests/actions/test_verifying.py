import gzip

import pytest

from feedgate.actions.verifying import verify
from feedgate.core.actor import SYSTEM
from tests.support.desk import FEED

HEAD = f"_feedgate/heads/{FEED}"


def findings(desk):
    return [(finding.key, finding.is_fault) for finding in verify(desk.again().workspace, SYSTEM)]


@pytest.fixture
def passed(desk):
    desk.daily(2, "sku,qty\nK1,4\nK2")
    delivery = desk.daily(1, "sku,qty\nK1,4\n")
    assert findings(desk) == []
    return delivery


def test_changed_bytes_are_a_fault_and_a_removed_file_is_only_news(desk, passed):
    desk.put(passed.key, "sku,qty\nK1,5\n")
    assert findings(desk) == [(passed.key, True)]
    desk.store.delete(passed.key)
    assert findings(desk) == [(passed.key, False)]


def test_a_missing_damaged_or_stray_clean_file_is_found_and_the_remedy_works(desk, passed):
    [key], stray = desk.keys("clean/"), f"clean/{FEED}/other.parquet"
    desk.put(stray, desk.bytes_at(key))
    desk.put(key, "not Parquet")
    assert findings(desk) == [(key, True), (stray, True)]
    desk.store.delete(stray)
    desk.store.delete(key)
    assert findings(desk) == [(key, True)]
    desk.retry(passed)
    assert findings(desk) == []


def test_a_checkpoint_that_reads_but_is_wrong_is_rebuilt(desk, passed):
    state = desk.state()
    desk.put(
        HEAD, gzip.compress(gzip.decompress(desk.bytes_at(HEAD)).replace(b'"row_count":1', b'"row_count":9'))
    )
    assert desk.again().state() != state
    assert findings(desk) == [(HEAD, False)]
    assert desk.again().state() == state


def test_a_gap_in_the_log_is_named(desk, passed):
    desk.store.delete(f"_feedgate/log/{FEED}/2.json")
    assert findings(desk) == [(f"_feedgate/log/{FEED}/2.json", True)]
