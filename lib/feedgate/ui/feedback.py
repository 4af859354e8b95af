"""How an action's outcome reaches the person who asked: a sentence, never a traceback."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Concatenate, Literal, ParamSpec

import streamlit as st

from feedgate.intake.faults import describe
from feedgate.ui.desk import Desk, current_desk
from feedgate.ui.text import plain

Arguments = ParamSpec("Arguments")
_NEWS, _DIALOG, _OUTAGE = "news", "open dialog", "outage"


def show_error(error: Exception, what: str = "This") -> None:
    if (message := describe(error)) == st.session_state.get(_OUTAGE):
        st.caption(f":material/cloud_off: {what} is not available until the store answers again.")
    else:
        st.error(plain(message), icon=":material/error:")


def show_outage(error: Exception | None) -> None:
    """Said once, at the top of the page. Parts that fail for the same cause then only refer to it."""
    st.session_state[_OUTAGE] = message = error and describe(error)
    if message:
        meanwhile = "What is shown may be out of date. This page comes back by itself."
        st.error(f"{plain(message)}  \n{meanwhile}", icon=":material/error:")


@contextmanager
def explained(what: str = "This") -> Iterator[None]:
    """Shows what went wrong in its place, and lets the rest of the page draw."""
    try:
        yield
    except Exception as error:
        show_error(error, what)


def announce(message: str, kind: Literal["done", "error"] = "done") -> None:
    """Shown at the next draw."""
    st.session_state.setdefault(_NEWS, []).append((kind, message))


def show_news() -> None:
    """An error stays until it is closed: the page may draw again by itself before anyone has read it.

    It also comes as a toast, since the button that caused it may be far below the top of the page.
    """
    news = st.session_state.get(_NEWS, [])
    errors = st.session_state[_NEWS] = [("told", message) for kind, message in news if kind != "done"][-1:]
    for kind, message in news:
        if kind != "told":
            st.toast(plain(message), icon=":material/check_circle:" if kind == "done" else ":material/error:")
    for _, message in errors:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.error(plain(message), icon=":material/error:")
            st.button("Close", key="close news", type="tertiary", on_click=forget_news)


def forget_news() -> None:
    st.session_state.pop(_NEWS, None)


def callback(action: Callable[Concatenate[Desk, Arguments], object]) -> Callable[Arguments, None]:
    """For `on_click`. Its arguments are those of the draw that the person saw, so it acts on what they saw."""

    @wraps(action)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        forget_news()
        try:
            action(current_desk(), *args, **kwargs)
        except Exception as error:
            announce(describe(error), "error")

    return guarded


def dialog(
    title: str, width: Literal["small", "medium", "large"] = "medium"
) -> Callable[[Callable[Concatenate[Desk, Arguments], None]], Callable[Arguments, None]]:
    """Turns a dialog's body into the call that opens it. It stays open until `close_dialog`, or dismissed."""

    def decorate(body: Callable[Concatenate[Desk, Arguments], None]) -> Callable[Arguments, None]:
        def opener(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
            def draw() -> None:
                with explained():
                    body(current_desk(), *args, **kwargs)

            st.session_state[_DIALOG] = title, width, draw

        return opener

    return decorate


def show_dialog() -> None:
    if _DIALOG in st.session_state:
        title, width, draw = st.session_state[_DIALOG]
        st.dialog(title, width=width, on_dismiss=forget_dialog)(draw)()


def has_dialog() -> bool:
    return _DIALOG in st.session_state


def forget_dialog() -> None:
    st.session_state.pop(_DIALOG, None)


def close_dialog(message: str | None = None) -> None:
    if message:
        announce(message)
    forget_dialog()
    st.rerun()
