"""Reads the JSON of Airflow 2 and 3 into one model."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any

from feedgate.services.airflow.model import BrokenFile, Dag, Param, Run, TaskLog, TaskRun

_TAIL_LINES, _LONGEST_LINE = 60, 2000
_EXCEPTION_LINE = re.compile(r"^(?:\w+\.)*(\w*(?:Error|Exception|Timeout)\w*(?::.*)?)$", re.MULTILINE)


def as_run(body: Mapping[str, Any]) -> Run:
    due_in_version_2 = "data_interval_end" if body.get("run_type") == "scheduled" else "logical_date"
    return Run(
        dag_id=body["dag_id"],
        run_id=body["dag_run_id"],
        state=body["state"],
        kind=body.get("run_type") or "manual",
        queued_at=body.get("queued_at"),
        due_at=body.get("run_after") or body.get(due_in_version_2),
        started_at=body.get("start_date"),
        ended_at=body.get("end_date"),
        conf=body.get("conf") or {},
    )


def as_task(body: Mapping[str, Any]) -> TaskRun:
    return TaskRun(
        task_id=body["task_id"],
        map_index=body.get("map_index", -1),
        state=body.get("state"),
        tries=body.get("try_number") or 0,
        started_at=body.get("start_date"),
        ended_at=body.get("end_date"),
    )


def as_dag(dag_id: str, body: Mapping[str, Any]) -> Dag:
    return Dag(
        dag_id=dag_id,
        description=body.get("description") or "",
        is_paused=bool(body.get("is_paused")),
        is_missing=bool(body.get("is_stale")) or body.get("is_active") is False,
        has_import_errors=bool(body.get("has_import_errors")),
        tags=tuple(tag["name"] for tag in body.get("tags") or ()),
        schedule=body.get("timetable_description") or body.get("timetable_summary") or "",
        next_run=body.get("next_dagrun_run_after") or body.get("next_dagrun_create_after"),
        file=body.get("fileloc") or "",
    )


def as_param(name: str, body: Any) -> Param:
    if not (isinstance(body, dict) and "schema" in body):
        return Param(name=name, default=body)
    return Param(
        name=name,
        default=body.get("value"),
        description=body.get("description") or "",
        rules=body["schema"] or {},
    )


def as_broken_file(body: Mapping[str, Any]) -> BrokenFile:
    trace = (body.get("stack_trace") or "").strip()
    return BrokenFile(
        file=body["filename"], error=_last_error(trace) or trace.rpartition("\n")[2], trace=trace
    )


def as_log(body: Mapping[str, Any]) -> TaskLog:
    content = body.get("content") or ""
    text = _unwrapped(content) if isinstance(content, str) else "\n".join(_structured_lines(content))
    lines = [
        line[:_LONGEST_LINE] for line in text.splitlines() if line and not re.search("::(end)?group::", line)
    ]
    return TaskLog(error=_last_error("\n".join(lines)), tail="\n".join(lines[-_TAIL_LINES:]))


def _unwrapped(content: str) -> str:
    """Airflow 2 sends the Python spelling of a list of (host, text) pairs."""
    try:
        return "\n".join(text for _, text in ast.literal_eval(content))
    except (ValueError, SyntaxError, TypeError):
        return content


def _structured_lines(entries: list[Any]) -> Iterator[str]:
    for entry in entries:
        if isinstance(entry, str):
            yield entry
            continue
        time, level = (entry.get("timestamp") or "")[11:19], (entry.get("level") or "").upper()
        yield " ".join(filter(None, (time, level, str(entry.get("event", "")))))
        for error in reversed(entry.get("error_detail") or ()):  # The cause first, as Python prints it.
            for frame in error.get("frames", ())[-3:]:
                yield f"  {frame.get('filename')}, line {frame.get('lineno')}, in {frame.get('name')}"
            yield f"{error.get('exc_type')}: {error.get('exc_value')}"


def _last_error(text: str) -> str:
    return str(found[-1]) if (found := _EXCEPTION_LINE.findall(text)) else ""
