"""Takes on a partner from one sample file."""

from collections.abc import Mapping

import streamlit as st

from feedgate.actions import contracts
from feedgate.actions.dispatch.channel import send_in_background
from feedgate.contracts.checking import AMBIGUITIES, is_settled
from feedgate.contracts.evolving import ColumnChoice
from feedgate.contracts.model import Contract
from feedgate.core.column_names import column_key
from feedgate.core.feed_names import read_path
from feedgate.ui import feedback, parts, url
from feedgate.ui.desk import Desk
from feedgate.ui.feeds.deadline import ask_deadline
from feedgate.ui.feeds.editor import edit_columns
from feedgate.ui.feeds.listing import KINDS
from feedgate.ui.schemas.corrections import ask_questions
from feedgate.ui.session import remembered
from feedgate.ui.text import plain


def show_onboarding(desk: Desk) -> None:
    parts.back_button("All feeds")
    parts.title_row("Take on a partner")
    sample = st.file_uploader("A sample of their file. It is read to draft the contract, and is not kept.")
    if sample is None:
        return
    key = f"new {sample.file_id}"
    source, table = read_path(sample.name).feed.split(".")
    with st.grid(4, min_column_width=150):
        source = st.text_input("Partner or system", source, key=f"{key} source")
        table = st.text_input("What they send", table, key=f"{key} table")
        owner = st.text_input("Owner on our side", key=f"{key} owner")
        contact = st.text_input("The partner's e-mail address", key=f"{key} contact")
    feed = f"{column_key(source)}.{column_key(table)}"
    draft, profile = remembered(
        "sample", (key, feed), lambda: contracts.draft_from_sample(*desk, feed, sample.getvalue())
    )
    contract = edit_columns(desk, draft, key)
    questions = [
        p for p in profile.problems if p.code in AMBIGUITIES and not is_settled(p, contract, profile)
    ]
    contract = _with_answers(contract, ask_questions(questions, key))
    left, right = st.columns(2, gap="medium")
    kind = left.radio("Their files are", KINDS, None, format_func=KINDS.__getitem__, key=f"{key} kind")
    with right:
        contract = ask_deadline(desk, contract, key)
    for problem in profile.problems:
        if problem.severity != "notice" and problem.code not in AMBIGUITIES:
            left.warning(plain(problem.message))
    if left.button(f"Create {plain(feed)}", type="primary", disabled=kind is None or desk.is_read_only):
        policy = contract.policy.but(files_are=kind)
        contract = contract.but(status="confirmed", owner=owner, contact=contact, policy=policy)
        contracts.save_contract(*desk, contract, f"Made from the sample {sample.name}")
        send_in_background(desk.workspace)
        feedback.announce("The feed is ready. Send the partner the drop path and the specification.")
        url.open_page("feeds", feed=feed, tab="Partner")
    if kind is None:
        left.caption("First say what their files are.")


def _with_answers(contract: Contract, answers: Mapping[str, ColumnChoice]) -> Contract:
    columns = (
        c.but(date_order=said.date_order, decimal_mark=said.decimal_mark)
        if (said := answers.get(c.name))
        else c
        for c in contract.columns
    )
    return contract.but(columns=tuple(columns))
