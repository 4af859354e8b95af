"""The state of the store and of each service: the checks of `feedgate doctor`."""

from concurrent.futures import wait
from functools import partial

import streamlit as st

from feedgate.actions.doctor import CHECKS, Finding, run_check
from feedgate.ui import background, states
from feedgate.ui.desk import Desk, current_desk, deployment
from feedgate.ui.text import plain

_WHILE_STARTING, _OTHERWISE = 2, 10  # Seconds between draws.
_FIRST_PATIENCE = 0.1
_LOOKS = {"ok": "healthy", "starting": "waiting", "warning": "warning"}


def show_services(desk: Desk) -> None:
    st.header("Services", anchor=False)
    findings = _findings(desk)
    is_starting = any(finding.state == "starting" for finding in findings.values())
    unshown = [findings]

    @st.fragment(run_every=_WHILE_STARTING if is_starting else _OTHERWISE)
    def show() -> None:
        _show_findings(unshown.pop() if unshown else _findings(current_desk()))

    show()


def _findings(desk: Desk) -> dict[str, Finding]:
    workspace = desk.workspace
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
    return {name: finding for name, finding in findings.items() if finding}


def _show_findings(findings: dict[str, Finding]) -> None:
    off = {name: finding for name, finding in findings.items() if finding.state == "off"}
    with st.container(border=True, gap="xsmall"):
        for name, finding in sorted(findings.items(), key=lambda item: item[1].state != "failed"):
            if finding.state == "failed":
                title = (
                    f"{states.icon('down')} **{plain(name)}** &nbsp;:red-badge[{states.LOOKS['down'].label}]"
                )
                st.markdown(f"{title}  \n:small[:red[{plain(finding.message)}]]")
            elif name not in off:
                title = f"{states.icon(_LOOKS[finding.state])} **{plain(name)}**"
                st.markdown(f"{title}  \n:small[:gray[{plain(finding.message)}]]")
        if off:
            st.markdown(f"{states.icon('off')} **Not set up**  \n:small[:gray[{plain(', '.join(off))}]]")
            st.popover("How an admin sets them up", type="tertiary", size="small").markdown(
                "\n\n".join(
                    f"**{plain(name)}.** {plain(f.message.removeprefix('Not set up. '))}"
                    for name, f in off.items()
                )
            )
