"""The parts of a contract, as forms. Each takes the contract so far and gives it back with its edits."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from feedgate.contracts.model import Column, Contract
from feedgate.contracts.types import MARK_WORDS, ORDER_WORDS, TYPE_WORDS
from feedgate.core.masking import inert
from feedgate.ui.desk import Desk
from feedgate.ui.dispatches.words import DISPATCH_CHOICES
from feedgate.ui.feeds.listing import KINDS
from feedgate.ui.schemas.corrections import split_words
from feedgate.ui.tables import text_column

_DETECT = "Find out from each file"
_ENCODINGS = {
    None: _DETECT,
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "cp1252": "Windows-1252 (Western European)",
    "cp1250": "Windows-1250 (Central European)",
    "cp1251": "Windows-1251 (Cyrillic)",
    "cp932": "Shift JIS (Japanese)",
    "gb18030": "GB18030 (Chinese)",
    "cp949": "Windows-949 (Korean)",
}
_SEPARATORS = {None: _DETECT, ",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar"}
_QUOTES = {None: _DETECT, '"': "Double quote", "'": "Single quote"}
_PASS_OR_FAIL = {"accept": "Passes", "hold": "Fails, until a steward decides"}
_RESENDS = {
    "ask": "Ask: replace or add?",
    "replace": "Replaces the earlier file",
    "add": "Counts beside the earlier file",
}


def edit_columns(desk: Desk, contract: Contract, key: str) -> Contract:
    if not contract.columns:
        st.info("No columns yet. The feed's first good file will draft them.")
        return contract
    config = {
        "Type": st.column_config.SelectboxColumn(options=list(TYPE_WORDS.values()), required=True),
        "Required": st.column_config.CheckboxColumn(
            help="The file must have the column. Its cells may be empty."
        ),
        "Sensitive": st.column_config.CheckboxColumn(help="Masked in the dashboard and in notes."),
        "Description": text_column(170),
        "Also called": _words_column("Other names that pass as this column."),
    }
    return _edit_table(contract, config, f"{key} columns", "The contract's columns")


def _edit_table(contract: Contract, config: Mapping[str, Any], key: str, alt: str) -> Contract:
    """Of each column's cells, those that `config` names."""
    rows = [_row_of(column) for column in contract.columns]
    edited = st.data_editor(
        pd.DataFrame(rows, columns=["Column", *config]),
        column_config={"Column": st.column_config.TextColumn(pinned=True), **config},
        disabled=["Column"],
        hide_index=True,
        height="content" if len(rows) <= 14 else 525,
        placeholder="",
        key=key,
        alt=alt,
    )
    st.caption("Double-click a cell to change it.")
    cells = zip(contract.columns, rows, edited.to_dict("records"), strict=True)
    return contract.but(columns=tuple(_column_of(column, {**was, **now}) for column, was, now in cells))


def _words_column(about: str) -> Any:
    return st.column_config.MultiselectColumn(accept_new_options=True, help=about)


def edit_reading(desk: Desk, contract: Contract, key: str) -> Contract:
    read, unset = contract.read, {None: "Ask when the values leave it open"}
    with st.grid(3):
        read = replace(
            read,
            encoding=_choose("Encoding", _ENCODINGS, read.encoding, key),
            delimiter=_choose("Separator", _SEPARATORS, read.delimiter, key),
            quote=_choose("Quote", _QUOTES, read.quote, key),
            date_order=_choose("Date order", {**unset, **ORDER_WORDS}, read.date_order, key),
            decimal_mark=_choose("Decimal mark", {**unset, **MARK_WORDS}, read.decimal_mark, key),
            header_line=st.number_input(
                "The table starts on line",
                1,
                value=read.header_line,
                placeholder=_DETECT,
                key=f"{key} header line",
            ),
        )
    shown = ", ".join(read.null_words)
    words = st.text_input(
        "Words that mean no value, in any column", shown, key=f"{key} nulls", placeholder="NA, NULL"
    )
    has_header = st.toggle("The first row names the columns", read.has_header, key=f"{key} has header")
    null_words = read.null_words if words == shown else split_words(words)
    contract = contract.but(read=replace(read, has_header=has_header, null_words=null_words))
    if not contract.columns:
        return contract
    st.subheader("For one column only", anchor=False)
    config = {
        "No value": _words_column("Words that mean no value here, such as n/a."),
        "Date order": st.column_config.SelectboxColumn(options=list(ORDER_WORDS.values())),
        "Decimal mark": st.column_config.SelectboxColumn(options=list(MARK_WORDS.values())),
    }
    return _edit_table(contract, config, f"{key} column reading", "How each column is read")


