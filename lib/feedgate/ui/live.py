"""Draws the page again when the answer to a question has changed."""

import time
from collections.abc import Callable

import streamlit as st

from feedgate.core.errors import FeedgateError
from feedgate.ui import feedback, url
from feedgate.ui.desk import Desk, current_desk

_REDRAW_ANYWAY_SECONDS = 30.0


def redraw_when_changed(drawn: object, ask: Callable[[Desk], object], every: float) -> None:
    drawn_at = time.monotonic()

    @st.fragment(run_every=every)
    def look() -> None:
        age = time.monotonic() - drawn_at
        if age < every / 2 or feedback.has_dialog():
            return
        try:
            has_changed = age > _REDRAW_ANYWAY_SECONDS or ask(current_desk()) != drawn
        except FeedgateError:
            has_changed = drawn is not None
        if has_changed:
            url.redraw()

    look()
