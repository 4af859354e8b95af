"""Every load, as a chain from its source to its final table."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from feedgate.actions import load_runs, loads
from feedgate.actions.loads import LoadView
from feedgate.core.load_settings import LoadMode
from feedgate.core.words import counted, listed
from feedgate.loading.records import STAGES, Stage
from feedgate.ui import feedback, states, url
from feedgate.ui.desk import Desk, current_desk
from feedgate.ui.text import plain

MODE_WORDS: dict[LoadMode, str] = {
    "append": "adds rows",
    "merge": "updates rows",
    "replace": "replaces all rows",
}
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
    with st.container(border=True):
        st.markdown(
            "**No table is loaded yet.** Open a feed, and choose its table on the tab Table. "
            "To copy tables from a database, an engineer lists them under `[loads.tables]` in `feedgate.toml`."
        )
        url.link("feeds", "Choose a feed", ":material/handshake:")


def _show_loads(desk: Desk, views: list[LoadView]) -> None:
    names = [view.load.name for view in views]
    with st.container(horizontal=True, vertical_alignment="center"):
        counts = Counter(view.condition for view in views)
        st.markdown(
            " &ensp; ".join(f"{states.badge(state)} **{count}**" for state, count in counts.items()),
            width="stretch",
        )
        chosen = st.selectbox(
            "Load",
            sorted(names),
            index=None,
            placeholder="All loads",
            label_visibility="collapsed",
            width=240,
            **url.bound("load", names, None),
        )
        if st.button("Run all", type="primary", icon=":material/play_arrow:", disabled=desk.is_read_only):
            _start_and_redraw(())
    shown = [view for view in views if chosen in (None, view.load.name)]
    pages, space = -(-len(shown) // _LOADS_A_PAGE), st.container(gap="xsmall")
    first = (st.pagination(pages, key="loads page") - 1) * _LOADS_A_PAGE if pages > 1 else 0
    with space:
        for view in shown[first : first + _LOADS_A_PAGE]:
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
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        with _node(
            ":gray[:material/handshake:] **Feed**"
            if load.feed
            else ":gray[:material/database:] **Database**",
            is_first=True,
        ):
            detail = "Its passed files" if load.feed else "Read with a query"
            _facts(load.settings.source if load.settings else load.name, detail)
        with _node(_heading(view, "freeze", "Snapshot")):
            if status and status.frozen_at:
                _facts(counted(status.rows, "row"), desk.when(status.frozen_at))
            else:
                _facts("Nothing new" if status and not status.next_stage else "Not taken yet", "\u2060")
        with _node(_heading(view, "stage", "Staging")):
            if status and status.frozen_at:
                chunks = f"{status.chunks_staged:,} of {counted(status.chunks, 'chunk')}"
                if status.next_stage == "stage":
                    share = status.rows_staged / max(status.rows, 1)
                    st.progress(share, f"{counted(status.rows_staged, 'row')} · {chunks}")
                else:
                    _facts(counted(status.rows_staged, "row"), chunks)
            else:
                _facts("Nothing to copy" if status and not status.next_stage else "Not copied yet", "\u2060")
        with _node(_heading(view, "publish", "Final table")):
            if published:
                _facts(
                    load.destination,
                    f"{counted(published.rows, 'row')} · as of {desk.age(published.frozen_at)} ago",
                )
            else:
                _facts(load.destination, "Never loaded")


def _heading(view: LoadView, stage: Stage, title: str) -> str:
    status, look = view.status, "stage_to_do"
    if status and stage == status.stage:
        look = _STAGE_LOOKS[status.state]
    elif status and STAGES.index(stage) < STAGES.index(status.stage):
        look = "stage_done"
    return f"**{title}** &ensp;{states.badge(look)}"


@contextmanager
def _node(heading: str, *, is_first: bool = False) -> Iterator[None]:
    if not is_first:
        st.markdown(":gray[:material/arrow_forward:]", width="content")
    with st.container(border=True, gap=None):
        st.markdown(heading)
        yield


def _facts(first: str, second: str) -> None:
    st.markdown(f"{plain(first)}  \n:gray[:small[{plain(second)}]]")
