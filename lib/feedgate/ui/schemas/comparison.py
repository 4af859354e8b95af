"""Any two of: a contract version, a delivery, a file from this computer."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from feedgate.actions import comparing, files
from feedgate.contracts.diff import Side, compare
from feedgate.contracts.model import Contract
from feedgate.store.layout import path_of
from feedgate.ui import url
from feedgate.ui.desk import Desk
from feedgate.ui.schemas.viewer import show_diff
from feedgate.ui.session import remembered

_UPLOAD = "upload"
_MOST_DELIVERIES = 300

Source = tuple[str, Callable[[], Side]]


def show_comparison(desk: Desk, feed: str | None) -> None:
    contract = desk.workspace.ledger.known_state(feed).contract if feed else Contract(feed="")
    sources = _sources(desk, feed, contract.version) if feed else {}
    labels = {name: label for name, (label, _) in sources.items()} | {_UPLOAD: "A file from this computer"}
    newest_file = next((name for name in sources if not name.startswith("v")), _UPLOAD)
    defaults = (f"v{contract.version}" if contract.version else _UPLOAD, newest_file)
    chosen: list[tuple[str, Side]] = []
    for name, default, column in zip(("before", "after"), defaults, st.columns(2), strict=True):
        with column:
            binding = url.bound(name, labels, default)
            source = (
                st.selectbox(name.capitalize(), list(labels), format_func=labels.__getitem__, **binding)
                if sources
                else _UPLOAD
            )
            if source != _UPLOAD:
                chosen.append((labels[source], sources[source][1]()))
            elif upload := st.file_uploader(
                f"{name.capitalize()}: a CSV file, or a schema document", key=f"upload {name}"
            ):
                read = partial(comparing.upload_side, upload.name, upload.getvalue())
                chosen.append((upload.name, remembered(f"side {name}", upload.file_id, read)))
    if len(chosen) == 2:
        (before, old), (after, new) = chosen
        show_diff(contract, old, new, compare(old, new), (before, after))


def _sources(desk: Desk, feed: str, newest: int) -> dict[str, Source]:
    sources: dict[str, Source] = {
        f"v{number}": (f"Contract version {number}", partial(comparing.version_side, *desk, feed, number))
        for number in range(newest, 0, -1)
    }
    linked = files.files_by_id(*desk, [st.query_params.get(name, "") for name in ("before", "after")])
    for row in (*files.list_files(*desk, files.FileFilter(feeds=[feed]), _MOST_DELIVERIES), *linked):
        if row.attempts and row.feed == feed:
            label = f"{path_of(row.key)} ({row.place})"
            sources[row.id] = label, partial(comparing.delivery_side, *desk, feed, row.id)
    for key in comparing.foreign_documents(*desk, feed):
        sources[key] = (
            f"Another tool's schema document ({key.rpartition('/')[2]})",
            partial(comparing.document_side, *desk, feed, key),
        )
    return sources
