from feedgate.store import layout
from tests.support.desk import FEED

GOOD = "sku,qty\nK1,4\n"


def named(desk, *starts):
    return [state.feed for state in desk.again().workspace.ledger.states_naming(starts)]


def test_feeds_are_found_by_an_id_or_key_even_behind_an_old_or_damaged_checkpoint(desk):
    first, stock = desk.daily(1, GOOD), desk.deliver('erp/stock/"é" 1.csv', GOOD)
    [other] = set(desk.workspace.ledger.feeds()) - {FEED}
    assert (named(desk, first.id), named(desk, stock.key), named(desk, "failed/")) == ([FEED], [other], [])
    old = desk.bytes_at(layout.HEADS + FEED)
    second = desk.daily(2, GOOD + "K2,5\n")
    for checkpoint in (old, old[:-9], old[:20] + b"\xff" * 50 + old[70:], b""):
        desk.put(layout.HEADS + FEED, checkpoint)
        assert named(desk, second.id) == [FEED]
