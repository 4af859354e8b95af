"""Who hears of a feed, and what counts as trouble."""

from typing import Literal

import streamlit as st

from feedgate.actions import alerts
from feedgate.contracts.model import Contract
from feedgate.monitoring import routing
from feedgate.ui import alerting
from feedgate.ui.desk import Desk
from feedgate.ui.text import plain

_UNUSUAL: dict[Literal["flag", "hold", "ignore"], str] = {
    "flag": "Passes, with a flag and an alert",
    "hold": "Fails, until a steward lets it through",
    "ignore": "Is not looked for",
}


def edit_alerts(desk: Desk, contract: Contract, key: str) -> Contract:
    settings, chosen = desk.workspace.settings, contract.alerts
    who, what = st.columns(2, gap="large")
    with who:
        emails = st.multiselect(
            "E-mail addresses",
            chosen.emails,
            chosen.emails,
            accept_new_options=True,
            placeholder="Type an address",
            key=f"{key} emails",
        )
        channels = st.multiselect(
            "Slack channels",
            sorted({*settings.alerts.slack_channels, *chosen.slack_channels}),
            chosen.slack_channels,
            placeholder="Choose a channel" if settings.alerts.slack_channels else "None is set up",
            help="An admin adds a channel's webhook as FEEDGATE_ALERTS__SLACK_CHANNELS__NAME.",
            key=f"{key} channels",
        )
        severities = list(alerting.SEVERITIES)
        least = st.selectbox(
            "They hear of",
            severities,
            severities.index(chosen.least_severity),
            format_func=alerting.SEVERITIES.__getitem__,
            help="Errors are failed files, schema decisions and late files.",
            key=f"{key} least",
        )
        everyone = st.toggle(
            "Also tell those who hear of all feeds", chosen.tell_everyone, key=f"{key} everyone"
        )
        each = st.toggle("Tell of each processed file", chosen.each_processed_file, key=f"{key} each")
    chosen = chosen.but(
        emails=tuple(emails),
        slack_channels=tuple(channels),
        least_severity=least,
        tell_everyone=everyone,
        each_processed_file=each,
    )
    with what:
        on_unusual = st.selectbox(
            "A file that is unlike the earlier ones",
            list(_UNUSUAL),
            list(_UNUSUAL).index(contract.policy.on_unusual),
            format_func=_UNUSUAL.__getitem__,
            help="Its row count, empty cells, categories and ranges are compared with this feed's history, "
            "with the weekday allowed for. That takes two weeks of files.",
            key=f"{key} unusual",
        )
        in_use = alerts.services_in_use(*desk)
        told = [str(to) for to in routing.recipients(settings, "error", chosen)]
        if everyone and "slack" in in_use - {*routing.configured(settings)}:
            told.append("Slack")
        st.markdown(f"**Who hears of a failed or late file:** {plain(', '.join(told) or 'no one yet')}.")
        if not in_use or (emails and "email" not in in_use):
            missing = "E-mail" if in_use or emails else "Slack"
            remedy = routing.HOW_TO_SET["email" if missing == "E-mail" else "slack"]
            st.info(
                plain(f"{missing} is not set up. For an admin: {remedy}"), icon=":material/notifications_off:"
            )
        alerting.show_buttons(desk, contract.feed)
        if chosen != contract.alerts:
            st.caption("A test goes to the saved recipients.")
    return contract.but(alerts=chosen, policy=contract.policy.but(on_unusual=on_unusual))
