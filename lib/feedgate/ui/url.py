"""The selection, kept in the URL so that anything on screen can be linked."""

from collections.abc import Collection, Sequence
from typing import Any

import streamlit as st


def bound(
    name: str, options: Collection[str] | None, default: str | None, resets: Collection[str] = ()
) -> dict[str, Any]:
    """Arguments that tie a widget to a URL parameter; `options` of None takes any text.

    Streamlit's own binding stores an option's label, which here has counts in it, and carries it to other pages.
    """
    key, wanted = f"url {name}", st.query_params.get(name)
    st.session_state[key] = (
        wanted if wanted is not None and (options is None or wanted in options) else default
    )
    return {"key": key, "on_change": lambda: go(**dict.fromkeys(resets) | {name: st.session_state[key]})}


def go(**parameters: str | None) -> None:
    """Changes the selection on this page, as one step of the browser's history. None removes a parameter."""
    merged = st.query_params.to_dict() | parameters
    st.query_params.from_dict({name: value for name, value in merged.items() if value})


def open_page(page: str, **parameters: str) -> None:
    st.switch_page(f"pages/{page}.py", query_params=parameters)


def link(page: str, label: str, icon: str | None = None, **parameters: str) -> None:
    st.page_link(f"pages/{page}.py", label=label, icon=icon, query_params=parameters)


def tabs(names: Sequence[str], default: str) -> dict[str, Any]:
    """Tabs whose choice is the parameter `tab`. Each tells whether it is `open`."""
    return dict(zip(names, st.tabs(names, **bound("tab", names, default)), strict=True))
