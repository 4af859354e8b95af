"""One thing that needs a person, with its buttons."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from feedgate.ui import states
from feedgate.ui.text import plain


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
