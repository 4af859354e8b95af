"""Events that a handler has not taken."""

from collections.abc import Sequence

import streamlit as st

from feedgate.actions.runs import handlers
from feedgate.actions.runs.handlers import Handover
from feedgate.core.words import counted
from feedgate.ui import feedback
from feedgate.ui.card import card, lead_button
from feedgate.ui.desk import Desk
from feedgate.ui.tables import show_table


@feedback.callback
def _replay(desk: Desk, ids: Sequence[str]) -> None:
    for message_id in ids:
        handlers.replay(*desk, message_id)
    feedback.announce(f"{counted(len(ids), 'event')} will be handed over again within a minute.")


@feedback.dialog("Give up", "small")
def _give_up_dialog(desk: Desk, handler: str, ids: Sequence[str]) -> None:
    st.text(f"The handler {handler} will never get {counted(len(ids), 'event')}.")
    if st.button("Give up", type="primary", key="confirm give up"):
        for message_id in ids:
            handlers.give_up(*desk, message_id)
        feedback.close_dialog()


def show_failing_handovers(desk: Desk, failing: Sequence[Handover]) -> None:
    for name in dict.fromkeys(each.handler for each in failing):
        own = [each for each in failing if each.handler == name]
        ids = [each.envelope.message.id for each in own]
        stuck = sum(each.envelope.state == "stuck" for each in own)
        outlook = f"{stuck:,} no longer tried" if stuck else "still being tried"
        facts = f"{counted(len(own), 'event')} not handed over · {outlook}"
        with card("fault", f"The handler {name} is failing", facts, own[-1].envelope.error):
            barred = desk.is_read_only
            lead_button("Replay", f"replay {name}", on_click=_replay, args=(ids,), disabled=barred)
            st.button(
                "Give up", f"give up {name}", on_click=_give_up_dialog, args=(name, ids), disabled=barred
            )
            with st.popover("Events"):
                columns = {
                    "DAG": [each.event.name for each in own],
                    "Run": [each.event.run_id for each in own],
                    "Ended": [desk.when(each.event.ended_at) for each in own],
                    "Tries": [each.envelope.tries for each in own],
                }
                show_table(columns, f"The events that {name} has not taken", width=640)
