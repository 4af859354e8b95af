import time

from feedgate.ledger.refresher import Refresher
from feedgate.store.layout import PLACES
from tests.support.waiting import wait_for


def test_it_fills_the_index_unasked_and_then_rests_until_someone_looks(desk):
    desk.daily(1, "sku,qty\nK1,4\n")
    workspace = desk.again().workspace
    refresher = Refresher(workspace.ledger, index := workspace.index)

    def count():
        return index.query("SELECT count(*) FROM files")[0][0]

    try:
        wait_for(lambda: len(index.listed) == len(PLACES), "the first load")
        assert count() == 1
        time.sleep(1)  # For a round that is under way.
        desk.land("crm_orders_20260102.csv", "sku,qty\nK2,4\n")
        time.sleep(1.5)  # Longer than between two looks at incoming/.
        assert count() == 1
        refresher.look(0)
        wait_for(lambda: count() == 2, "the new file")
    finally:
        refresher.stop()
