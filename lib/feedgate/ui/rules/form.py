"""One rule as a form, beside what it would have done to the last files."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st
from pydantic import ValidationError

from feedgate.actions import feeds, rules
from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import MAY_IGNORE_CASE, WHOLE_FILE, Kind, Rule
from feedgate.contracts.rules.typed_values import as_count, as_stored
from feedgate.contracts.rules.vetting import vet
from feedgate.contracts.rules.words import ACTION_WORDS, KIND_WORDS, OPERATOR_WORDS, demand, proposed_name
from feedgate.core.actor import Role
from feedgate.core.errors import InvalidRequestError
from feedgate.core.record import explain
from feedgate.core.words import counted, readable_size
from feedgate.store.layout import path_of
from feedgate.ui import feedback, states
from feedgate.ui.desk import Desk
from feedgate.ui.rules.looks import look_of
from feedgate.ui.tables import show_table
from feedgate.ui.text import plain

_TRIED_UNASKED = 50 * 1000**2
_ORDERED = ("integer", "decimal", "float", "date", "timestamp", "time", "unknown")
_AS_WRITTEN = (
    "string",
    "integer",
    "unknown",
)  # Other values no longer have the form that the file gave them.
_SUITABLE: dict[Kind, tuple[str, ...]] = {
    "range": _ORDERED,
    "freshness": ("date", "timestamp", "unknown"),
    "pattern": _AS_WRITTEN,
    "length": _AS_WRITTEN,
}
_WITHOUT_COLUMNS: tuple[Kind, ...] = ("row_count", "sql")
_SQL_HELP = (
    "One SELECT that gives the rows that are wrong. `data` has this file's rows, and `earlier` those of the "
    "files that passed before it."
)
_WOULD = {
    "failed": "would have failed",
    "set_aside": "would have had rows set aside",
    "warning": "would have had a warning",
    "fault": "could not be checked",
}

Fields = dict[str, Any]


@feedback.dialog("Rule", "large")
def rule_dialog(
    desk: Desk, contract: Contract, start: Rule | None, keep: Callable[[Sequence[Rule]], None]
) -> None:
    """`start` is one of the contract's rules, a suggestion, or nothing. `keep` gets all rules as they then are."""
    desk.actor.require(Role.STEWARD, "edit a rule", contract.feed)  # The form shows all of its values.
    is_new = start not in contract.rules
    others = [rule for rule in contract.rules if rule != start]
    form, trial = st.columns(2, gap="large")
    with form:
        fields = _ask(desk, contract, start, [rule.name for rule in others])
    with trial:
        st.subheader("What it would have done", anchor=False)
        rule = _try_out(desk, contract, fields, start, others)
    with st.container(horizontal=True):
        if st.button("Add rule" if is_new else "Change rule", type="primary", disabled=rule is None) and rule:
            keep([*others, rule] if is_new else [rule if old == start else old for old in contract.rules])
            feedback.close_dialog()
        if not is_new and st.button("Remove rule", icon=":material/delete:"):
            keep(others)
            feedback.close_dialog()


