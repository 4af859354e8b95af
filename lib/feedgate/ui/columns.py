"""A column's figures, in words and as a small chart."""

from collections.abc import Sequence

import streamlit as st

from feedgate.contracts.diff import type_words
from feedgate.reading.profile import ColumnProfile
from feedgate.ui.tables import on_request, show_table, text_column

_LONGEST_VALUE = 28
_SAID_BY_TYPE = ("text", "numeric", "temporal")


def distribution(column: ColumnProfile) -> list[int]:
    """The histogram or, for other values, how often the commonest occur."""
    return [item.count for item in column.histogram] or [count for _, count in column.top_values]


def distinct(column: ColumnProfile) -> str:
    return f"{column.unique_count:,}" if column.unique_exact else f"about {column.unique_count:,}"


def values_in_words(column: ColumnProfile) -> str:
    if column.histogram and column.min is not None:
        return column.min if column.min == column.max else f"{column.min} to {column.max}"
    if column.top_values:
        return ", ".join(_short(value) for value, _ in column.top_values[:4]) + ", …" * (
            column.unique_count > 4
        )
    if column.shapes:
        return f"{'Masked, shaped' if column.sensitive else 'Shaped'} like {column.shapes[0][0]}"
    return ""


def show_column_table(columns: Sequence[ColumnProfile], rows: int, brief: bool = False) -> None:
    """A `brief` one is for half the page."""
    table = {
        "Column": [column.name for column in columns],
        "Type": list(map(_kind, columns)),
        "Empty": [column.null_count / rows if rows else None for column in columns],
        "Distinct": [distinct(column) for column in columns],
        "Values": [values_in_words(column) for column in columns],
        "Distribution": [distribution(column) for column in columns],
    }
    figures = {
        "Empty": st.column_config.NumberColumn(format="percent", width=56),
        "Distinct": st.column_config.TextColumn(alignment="right", width=80),
        "Distribution": st.column_config.BarChartColumn(y_min=0, width=84),
    }
    config = {name: on_request(column) if brief else column for name, column in figures.items()}
    config["Values"] = text_column(90 if brief else 190)
    show_table(table, "Each column's type and figures", config, 12 if brief else 15)


def _kind(column: ColumnProfile) -> str:
    meaning = "" if column.semantic_type in _SAID_BY_TYPE else column.semantic_type.replace("_", " ")
    return ", ".join(filter(None, (type_words(column), meaning, "sensitive" * column.sensitive)))


def _short(value: str) -> str:
    return value if len(value) <= _LONGEST_VALUE else value[: _LONGEST_VALUE - 1] + "…"
