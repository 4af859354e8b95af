"""One thing that needs a person, with its buttons."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import streamlit as st

from feedgate.ui import states, url
from feedgate.ui.text import plain

# A card's first button. All are as wide, so that a list of cards has an even edge.
lead_button = partial(st.button, type="primary", width=135)


def page_button(label: str, key: str, page: str, **parameters: str) -> None:
    """Beside buttons, a link would look out of line."""
    st.button(label, key=key, on_click=partial(url.open_page, page, **parameters))


@contextmanager
def card(state: str, title: str, facts: str, detail: str = "") -> Iterator[None]:
    """The texts are plain. What is drawn inside goes at the foot, beside the facts."""
    with st.container(border=True, gap="xsmall"):
        st.markdown(f"{states.icon(state)} **{plain(title)}**")
        if detail:
            st.text(detail)
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.container().markdown(f":small[:gray[{plain(facts)}]]")
            with st.container(horizontal=True, width="content", gap="xsmall", wrap=False):
                yield
