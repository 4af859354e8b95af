"""Every load, as a chain from its source to its final table."""

from collections import Counter

import streamlit as st

from feedgate.actions import load_runs, loads
from feedgate.actions.loads import LoadView
from feedgate.core.load_settings import MODE_WORDS
from feedgate.core.words import counted, listed
from feedgate.loading.records import STAGES, Stage
from feedgate.ui import feedback, parts, states, url
from feedgate.ui.desk import Desk, current_desk
from feedgate.ui.text import plain

_LOADS_A_PAGE = 6
_LOOK_EVERY = 2.0
_STAGE_LOOKS = {"done": "stage_done", "running": "running", "queued": "load_queued", "failed": "failed"}


@feedback.callback
def start(desk: Desk, names: tuple[str, ...], retry: bool = False) -> None:
    started = load_runs.request_loads(*desk, names, retry=retry)
    feedback.announce(f"Started {counted(started, 'load')}." if started else "There was nothing to start.")


@st.fragment(run_every=_LOOK_EVERY)
def show_board() -> None:
    with feedback.explained():
        desk = current_desk()
        if views := loads.load_views(*desk):
            _show_loads(desk, views)
        else:
            _show_nothing_set_up()


def _show_nothing_set_up() -> None:
    advice = (
        "Open a feed, and choose where its rows go on its Table tab. To copy tables from a database, "
        "an engineer lists them under `loads.tables` in `feedgate.toml`."
    )
    with parts.empty_state("table", "No table is loaded yet", advice):
        url.link("feeds", "Choose a feed", ":material/handshake:")


def _show_loads(desk: Desk, views: list[LoadView]) -> None:
    names = [view.load.name for view in views]
    st.caption(
        "A load takes a snapshot of the rows, copies it to staging, and then changes the final table in one step."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        counts = Counter(view.condition for view in views)
        st.markdown(
            " &ensp; ".join(f"{states.badge(state)} **{count}**" for state, count in counts.items()),
            width="stretch",
        )
        chosen = parts.filter_box("Load", "load", sorted(names), width=240)
        if st.button("Run all", type="primary", icon=":material/play_arrow:", disabled=desk.is_read_only):
            _start_and_redraw(())
    shown = [view for view in views if chosen in (None, view.load.name)]
    with parts.paged(shown, _LOADS_A_PAGE, "loads") as on_page:
        for view in on_page:
            with st.container(border=True, gap="xsmall"):
                _show_heading(desk.for_feed(view.load.name), view)
                _show_chain(desk, view)


def _start_and_redraw(names: tuple[str, ...], retry: bool = False) -> None:
    start(names, retry)
    st.rerun()  # The whole page, whose frame shows the outcome.


def _show_heading(desk: Desk, view: LoadView) -> None:
    load, status = view.load, view.status
    how = MODE_WORDS[load.mode] + (f" by {listed(load.key)}" if load.key else "")
    behind = f" · {counted(view.files_behind, 'file')} behind" if view.files_behind else ""
    is_locked = desk.is_read_only or view.condition in ("loading", "draft")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown(
            f"**{plain(load.name)}** &ensp;{states.badge(view.condition)}&ensp; :gray[{plain(how + behind)}]",
            width="stretch",
        )
        if load.feed:
            url.link("feeds", "Settings", feed=load.feed, tab="Table")
        if view.condition == "load_failed" and st.button(
            "Retry",
            key=f"retry {load.name}",
            type="primary",
            disabled=is_locked,
            help="From the stage that failed",
        ):
            _start_and_redraw((load.name,), retry=True)
        if st.button("Run", key=f"run {load.name}", disabled=is_locked, help="From a new snapshot"):
            _start_and_redraw((load.name,))
    if view.condition == "draft":
        st.info("Nothing loads until the feed's contract is confirmed.")
    elif status and view.condition == "load_failed":
        may_have_committed = status.stage == "publish" and status.retryable
        table = "The final table is whole." if may_have_committed else "The final table is as it was."
        st.error(plain(f"{status.error} {table}"), icon=":material/error:")
    for warning in status.warnings if status else ():
        st.warning(plain(warning), icon=":material/warning:")


def _show_chain(desk: Desk, view: LoadView) -> None:
    load, status = view.load, view.status
    published = status.published if status else None
    source, snapshot, staging, final = st.columns([3, 4, 4, 5], divider=True)
    with source:
        name = load.settings.source if load.settings else load.name
        if load.feed:
            _show_stage(":gray[:material/handshake:] **Feed**", name, "Its passed files")
        else:
            _show_stage(":gray[:material/database:] **Database**", name, "Read with a query")
    is_done = status and not status.next_stage
    with snapshot:
        heading = _heading(view, "freeze", "Snapshot")
        if status and status.frozen_at:
            _show_stage(heading, counted(status.rows, "row"), desk.when(status.frozen_at))
        else:
            _show_stage(heading, "Nothing new" if is_done else "Not taken yet")
    with staging:
        heading = _heading(view, "stage", "Staging")
        if status and status.frozen_at:
            done = f"{status.chunks_staged:,} of {counted(status.chunks, 'part')}"
            _show_stage(heading, counted(status.rows_staged, "row"), done)
            if status.next_stage == "stage":
                st.progress(status.rows_staged / max(status.rows, 1))
        else:
            _show_stage(heading, "Nothing to copy" if is_done else "Not copied yet")
    with final:
        as_of = published and f"{counted(published.rows, 'row')} · as of {desk.age(published.frozen_at)} ago"
        _show_stage(_heading(view, "publish", "Final table"), load.destination, as_of or "Never loaded")


def _heading(view: LoadView, stage: Stage, title: str) -> str:
    status, look = view.status, "stage_to_do"
    if status and stage == status.stage:
        look = _STAGE_LOOKS[status.state]
    elif status and STAGES.index(stage) < STAGES.index(status.stage):
        look = "stage_done"
    return f"{states.icon(look)} **{title}**" + (
        "" if look == "stage_done" else f" :gray[{states.LOOKS[look].label}]"
    )


def _show_stage(heading: str, fact: str, remark: str = "") -> None:
    st.markdown(f"{heading}  \n{plain(fact)}" + f"  \n:gray[:small[{plain(remark)}]]" * bool(remark))
