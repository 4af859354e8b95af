"""A CSV file with one line for each delivery: what came, when, and how it was judged. It holds no cell."""

import csv
import io
import re
from datetime import timedelta
from fnmatch import fnmatchcase

from feedgate.core.actor import Actor, Role
from feedgate.core.errors import InvalidRequestError
from feedgate.core.threads import side_by_side
from feedgate.intake.workspace import Workspace
from feedgate.ledger.identity import digest

_KEY = re.compile(r"reports/deliveries_[\w-]+\.csv$")
_HEADINGS = ("feed", "file", "data_date", "arrived_at", "status", "rows", "cause")


def write_delivery_report(
    workspace: Workspace, actor: Actor, feeds: str, days: int, only_failed: bool, run_id: str
) -> str:
    """Gives the report's address. `feeds` is a glob."""
    actor.require(Role.STEWARD, "write a report")
    chosen = [feed for feed in workspace.ledger.feeds() if fnmatchcase(feed, feeds) and actor.covers(feed)]
    if not chosen and feeds != "*":
        raise InvalidRequestError(f"No feed is named like {feeds}. The Feeds page lists them.")
    since, text = workspace.now() - timedelta(days=days), io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_HEADINGS)
    for state in side_by_side(workspace.ledger.state, chosen):
        for delivery in state.deliveries.values():
            arrival, cause = delivery.arrival, delivery.last.cause
            if arrival.arrived_at >= since and (delivery.is_held or not only_failed):
                # A key starts with its place, so no partner's name can pass for a formula.
                facts = (delivery.key, arrival.data_date, arrival.arrived_at.isoformat(timespec="seconds"))
                writer.writerow(
                    (state.feed, *facts, delivery.status, delivery.row_count, cause and cause.code)
                )
    key = f"reports/deliveries_{workspace.now():%Y-%m-%d}_{digest(run_id)[:6]}.csv"
    workspace.store.write(key, text.getvalue().encode())
    return workspace.store.url(key)


def report_key(workspace: Workspace, address: str) -> str | None:
    """None unless the address is that of a report in this store."""
    found = _KEY.search(address)
    return found[0] if found and workspace.store.url(found[0]) == address else None


def read_delivery_report(workspace: Workspace, actor: Actor, address: str) -> bytes:
    actor.require(Role.VIEWER, "download a report", "*")  # It can name any feed's files.
    if not (key := report_key(workspace, address)) or not (blob := workspace.store.read(key)):
        raise InvalidRequestError("That report is not in the store. Start a new run to write another.")
    return blob.data
