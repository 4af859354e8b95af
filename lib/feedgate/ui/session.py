"""Answers that are slow to get, kept for one visitor's next draws."""

from collections.abc import Callable
from typing import TypeVar

import streamlit as st

Value = TypeVar("Value")


def remembered(name: str, question: object, ask: Callable[[], Value], meanwhile: str = "Reading") -> Value:
    """Asks again only when `question` has changed. One answer is kept for each name."""
    if name not in st.session_state or st.session_state[name][0] != question:
        with st.spinner(meanwhile):
            st.session_state[name] = question, ask()
    answer: Value = st.session_state[name][1]
    return answer
