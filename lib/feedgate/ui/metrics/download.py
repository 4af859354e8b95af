"""The figures on screen, as CSV."""

from collections.abc import Mapping, Sequence

import streamlit as st

from feedgate.core.masking import spreadsheet


def download_button(name: str, columns: Mapping[str, Sequence[object]]) -> None:
    st.download_button(
        "Download",
        lambda: spreadsheet(columns, zip(*columns.values(), strict=True)),
        f"{name}.csv",
        "text/csv",
        key=f"download {name}",
        icon=":material/download:",
        on_click="ignore",
    )
