"""The state of the store and of each service: the checks of `feedgate doctor`."""

from concurrent.futures import wait
from functools import partial

import streamlit as st

from feedgate.actions.doctor import CHECKS, Finding, run_check
from feedgate.ui import background, states
from feedgate.ui.desk import Desk, current_desk, deployment
from feedgate.ui.text import plain

_DRAW_EVERY = 3
_FIRST_PATIENCE = 0.1
_LOOKS = {"ok": "healthy", "off": "no_files", "starting": "waiting", "warning": "warning", "failed": "failed"}


def show_services(desk: Desk) -> None:
    st.header("Services", anchor=False)
    _show_findings()


@st.fragment(run_every=_DRAW_EVERY)
def _show_findings() -> None:
    workspace = current_desk().workspace
    answers = {
        check.name: background.latest((workspace, check), partial(run_check, workspace, check), check.every)
        for check in CHECKS
    }
    if not st.session_state.get("has asked services"):  # Most answer at once, and need not flash by.
        st.session_state["has asked services"] = True
        wait(answers.values(), _FIRST_PATIENCE)
    findings = {n: a.result() if a.done() else Finding("starting", "Checking…") for n, a in answers.items()}
    if error := deployment()[1].error:
        findings["Store"] = Finding("failed", str(error))
    with st.container(border=True, gap="xsmall"):
        for name, finding in findings.items():
            if finding and finding.state == "off":  # How to set it up is for whoever asks.
                st.markdown(f"{_title(name, finding)} :gray[Not set up]", help=plain(finding.message))
            elif finding:
                st.markdown(f"{_title(name, finding)}  \n:gray[{plain(finding.message)}]")


def _title(name: str, finding: Finding) -> str:
    return f"{states.icon(_LOOKS[finding.state])} **{plain(name)}**"
