"""Two schemas side by side."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from feedgate.actions.comparing import masked_pairs
from feedgate.contracts.diff import Pair, Side, changes_in, type_words
from feedgate.contracts.model import Contract
from feedgate.core.words import counted
from feedgate.reading.profile import ColumnProfile
from feedgate.ui import parts, states
from feedgate.ui.columns import distinct, distribution, show_column_table, values_in_words
from feedgate.ui.text import plain

_CHANGES_A_PAGE = 10


def show_diff(contract: Contract, old: Side, new: Side, pairs: list[Pair], headings: tuple[str, str]) -> None:
    """`contract` says which columns to mask."""
    pairs = masked_pairs(contract, old, new, pairs)
    changed = sorted((pair for pair in pairs if pair.changes), key=lambda pair: not _breaks(pair))
    same = [pair.new for pair in pairs if pair.new and not pair.changes]
    if changed:
        kinds = Counter(change.kind for change in changes_in(changed))
        breaking = sum(map(_breaks, changed))
        tally = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
        st.markdown(f"**{tally}** · {f'{breaking:,} breaking' if breaking else 'all compatible'}")
        _show_changes(changed, old.row_count, new.row_count, headings)
    else:
        st.success("The columns and their types are the same.", icon=":material/check_circle:")
    if same:
        with st.expander(f"{counted(len(same), 'unchanged column')}"):
            show_column_table(same, new.row_count, brief=True)


def _breaks(pair: Pair) -> bool:
    return any(change.breaking for change in pair.changes)


def _show_changes(pairs: Sequence[Pair], old_rows: int, new_rows: int, headings: tuple[str, str]) -> None:
    if len(pairs) > _CHANGES_A_PAGE:
        word = st.text_input(
            "Find a column", placeholder="Find a column", label_visibility="collapsed", live=True
        )
        pairs = [p for p in pairs if any(c and word.casefold() in c.name.casefold() for c in (p.old, p.new))]
    with parts.paged(pairs, _CHANGES_A_PAGE, "changes") as shown:
        for pair in shown:
            with st.container(border=True, gap="xsmall"):
                st.markdown("  \n".join(_verdicts(pair)))
                left, right = st.columns(2, divider=True)
                with left:
                    _show_side(f"Before: {headings[0]}", pair.old, old_rows, states.HEX["gray"])
                with right:
                    _show_side(f"After: {headings[1]}", pair.new, new_rows, states.HEX["blue"])


def _verdicts(pair: Pair) -> list[str]:
    verdicts = []
    for change in pair.changes:
        badge = states.badge("breaking" if change.breaking else "compatible")
        verdicts.append(f"**{change.kind.capitalize()}** &nbsp;{badge}&ensp;{plain(change.reason)}")
    if guess := pair.suggestion:
        sure = f"{guess.confidence:.0%} sure: " if guess.confidence < 1 else ""
        verdicts.append(f":small[:gray[{sure}{plain('; '.join(guess.evidence))}]]")
    if pair.new and (misfit := pair.new.misfit) and misfit.values:
        examples = ", ".join(
            f"{value} (line {line})" for line, value in zip(misfit.lines[:3], misfit.values, strict=False)
        )
        verdicts.append(f":small[{counted(misfit.count, 'value')} of another kind: {plain(examples)}]")
    return verdicts


def _show_side(heading: str, column: ColumnProfile | None, rows: int, colour: str) -> None:
    lines = [f":small[:gray[{plain(heading)}]]"]
    if column is None:
        st.markdown(f"{lines[0]}  \nNot there")
        return
    lines.append(f"**{plain(column.name)}** &nbsp;:gray[{type_words(column)}]")
    if rows and (column.unique_count or column.null_count):
        lines.append(f":small[{column.null_count / rows:.0%} empty · {distinct(column)} distinct]")
    if values := values_in_words(column):
        lines.append(f":small[{plain(values)}]")
    with st.container(gap="xxsmall"):
        st.markdown("  \n".join(lines))
        if counts := distribution(column):
            st.image(_bars(counts, colour), width=160, alt="How its values are distributed")


def _bars(counts: Sequence[int], colour: str) -> str:
    """A picture, since twenty Plotly charts on one page take seconds to draw."""
    step, tallest = 160 / max(len(counts), 10), max(*counts, 1)
    bars = "".join(
        f'<rect x="{i * step:.1f}" y="{28 - height:.1f}" width="{step - 1.5:.1f}" height="{height:.1f}" rx="1"/>'
        for i, height in enumerate(max(0.5, 28 * count / tallest) for count in counts)
    )
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-2 -3 164 36" fill="{colour}">{bars}</svg>'
