"""Overview's cards for alarms, late feeds and unusual deliveries."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from functools import partial

import streamlit as st

from feedgate.actions import alerts, expecting
from feedgate.core.actor import Role
from feedgate.core.words import counted
from feedgate.ledger.records import Delivery
from feedgate.monitoring import alarms
from feedgate.monitoring.alerts import flags_of
from feedgate.monitoring.deadlines import Expected, describe
from feedgate.store.layout import path_of
from feedgate.ui import alerting, feedback, remedies, url
from feedgate.ui.card import card, lead_button, page_button
from feedgate.ui.desk import Desk
from feedgate.ui.text import plain

_ALARM_TABS: dict[alarms.Name, str] = {
    "failure_rate": "Files",
    "backlog_age": "Timing",
    "run_duration": "Pipeline",
}

_acknowledge = feedback.callback(lambda desk, feed, ids: expecting.acknowledge(*desk, feed, ids))


def late_cards(
    desk: Desk, overdue: Mapping[str, Sequence[Expected]], with_failed_files: Collection[str]
) -> Iterator[partial[None]]:
    """A feed that is late only because its files failed has a card for those already."""
    for name, alarm in alerts.alarm_states(*desk).items():
        if alarm.state == "alarm":
            yield partial(_alarm_card, desk, name, alarm)
    for feed, late in overdue.items():
        if not all(one.file and one.file.id in with_failed_files for one in late):
            yield partial(_late_card, desk, feed, late)


def unusual_cards(desk: Desk) -> Iterator[partial[None]]:
    return (partial(_unusual_card, desk, *found) for found in expecting.unusual_deliveries(*desk).items())


def _late_card(desk: Desk, feed: str, late: Sequence[Expected]) -> None:
    deadline = desk.workspace.ledger.known_state(feed).contract.deadline
    facts = f"{counted(len(late), 'file')} overdue · for {desk.age(late[0].due.late_at)}"
    with card("late", f"{feed} is late", facts, f"{describe(late)}. Deadline: {deadline}."):
        days = sorted({one.due.data_date for one in late})
        lead_button(
            "Excuse",
            key=f"excuse {feed}",
            on_click=excuse_dialog,
            args=(feed, days),
            disabled=not desk.actor.can(Role.STEWARD, feed),
        )
        view = partial(url.open_page, "feeds", feed=feed, tab="Deadline")
        snooze = partial(alerting.snooze_dialog, feed)
        remedies.show_menu(
            desk.for_feed(feed), {"Snooze its alerts": snooze}, f"late {feed}", {"Open the deadline": view}
        )


def _unusual_card(desk: Desk, feed: str, deliveries: Sequence[Delivery]) -> None:
    last = deliveries[-1]
    others = f" and {len(deliveries) - 1:,} before it" if len(deliveries) > 1 else ""
    with card(
        "warning", "Passed, but unusual", f"{feed} · {path_of(last.key)}{others}", "\n".join(flags_of(last))
    ):
        lead_button(
            "Looks fine",
            key=f"fine {feed}",
            on_click=_acknowledge,
            args=(feed, [delivery.id for delivery in deliveries]),
            disabled=not desk.actor.can(Role.STEWARD, feed),
            type="secondary",
        )
        page_button("Open the file", f"open {last.id}", "files", file=last.id)


def _alarm_card(desk: Desk, name: alarms.Name, alarm: alarms.Alarm) -> None:
    limit = alarms.in_words(name, alarms.thresholds(desk.workspace.settings.alarms)[name])
    facts = f"{alarms.in_words(name, alarm.value or 0)}, above the threshold of {limit}"
    with card("alarm", f"Alarm: {alarms.TITLES[name].lower()}", facts):
        page_button("See the charts", f"alarm {name}", "metrics", range="3h", tab=_ALARM_TABS[name])


@feedback.dialog("Excuse a day", "small")
def excuse_dialog(desk: Desk, feed: str, days: Sequence[date]) -> None:
    st.markdown(f"{plain(feed)} will not be late for these dates, and its scorecard leaves them out.")
    offered = expecting.excusable(desk.workspace.ledger.known_state(feed), desk.workspace.now())
    with st.form("excuse", border=False):
        chosen = st.multiselect(
            "The files for",
            sorted({*offered, *days}, reverse=True),
            days,
            format_func="{:%a %-d %b %Y}".format,
        )
        reason = st.text_input("Why?", placeholder="The partner's system was down for an upgrade")
        if st.form_submit_button("Excuse", type="primary"):
            expecting.excuse(*desk, feed, chosen, reason)
            feedback.close_dialog(f"{counted(len(chosen), 'day')} excused.")
