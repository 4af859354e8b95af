"""A file's problems, columns and first rows."""

from collections import Counter
from functools import partial

import streamlit as st

from feedgate.actions import contents
from feedgate.actions.contents import Findings, Preview
from feedgate.core.errors import FeedgateError
from feedgate.core.problems import Problem
from feedgate.core.words import counted, readable_size
from feedgate.ledger.file_rows import FileRow
from feedgate.reading.profile import Profile
from feedgate.ui import states
from feedgate.ui.columns import show_column_table
from feedgate.ui.desk import Desk
from feedgate.ui.session import remembered
from feedgate.ui.tables import show_table
from feedgate.ui.text import plain, verbatim

_MOST_PROBLEMS = 25
_LINES_SHOWN = 5
_FETCHED_UNASKED = 20 * 1000**2
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


def show_problems(desk: Desk, row: FileRow, findings: Findings, revealed: bool) -> None:
    profile = findings.profile
    _say_if_partial(profile)
    problems = sorted(
        profile.problems, key=lambda problem: ("error", "warning", "notice").index(problem.severity)
    )
    if not problems:
        st.success("No problems were found.", icon=":material/check_circle:")
        return
    shown = problems[:_MOST_PROBLEMS]
    header = profile.dialect.header_line if profile.dialect else None
    numbers = sorted({number for problem in shown for number in _lines_for(problem, header)})
    whole = row.size <= _FETCHED_UNASKED or st.session_state.get("whole file") == row.id
    try:
        lines = _lines(desk, row, findings, numbers, revealed, whole)
    except FeedgateError as error:
        lines, whole = {}, True
        st.caption(plain(f"The lines cannot be shown. {error}"))
    for problem in shown:
        with st.container(border=True, gap="xsmall"):
            st.markdown(f"{states.badge(problem.severity)} &nbsp;**{plain(states.title_of(problem.code))}**")
            st.text(problem.message)
            if problem.values and not problem.lines:
                st.html(verbatim(problem.values))
            if found := [number for number in _lines_for(problem, header) if number in lines]:
                width, marked = len(str(found[-1])), problem.lines or (problem.line,)
                text = (f"{'>' if n in marked else ' '} {n:>{width}} | {lines[n]}" for n in found)
                st.html(verbatim(text))
    if not whole and lines.keys() != set(numbers):
        label = f"Fetch all {readable_size(row.size)} to show the later lines"
        st.button(label, on_click=st.session_state.update, args=({"whole file": row.id},))
    if rest := problems[len(shown) :]:
        columns = {
            "Severity": [states.state_cell(p.severity) for p in rest],
            "Problem": [p.message for p in rest],
        }
        show_table(columns, "Further problems", {"Severity": states.state_column("Severity")})


def show_columns(findings: Findings) -> None:
    profile = findings.profile
    if not profile.columns:
        st.info("No columns could be read. See Problems.")
        return
    _say_if_partial(profile)
    show_column_table(profile.columns, profile.row_count)
    notes = [counted(len(profile.columns), "column")]
    if dialect := profile.dialect:
        separator = _SEPARATORS.get(dialect.delimiter, f"“{dialect.delimiter}”")
        notes += [f"{dialect.encoding.upper()}, separated by {separator}", dialect.compression or ""]
    if 0 < profile.sampled_rows < profile.row_count:
        notes.append(f"distributions rest on a sample of {counted(profile.sampled_rows, 'row')}")
    st.caption(plain(" · ".join(filter(None, notes))))


def show_rows(preview: Preview) -> None:
    profile = preview.findings.profile
    if not preview.rows:
        st.info("This file has no rows that can be shown.")
        return
    _say_if_partial(profile)
    names = [column.name for column in profile.columns]
    # A broken header can repeat a name, and Streamlit reserves `_index`.
    uses = Counter(names)
    headings = [
        name if uses[name] == 1 and name != "_index" else f"{name} ({i + 1})" for i, name in enumerate(names)
    ]
    columns = {heading: [row[i] for row in preview.rows] for i, heading in enumerate(headings)}
    show_table(columns, "The file's first rows", most_rows=15)
    st.caption(f"The first {counted(len(preview.rows), 'row')}, as they are read under today's contract.")


def _say_if_partial(profile: Profile) -> None:
    if profile.partial:
        sample = f"the first {readable_size(contents.PREVIEW_BYTES)} ({counted(profile.row_count, 'row')})"
        st.caption(
            f":material/info: Types, counts and problems here rest on a sample: {sample}. Judging reads every row."
        )


def _lines_for(problem: Problem, header: int | None) -> list[int]:
    """The offending lines, under the header for comparison."""
    own = problem.lines[:_LINES_SHOWN] or ([problem.line] if problem.line else [])
    return sorted({*own, *([header] if header else [])}) if own and problem.severity != "notice" else []


def _lines(
    desk: Desk, row: FileRow, findings: Findings, numbers: list[int], revealed: bool, whole: bool
) -> dict[int, str]:
    wanted = row.id, row.attempts, numbers, revealed, whole, findings.has_secrets
    fetch = partial(contents.lines_of, *desk, row, findings, numbers, revealed=revealed, whole_file=whole)
    return remembered("lines", wanted, fetch, "Fetching the lines") if numbers else {}
