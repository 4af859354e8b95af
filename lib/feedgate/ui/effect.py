"""What a decision would do to a feed's files."""

from collections import Counter
from collections.abc import Callable, Sequence

import streamlit as st

from feedgate.actions.effects import Effect, FileEffect
from feedgate.core.words import counted, listed
from feedgate.store.layout import path_of
from feedgate.ui import states
from feedgate.ui.session import remembered
from feedgate.ui.tables import show_table
from feedgate.ui.text import plain

_MOST_EDITS = 8


def show_edits(edits: tuple[str, ...]) -> None:
    shown = len(edits) if len(edits) <= _MOST_EDITS + 2 else _MOST_EDITS  # A fold takes two lines itself.
    st.markdown("\n".join(f"- {plain(edit)}" for edit in edits[:shown]))
    if rest := edits[shown:]:
        st.expander(f"{len(rest):,} more", type="compact").text("\n".join(rest))


def remembered_effect(name: str, question: object, ask: Callable[[], Effect], meanwhile: str) -> Effect:
    """One with a file that could not be read is not kept: the store may answer the next time."""
    effect = remembered(name, question, ask, meanwhile)
    if any(file.verdict is None for file in effect.files):
        del st.session_state[name]
    return effect


def show_effect(effect: Effect) -> None:
    lines = []
    if released := effect.released:
        rows = sum(
            f.delivery.row_count - f.verdict.set_aside
            for f in released
            if f.verdict and f.verdict.outcome == "passed"
        )
        lines.append(
            f"{states.icon('passed')} **{counted(len(released), 'file')} would pass**, with {counted(rows, 'row')}"
        )
    if aside := sum(file.verdict.set_aside for file in effect.files if file.verdict):
        lines.append(f"{states.icon('set_aside')} **{counted(aside, 'row')} would be set aside** by rules")
    if undecided := effect.undecided:
        lines.append(
            f"{states.icon('unchecked')} **{counted(len(undecided), 'file')} "
            "would pass unless a rule fails**: not checked yet"
        )
    for why, count in Counter(map(_why, effect.still_failing)).most_common(4):
        lines.append(f"{states.icon('failed')} **{counted(count, 'file')} would stay failed**: {plain(why)}")
    again = [file for file in effect.read_again if file.passes]
    if again:
        changed = sorted({name for file in again for name in file.changed_columns})
        outcome = f"values change in {plain(listed(changed))}" if changed else "no value changes"
        lines.append(
            f"{states.icon('passed')} **{counted(len(again), 'passed file')} would be read again**: {outcome}"
        )
    for why, count in Counter(_why(f) for f in effect.read_again if not f.passes and f.verdict).most_common(
        4
    ):
        lines.append(
            f"{states.icon('failed')} **{counted(count, 'passed file')} would now fail**, losing its rows: {plain(why)}"
        )
    if unread := [file for file in effect.read_again if not file.verdict]:
        lines.append(
            f"{states.icon('fault')} **{counted(len(unread), 'passed file')} cannot be judged**, and would not change"
        )
    st.markdown("  \n".join(lines) or "No file that has arrived is affected.")
    if undecided and st.button("Run the rules on them", icon=":material/rule:"):
        with st.spinner("Running the rules", show_time=True):
            effect.in_full()  # Its results are remembered.
        st.rerun()
    if effect.files:
        with st.expander("Each file", type="compact"):
            outcomes = [
                "unchecked" if file.awaits_rules else file.verdict.outcome if file.verdict else "skipped"
                for file in effect.files
            ]
            columns: dict[str, Sequence[object]] = {
                "File": [path_of(file.delivery.key) for file in effect.files],
                "Would be": [states.state_cell(outcome) for outcome in outcomes],
            }
            if any(reasons := [file.message for file in effect.files]):
                columns["Why"] = reasons
            show_table(
                columns, "The effect on each file", {"Would be": states.state_column("Would be", 88)}, 8
            )


def _why(file: FileEffect) -> str:
    return states.cause_title(file.verdict.cause) if file.verdict and file.verdict.cause else file.message
