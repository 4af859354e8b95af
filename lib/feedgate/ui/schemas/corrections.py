"""The steward's own say in a schema decision."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import streamlit as st

from feedgate.actions.accepting import Proposal, choice_for
from feedgate.contracts.evolving import ColumnChoice
from feedgate.contracts.types import MARK_WORDS, ORDER_WORDS, TYPE_WORDS
from feedgate.core.problems import Problem
from feedgate.ui.text import plain

_MOST_AT_ONCE = 12
_EXAMPLES = {
    "dmy": "Day first: 03/04/2026 is 3 April",
    "mdy": "Month first: 03/04/2026 is 4 March",
    "ymd": "Year first: 03/04/05 is 5 April 2003",
    ".": "Decimal point: 1,234 is over a thousand",
    ",": "Decimal comma: 1,234 is just over one",
}


def ask_questions(questions: Iterable[Problem], key: str) -> dict[str, ColumnChoice]:
    """What the values leave open. The answers are by the file's column names."""
    answers = {}
    for question in questions:
        name = question.column or ""
        answer = st.radio(
            f"How is **{plain(name)}** written? The feed will remember.",
            question.choices,
            index=None,
            format_func=_EXAMPLES.__getitem__,
            key=f"answer {key} {name}",
            horizontal=True,
        )
        if answer:
            answers[name] = choice_for(question, answer)
    return answers


def ask_pairs(proposal: Proposal) -> dict[str, str]:
    """For each column that the file lacks: the new one that it has become, if any."""
    renames = proposal.renames
    lacking = [pair.old.name for pair in proposal.pairs if pair.old and (pair.suggestion or not pair.new)]
    new = [pair.new.name for pair in proposal.pairs if pair.new and (pair.suggestion or not pair.old)]
    if not (lacking and new):
        return renames
    key = f"pair {proposal.delivery.id}"
    chosen = _narrowed(lacking, "Columns to pair", key)
    with st.grid(3):
        for name in chosen:
            choice = st.selectbox(
                f"**{plain(name)}** is now",
                [None, *new],
                index=new.index(renames[name]) + 1 if name in renames else 0,
                format_func=lambda option: option or "Gone: make it optional",
                key=f"{key} {name}",
            )
            renames.pop(name, None)
            renames |= {name: choice} if choice else {}
    return renames


def ask_columns(proposal: Proposal, answers: dict[str, ColumnChoice]) -> dict[str, ColumnChoice]:
    """A choice is made only where the steward moves off what is proposed."""
    asked = {problem.column for problem in proposal.delivery.problems if problem.severity == "error"}
    names = [
        pair.new.name for pair in proposal.pairs if pair.new and (pair.changes or pair.new.name in asked)
    ]
    choices = dict(answers)
    for name in _narrowed(names, "Columns to set", f"set {proposal.delivery.id}"):
        proposed, key = proposal.contract.match([name])[0], f"{proposal.delivery.id} {name}"
        with st.container(horizontal=True, vertical_alignment="bottom"):
            kind = _ask(f"Type of **{plain(name)}**", TYPE_WORDS, f"type {key}")
            words = st.text_input("Words that mean no value", key=f"nulls {key}", placeholder="n/a, unknown")
            choice = choices.get(name, ColumnChoice())
            if (kind or proposed.type) in ("date", "timestamp"):
                choice = replace(
                    choice, date_order=_ask("Date order", ORDER_WORDS, f"order {key}") or choice.date_order
                )
            elif (kind or proposed.type) in ("decimal", "float"):
                choice = replace(
                    choice,
                    decimal_mark=_ask("Decimal mark", MARK_WORDS, f"mark {key}") or choice.decimal_mark,
                )
            optional = st.checkbox("Optional", not proposed.required, key=f"optional {key}")
        choices[name] = replace(choice, type=kind, required=not optional, null_words=split_words(words))
    return choices


def split_words(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word.strip() for word in text.split(",") if word.strip()))


def _ask(label: str, words: dict[Any, str], key: str) -> Any:
    options = [option for option in words if option != "unknown"]
    return st.selectbox(
        label, options, None, format_func=words.__getitem__, key=key, placeholder="As suggested"
    )


def _narrowed(names: list[str], label: str, key: str) -> list[str]:
    return names if len(names) <= _MOST_AT_ONCE else st.multiselect(label, names, key=f"which {key}")
