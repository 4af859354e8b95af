"""The figures on screen, as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence

import streamlit as st

from feedgate.core.masking import inert


def download_button(name: str, columns: Mapping[str, Sequence[object]]) -> None:
    st.download_button(
        "Download",
        lambda: as_csv(columns),
        f"{name}.csv",
        "text/csv",
        key=f"download {name}",
        icon=":material/download:",
        type="tertiary",
        on_click="ignore",
    )


def as_csv(columns: Mapping[str, Sequence[object]]) -> str:
    """A gap is an empty cell."""
    text = io.StringIO()
    rows = (columns, *zip(*columns.values(), strict=True))
    csv.writer(text).writerows(
        [inert(value) if isinstance(value, str) else value for value in row] for row in rows
    )
    return text.getvalue()
