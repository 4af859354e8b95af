"""The range, period, statistic and filters, all kept in the URL."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from feedgate.actions.expecting import visible_states
from feedgate.actions.metrics import Question
from feedgate.monitoring.periods import PERIODS, RANGES, fitting_periods, periods_of
from feedgate.monitoring.series import STATISTICS
from feedgate.ui import feedback, url
from feedgate.ui.desk import Desk
from feedgate.ui.metrics.charts import STATISTIC_WORDS
from feedgate.ui.zones import zone_names

PERIOD_WORDS = dict(
    zip(
        PERIODS.values(),
        ("1 minute", "5 minutes", "15 minutes", "1 hour", "6 hours", "1 day", "1 week"),
        strict=True,
    )
)
_REFRESH = {"10s": 10, "1m": 60, "5m": 300, "15m": 900}
_AUTOMATIC = "auto"


@dataclass(frozen=True, slots=True)
class View:
    asked: Question
    compares: bool


def ask_view(desk: Desk, with_feeds: bool = True) -> tuple[View, DeltaGenerator]:
    """With the row of controls, for a button to be added."""
    row = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    with row:
        names = [*RANGES, "custom"]
        chosen = st.segmented_control(
            "Range",
            names,
            format_func=lambda name: "Custom" if name == "custom" else name,
            required=True,
            size="large",
            label_visibility="collapsed",
            **url.bound("range", names, "30d"),
        )
    zone = chosen_zone(desk)
    end = desk.workspace.now()
    start, end = (
        _ask_dates(end, zone) if chosen == "custom" else (end - timedelta(seconds=RANGES[chosen]), end)
    )
    row.space("stretch")
    with (
        row := row.container(
            horizontal=True, width=520 if with_feeds else "content", gap="xsmall", wrap=False
        )
    ):
        fitting = {name: PERIOD_WORDS[PERIODS[name]] for name in fitting_periods(start, end)}
        feeds = ask_feeds(desk) if with_feeds else ()
        with st.popover("Options", icon=":material/tune:"):
            period = _choose("Period", "period", {_AUTOMATIC: "Automatic", **fitting})
            word = _choose(
                "Statistic",
                "statistic",
                {_AUTOMATIC: "Automatic"} | {s: STATISTIC_WORDS[s].capitalize() for s in STATISTICS},
            )
            compares = st.toggle(
                "Compare with the period before",
                key=_synced("compare", st.query_params.get("compare") == "1"),
                on_change=lambda: url.go(compare="1" if st.session_state["metrics compare"] else None),
            )
            ask_zone(desk)
            every = _choose(
                "Refresh", "refresh", {"off": "Off"} | {name: f"Every {name}" for name in _REFRESH}
            )
    if every in _REFRESH:
        st.fragment(_refresh, run_every=_REFRESH[every])(time.monotonic() + _REFRESH[every] / 2)
    statistic = next((statistic for statistic in STATISTICS if statistic == word), None)
    periods = periods_of(start, end, period, zone)
    if chosen != "custom":  # Exactly as long as its name, so that the week before falls on the same weekdays.
        periods = periods.last(-(-RANGES[chosen] // periods.seconds))
    return View(Question(periods, statistic, feeds), compares), row


def ask_feeds(desk: Desk) -> tuple[str, ...]:
    names = list(visible_states(*desk))
    chosen = st.multiselect(
        "Feeds",
        list(dict.fromkeys((*names, *chosen_feeds()))),
        placeholder="All feeds",
        label_visibility="collapsed",
        key=_synced("feed", list(chosen_feeds())),
        on_change=lambda: url.go(feed=",".join(st.session_state["metrics feed"])),
    )
    return tuple(chosen)


def chosen_feeds() -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, st.query_params.get("feed", "").split(","))))


def ask_zone(desk: Desk) -> ZoneInfo:
    usual = desk.workspace.settings.timezone.key
    st.selectbox("Time zone", zone_names(usual), width=220, **url.bound("zone", zone_names(usual), usual))
    return chosen_zone(desk)


def chosen_zone(desk: Desk) -> ZoneInfo:
    usual, name = desk.workspace.settings.timezone, st.query_params.get("zone")
    return ZoneInfo(name) if name in zone_names(usual.key) else usual


def _choose(label: str, name: str, words: Mapping[str, str]) -> str:
    binding = url.bound(name, words, next(iter(words)))
    return str(st.selectbox(label, list(words), format_func=words.__getitem__, width=220, **binding))


def _synced(name: str, value: object) -> str:
    st.session_state[f"metrics {name}"] = value
    return f"metrics {name}"


def _ask_dates(now: datetime, zone: ZoneInfo) -> tuple[datetime, datetime]:
    local = now.astimezone(zone).replace(tzinfo=None, second=0, microsecond=0)
    with st.container(horizontal=True, gap="xsmall"):
        start, end = _ask_moment("from", local - timedelta(days=7)), _ask_moment("to", local)
    return start.replace(tzinfo=zone), end.replace(tzinfo=zone)


def _ask_moment(name: str, moment: datetime) -> datetime:
    first, last = moment.replace(2000, 1, 1), moment.replace(2100, 1, 1)
    with suppress(ValueError):
        moment = min(
            max(datetime.fromisoformat(st.query_params.get(name, "")).replace(tzinfo=None), first), last
        )

    def keep() -> None:
        chosen = st.session_state[f"metrics {name}"]
        url.go(**{name: chosen and f"{chosen:%Y-%m-%dT%H:%M}"})

    key = _synced(name, moment)
    st.datetime_input(
        name.capitalize(), None, first, last, key=key, on_change=keep, format="YYYY-MM-DD", width=220
    )
    return moment


def _refresh(not_before: float) -> None:
    if time.monotonic() > not_before and not feedback.has_dialog():
        url.redraw()
