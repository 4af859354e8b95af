"""Dropping files for another process to judge."""

from tests.support.waiting import wait_for

GOOD = b"order_id,amount\n1,12.50\n2,7.25\n"


def deliver(workspace, path, data=GOOD):
    workspace.store.write(f"incoming/{path}", data)


def wait_until_in(workspace, place, path):
    """The delivery's record, once its file has been moved to `place` and its work is done."""
    from feedgate.ledger.routes import read_routes

    feed = read_routes(workspace.store).feed_of(f"incoming/{path}")

    def moved():
        state = workspace.ledger.state(feed)
        found = (delivery for delivery in state.deliveries.values() if delivery.key == f"{place}/{path}")
        return not state.open and next(found, None)

    return wait_for(moved, f"{path} to reach {place}/")
