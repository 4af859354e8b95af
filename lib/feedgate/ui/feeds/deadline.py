"""When a feed's files are due, and how it has kept to that."""

from datetime import date, time
from typing import Literal

import streamlit as st
from pydantic import ValidationError

from feedgate.actions import expecting
from feedgate.contracts.model import Contract
from feedgate.contracts.watching import DAY_NAMES, Deadline
from feedgate.core.errors import InvalidRequestError
from feedgate.core.record import explain
from feedgate.monitoring.schedule import next_due
from feedgate.monitoring.suggesting import suggest_deadline
from feedgate.ui import states
from feedgate.ui.desk import Desk
from feedgate.ui.expecting import excuse_dialog
from feedgate.ui.tables import show_table, text_column
from feedgate.ui.text import plain
from feedgate.ui.zones import zone_names

_UNITS: dict[Literal["days", "working_days"], str] = {"days": "days", "working_days": "working days"}


def edit_deadline(desk: Desk, contract: Contract, key: str) -> Contract:
    form, record = st.columns(2, gap="medium")
    with record:
        _show_record(desk, contract.feed)
    with form:
        state, zone = desk.workspace.ledger.known_state(contract.feed), desk.workspace.settings.timezone
        return ask_deadline(desk, contract, key, None if contract.deadline else suggest_deadline(state, zone))


def ask_deadline(desk: Desk, contract: Contract, key: str, suggested: Deadline | None = None) -> Contract:
    zone = desk.workspace.settings.timezone
    is_on = st.toggle("Expect files by a deadline", contract.deadline is not None, key=f"{key} has deadline")
    if suggested:
        st.info(plain(f"Its history suggests: {suggested}."), icon=":material/lightbulb:")
    if not is_on:
        st.caption("Without a deadline, nothing notices a file that does not come.")
        return contract.but(deadline=None)
    start = contract.deadline or suggested or Deadline(schedule="0 9 * * *", timezone=zone.key)
    return contract.but(deadline=_ask(start, key))


def _ask(start: Deadline, key: str) -> Deadline:
    space, about = st.container(horizontal=True), "For hourly or monthly files, written as for cron."
    is_cron = st.toggle("Other schedule", start.weekdays is None, key=f"{key} is cron", help=about)
    with space:
        if is_cron:
            about = "Minute, hour, day, month and weekday. 0 9 3 * * is the 3rd of each month at 09:00."
            schedule = st.text_input("Schedule", start.schedule, key=f"{key} cron", help=about)
        else:
            schedule = _ask_days_and_time(start, key)
    with st.container(horizontal=True):
        zones = zone_names(start.timezone)
        zone = st.selectbox("Time zone", zones, key=f"{key} zone")
        grace = st.number_input("Grace, in minutes", 0, 20_160, start.grace_minutes, 15, key=f"{key} grace")
    rare = st.expander(
        "Holidays, and files dated earlier", bool(start.holidays or start.days_behind), type="compact"
    )
    with rare.container(horizontal=True):
        about = "0: the file that is due today is dated today. 1: it is dated yesterday."
        behind = st.number_input(
            "Files are dated back by", -31, 366, start.days_behind, key=f"{key} lag", help=about
        )
        unit = st.selectbox(
            "Counted in",
            list(_UNITS),
            list(_UNITS).index(start.behind_in),
            _UNITS.__getitem__,
            key=f"{key} unit",
        )
    written = [str(day) for day in start.holidays]
    holidays = rare.multiselect(
        "Holidays, on which nothing is due",
        written,
        written,
        accept_new_options=True,
        placeholder="Type or paste dates, such as 2027-12-25",
        key=f"{key} holidays",
    )
    try:
        days = {date.fromisoformat(word) for text in holidays for word in text.replace(",", " ").split()}
        return Deadline(
            schedule=schedule,
            timezone=zone,
            grace_minutes=grace,
            days_behind=behind,
            behind_in=unit,
            holidays=start.holidays if days == set(start.holidays) else tuple(sorted(days)),
        )
    except ValidationError as error:
        raise InvalidRequestError(f"The deadline is not valid: {explain(error)}.") from None
    except ValueError:
        raise InvalidRequestError("Write each holiday as year, month and day, such as 2027-12-25.") from None


def _ask_days_and_time(start: Deadline, key: str) -> str:
    usual = start.weekdays or list(range(7))
    minute, hour = map(int, start.schedule.split()[:2]) if start.is_once_a_day else (0, 9)
    days = st.pills(
        "Days",
        range(7),
        selection_mode="multi",
        default=usual,
        format_func=DAY_NAMES.__getitem__,
        key=f"{key} days",
        wrap=True,
    )
    clock = st.time_input("By", time(hour, minute), key=f"{key} clock", width=90)
    if not days:
        raise InvalidRequestError("Choose at least one day.")
    if (sorted(days), clock) == (start.weekdays, time(hour, minute)):
        return start.schedule  # As it was written, so that opening the form is no edit.
    weekdays = "*" if len(days) == 7 else ",".join(str((day + 1) % 7) for day in sorted(days))
    return f"{clock.minute} {clock.hour} * * {weekdays}"


def _show_record(desk: Desk, feed: str) -> None:
    state = desk.workspace.ledger.known_state(feed)
    if not (coming := next_due(state, desk.workspace.now())):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(plain(f"Next due {desk.when(coming.at)}, for {coming.data_date:%a %-d %b}."))
        st.button(
            "Excuse a day", on_click=excuse_dialog, args=(feed, []), disabled=desk.for_feed(feed).is_read_only
        )
    if results := expecting.recent_outcomes(*desk, [feed]).get(feed, [])[::-1]:
        reasons = {d.detail: f"{d.reason} ({d.by.actor})" for d in state.decisions if d.kind == "excused"}
        arrivals = [one.file and f"{desk.local(one.file.arrived_at):%-d %b, %H:%M %Z}" for one in results]
        columns = {
            "For": [f"{one.due.data_date:%a %-d %b}" for one in results],
            "Result": [states.state_cell(one.result) for one in results],
            "Arrival or excuse": [
                " · ".join(filter(None, (reasons.get(str(one.due.data_date)), arrival)))
                for one, arrival in zip(results, arrivals, strict=True)
            ],
        }
        config = {
            "For": text_column(76),
            "Result": states.state_column("Result", 118),
            "Arrival or excuse": text_column(120),
        }
        show_table(columns, "The files that were due lately", config)
