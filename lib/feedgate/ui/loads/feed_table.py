"""The Feeds page's tab on which a steward chooses a feed's table."""

import streamlit as st

from feedgate.actions import loads
from feedgate.contracts.model import Contract, FeedTable
from feedgate.core.load_settings import LoadMode
from feedgate.core.words import counted
from feedgate.loading import catalog
from feedgate.ui import states, url
from feedgate.ui.desk import Desk

_MODES: dict[LoadMode, tuple[str, str]] = {
    "append": ("Add each file's rows", "For files that bring only new rows."),
    "merge": ("Update rows by key", "Each row is as the newest file that has it says."),
    "replace": ("Keep only the newest file", "For files that are full snapshots."),
}


def edit_table(desk: Desk, contract: Contract, key: str) -> Contract:
    chosen, state = contract.load, desk.workspace.ledger.known_state(contract.feed)
    if view := loads.feed_view(*desk, state):
        published = view.status.published if view.status else None
        rows = (
            f"{counted(published.rows, 'row')}, as of {desk.when(published.frozen_at)}"
            if published
            else "No rows yet"
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"{states.badge(view.condition)} &ensp; :gray[{rows}]", width="content")
            url.link("loads", "Its load", ":material/table:", load=contract.feed)
    targets = list(
        dict.fromkeys(["", *catalog.targets_for(desk.workspace.settings, contract.feed), chosen.target])
    )
    if len(targets) == 1:
        st.info("The settings allow this feed no target. An admin can add one under `[loads.targets]`.")
        return contract
    where, how = st.columns(2, gap="large")
    target = where.selectbox(
        "Load into",
        targets,
        targets.index(chosen.target),
        format_func=lambda name: name or "No table",
        key=f"{key} target",
    )
    if not target:
        where.caption("Choose a target, and every file that passes is loaded into a table there.")
        return contract.but(load=FeedTable()) if chosen.target else contract
    is_snapshot = contract.policy.files_are == "snapshots"
    usual = FeedTable(table=contract.feed.replace(".", "_"), mode="replace" if is_snapshot else "append")
    start = chosen if chosen.target else usual
    table = where.text_input("Table", start.table, key=f"{key} table").strip()
    where.caption("Feedgate makes the table. Each row has its file's id in `_delivery_id`.")
    mode = how.radio(
        "When a file passes",
        list(_MODES),
        list(_MODES).index(start.mode),
        format_func=lambda mode: _MODES[mode][0],
        captions=[caption for _, caption in _MODES.values()],
        key=f"{key} mode",
    )
    columns: list[str] = []
    if mode == "merge":
        names = {name: name for name in start.key} | {column.key: column.name for column in contract.columns}
        label = "Columns that identify a row"
        columns = how.multiselect(
            label, list(names), start.key, format_func=names.__getitem__, key=f"{key} key"
        )
    if is_snapshot and mode == "append":
        st.warning("This feed's files are full snapshots, so each file would add all of its rows again.")
    if contract.status == "draft":
        st.info("Nothing loads until the contract is confirmed.")
    edited = FeedTable(target=target, table=table, mode=mode, key=tuple(columns))
    if chosen.target and (target, table) != (chosen.target, chosen.table):
        st.caption("The new table is filled from the files that have passed. The old one stays as it is.")
    elif chosen.target and edited != chosen:
        st.caption("The table is filled anew from the files that have passed.")
    return contract.but(load=edited)
