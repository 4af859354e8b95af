"""What other pages say about loads."""

from datetime import datetime
from functools import partial

import streamlit as st

from feedgate.actions import loads
from feedgate.actions.loads import LoadView
from feedgate.contracts.model import Contract
from feedgate.core.words import listed
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.loading import catalog
from feedgate.ui import states
from feedgate.ui.card import card, lead_button, page_button
from feedgate.ui.desk import Desk
from feedgate.ui.loads.board import start
from feedgate.ui.text import plain

_STAGE_WORDS = {"freeze": "taking the snapshot", "stage": "copying to staging", "publish": "publishing"}
_CORRECTIONS = {
    "append": "Its rows will also leave the table {}.",
    "merge": "The table {} will be corrected: rows that this file updated go back to what they were.",
    "replace": "The table {} will hold the newest file that is left.",
}


def load_cards(desk: Desk) -> list[partial[None]]:
    failed = (view for view in loads.load_views(*desk) if view.condition == "load_failed")
    return [partial(_failure_card, desk.for_feed(view.load.name), view) for view in failed]


def _failure_card(desk: Desk, view: LoadView) -> None:
    load, status = view.load, view.status
    assert status is not None
    facts = f"{load.name} · stopped while {_STAGE_WORDS[status.stage]} · {desk.when(status.at)}"
    with card("load_failed", f"A table was not loaded: {load.destination}", facts, status.error):
        retry = partial(start, (load.name,), True)
        lead_button("Retry", key=f"retry load {load.name}", on_click=retry, disabled=desk.is_read_only)
        page_button("Show", f"show load {load.name}", "loads", load=load.name)


def where_rows_went(desk: Desk, state: FeedState, delivery: Delivery) -> list[tuple[datetime, str, str, str]]:
    """A step for the file's history, if it has passed and its feed has a table: time, icon, title, detail."""
    view = loads.feed_view(*desk, state)
    if view is None or not any(attempt.outcome == "passed" for attempt in delivery.attempts):
        return []
    table, published = view.load.destination, view.status.published if view.status else None
    entry = published.deliveries.get(delivery.id) if published else None
    is_wanted = delivery.id in catalog.wanted(state, view.load.mode)
    changed_at = max(filter(None, (delivery.last.by.at, delivery.standing_since)))
    if published and is_wanted and entry == delivery.last.entry:
        detail = "last load" + "; a newer file's rows with the same key go first" * (
            view.load.mode == "merge"
        )
        return [(published.at, states.icon("loaded"), f"Its rows are in the table {table}", detail)]
    if is_wanted or entry:
        title = f"Its rows have yet to {'reach' if is_wanted else 'leave'} the table {table}"
        return [
            (
                desk.workspace.now(),
                states.icon("behind"),
                title,
                f"the load is: {states.LOOKS[view.condition].label}",
            )
        ]
    why = "it holds only the newest file" if delivery.is_live else ""
    at = max(changed_at, published.at) if published else changed_at
    return [(at, states.icon("not_loaded"), f"Its rows are not in the table {table}", why)]


def corrected_table(desk: Desk, state: FeedState, delivery: Delivery) -> list[str]:
    """A line of Markdown for the withdrawal dialog, if the feed has a table."""
    if not (load := catalog.feed_load(desk.workspace.settings, state.contract)) or not catalog.is_confirmed(
        state
    ):
        return []
    is_in = delivery.id in catalog.wanted(state, load.mode)
    words = _CORRECTIONS[load.mode] if is_in else "The table {} holds a newer file, and will not change."
    return [words.format(f"**{plain(load.destination)}**")]


def show_loads_using(desk: Desk, old: Contract, new: Contract) -> None:
    if (load := catalog.feed_load(desk.workspace.settings, old)) is None:
        return
    before, after = ({column.key: column for column in contract.columns} for contract in (old, new))
    effects = []
    for key in {**before, **after}:
        was, now = before.get(key), after.get(key)
        name = f"{key} (its key)" if key in load.key else key
        if was is None:
            effects.append(f"gains {name}")
        elif now is None or (was.required and not now.required):
            effects.append(f"keeps {name}, empty where a file lacks it")
        elif was.type != now.type:
            effects.append(f"widens {name}")
        elif was.name != now.name:
            effects.append(f"keeps the name {name}")
    if effects:
        words = f"The table {load.destination} {listed(effects, 6)}"
        st.markdown(f"**Loads that use the changed columns**  \n:gray[{plain(words)}]")
