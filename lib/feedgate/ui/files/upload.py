"""Puts a steward's files in `incoming/`."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from feedgate.actions import contents, feeds
from feedgate.core.words import counted
from feedgate.ui import feedback, parts, url
from feedgate.ui.desk import Desk
from feedgate.ui.tables import show_table


def show_where_to_drop(desk: Desk, title: str) -> DeltaGenerator:
    """The empty state of a page that waits for a first file. Gives the row for further buttons."""
    advice = "Upload a file, or have a partner drop a CSV file here:"
    row = parts.empty_state("inbox", title, advice, desk.workspace.store.url("incoming/"))
    row.button("Upload a file", type="primary", on_click=upload_dialog, disabled=desk.is_read_only)
    return row


@feedback.dialog("Upload files")
def upload_dialog(desk: Desk, usual_folder: str = "") -> None:
    chosen = st.file_uploader("CSV files, plain or packed (.gz, .zst)", accept_multiple_files=True)
    folder = st.text_input(
        "Folder in incoming/ (optional)", usual_folder, placeholder="crm/orders", live=True
    )
    tests = [feeds.try_name(*desk, f"{folder.strip().strip('/')}/{file.name}") for file in chosen]
    if chosen:
        columns = {
            "File": [file.name for file in chosen],
            "Goes to the feed": [test.feed or "None: it is not a CSV file" for test in tests],
            "For the date": [str(test.data_date or "today") for test in tests],
        }
        show_table(columns, "Where each file will go", most_rows=5)
    if st.button(
        "Upload and check", type="primary", disabled=not chosen or not all(test.feed for test in tests)
    ):
        ids = [contents.upload(*desk, file.name, file.getvalue(), folder) for file in chosen]
        feedback.announce(f"Uploaded {counted(len(ids), 'file')}.")
        feedback.forget_dialog()
        url.open_page("files", **({"file": ids[0]} if len(ids) == 1 else {"place": "all"}))
