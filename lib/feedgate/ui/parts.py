"""Small parts that look and act the same on every page."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from feedgate.ui import states, url
from feedgate.ui.text import plain

Item = TypeVar("Item")

# For Plotly's grids of squares: one row, above the right end.
GRID_LEGEND = {
    "orientation": "h",
    "y": 1,
    "yanchor": "bottom",
    "x": 1,
    "xanchor": "right",
    "traceorder": "normal",
}


def search_box(hint: str, width: int | Literal["stretch"] = "stretch") -> str:
    typed = st.text_input(
        "Search",
        placeholder=hint,
        icon=":material/search:",
        label_visibility="collapsed",
        live=True,
        width=width,
        **url.bound("search", None, ""),
    )
    return typed or ""


def filter_box(
    label: str,
    name: str,
    options: Sequence[str],
    words: Callable[[str], str] = str,
    width: int | Literal["stretch"] = "stretch",
    resets: Sequence[str] = (),
) -> str | None:
    """One of `options`, or None for any. `name` is its URL parameter."""
    chosen: str | None = st.selectbox(
        label,
        options,
        None,
        format_func=words,
        placeholder=f"Any {label if label.isupper() else label.lower()}",
        label_visibility="collapsed",
        width=width,
        **url.bound(name, options, None, resets),
    )
    return chosen


@contextmanager
def paged(items: Sequence[Item], each: int, key: str) -> Iterator[Sequence[Item]]:
    """Gives the items of the chosen page. What is drawn inside goes above the page numbers."""
    pages, space = -(-len(items) // each), st.container(gap="xsmall")
    first = (st.pagination(pages, key=f"{key}, of {pages} pages") - 1) * each if pages > 1 else 0
    with space:
        yield items[first : first + each]


def main_and_side(side: int) -> tuple[DeltaGenerator, DeltaGenerator]:
    """The side keeps its width in a narrow window, where a share of it would be too little to read."""
    row = st.container(horizontal=True, gap="medium")
    return row.container(), row.container(width=side)


def empty_state(icon: str, title: str, advice: str, address: str = "") -> DeltaGenerator:
    """What a page says when it has nothing to list. The texts are Markdown. Gives the row for its buttons."""
    with st.container(border=True, horizontal_alignment="center", gap="xsmall"):
        st.space("small")
        st.header(f":gray[:material/{icon}:]", anchor=False, text_alignment="center")
        st.markdown(f"**{title}**  \n:gray[{advice}]", width=520, text_alignment="center")
        if address:
            st.code(address, language=None, wrap_lines=True, width="content")
        row = st.container(horizontal=True, horizontal_alignment="center", vertical_alignment="center")
        st.space("small")
    return row


def back_button(label: str, *forgotten: str) -> None:
    """Drops those URL parameters, or all of them."""
    leave = (lambda: url.go(**dict.fromkeys(forgotten))) if forgotten else url.go_afresh
    st.button(label, icon=":material/arrow_back:", type="tertiary", on_click=leave)


def title_row(title: str) -> DeltaGenerator:
    """The title of one file, feed, run or dispatch. Gives the row for its buttons."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(plain(title), anchor=False)
        return st.container(horizontal=True, width="content", gap="xsmall")


def facts_row(looks: Sequence[str], *facts: object) -> DeltaGenerator:
    """States, and the facts that are not empty. Gives the row, for links."""
    row = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    words = plain(" · ".join(str(fact) for fact in facts if fact))
    row.markdown(f"{' '.join(map(states.badge, looks))} &ensp; :gray[{words}]", width="content")
    return row
