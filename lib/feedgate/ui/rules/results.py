"""The Rules tab of a file: each rule's result, and the rows that fail."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath

import pandas as pd
import streamlit as st

from feedgate.actions import rule_rows
from feedgate.actions.rule_rows import FailingRows
from feedgate.contracts.rules.model import waiver_of
from feedgate.contracts.rules.words import demand, finding
from feedgate.core.masking import inert, spreadsheet
from feedgate.core.words import counted, readable_size
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.store.layout import set_aside_key
from feedgate.ui import states, url
from feedgate.ui.desk import Desk
from feedgate.ui.rules.looks import GRAVEST_FIRST, look_of
from feedgate.ui.tables import show_table, text_column

_FETCHED_UNASKED = 20 * 1000**2
_ASIDE, _ANY = "Set aside", "All that break a rule"
_MARK = f"background-color: {states.HEX['red']}40"


def show_rule_results(desk: Desk, state: FeedState, delivery: Delivery, revealed: bool) -> None:
    names = state.version(delivery.last.contract_version or 1).contract.column_names
    results = [
        (look_of(result.outcome, result.action, waiver_of(rule.name) in delivery.waived), rule, result)
        for rule, result in rule_rows.results_of(*desk, state.feed, delivery)
    ]
    results.sort(key=lambda each: GRAVEST_FIRST.index(each[0]))
    columns = {
        "Result": [states.state_cell(look) for look, _, _ in results],
        "Rule": [rule.name for _, rule, _ in results],
        "Found": [finding(result) for _, _, result in results],
        "Asks that": [demand(rule, names) for _, rule, _ in results],
    }
    config = {
        "Result": states.state_column("Result", 112, pinned=True),
        "Rule": text_column(145),
        "Found": text_column(245),
        "Asks that": text_column(170),
    }
    show_table(columns, "Each rule's result", config, 7)
    if not (failing := [rule.name for _, rule, result in results if result.rows]):
        return
    is_kept = delivery.is_live and delivery.set_aside > 0
    views = {_ASIDE: failing} if is_kept else {}
    views |= {_ANY: failing} | {f"Breaks “{name}”": [name] for name in failing if len(failing) > 1}
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Failing rows", anchor=False, width="content")
        bound = url.bound("rows", views, next(iter(views)))
        view = st.selectbox("Which rows", views, label_visibility="collapsed", width=300, **bound)
        if is_kept:
            sums = f"{delivery.row_count:,} read = {delivery.passed_rows:,} passed + {delivery.set_aside:,} set aside"
            st.container().markdown(f":gray[{sums}]")
            _download_button(desk, state, delivery, revealed)
    if view == _ASIDE:
        fetch = partial(rule_rows.set_aside_rows, *desk, state.feed, delivery, revealed=revealed)
    else:
        fetch = partial(rule_rows.failing_rows, *desk, state.feed, delivery, views[view], revealed=revealed)
    wanted = delivery.id, delivery.last.entry, state.contract.version, view, revealed
    if found := _fetched(wanted, fetch, 0 if view == _ASIDE else delivery.size):
        _show_rows(found)


def _fetched(wanted: object, fetch: Callable[[], FailingRows], size: int) -> FailingRows | None:
    if st.session_state.get("failing rows", (None,))[0] != wanted:
        if size > _FETCHED_UNASKED and not st.button(f"Read all {readable_size(size)} to show them"):
            return None
        with st.spinner("Fetching the rows"):
            st.session_state["failing rows"] = wanted, fetch()
    found: FailingRows = st.session_state["failing rows"][1]
    return found


def _show_rows(found: FailingRows) -> None:
    shown = [
        [row.line, inert(", ".join(row.rules))]
        + [
            f"✕ {text or '(empty)'}" if n in row.marked else inert(text or "")
            for n, text in enumerate(row.cells)
        ]
        for row in found.rows
    ]
    # A partner's names are trimmed, so a space keeps them apart from ours, and from those that Streamlit reserves.
    frame = pd.DataFrame(shown, columns=["Line", "Breaks", *(f"{inert(name)} " for name in found.columns)])
    marks = [["", "", *(_MARK * (n in row.marked) for n in range(len(row.cells)))] for row in found.rows]
    at_fault = {n for row in found.rows for n in row.marked}  # First, or a wide file would hide them.
    order = sorted(range(len(found.columns)), key=lambda n: n not in at_fault)
    st.dataframe(
        frame.style.apply(lambda _: pd.DataFrame(marks, columns=frame.columns), axis=None),
        hide_index=True,
        column_order=["Line", "Breaks", *(frame.columns[2 + n] for n in order)],
        height="content" if len(frame) <= 10 else 385,
        alt="The failing rows, with the cells at fault marked",
    )
    if len(found.rows) == rule_rows.ROWS_SHOWN:
        st.caption(f"The first {counted(len(found.rows), 'row')}.")


def _download_button(desk: Desk, state: FeedState, delivery: Delivery, revealed: bool) -> None:
    stem = "".join(filter(str.isprintable, PurePosixPath(delivery.key).name.partition(".")[0]))
    fits = rule_rows.can_download(state, delivery)
    st.download_button(
        "Download rows set aside",
        lambda: as_csv(rule_rows.download_set_aside(*desk, state.feed, delivery, revealed=revealed)),
        f"{stem}_set_aside.csv",
        "text/csv",
        icon=":material/download:",
        on_click="ignore",
        disabled=desk.is_read_only or not fits,
        help=None
        if fits
        else f"Too many for the dashboard. They are in `{set_aside_key(state.feed, delivery.id)}`.",
    )


def as_csv(found: FailingRows) -> bytes:
    rows = ([row.line, "; ".join(row.rules), *row.cells] for row in found.rows)
    return spreadsheet(["Line", "Breaks", *found.columns], rows)