def _ask(desk: Desk, contract: Contract, start: Rule | None, taken: list[str]) -> Fields:
    kinds = list(KIND_WORDS)
    kind = st.selectbox(
        "Kind of rule", kinds, kinds.index(start.kind) if start else 0, KIND_WORDS.__getitem__
    )
    was = start if start and start.kind == kind else Rule.model_construct(name="", kind=kind)
    fields: Fields = {"kind": kind, "columns": _ask_columns(contract, was)}
    fields |= _ask_parameters(desk, contract, was, fields["columns"])
    if kind in MAY_IGNORE_CASE and any(contract.column(key).type == "string" for key in fields["columns"]):
        fields["ignore_case"] = st.toggle("Ignore letter case", was.ignore_case)
    if kind != "freshness":
        left, right = st.columns(2, vertical_alignment="bottom")
        explained = "Up to this many may break the rule, and nothing is done."
        fields["tolerance"] = left.number_input(
            "Tolerance", 0.0, value=float(was.tolerance), step=1.0, format="%g", help=explained
        )
        fields["tolerance_in"] = right.segmented_control(
            "Counted in",
            ("rows", "percent"),
            default=was.tolerance_in,
            required=True,
            size="large",
            label_visibility="collapsed",
        )
    actions = [action for action in ACTION_WORDS if action != "set_aside" or kind not in WHOLE_FILE]
    fields["action"] = st.radio(
        "When it fails", actions, actions.index(was.action), ACTION_WORDS.__getitem__, horizontal=True
    )
    proposed = proposed_name(kind, [contract.column_names[key] for key in fields["columns"]], taken)
    explained = "Alerts and circuit breakers know the rule by this name. It is never masked."
    hint = "" if _lacks_column(fields) else proposed
    name = st.text_input(
        "Name (optional)", start.name if start else "", 120, placeholder=hint, help=explained, key="rule name"
    )
    return fields | {"name": " ".join(name.split()) or proposed}


def _ask_columns(contract: Contract, was: Rule) -> list[str]:
    names, suitable = contract.column_names, _SUITABLE.get(was.kind)
    keys = [c.key for c in contract.columns if not suitable or c.type in suitable or c.key in was.columns]

    def one(label: str, position: int) -> list[str]:
        index = keys.index(was.columns[position]) if was.columns else None
        return list(filter(None, [st.selectbox(label, keys, index, names.__getitem__)]))

    if was.kind in _WITHOUT_COLUMNS:
        return list(was.columns)
    if was.kind in ("not_null", "unique", "reference"):
        return st.multiselect("Columns", keys, was.columns, names.__getitem__, placeholder="Choose columns")
    return one("Column", 0) + (one("Other column", 1) if was.kind == "comparison" else [])


def _ask_parameters(desk: Desk, contract: Contract, was: Rule, columns: list[str]) -> Fields:
    match was.kind:
        case "unique" if contract.policy.files_are == "increments":
            return {"across_deliveries": st.toggle("Also across files", was.across_deliveries)}
        case "range" | "length" | "row_count":
            left, right = st.columns(2)
            hint = "Such as 0, or 2026-01-31" if was.kind == "range" else "No limit"
            return {
                "minimum": left.text_input("At least", was.minimum, placeholder=hint).strip(),
                "maximum": right.text_input("At most", was.maximum, placeholder="No limit").strip(),
            }
        case "allowed_values":
            typed = st.text_area("Allowed values, one on each line", shown := "\n".join(was.values))
            values = filter(None, map(str.strip, typed.splitlines()))
            return {"values": was.values if typed == shown else tuple(values)}
        case "pattern":
            explained = (
                "A regular expression for the whole value. `K-[0-9]{4}` means K, a dash and four digits."
            )
            return {
                "pattern": st.text_input("Pattern", was.pattern, placeholder="K-[0-9]{4}", help=explained)
            }
        case "freshness":
            explained = (
                "Counted to the end of the day that the file is for, or to its arrival if that is sooner."
            )
            label = "The newest value is at most this many hours old"
            return {
                "hours": st.number_input(
                    label, 0.0, value=float(was.hours or 48), step=1.0, format="%g", help=explained
                )
            }
        case "comparison":
            signs, label = list(OPERATOR_WORDS), "Against the other, the first must be"
            return {
                "operator": st.selectbox(
                    label, signs, signs.index(was.operator or "<="), OPERATOR_WORDS.__getitem__
                )
            }
        case "reference":
            return _ask_reference(desk, contract, was, columns)
        case "sql":
            sql = st.text_area(
                "Query", was.sql, 140, placeholder="SELECT * FROM data WHERE …", help=_SQL_HELP
            )
            st.caption(plain(f"Columns: {', '.join(contract.column_names)}"))
            return {"sql": sql.strip()}
    return {}


