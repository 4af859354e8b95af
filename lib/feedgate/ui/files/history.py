"""Everything that happened to a file, as one trail."""

from collections.abc import Iterator

import streamlit as st
from pydantic_core import to_json

from feedgate.actions.audit import DECISION_WORDS
from feedgate.actions.dispatch.owing import schema_version
from feedgate.actions.dispatch.queries import dispatches_of_file
from feedgate.actions.secrecy import note_of
from feedgate.core.actor import SYSTEM
from feedgate.core.words import counted
from feedgate.ledger.file_rows import FileRow
from feedgate.ledger.records import Author, Delivery
from feedgate.ledger.state import FeedState
from feedgate.store.layout import clean_key
from feedgate.ui import states, url
from feedgate.ui.desk import Desk
from feedgate.ui.dispatches.trail import steps_of
from feedgate.ui.loads.mentions import where_rows_went
from feedgate.ui.runs.words import link_to_judging_run
from feedgate.ui.steps import Step, show_steps


def show_history(desk: Desk, row: FileRow, state: FeedState, delivery: Delivery | None) -> None:
    trail, facts = st.columns([3, 2], gap="large")
    with trail:
        show_steps(desk, _steps(desk, row, state, delivery))
    with facts, st.container(border=True, gap="xsmall"):
        known = {
            "The file lies at": desk.workspace.store.url(row.key),
            "Its clean rows lie at": delivery
            and delivery.is_live
            and desk.workspace.store.url(clean_key(row.feed, row.id)),
            "Its id": row.id,
            "Its fingerprint (SHA-256)": delivery and delivery.sha256,
        }
        for label, value in known.items():
            if value:
                with st.container(gap=None):
                    st.markdown(f":small[:gray[{label}]]")
                    st.text(value)
        if delivery and delivery.is_live:
            url.link(
                "dispatches", "Dispatch by hand", ":material/send:", view="send", feed=row.feed, file=row.id
            )
        if delivery and (raw := st.expander("The record as JSON", type="compact", on_change="rerun")).open:
            raw.json(to_json(delivery).decode(), expanded=2)


def _steps(desk: Desk, row: FileRow, state: FeedState, delivery: Delivery | None) -> Iterator[Step]:
    origin = delivery.arrival.origin if delivery else row.key
    yield Step(desk.local(row.arrived_at), ":gray[:material/move_to_inbox:]", "Arrived", f"as {origin}")
    for decision in state.decisions:
        if row.id in decision.ids:
            title = ": ".join(filter(None, (DECISION_WORDS[decision.kind], decision.reason)))
            note = note_of(state, decision) if decision.kind == "rejected" else ""
            yield Step(decision.by.at, ":blue[:material/person:]", title, _by(decision.by), note)
    if fault := state.faults.get(row.id):
        yield Step(
            fault.at,
            states.icon("fault"),
            f"Could not be judged, {counted(fault.count, 'time')}",
            fault.message,
        )
    if delivery is None:
        return
    under = delivery.last.contract_version or 0
    approved = schema_version(state, under)
    yield from (Step(*step) for step in where_rows_went(desk, state, delivery))
    for version in state.versions:
        number = version.contract.version
        if version.delivery_id == row.id or (
            (number == under or version is approved) and not version.automatic
        ):
            title = f"Contract version {number}: {version.reason or 'edited'}"
            yield Step(version.by.at, ":blue[:material/contract:]", title, _by(version.by))
    for number, attempt in enumerate(delivery.attempts, 1):
        outcome = states.LOOKS[attempt.outcome].label.lower()
        title = f"Attempt {number}: {outcome}" + (
            f". {states.cause_title(attempt.cause)}" if attempt.cause else ""
        )
        contract = f"under contract version {attempt.contract_version}" if attempt.contract_version else ""
        yield Step(
            attempt.by.at,
            states.icon(attempt.outcome),
            title,
            " · ".join(filter(None, (contract, _by(attempt.by)))),
            link=link_to_judging_run(desk, attempt.by.run),
        )
    for dispatch in reversed(dispatches_of_file(*desk, state, delivery)):
        yield from steps_of(desk, dispatch, linked=True)
    if delivery.standing in ("corrected", "replaced") and delivery.standing_since:
        title = f"{states.LOOKS[delivery.standing].label} by {state.delivery(delivery.successor or '').key}"
        yield Step(delivery.standing_since, states.icon(delivery.standing), title)


def _by(author: Author) -> str:
    who = "by Feedgate" if author.actor == SYSTEM.name else f"by {author.actor}"
    return who + (f" · run {author.run}" if author.run else "")
