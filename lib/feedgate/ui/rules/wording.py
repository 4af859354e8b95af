"""Rules to read, for those who do not edit them: viewers, and whoever approves a change."""

import streamlit as st

from feedgate.actions.secrecy import as_shown
from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import Rule
from feedgate.contracts.rules.words import in_full
from feedgate.ui import feedback
from feedgate.ui.desk import Desk
from feedgate.ui.text import plain


@feedback.dialog("Rule")
def reading_dialog(desk: Desk, contract: Contract, name: str) -> None:
    for rule in as_shown(*desk, contract).rules:
        if rule.name == name:
            _show(contract, rule)


def show_rule_changes(desk: Desk, old: Contract, new: Contract) -> None:
    if set(old.rules) == set(new.rules):
        return
    sides = (("Rules as they are", old, new), ("As they would be", new, old))
    for column, (heading, contract, other) in zip(st.columns(2, border=True), sides, strict=True):
        with column:
            st.caption(heading)
            differing = contract.but(rules=tuple(rule for rule in contract.rules if rule not in other.rules))
            for rule in as_shown(*desk, differing).rules:
                _show(contract, rule)
            if not differing.rules:
                st.markdown(":gray[No such rule]")


def _show(contract: Contract, rule: Rule) -> None:
    st.markdown(f"**{plain(rule.name)}**  \n{plain(in_full(rule, contract.column_names))}")
    if rule.sql:
        st.code(rule.sql, language="sql", wrap_lines=True)
