"""What every page has around its own content."""

import runpy
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from feedgate.actions import files
from feedgate.core.errors import FeedgateError
from feedgate.core.installation import app_folder
from feedgate.ledger.format import read_label
from feedgate.ui import feedback, sign_in, url
from feedgate.ui.brand import NAVIGATED
from feedgate.ui.desk import Desk, current_desk, deployment
from feedgate.ui.following import show_followed_run
from feedgate.ui.identity import SignInNeededError
from feedgate.ui.prefetch import CHARTS, fetch_code_ahead
from feedgate.ui.text import plain

_PATIENCE = 3.0
# Seconds between looks. Each costs the browser and the server a small draw, for every open tab.
_WHILE_FILES_WAIT, _WHILE_LIVE, _OTHERWISE = 1.5, 5.0, 20.0


@contextmanager
def page(title: str, *, live: bool = False, titled: bool = True) -> Iterator[Desk]:
    """A `live` page draws again when files change. One that holds a person's edits should not."""
    _come_in_by_the_entry_point()
    st.set_page_config(page_title=f"{title} · Feedgate")
    url.settle()
    is_new_visit = "page" not in st.session_state
    if st.session_state.get("page") != title:
        feedback.forget_dialog()
        st.session_state["page"] = title
    heading = st.container()
    if titled:
        heading.title(title, anchor=False)
    try:
        desk = current_desk()
    except SignInNeededError as error:
        sign_in.ask_to_sign_in(str(error))
        st.stop()
    except Exception as error:
        feedback.show_error(error)
        st.button("Try again", icon=":material/refresh:")
        sign_in.show_sign_out()
        st.stop()
    sign_in.follow_kept_link(title == "Overview")
    refresher = deployment()[1]
    with st.sidebar.empty():  # While the server reads the store, the browser has nothing else to do.
        if not desk.workspace.index.listed:
            fetch_code_ahead(CHARTS)
    is_loaded = refresher.look(_PATIENCE)
    if is_loaded and is_new_visit:
        refresher.catch_up(st.query_params.get("feed"))
    with st.sidebar:
        _show_footing(desk)
        every = _OTHERWISE
        if is_live := live or not is_loaded or bool(refresher.error):
            every = _WHILE_FILES_WAIT if not is_loaded or files.has_news_coming(*desk) else _WHILE_LIVE
        st.fragment(_redraw_on_change, run_every=every)(_what_is_known(desk) if is_live else None)
    with heading, feedback.explained():
        feedback.show_outage(refresher.error)
        feedback.show_news()
        show_followed_run()
    if not is_loaded:
        if not refresher.error:
            st.info("Reading the store's records. This page will fill in a moment.", icon="spinner")
            refresher.look(_PATIENCE)
            st.rerun()
        st.stop()
    with feedback.explained():
        yield desk
    feedback.show_dialog()
    with st.sidebar:  # Last, so that it never holds up the page itself.
        fetch_code_ahead()


def _come_in_by_the_entry_point() -> None:
    """Until `app.py` has run once in a process, Streamlit runs a linked page alone, with a sidebar of its own."""
    if NAVIGATED not in st.session_state:
        runpy.run_path(str(app_folder() / "app.py"))
        st.stop()


def _show_footing(desk: Desk) -> None:
    ledger = desk.workspace.ledger
    if ledger.label is None and desk.workspace.index.states():  # It was empty when it was opened.
        ledger.label = read_label(ledger.store)
    if ledger.label and ledger.label.sample:
        st.badge("Sample data", icon=":material/science:", color="violet", help="These files were generated.")
    st.caption(plain(f"Times are in {desk.workspace.settings.timezone}"))
    if desk.workspace.settings.access.sign_in:
        st.caption(f"{plain(desk.actor.name)}  \n{desk.actor.role.name.capitalize()}")
        sign_in.show_sign_out()


def _what_is_known(desk: Desk) -> tuple[int, str]:
    return desk.workspace.index.revision, str(deployment()[1].error)


def _redraw_on_change(drawn: tuple[int, str] | None) -> None:
    """Also keeps the index fresh for as long as the tab is open."""
    try:
        desk = current_desk()
    except FeedgateError:  # The session has ended: clear the page.
        st.rerun()
    deployment()[1].look(0)
    if drawn is not None and drawn != _what_is_known(desk) and not feedback.has_dialog():
        url.redraw()
