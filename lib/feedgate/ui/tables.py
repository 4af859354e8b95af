"""Tables whose rows can be opened and chosen. Streamlit reports positions; these give ids."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from feedgate.core.masking import inert
from feedgate.ledger.identity import digest

_ROW_HEIGHT = 32


def show_table(
    columns: Mapping[str, Any],
    alt: str,
    config: Mapping[str, Any] | None = None,
    most_rows: int = 12,
    **options: Any,
) -> None:
    frame = pd.DataFrame({inert(name): _as_text(values) for name, values in columns.items()})
    height = (min(len(frame), most_rows) + 1) * _ROW_HEIGHT + 3
    st.dataframe(
        frame,
        column_config=config,
        hide_index=True,
        height=height if len(frame) > most_rows else "content",
        row_height=_ROW_HEIGHT,
        placeholder="",
        lazy=False,
        alt=alt,
        **options,
    )


def show_records(
    name: str,
    ids: Sequence[str],
    columns: Mapping[str, Any],
    alt: str,
    on_open: Callable[[str], None],
    config: Mapping[str, Any] | None = None,
    most_rows: int = 12,
    choosable: bool = False,
) -> list[str]:
    """Gives the ids of the chosen rows. A choice follows its row when others come and go."""
    # A new key for new rows, so that a position from the browser is only ever read against the rows it saw.
    key, kept = f"{name} {digest(' '.join(ids))}", f"{name} chosen"
    chosen = set(st.session_state.get(kept, ())) if choosable else set()

    def open_row() -> None:
        on_open(ids[st.session_state[f"{key} open"].row])

    def choose() -> None:
        st.session_state[kept] = [ids[position] for position in st.session_state[key].selection.rows]

    opener = st.column_config.ButtonColumn(
        "", key=f"{key} open", on_click=open_row, type="tertiary", width=64, pinned=True
    )
    positions = [position for position, record_id in enumerate(ids) if record_id in chosen]
    choosing = (
        {"on_select": choose, "selection_default": {"selection": {"rows": positions}}} if choosable else {}
    )
    shown = {"open": [":material/arrow_forward: Open"] * len(ids), **columns}
    show_table(shown, alt, {"open": opener, **(config or {})}, most_rows, key=key, **choosing)
    return [ids[position] for position in positions]


def time_column(heading: str, zone: object) -> Any:
    return st.column_config.DatetimeColumn(f"{heading} ({zone})", format="D MMM YYYY, HH:mm", width=122)


def text_column(width: int) -> Any:
    """A window 1,024 wide gives a table 680 in all. In a wider one, each column that is not pinned grows."""
    return st.column_config.TextColumn(width=width)


def on_request(column: Any) -> Any:
    """Left out, until someone ticks it in the table's own menu of columns."""
    return {**column, "hidden": True}


def _as_text(values: Sequence[Any]) -> list[Any]:
    return [inert(value) if isinstance(value, str) else value for value in values]
