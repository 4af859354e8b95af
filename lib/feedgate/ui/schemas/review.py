"""One schema decision: the change, its effect, and the button."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from feedgate.actions import accepting, effects
from feedgate.actions.accepting import Proposal
from feedgate.actions.overview import Group
from feedgate.contracts.history import describe_edit, rules_on_changed_columns
from feedgate.core.errors import InvalidRequestError
from feedgate.core.words import counted, listed
from feedgate.store.layout import path_of
from feedgate.ui import decision_dialogs, feedback, parts, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.effect import remembered_effect, show_effect
from feedgate.ui.following import release
from feedgate.ui.loads.mentions import show_loads_using
from feedgate.ui.schemas import corrections
from feedgate.ui.schemas.viewer import show_diff
from feedgate.ui.text import plain


def show_review(desk: Desk, groups: Sequence[Group]) -> None:
    group = _choose_group(groups)
    propose = partial(accepting.propose, *desk, group.feed, group.ids[0])
    suggested = propose()
    change, decision = parts.main_and_side(290)
    with change:
        st.header(plain(states.cause_title(group.cause)), anchor=False)
        others = f" and {counted(len(group.ids) - 1, 'later file')}" * (len(group.ids) > 1)
        url.link("files", plain(path_of(group.keys[0]) + others), ":material/description:", file=group.ids[0])
        answers = corrections.ask_questions(suggested.unanswered, suggested.delivery.id)
        diff = st.container()
        with st.expander("Correct the suggestion", icon=":material/tune:"):
            renames = corrections.ask_pairs(suggested)
            try:
                choices = corrections.ask_columns(propose(renames, answers), answers)
                proposal = propose(renames, choices)
            except InvalidRequestError as error:
                feedback.show_error(error)
                return
        with diff:
            contract = proposal.state.contract
            before = f"contract version {contract.version}" if contract.columns else "no contract yet"
            show_diff(
                contract, proposal.before, proposal.after, proposal.pairs, (before, path_of(group.keys[0]))
            )
    with decision, st.container(border=True, gap="xsmall"):
        _show_decision(desk, group, proposal)


def _choose_group(groups: Sequence[Group]) -> Group:
    wanted = st.query_params.get("file")
    in_order = sorted(groups, key=lambda group: (group.waits_on_partner, group.oldest))
    chosen = next((group for group in in_order if wanted in group.ids), in_order[0])
    if len(groups) == 1:
        return chosen
    labels = {
        g.ids[0]: f"{states.cause_title(g.cause)} ({counted(len(g.ids), 'file')}, from {g.oldest})"
        for g in in_order
    }
    label = f"{len(groups)} changes wait for a decision. Start with the oldest: it may settle later ones."
    st.selectbox(
        label, list(labels), format_func=labels.__getitem__, **url.bound("file", labels, chosen.ids[0])
    )
    return chosen


def _show_decision(desk: Desk, group: Group, proposal: Proposal) -> None:
    current, key = proposal.state.contract, f"reason {proposal.delivery.id}"
    st.subheader("If you accept", anchor=False)
    if proposal.unanswered:
        st.info("Answer the question on the left to see the effect.")
        count = 0
    else:
        edits = describe_edit(current, proposal.contract) if proposal.contract != current else ()
        effect = _effect(desk, proposal)
        show_effect(effect)
        count = 0 if effect.undecided else len(effect.released)
        if edits:
            st.markdown(
                f"**Version {current.version + 1} of the contract**  \n:gray[{plain(listed(edits, 6))}]"
            )
        else:
            st.caption("The contract already covers this change. The files only need reprocessing.")
        if using := rules_on_changed_columns(current, proposal.contract):
            st.markdown(f"**Rules that use the changed columns**  \n:gray[{plain(listed(using, 6))}]")
        show_loads_using(desk, current, proposal.contract)
        if proposal.renames:
            st.caption(
                "Clean files keep their column names, so nothing that reads them breaks. Both names will pass."
            )
    st.text_input("Why? (optional)", key=key, placeholder="The partner announced it")
    st.button(
        f"Accept and release {counted(count, 'file')}" if count else "Accept",
        type="primary",
        width="stretch",
        on_click=_accept,
        args=(proposal, key),
        disabled=desk.is_read_only or bool(proposal.unanswered),
    )
    with st.container(horizontal=True, gap="xsmall"):
        for label, opener in (
            ("Write to partner", decision_dialogs.reject),
            ("Dismiss", decision_dialogs.dismiss),
        ):
            st.button(
                label,
                width="content" if label == "Dismiss" else "stretch",
                on_click=opener,
                args=(group.feed, group.ids),
                disabled=desk.is_read_only,
            )


def _effect(desk: Desk, proposal: Proposal) -> effects.Effect:
    ask = partial(effects.effect_of_contract, *desk, proposal.contract, proposal.delivery.id)
    if proposal.contract.rules:  # They can look at other feeds, and remember their own results.
        return ask()
    question = (proposal.state.number, proposal.contract, proposal.delivery.id)
    return remembered_effect("effect of accepting", question, ask, "Trying it on the files")


@feedback.callback
def _accept(desk: Desk, proposal: Proposal, reason_key: str) -> None:
    saved = accepting.accept(*desk, proposal, st.session_state[reason_key])
    feedback.announce(saved.summary)
    url.go(feed=saved.contract.feed, view="versions", file=None)
    release(desk, saved.to_reprocess)