def _ask_reference(desk: Desk, contract: Contract, was: Rule, columns: list[str]) -> Fields:
    known = {s.contract.feed: s.contract.column_names for s in feeds.summaries(*desk) if s.contract.columns}
    feed = st.selectbox("Look in the feed", known, list(known).index(was.feed) if was.feed in known else None)
    theirs, before = known.get(feed or "", {}), dict(zip(was.columns, was.feed_columns, strict=True))
    chosen = []
    for key in columns if feed else ():
        likely = before.get(key, key)
        label = f"Its column for {plain(contract.column_names[key])}"
        index = list(theirs).index(likely) if likely in theirs else None
        chosen.append(st.selectbox(label, theirs, index, theirs.__getitem__, key=f"reference {feed} {key}"))
    return {"feed": feed or "", "feed_columns": tuple(filter(None, chosen))}


def _lacks_column(fields: Fields) -> bool:
    return fields["kind"] not in _WITHOUT_COLUMNS and not fields["columns"]


def _rule_of(contract: Contract, fields: Fields, start: Rule | None) -> Rule:
    """What the rule had before is in its stored form already."""
    untouched = {"", *((start.minimum, start.maximum, *start.values) if start else ())}

    def stored(typed: str) -> str:
        if fields["kind"] in ("length", "row_count"):
            return as_count(typed)
        if typed in untouched or not fields["columns"]:
            return typed
        return as_stored(typed, contract.column(fields["columns"][0]), contract.read)

    bounds = {name: stored(fields.get(name, "")) for name in ("minimum", "maximum")}
    return Rule(**fields | bounds | {"values": tuple(dict.fromkeys(map(stored, fields.get("values", ()))))})


def _try_out(
    desk: Desk, contract: Contract, fields: Fields, start: Rule | None, others: Sequence[Rule]
) -> Rule | None:
    """The rule, if it is fit to keep."""
    with feedback.explained():
        try:
            rule = _rule_of(contract, fields, start)
        except ValidationError as error:
            why = "choose a column" if _lacks_column(fields) else explain(error)
            st.info(plain(f"The rule is not complete yet: {why}."))
            return None
        if rule.name.casefold() in (other.name.casefold() for other in others):
            raise InvalidRequestError("Another rule has this name.")
        st.text(f"Asks that: {demand(rule, contract.column_names)}.")
        state = desk.workspace.ledger.known_state(contract.feed)
        size, wanted = (
            sum(d.size for d in rules.files_to_try(state)),
            (state.feed, state.number, rule.but(name="")),
        )
        if st.session_state.get("trials", (None,))[0] != wanted:
            if size > _TRIED_UNASKED and not st.button(f"Try it on the last files ({readable_size(size)})"):
                vet(contract, [rule])
                return rule
            with st.spinner("Running the rule"):
                st.session_state["trials"] = wanted, rules.back_test(*desk, contract, rule)
        _show_trials(st.session_state["trials"][1])
        return rule
    return None


def _show_trials(trials: Sequence[rules.Trial]) -> None:
    if not trials:
        st.info("No file has passed yet, so there is nothing to try it on.")
        return
    looks = [look_of(trial.result.outcome, trial.result.action) for trial in trials]
    last = f"the last {counted(len(trials), 'file')}"
    lines = [
        f"{states.icon(look)} **{count} of {last} {_WOULD[look]}**"
        for look, count in Counter(looks).items()
        if look in _WOULD
    ]
    st.markdown("  \n".join(lines) or f"{states.icon('passed')} **{last.capitalize()} would have passed**")
    columns: dict[str, Any] = {
        "File": [path_of(trial.delivery.key) for trial in trials],
        "Result": list(map(states.state_cell, looks)),
        "Found": [
            t.result.note or f"{t.result.failed:,} of {counted(t.result.checked, 'row')}" for t in trials
        ],
    }
    show_table(columns, "The rule on each of the last files", {"Result": states.state_column("Result", 125)})
    st.caption("Files that have passed stay as they are, unless you have them read again.")
