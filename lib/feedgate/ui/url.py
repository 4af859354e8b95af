"""The selection, kept in the URL so that anything on screen can be linked."""

from collections.abc import Collection, Sequence
from typing import Any, NoReturn

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

_SELECTION, _LEFT = "selection", "address left by a part of the page"


def bound(
    name: str, options: Collection[str] | None, default: str | None, resets: Collection[str] = ()
) -> dict[str, Any]:
    """Arguments that tie a widget to a URL parameter; `options` of None takes any text.

    Streamlit's own binding stores an option's label, which here has counts in it, and carries it to other pages.
    """
    key = f"url {name}"

    def in_the_url() -> str | None:
        wanted = st.query_params.get(name)
        return wanted if wanted is not None and (options is None or wanted in options) else default

    def follow_the_widget() -> None:
        if st.session_state[key] != in_the_url():  # Else it is a late timer's news of the view before.
            go(**dict.fromkeys(resets) | {name: st.session_state[key]})

    st.session_state[key] = in_the_url()
    return {"key": key, "on_change": follow_the_widget}


def go(**parameters: str | None) -> None:
    """Changes the selection on this page, as one step of the browser's history. None removes a parameter."""
    before, run = st.query_params.to_dict(), get_script_run_ctx()
    st.query_params.from_dict({name: value for name, value in (before | parameters).items() if value})
    st.session_state[_SELECTION] = st.query_params.to_dict()
    if run and run.fragment_ids_this_run:
        st.session_state.setdefault(_LEFT, (run.page_script_hash, before))


def go_afresh(**parameters: str) -> None:
    """As `go`, and drops every other parameter."""
    go(**dict.fromkeys(st.query_params) | parameters)


def settle() -> None:
    """For the start of a page. A busy browser can let a timer carry a click here ahead of the click's own request.

    That request then has the address from before the click, and no change to report.
    """
    left, run = st.session_state.pop(_LEFT, None), get_script_run_ctx()
    if run and not run.is_history_navigation and left == (run.page_script_hash, st.query_params.to_dict()):
        st.query_params.from_dict(st.session_state[_SELECTION])
    st.session_state[_SELECTION] = st.query_params.to_dict()


def redraw() -> NoReturn:
    """`st.rerun` for a timer, which may have fired before the browser heard of the last change of selection."""
    selection = st.session_state.get(_SELECTION)
    if selection is not None and selection != st.query_params.to_dict():
        st.query_params.from_dict(selection)
    st.rerun()


def open_page(page: str, **parameters: str) -> None:
    st.switch_page(f"pages/{page}.py", query_params=parameters)


def link(page: str, label: str, icon: str | None = None, **parameters: str) -> None:
    st.page_link(f"pages/{page}.py", label=label, icon=icon, query_params=parameters)


def tabs(names: Sequence[str], default: str, resets: Collection[str] = ()) -> dict[str, Any]:
    """Tabs whose choice is the parameter `tab`. Each tells whether it is `open`."""
    return dict(zip(names, st.tabs(names, **bound("tab", names, default, resets)), strict=True))
