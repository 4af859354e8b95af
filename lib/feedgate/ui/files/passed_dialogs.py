"""Second thoughts about files that passed. Each dialog shows its effect first."""

from collections.abc import Sequence

import streamlit as st

from feedgate.actions import decisions, effects
from feedgate.actions.reprocess import Target
from feedgate.core.words import counted
from feedgate.intake.second_looks import stopping_rules
from feedgate.store.layout import path_of
from feedgate.ui.decision_dialogs import ask_reason
from feedgate.ui.desk import Desk
from feedgate.ui.effect import remembered_effect, show_effect
from feedgate.ui.feedback import close_dialog, dialog
from feedgate.ui.following import release
from feedgate.ui.loads.mentions import corrected_table
from feedgate.ui.text import plain


@dialog("Withdraw this file", "small")
def withdraw(desk: Desk, feed: str, delivery_id: str) -> None:
    state = desk.workspace.ledger.known_state(feed)
    delivery, total = state.delivery(delivery_id), sum(live.passed_rows for live in state.live())
    effect = [
        f"{counted(delivery.passed_rows, 'row')} will leave {plain(feed)}, leaving {total - delivery.passed_rows:,}.",
        *corrected_table(desk, state, delivery),
        "The file and its history stay, and this can be undone.",
        "A corrected file for the same date will then pass with no question.",
    ]
    if waiting := [d for d in state.held() if d.arrival.covers_same_as(delivery.arrival)]:
        effect[-1] = f"{plain(path_of(waiting[-1].key))}, which is for the same date, will be judged again."
    stopped = (d for d in state.deliveries.values() if any(r.looks_back for r in stopping_rules(state, d)))
    if others := [d for d in stopped if d is not delivery and d not in waiting]:
        effect.append(
            f"Rules have stopped rows of {counted(len(others), 'other file')}. "
            "Any that only repeated this file's rows will pass."
        )
    st.markdown("\n".join(f"- {line}" for line in effect))
    if (reason := ask_reason("Why?", "Withdraw", "The partner sent test data")) is not None:
        with st.spinner("Withdrawing"):
            decisions.withdraw(*desk, feed, delivery_id, reason)
        release(desk, [Target.of(feed, held) for held in waiting])
        close_dialog(f"Withdrew {counted(delivery.passed_rows, 'row')}.")


@dialog("Put the rows back", "small")
def restore(desk: Desk, feed: str, delivery_id: str) -> None:
    state = desk.workspace.ledger.known_state(feed)
    delivery = state.delivery(delivery_id)
    if why := decisions.why_not_restorable(state, delivery):
        st.warning(plain(f"This file {why}."))
        return
    st.markdown(
        f"{counted(delivery.passed_rows, 'row')} will return to {plain(feed)}, read as they were when they passed. "
        "If they may no longer fit a column's type, or may repeat other files' rows, the file is then read again."
    )
    if (reason := ask_reason("Why? (optional)", "Put rows back", "It was right after all")) is not None:
        with st.spinner("Reading the file"):
            to_read_again = decisions.restore(*desk, feed, delivery_id, reason)
        release(desk, to_read_again)
        close_dialog(f"Put back {counted(delivery.passed_rows, 'row')}.")


@dialog("Read again under today's contract")
def read_again(desk: Desk, feed: str, ids: Sequence[str]) -> None:
    wanted = ids, desk.workspace.ledger.known_state(feed).number
    doing = f"Reading {counted(len(ids), 'file')} to see the effect"
    effect = remembered_effect(
        "read again", wanted, lambda: effects.effect_of_reprocessing(*desk, feed, ids), doing
    )
    show_effect(effect)
    if st.button(
        f"Read {counted(len(effect.targets), 'file')} again", type="primary", disabled=not effect.targets
    ):
        release(desk, effect.targets)
        close_dialog()
