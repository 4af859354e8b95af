"""Circuit breakers on the Overview."""

from datetime import timedelta
from functools import partial

import streamlit as st

from feedgate.actions import breakers
from feedgate.core.words import listed, readable_age
from feedgate.monitoring.breakers import Breaker, Override
from feedgate.ui import decision_dialogs, feedback, remedies, url
from feedgate.ui.card import card, lead_button
from feedgate.ui.desk import Desk
from feedgate.ui.text import plain

_DURATIONS = [timedelta(hours=hours) for hours in (1, 4, 24, 72, 168)]

_check_again = feedback.callback(lambda desk, its_id: feedback.announce(breakers.check_again(*desk, its_id)))
_end_override = feedback.callback(lambda desk, its_id: breakers.end_override(*desk, its_id))
_forget = feedback.callback(lambda desk, its_id: breakers.forget(*desk, its_id))


def breaker_cards(desk: Desk) -> list[tuple[str | None, partial[None]]]:
    """Each with the feed that it checks."""
    return [
        (b.check.feed, partial(_card, desk.for_feed(b.check.feed or "*"), b, o))
        for b, o in breakers.open_breakers(*desk)
    ]


def _card(desk: Desk, breaker: Breaker, override: Override | None) -> None:
    tasks = listed(breaker.blocks) or "the end of the run"
    state, title, effect = "breaker_open", "Later work is held back by a check of", f"blocks {tasks}"
    reasons = list(breaker.finding.reasons[:4])
    if override:
        state, title, effect = "let_through", "Later work goes on despite a check of", f"lets {tasks} run"
        reasons.append(f"\n{override.by.actor}, until {desk.when(override.until)}: {override.reason}")
    elif breaker.failed_open and breaker.finding.outcome != "breach":
        state, title, effect = "fault", "Later work went on without a check of", f"{tasks} went on unchecked"
    facts = (
        f"Circuit breaker {breaker.task_id} in {breaker.dag_id} · {effect} · for {desk.age(breaker.since)}"
    )
    with card(state, f"{title} {breaker.check.words}", facts, " ".join(reasons).replace(" \n", "\n")):
        button = partial(st.button, args=(breaker.id,), disabled=desk.is_read_only)
        if breaker.check.kind == "feed" or breaker.stopped_run:
            lead_button(
                "Check again",
                key=f"check {breaker.id}",
                on_click=partial(_check_again, breaker.id),
                disabled=desk.is_read_only,
            )
        if override:
            button("End override", key=f"end {breaker.id}", on_click=_end_override)
        else:
            button(
                "Override",
                key=f"override {breaker.id}",
                on_click=partial(_override, tasks, breaker.stopped_run),
                icon=":material/lock_open:",
            )
        menu: dict[str, remedies.Remedy] = {"Clear until its next run": partial(_forget, breaker.id)}
        views: dict[str, remedies.Remedy] = {}
        if feed := breaker.check.feed:
            views["Show the feed's files"] = partial(url.open_page, "files", place="all", feed=feed)
        remedies.show_menu(desk, menu, f"breaker {breaker.id}", views)


@feedback.dialog("Override the check", "small")
def _override(desk: Desk, tasks: str, stopped_run: bool, breaker_id: str) -> None:
    first = "the run that it stopped" if stopped_run else "the next run"
    st.markdown(f"{plain(tasks)} will run although the check fails, starting with {first}.")
    lasting = st.segmented_control(
        "For", _DURATIONS, default=_DURATIONS[1], format_func=readable_age, required=True
    )
    if (
        reason := decision_dialogs.ask_reason("Why?", "Override", "The report does not use these rows")
    ) is not None:
        feedback.close_dialog(breakers.override(*desk, breaker_id, lasting, reason))