def edit_policy(desk: Desk, contract: Contract, key: str) -> Contract:
    policy = contract.policy
    with st.grid(3, min_column_width=260):
        policy = policy.but(
            on_new_column=_choose("A file with a new column", _PASS_OR_FAIL, policy.on_new_column, key),
            on_wider_type=_choose(
                "A file with a wider type, such as 4.6 for 4", _PASS_OR_FAIL, policy.on_wider_type, key
            ),
            on_empty_file=_choose("A file without rows", _PASS_OR_FAIL, policy.on_empty_file, key),
            on_resend=_choose("Other content for a date that has passed", _RESENDS, policy.on_resend, key),
            files_are=_choose("The files are", KINDS, policy.files_are, key),
            dispatch=_choose("Ask GitHub for a mapping", DISPATCH_CHOICES, policy.dispatch, key),
        )
    if policy.files_are == "snapshots":
        st.caption(
            "A snapshot with under half the rows of the last one fails, until a steward lets it through."
        )
    wait = st.toggle("Later files wait behind a failed one", policy.wait_behind_failed, key=f"{key} wait")
    paused = st.toggle("Paused: new files stay in incoming/", policy.paused, key=f"{key} paused")
    label = "A second person must approve a breaking change, a change to the rules, or unmasking a column"
    second = st.toggle(label, policy.second_approval, key=f"{key} second approval")
    return contract.but(policy=policy.but(wait_behind_failed=wait, paused=paused, second_approval=second))


def _choose(label: str, words: Mapping[Any, str], current: Any, key: str) -> Any:
    options = list(
        dict.fromkeys([*words, current])
    )  # An imported contract can have a value that the form lacks.
    return st.selectbox(
        label,
        options,
        options.index(current),
        format_func=lambda o: words.get(o, str(o)),
        key=f"{key} {label}",
    )


def _row_of(column: Column) -> dict[Any, Any]:
    return {
        "Column": inert(column.name),
        "Type": TYPE_WORDS[column.type],
        "Required": column.required,
        "Sensitive": column.sensitive,
        "Description": column.description,
        "Also called": list(column.aliases),
        "No value": list(column.null_words),
        "Date order": column.date_order and ORDER_WORDS[column.date_order],
        "Decimal mark": column.decimal_mark and MARK_WORDS[column.decimal_mark],
    }


def _column_of(column: Column, row: Mapping[Any, Any]) -> Column:
    def meant(words: Mapping[Any, str], heading: str) -> Any:
        return next((value for value, word in words.items() if word == row[heading]), None)

    def items(heading: str) -> tuple[str, ...]:
        return tuple(row[heading]) if pd.api.types.is_list_like(row[heading]) else ()

    return column.but(
        type=meant(TYPE_WORDS, "Type") or column.type,
        required=bool(row["Required"]),
        sensitive=bool(row["Sensitive"]),
        description=row["Description"] if isinstance(row["Description"], str) else "",
        aliases=items("Also called"),
        null_words=items("No value"),
        date_order=meant(ORDER_WORDS, "Date order"),
        decimal_mark=meant(MARK_WORDS, "Decimal mark"),
    )
