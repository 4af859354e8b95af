"""A change that waits for a second person."""

import streamlit as st

from feedgate.actions import contracts, effects
from feedgate.contracts.history import describe_edit
from feedgate.core.words import listed
from feedgate.ledger.state import FeedState
from feedgate.ui import feedback
from feedgate.ui.card import card, lead_button
from feedgate.ui.desk import Desk
from feedgate.ui.effect import show_edits, show_effect
from feedgate.ui.following import release
from feedgate.ui.rules.wording import show_rule_changes
from feedgate.ui.text import plain


def show_card(desk: Desk, state: FeedState) -> None:
    assert state.proposal is not None
    by, edits = state.proposal.by, describe_edit(state.contract, contracts.as_approved(state))
    facts = f"{state.feed} · proposed by {by.actor} {desk.age(by.at)} ago"
    with card("draft", "A change needs a second person", facts, listed(edits)):
        key = f"approve {state.feed}"
        lead_button("Review", key=key, on_click=_review, args=(state,), disabled=desk.is_read_only)


@feedback.dialog("Approve a change")
def _review(desk: Desk, state: FeedState) -> None:
    assert state.proposal is not None
    proposed, author = contracts.as_approved(state), state.proposal.by.actor
    st.markdown(plain(f"{author} proposes this for {state.feed}: {state.proposal.reason}"))
    show_edits(describe_edit(state.contract, proposed))
    show_rule_changes(desk, state.contract, proposed)
    show_effect(effects.effect_of_contract(*desk, proposed, state.proposal.delivery_id))
    reason = st.text_input("If you decline, why?")
    is_own = author == desk.actor.name
    with st.container(horizontal=True):
        if st.button("Approve", type="primary", disabled=is_own):
            saved = contracts.approve(*desk, state)
            release(desk, saved.to_reprocess)
            feedback.close_dialog(saved.summary)
        if st.button("Take it back" if is_own else "Decline"):
            contracts.decline(*desk, state.feed, reason)
            feedback.close_dialog("The contract stays as it is.")
    if is_own:
        st.caption("You proposed this, so someone else must approve it.")
