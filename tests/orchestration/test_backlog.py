from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from feedgate.orchestration.backlog import group_feeds

MB = 1024**2


def files(count, size=1000, key="a.csv"):
    return [SimpleNamespace(key=key, size=size)] * count


def test_no_work_makes_no_group():
    assert group_feeds({}) == []


def test_a_morning_of_fifty_small_feeds_is_one_task():
    assert len(group_feeds({f"feed.{n}": files(2) for n in range(50)})) == 1


def test_a_feed_with_only_unfinished_work_is_taken():
    assert group_feeds({"crm.orders": []}) == [["crm.orders"]]


def test_one_huge_feed_is_one_task():
    assert group_feeds({"crm.orders": files(500, 900 * MB)}) == [["crm.orders"]]


def test_small_feeds_go_first_and_apart_from_a_huge_one():
    backlog = {"a.huge": files(1, 5000 * MB), "b.small": files(1), "c.small": files(1)}
    assert group_feeds(backlog) == [["b.small", "c.small"], ["a.huge"]]


def test_a_packed_file_weighs_what_it_unpacks_to():
    assert len(group_feeds({"a.a": files(1, 100 * MB), "b.b": files(1, 100 * MB)})) == 1
    assert len(group_feeds({"a.a": files(1, 100 * MB, "a.csv.GZ"), "b.b": files(1, 100 * MB)})) == 2


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 10**10)), max_size=60))
def test_each_feed_is_in_exactly_one_of_a_few_groups(shapes):
    backlog = {f"feed.{n}": files(*shape) for n, shape in enumerate(shapes)}
    groups = group_feeds(backlog)
    assert sorted(feed for group in groups for feed in group) == sorted(backlog)
    assert all(groups)
    assert len(groups) <= 16
