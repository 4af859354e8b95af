"""What a dispatch carries, and the files that the workflow makes of it."""

import json
from functools import partial
from pathlib import PurePosixPath

import streamlit as st

from feedgate.actions.dispatch.by_hand import Preview, zipped
from feedgate.mapping.dispatch_input import INPUT_LIMIT, form_of
from feedgate.ui import feedback, url
from feedgate.ui.desk import Desk
from feedgate.ui.tables import show_table, text_column

_FORMS = {
    "full": "The whole schema goes as it is",
    "compact": "The schema is large, so it goes compressed",
    "reference": "The schema is too large to send, so the workflow reads it from the store",
}
_LANGUAGES = {".json": "json", ".sql": "sql", ".yml": "yaml"}
_download = partial(st.download_button, icon=":material/download:", on_click="ignore")


def show_contents(desk: Desk, preview: Preview) -> None:
    tabs = url.tabs(["What is sent", "Generated files"], "What is sent")
    if tabs["What is sent"].open:
        with tabs["What is sent"]:
            _show_payload(preview)
    if tabs["Generated files"].open:
        with tabs["Generated files"], feedback.explained():
            _show_files(preview)


def _show_payload(preview: Preview) -> None:
    inputs, text = preview.inputs, json.dumps(preview.inputs, indent=2)
    size = f"{sum(map(len, inputs.values())):,} of the {INPUT_LIMIT:,} characters that GitHub takes"
    st.caption(f"{_FORMS[form_of(inputs['schema_json'])]}: {size}. No value from the file is in it.")
    show_table(
        {"Input": list(inputs), "Value": [value[:200] for value in inputs.values()]},
        "The four inputs",
        {"Input": st.column_config.TextColumn(width=120, pinned=True), "Value": text_column(300)},
    )
    with st.container(horizontal=True, gap="xsmall"):
        _download("Download these inputs", text, f"{preview.id}.json", "application/json")
        _download(
            "Download schema", json.dumps(preview.document, indent=2), "schema.json", "application/json"
        )
    st.expander("All of `schema_json`", type="compact").json(inputs["schema_json"], expanded=2)


def _show_files(preview: Preview) -> None:
    files = preview.files()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        paths = sorted(files, key=lambda path: not path.endswith(".sql"))
        path = st.selectbox("File", paths, help="As for a repository with no mapping for this feed yet.")
        _download("Download all", partial(zipped, files), "mapping.zip", "application/zip")
    st.code(files[path], language=_LANGUAGES.get(PurePosixPath(path).suffix), height=440)
