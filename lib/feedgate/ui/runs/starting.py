"""The form that starts a DAG, built from its params."""

import json
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

import streamlit as st

from feedgate.actions.runs import browsing, control
from feedgate.actions.runs.access import airflow_of
from feedgate.actions.runs.browsing import DagView
from feedgate.actions.runs.params import check_conf, checked_json, parse_json
from feedgate.services.airflow import is_ours
from feedgate.services.airflow.model import Param
from feedgate.ui import feedback, url
from feedgate.ui.desk import Desk
from feedgate.ui.runs.words import about, title_of
from feedgate.ui.text import plain

_KINDS = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "string"}


@feedback.dialog("Start a run")
def start_dialog(desk: Desk, view: DagView) -> None:
    name, dag_id = view.allowed.name, view.dag.dag_id
    st.markdown(f"**{plain(title_of(view))}**  \n:gray[{plain(about(view))}]")
    params = browsing.params(*desk, dag_id)
    if is_paused := airflow_of(desk.workspace).impatient.dag(dag_id).is_paused:
        st.warning("This DAG is paused. Unpausing it also lets its schedule run.", icon=":material/pause:")
    with st.form(f"start {dag_id}", border=False):
        fields = {param.name: _field(param, f"param {dag_id} {param.name}") for param in params}
        with st.expander("More options", type="compact"):
            longest = control.LONGEST_DELAY // timedelta(minutes=1)
            minutes = st.number_input("Minutes to wait before it starts", 0, longest, 0, key="start delay")
            more = (
                ""
                if is_ours(dag_id)
                else st.text_area("More parameters, as a JSON object", key=f"conf {dag_id}")
            )
        is_sent = st.form_submit_button(
            "Unpause and start" if is_paused else "Start", type="primary", key="confirm start"
        )
    if not is_sent:
        return
    others = json.loads(checked_json(parse_json(more.strip() or "{}", "The conf")))
    conf = {key: value for key, read in fields.items() if (value := read()) is not _UNSET} | others
    if is_paused:
        check_conf(params, conf, takes_others=True)  # So that a wrong form unpauses nothing.
        control.set_paused(*desk, name, False)
    run, is_new = control.trigger(*desk, name, conf, delay=timedelta(minutes=minutes))
    url.go(dag=dag_id, id=run.run_id)
    feedback.close_dialog("The run has been started." if is_new else "The same run had already been started.")


_UNSET = object()


def _field(param: Param, key: str) -> Callable[[], Any]:
    """Draws the field, and gives what reads it. Airflow's own rules judge the value afterwards."""
    rules, default = param.rules, param.default
    types = rules.get("type") or _KINDS.get(type(default), "object")
    kinds = [kind for kind in ([types] if isinstance(types, str) else types) if kind != "null"]
    kind = kinds[0] if len(kinds) == 1 else "object"
    label = plain(rules.get("title") or param.name.replace("_", " ").capitalize())
    common: dict[str, Any] = {"key": key, "help": plain(param.description) or None}
    value: Any
    if "const" in rules:
        return lambda: _UNSET
    if options := rules.get("enum"):
        value = st.selectbox(label, options, options.index(default) if default in options else None, **common)
    elif kind == "boolean":
        value = st.checkbox(label, bool(default), **common)
    elif kind in ("integer", "number"):
        number = int if kind == "integer" else float
        start = number(default) if isinstance(default, int | float) else None
        shown = "%d" if kind == "integer" else "%g"
        value = st.number_input(label, value=start, step=number(1), format=shown, **common)
    elif kind == "string" and rules.get("format") == "date":
        day = st.date_input(label, default or None, date(1900, 1, 1), date(2200, 1, 1), **common)
        value = day and day.isoformat()
    elif kind == "string":
        draw: Any = st.text_area if rules.get("format") == "multiline" else st.text_input
        value = draw(label, default or "", **common) or (None if default is None or "null" in types else "")
    else:
        text = st.text_area(f"{label} (JSON)", "" if default is None else json.dumps(default), **common)
        return lambda: parse_json(text, param.name) if text.strip() else _UNSET if default is None else None
    return lambda: _UNSET if value is None and default is None else value
