"""Who sends a feed, where they drop it, and what to tell them."""

import streamlit as st

from feedgate.actions import feeds, partners
from feedgate.contracts.model import Contract
from feedgate.ui import states
from feedgate.ui.desk import Desk
from feedgate.ui.text import plain


def edit_partner(desk: Desk, contract: Contract, key: str) -> Contract:
    form, handout = st.columns([2, 3], gap="large")
    with form:
        contract = contract.but(
            description=st.text_input("What the feed holds", contract.description, key=f"{key} description"),
            owner=st.text_input("Owner on our side", contract.owner, key=f"{key} owner"),
            contact=st.text_input("The partner's e-mail address", contract.contact, key=f"{key} contact"),
        )
        patterns = st.text_area(
            "File patterns, one a line",
            "\n".join(contract.patterns),
            key=f"{key} patterns",
            placeholder="exports/ORD*.csv",
            help="For files whose names would not lead to this feed by themselves. A star stands for anything.",
        )
        contract = contract.but(
            patterns=tuple(line.strip() for line in patterns.splitlines() if line.strip())
        )
        _show_name_test(desk, contract, key)
    with handout:
        st.markdown("**Drop path**")
        st.code(
            desk.workspace.store.url(f"incoming/{partners.example_path(contract)}"),
            language=None,
            wrap_lines=True,
        )
        specification = partners.specification(desk.workspace, contract)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown("**File specification**, to copy and send")
            name = f"{contract.feed}-specification.txt"
            st.download_button(
                "Download",
                specification,
                name,
                icon=":material/download:",
                type="tertiary",
                on_click="ignore",
            )
        st.code(specification, language=None, wrap_lines=True, height=340)
    return contract


def _show_name_test(desk: Desk, contract: Contract, key: str) -> None:
    example = partners.example_path(contract).replace("YYYY-MM-DD", "2026-01-15")
    if not (path := st.text_input("Test a file name", key=f"{key} test", placeholder=example, live=True)):
        return
    test = feeds.try_name(*desk, path, contract)
    day = f"for {test.data_date}" if test.data_date else "for the day that it arrives"
    if test.feed is None:
        st.markdown(f"{states.icon('failed')} It would not be read. The name must end in .csv, .tsv or .psv.")
    elif test.feed == contract.feed:
        st.markdown(f"{states.icon('passed')} It would come to this feed, {day}.")
    else:
        st.markdown(
            f"{states.icon('warning')} It would go to **{plain(test.feed)}**. Add a pattern to bring it here."
        )
