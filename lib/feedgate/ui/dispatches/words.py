"""How a dispatch is said, wherever it is shown."""

from feedgate.actions.dispatch.records import Dispatch
from feedgate.ui.desk import Desk

DISPATCH_CHOICES = {
    "on_change": "When the schema is new or changes",
    "every_file": "For every file",
    "never": "Never",
}
REASONS = {
    "new_schema": "New schema",
    "changed_schema": "Changed schema",
    "file": "A file passed",
    "by_hand": "By hand",
}


def reason(dispatch: Dispatch) -> str:
    return f"{REASONS[dispatch.order.reason]}, version {dispatch.order.version}"


def remark(dispatch: Dispatch) -> str:
    return (
        dispatch.envelope.error
        if not dispatch.envelope.is_closed and dispatch.envelope.error
        else dispatch.progress.note
    )


def next_try(desk: Desk, dispatch: Dispatch) -> str:
    if dispatch.envelope.state != "waiting":
        return ""
    due = dispatch.next_try
    return (
        f"next try at {desk.when(due)}" if due and due > desk.workspace.now() else "next try within a minute"
    )
