"""The alarms, where alerts go, and what was sent."""

import streamlit as st

from feedgate.actions import alerts
from feedgate.monitoring import alarms
from feedgate.monitoring.alerts import title_of
from feedgate.monitoring.routing import HOW_TO_SET, SERVICES
from feedgate.ui import alerting, parts, states
from feedgate.ui.desk import Desk
from feedgate.ui.tables import show_table, text_column, time_column
from feedgate.ui.text import plain

_WITHOUT_DATA: dict[alarms.Name, str] = {
    "backlog_age": "Not checked lately",
    "failure_rate": "Too few files in the last hour",
    "run_duration": "Nothing ran in the last hour",
}


def show_alerts(desk: Desk) -> None:
    settings = desk.workspace.settings
    left, right = st.columns(2, gap="medium")
    with left:
        st.header(
            "Alarms",
            anchor=False,
            help="Checked each minute. The thresholds are in the settings, under alarms.",
        )
        with st.container(border=True, gap="xsmall"):
            if not (found := alerts.alarm_states(*desk)):
                st.caption("Alarms are over all feeds, and your role covers only some.")
            for name, alarm in found.items():
                now = (
                    _WITHOUT_DATA[name]
                    if alarm.value is None
                    else f"Now {alarms.in_words(name, alarm.value)}"
                )
                limit = alarms.in_words(name, alarms.thresholds(settings.alarms)[name])
                since = f":small[:gray[since {desk.when(alarm.since)}]]" if alarm.since else ""
                st.markdown(
                    f"**{alarms.TITLES[name]}** &nbsp;{states.badge(alarm.state)} {since}  \n"
                    f":gray[{plain(f'{now}. The alarm goes off above {limit}.')}]"
                )
    with right:
        st.header(
            "Where alerts go", anchor=False, help="Each feed can add its own recipients, on the Feeds page."
        )
        in_use = alerts.services_in_use(*desk)
        least = (settings.alerts.slack_from, settings.alerts.email_from, settings.alerts.webhook_from)
        with st.container(border=True, gap="xsmall"):
            for (service, label), severity in zip(SERVICES.items(), least, strict=True):
                facts = f"{alerting.SEVERITIES[severity]}."
                if service == "email":
                    facts += f" To {', '.join(settings.alerts.email_to) or 'the addresses of each feed'}."
                if service not in in_use:
                    facts = f"Not set up. For an admin: {HOW_TO_SET[service]}"
                look = "healthy" if service in in_use else "off"
                st.markdown(f"{states.icon(look)} **{label}**  \n:gray[{plain(facts)}]")
    alerting.show_buttons(desk, None)
    _show_recent(desk)


def _show_recent(desk: Desk) -> None:
    settings = desk.workspace.settings
    st.header("Recent alerts", anchor=False)
    if settings.alerts.digest:
        st.caption(
            plain(f"A digest goes out each day at {settings.alerts.digest_at:%H:%M} ({settings.timezone}).")
        )
    if not (recent := alerts.recent_alerts(*desk)):
        parts.empty_state("notifications_off", "No alerts yet", "Those that are sent will be listed here.")
        return
    looks = {"sent": "alert_sent", "cancelled": "skipped"}
    columns = {
        "Raised": [desk.local(one.alert.at) for one in recent],
        "State": [states.state_cell(looks.get(one.envelope.state, "waiting")) for one in recent],
        "To": [str(one.to) for one in recent],
        "Alert": [title_of([one.alert]) for one in recent],
        "Note": [one.envelope.error or one.alert.text for one in recent],
    }
    config = {
        "Raised": time_column("Raised", settings.timezone),
        "State": states.state_column("State", 84),
        **{name: text_column(width) for name, width in (("To", 90), ("Alert", 200), ("Note", 176))},
    }
    show_table(columns, "Recent alerts", config, most_rows=9)
