"""Today's figures."""

from datetime import timedelta

import streamlit as st

from feedgate.actions import files, overview
from feedgate.core.words import readable_age
from feedgate.ui.desk import Desk


def show_today(desk: Desk) -> None:
    figures = overview.figures_of_day(*desk, overview.today(desk.workspace))
    waiting = files.count_files(*desk, files.FileFilter(statuses=["waiting"]))["incoming"]
    seconds = figures.median_seconds
    st.header("Today", anchor=False, help=f"Since midnight, {desk.workspace.settings.timezone}.")
    with st.container(border=True), st.grid(2, min_column_width=90, gap="xsmall"):
        st.metric("Passed", f"{figures.passed:,}")
        st.metric("Failed", f"{figures.failed:,}", help="Judged today, and not passed since.")
        st.metric("Duplicates", f"{figures.duplicates:,}")
        st.metric("Waiting now", f"{waiting:,}")
        st.metric("Rows passed", figures.rows, format="compact")
        st.metric("Judged in", _duration(seconds), help="The median time from landing to the verdict.")


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    return f"{seconds:.1f} s" if seconds < 60 else readable_age(timedelta(seconds=seconds))
