"""One file: its verdict, what can be done about it, and what is inside."""

from functools import partial
from pathlib import PurePosixPath

import streamlit as st

from feedgate.actions import contents, files
from feedgate.actions.contents import Preview
from feedgate.actions.reprocess import Target
from feedgate.core.words import counted, readable_size
from feedgate.ledger.file_rows import FileRow
from feedgate.ledger.records import Delivery
from feedgate.store.layout import path_of
from feedgate.ui import decision_dialogs, feedback, parts, remedies, url
from feedgate.ui.desk import Desk
from feedgate.ui.files import history, passed_dialogs
from feedgate.ui.files.findings import show_columns, show_problems, show_rows
from feedgate.ui.files.upload import upload_dialog
from feedgate.ui.rules.results import show_rule_results
from feedgate.ui.session import remembered
from feedgate.ui.text import plain

_SUCCESSORS = {"corrected": "The corrected file", "replaced": "The file that replaced it"}


@feedback.callback
def _reveal(desk: Desk, row: FileRow) -> None:
    contents.reveal(*desk, row)
    st.session_state["revealed"] = row.id


def show_file(desk: Desk, reference: str) -> None:
    parts.back_button("All files", "file", "tab", "run", "rows")
    row = files.find_file(*desk, reference)
    state, delivery = files.record_of(desk.workspace, row)
    desk = desk.for_feed(row.feed)
    with parts.title_row(path_of(row.key)):
        _show_buttons(desk, row, delivery)
    _show_facts(desk, row, delivery)
    if row.status == "not_taken":
        return

    revealed = st.session_state.get("revealed") == row.id
    findings = contents.recorded_findings(*desk, row, revealed=revealed)
    if findings is None:
        findings = _preview(desk, row, revealed).findings
    if findings.has_secrets:
        with st.container(horizontal=True, vertical_alignment="center"):
            if revealed:
                st.caption(
                    ":material/visibility: Sensitive values are shown. This is recorded in the history.",
                    width="content",
                )
                st.button("Mask", type="tertiary", on_click=lambda: st.session_state.pop("revealed"))
            else:
                st.caption(":material/visibility_off: Sensitive values are masked.", width="content")
                st.button(
                    "Reveal", type="tertiary", on_click=_reveal, args=(row,), disabled=desk.is_read_only
                )
    names = ["Problems", "Columns", "First rows", "History"]
    first = "Problems" if findings.profile.errors else "Columns"
    if delivery and delivery.rules is not None:
        names.insert(1, "Rules")
        first = "Rules" if delivery.rules and row.cause in (None, "rule_failed", "nothing_left") else first
    tabs = url.tabs(names, "Problems" if row.is_unusual and row.status == "passed" else first)
    if delivery and "Rules" in tabs and tabs["Rules"].open:
        with tabs["Rules"], feedback.explained():
            show_rule_results(desk, state, delivery, revealed)
    if tabs["Problems"].open:
        with tabs["Problems"], feedback.explained():
            show_problems(desk, row, findings, revealed)
    if tabs["Columns"].open:
        with tabs["Columns"], feedback.explained():
            show_columns(findings)
    if tabs["First rows"].open:
        with tabs["First rows"], feedback.explained():
            show_rows(_preview(desk, row, revealed))
    if tabs["History"].open:
        with tabs["History"], feedback.explained():
            history.show_history(desk, row, state, delivery)


def _preview(desk: Desk, row: FileRow, revealed: bool) -> Preview:
    """Kept for the page's next draws, until the file or its contract changes."""
    version = files.record_of(desk.workspace, row)[0].contract.version
    wanted = row.id, row.attempts, version, revealed
    return remembered("preview", wanted, partial(contents.preview, *desk, row, revealed=revealed))


def _show_facts(desk: Desk, row: FileRow, delivery: Delivery | None) -> None:
    facts = [
        f"in {row.place}/",
        f"arrived {desk.when(row.arrived_at)}",
        f"for {row.data_date:%a %-d %b %Y}" if row.data_date else "",
        counted(row.row_count, "row") if row.row_count is not None else "",
        f"{row.set_aside:,} set aside" if row.set_aside else "",
        readable_size(row.size),
    ]
    with parts.facts_row([row.status, *["gone"] * row.gone], *facts):
        if row.attempts:
            url.link("feeds", plain(row.feed), ":material/handshake:", feed=row.feed)
        if delivery and delivery.duplicate_of:
            url.link("files", "The original", ":material/description:", file=delivery.duplicate_of)
        if delivery and delivery.successor and row.status in _SUCCESSORS:
            url.link("files", _SUCCESSORS[row.status], ":material/description:", file=delivery.successor)
    if row.place == "incoming":
        why = files.why_still_waiting(desk.workspace, row)
        waiting = f"It will be judged as {row.feed} in a moment. Until then, this is a preview."
        (st.warning if why else st.info)(plain(why or waiting), icon=":material/schedule:")
    elif row.status == "unrecorded":
        st.info(
            plain(f"Another tool put this file here. This is a preview: Reprocess judges it as {row.feed}.")
        )
    elif row.gone:
        st.info("This file has been removed from the store. Its profile and history are kept.")
    if row.archived:
        st.warning("This file is archived. Restore it in S3 to preview, download or reprocess it.")


def _show_buttons(desk: Desk, row: FileRow, delivery: Delivery | None) -> None:
    feed, ids = row.feed, [row.id]
    comment = {"Comment": partial(decision_dialogs.comment, feed, ids)}
    move = {"Move to another feed": partial(decision_dialogs.reassign, feed, ids)}
    correct = partial(upload_dialog, path_of(row.key).rpartition("/")[0])
    if delivery is None:
        if row.status == "unrecorded":
            remedies.reprocess_button(desk, [Target.of_row(row)], "file")
    elif delivery.is_held and row.cause:
        more = move if row.status == "waiting_on_partner" else comment | move
        remedies.show_remedies(
            desk,
            feed,
            row.cause,
            ids,
            row.status == "waiting_on_partner",
            {**more, "Upload a correction": correct},
        )
    else:
        if delivery.is_live:
            _button(desk, "Withdraw", "undo", partial(passed_dialogs.withdraw, feed, row.id))
        if delivery.is_live and not row.gone:
            _button(desk, "Read again", "replay", partial(passed_dialogs.read_again, feed, ids))
        elif row.status in ("withdrawn", "replaced"):
            if row.status == "withdrawn":
                _button(desk, "Upload a correction", "upload", correct)
            _button(desk, "Put rows back", "redo", partial(passed_dialogs.restore, feed, row.id))
        elif row.status in ("dismissed", "corrected"):
            _button(desk, "Reopen", "redo", partial(remedies.reopen, feed, ids))
        remedies.show_menu(desk, {**comment, **(move if delivery.is_live else {})}, "file")
    is_too_large = row.size > contents.LARGEST_DOWNLOAD
    st.download_button(
        "Download",
        partial(contents.download, *desk, row),
        "".join(c for c in PurePosixPath(row.key).name if c.isprintable()),
        "application/octet-stream",
        icon=":material/download:",
        on_click="ignore",
        disabled=desk.is_read_only or is_too_large or row.gone or row.archived,
        help="Too large to pass through the dashboard. Its address is under History."
        if is_too_large
        else None,
    )


def _button(desk: Desk, label: str, icon: str, on_click: remedies.Remedy) -> None:
    st.button(label, icon=f":material/{icon}:", on_click=on_click, disabled=desk.is_read_only)
