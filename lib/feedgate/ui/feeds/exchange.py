"""A contract as a file, for engineers."""

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from feedgate.actions import contracts
from feedgate.contracts.model import Contract
from feedgate.ui.desk import Desk

if TYPE_CHECKING:
    from feedgate.mapping.formats import ExportFormat

_FORMATS: dict["ExportFormat", tuple[str, str]] = {
    "feedgate": ("Feedgate", "yaml"),
    "odcs": ("Open Data Contract Standard", "odcs.yaml"),
    "frictionless": ("Frictionless Table Schema", "schema.json"),
    "dbt": ("dbt source", "sources.yml"),
}


def show_exchange(desk: Desk, contract: Contract, key: str) -> Contract:
    st.markdown("The saved version, to keep in git or to hand to other tools.")
    with st.container(horizontal=True):
        for format_, (label, suffix) in _FORMATS.items():
            st.download_button(
                label,
                partial(contracts.exported, *desk, contract.feed, format_),
                f"{contract.feed}.{suffix}",
                icon=":material/download:",
                on_click="ignore",
                disabled=not contract.version,
            )
    st.markdown("An edited file becomes the next version with:")
    st.code(f"feedgate contract import {contract.feed}.yaml", language=None)
    return contract
