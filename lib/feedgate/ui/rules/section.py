"""The Rules tab of a feed."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from feedgate.actions import rules
from feedgate.actions.secrecy import as_shown
from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import Rule
from feedgate.contracts.rules.suggesting import FEWEST_FILES, FEWEST_ROWS
from feedgate.contracts.rules.words import ACTION_WORDS, demand, tolerance_words
from feedgate.ui import feedback, parts
from feedgate.ui.desk import Desk
from feedgate.ui.rules.chart import show_results_over_time
from feedgate.ui.rules.form import rule_dialog
from feedgate.ui.rules.wording import reading_dialog
from feedgate.ui.tables import show_records, text_column
from feedgate.ui.text import plain

TAB = "Rules"
_SUGGESTIONS_A_PAGE = 6


def edit_rules(desk: Desk, contract: Contract, key: str) -> Contract:
    contract = contract.but(rules=st.session_state.get(f"{key} rules", contract.rules))
    if not contract.columns:
        st.info("Rules need columns. The feed's first good file will draft them.")
    elif st.query_params.get("tab") == TAB:
        with feedback.explained():  # A fault in drawing must not drop the edits.
            _show(desk, contract, f"{key} rules")
    return contract


def _show(desk: Desk, contract: Contract, key: str) -> None:
    def keep(edited: Sequence[Rule]) -> None:
        st.session_state[key] = tuple(edited)

    open_rule = partial(rule_dialog, contract, keep=keep)

    def open_named(name: str) -> None:
        if desk.is_read_only:
            reading_dialog(contract, name)
        else:
            open_rule(next(rule for rule in contract.rules if rule.name == name))

    if shown := as_shown(*desk, contract).rules:
        names = [rule.name for rule in shown]
        columns = {
            "Rule": names,
            "Asks that": [demand(rule, contract.column_names) for rule in shown],
            "When it fails": [ACTION_WORDS[rule.action] for rule in shown],
            "Tolerance": list(map(tolerance_words, shown)),
        }
        config = dict(zip(columns, map(text_column, (140, 295, 108, 70)), strict=True))
        show_records("rules", names, columns, "The feed's rules", open_named, config)
    else:
        st.info("No rules yet, so every well-formed file passes. Add one, or start from a suggestion.")
    st.button(
        "Add a rule", icon=":material/add:", on_click=open_rule, args=(None,), disabled=desk.is_read_only
    )
    show_results_over_time(desk, contract.feed)
    _show_suggestions(desk, contract, open_rule)


def _show_suggestions(desk: Desk, contract: Contract, open_rule: Callable[[Rule], None]) -> None:
    st.subheader("Suggested", anchor=False, help="Rules that the feed's recent files have kept.")
    if not (suggestions := rules.suggestions(*desk, contract)):
        st.caption(f"Nothing to suggest. It takes {FEWEST_FILES} passed files and {FEWEST_ROWS} rows.")
        return
    with parts.paged(suggestions, _SUGGESTIONS_A_PAGE, "suggestions") as shown:
        space = st.grid(3, min_column_width=260)
    for each in shown:
        card = space.container(
            border=True, horizontal=True, vertical_alignment="center", wrap=False, height="stretch"
        )
        asked = plain(demand(each.rule, contract.column_names, 6))
        card.container().markdown(f"{asked}  \n:small[:gray[{plain(each.why)}]]")
        card.button(
            "Try",
            key=f"try {each.rule.name}",
            on_click=open_rule,
            args=(each.rule,),
            disabled=desk.is_read_only,
        )
