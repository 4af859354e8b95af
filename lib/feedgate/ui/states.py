"""One word, colour and icon for each state, the same on every page."""

from typing import Any, Literal, NamedTuple

import streamlit as st

from feedgate.core.words import listed
from feedgate.ledger.records import Cause
from feedgate.reading.codes import TITLES

Colour = Literal["green", "red", "orange", "blue", "gray", "violet"]
# For charts, which cannot use the theme's names. Each reads on both backgrounds.
HEX: dict[Colour, str] = {
    "green": "#2a9461",
    "red": "#d9453d",
    "orange": "#d9821e",
    "blue": "#3b7be0",
    "gray": "#8791a0",
    "violet": "#8a63d2",
}


class Look(NamedTuple):
    label: str
    colour: Colour
    icon: str


LOOKS = {
    "passed": Look("Passed", "green", "check_circle"),
    "duplicate": Look("Duplicate", "gray", "content_copy"),
    "failed": Look("Failed", "red", "cancel"),
    "waiting": Look("Waiting", "blue", "schedule"),
    "waiting_on_partner": Look("Waiting on partner", "orange", "outgoing_mail"),
    "dismissed": Look("Dismissed", "gray", "do_not_disturb_on"),
    "corrected": Look("Corrected", "gray", "task_alt"),
    "withdrawn": Look("Withdrawn", "violet", "undo"),
    "replaced": Look("Replaced", "gray", "swap_horiz"),
    "reassigned": Look("Moved to another feed", "gray", "move_item"),
    "not_taken": Look("Not a data file", "orange", "block"),
    "unrecorded": Look("Not judged", "gray", "help"),
    "gone": Look("Gone", "gray", "delete"),
    "fault": Look("Could not run", "orange", "warning"),
    "skipped": Look("Skipped", "gray", "redo"),
    "refused": Look("Check settings", "orange", "settings_alert"),
    "sent": Look("Sent", "blue", "send"),
    "not_sent": Look("Not sent", "gray", "link_off"),
    "off": Look("Not set up", "gray", "toggle_off"),
    "down": Look("Not working", "red", "cancel"),
    "queued": Look("Queued", "blue", "hourglass_top"),
    "will_retry": Look("Will retry", "orange", "replay"),
    "not_reached": Look("Not reached", "gray", "do_not_disturb_on"),
    "running": Look("Running", "blue", "progress_activity"),
    "succeeded": Look("Succeeded", "green", "check_circle"),
    "cancelled": Look("Cancelled", "gray", "block"),
    "loaded": Look("Loaded", "green", "check_circle"),
    "loading": Look("Loading", "blue", "progress_activity"),
    "load_queued": Look("Queued", "blue", "schedule"),
    "load_failed": Look("Load failed", "red", "cancel"),
    "behind": Look("Behind", "orange", "history"),
    "not_loaded": Look("Not loaded yet", "gray", "hourglass_empty"),
    "stage_done": Look("Done", "green", "check"),
    "stage_to_do": Look("To do", "gray", "radio_button_unchecked"),
    "healthy": Look("Healthy", "green", "check_circle"),
    "failing": Look("Failed files", "red", "cancel"),
    "draft": Look("To confirm", "blue", "edit_note"),
    "confirmed": Look("Confirmed", "green", "verified"),
    "paused": Look("Paused", "orange", "pause_circle"),
    "retired": Look("Retired", "gray", "inventory_2"),
    "no_files": Look("No files yet", "gray", "hourglass_empty"),
    "unchecked": Look("Not checked", "gray", "help"),
    "tolerated": Look("Within tolerance", "green", "check"),
    "set_aside": Look("Rows set aside", "violet", "filter_alt"),
    "let_through": Look("Let through", "orange", "lock_open"),
    "breaker_open": Look("Open", "red", "power_off"),
    "breaking": Look("Breaking", "red", "cancel"),
    "compatible": Look("Compatible", "green", "check_circle"),
    "error": Look("Error", "red", "cancel"),
    "warning": Look("Warning", "orange", "warning"),
    "late": Look("Late", "orange", "alarm"),
    "on_time": Look("On time", "green", "check_circle"),
    "arrived_late": Look("Arrived late", "orange", "history"),
    "missing": Look("Not arrived", "orange", "alarm"),
    "repeated": Look("Earlier file again", "orange", "content_copy"),
    "unusable": Look("Arrived, unusable", "red", "cancel"),
    "excused": Look("Excused", "gray", "event_busy"),
    "ok": Look("OK", "green", "check_circle"),
    "alarm": Look("ALARM", "red", "notifications_active"),
    "no_data": Look("No data", "gray", "remove"),
    "alert_sent": Look("Delivered", "green", "send"),
    "notice": Look("Notice", "gray", "info"),
}

PROBLEM_TITLES = TITLES | {
    "column_renamed": "Column renamed",
    "column_missing": "Column missing",
    "column_added": "New column",
    "type_changed": "Values of another type",
    "type_widened": "Wider type",
    "date_order_changed": "Day and month swapped",
    "currency_changed": "Another currency",
    "empty_delivery": "File without rows",
    "snapshot_shrank": "Snapshot much smaller",
    "rule_failed": "Rule failed",
    "rule_not_run": "Rule could not run",
    "rows_set_aside": "Rows set aside",
    "rows_freed": "Rows passed on a second look",
    "nothing_left": "Every row set aside",
    "resend": "Sent again: replace or add?",
    "changed_in_place": "Edited since the last attempt",
}


def badge(state: str) -> str:
    label, colour, icon = LOOKS[state]
    return f":{colour}-badge[:material/{icon}: {label}]"


def icon(state: str) -> str:
    return f":{LOOKS[state].colour}[:material/{LOOKS[state].icon}:]"


def state_column(heading: str, width: int = 124, pinned: bool = False) -> Any:
    """For a table whose cells come from `state_cell`."""
    looks = dict.fromkeys((look.label, look.colour) for look in LOOKS.values())
    return st.column_config.MultiselectColumn(
        heading,
        options=[label for label, _ in looks],
        color=[colour for _, colour in looks],
        width=width,
        pinned=pinned,
    )


def state_cell(state: str) -> list[str]:
    return [LOOKS[state].label]


def title_of(code: str) -> str:
    return PROBLEM_TITLES.get(code) or code.replace("_", " ").capitalize()


def cause_title(cause: Cause) -> str:
    """Plain text, with the partner's column names in it."""
    if len(cause.columns) > 1 and cause.code in ("column_renamed", "column_missing"):
        return f"{len(cause.columns)} columns changed"
    title, columns = title_of(cause.code), listed(cause.columns, 3) if cause.columns else ""
    return title + (f" ({columns})" if title.endswith("?") else f": {columns}") * bool(columns)
