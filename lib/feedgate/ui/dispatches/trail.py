"""A dispatch as steps: for its own page, and for its file's history."""

from collections.abc import Iterator

from feedgate.actions.dispatch.records import Dispatch
from feedgate.core.actor import SYSTEM
from feedgate.ui import states
from feedgate.ui.desk import Desk
from feedgate.ui.dispatches import words
from feedgate.ui.steps import Step


def steps_of(desk: Desk, dispatch: Dispatch, *, linked: bool = False) -> Iterator[Step]:
    """Oldest first. With `linked`, the first leads to the dispatch's own page."""
    progress, sent_at, look = dispatch.progress, dispatch.envelope.sent_at, dispatch.state
    label = states.LOOKS[look].label.lower()
    facts = [f"by {dispatch.order.by}"] * (dispatch.order.by != SYSTEM.name)
    if sent_at is None:
        facts += [label, words.next_try(desk, dispatch), words.remark(dispatch) if linked else ""]
    yield Step(
        dispatch.at,
        ":blue[:material/send:]" if sent_at else states.icon(look),
        f"Dispatch: {words.reason(dispatch).lower()}",
        " · ".join(filter(None, facts)),
        link=("Open the dispatch", f"dispatches?dispatch={dispatch.id}") if linked else None,
    )
    if sent_at is None:
        return
    yield Step(sent_at, states.icon("sent"), "Sent to GitHub", progress.target)
    if progress.run_url:
        title = "Workflow run started" if dispatch.state == "sent" else f"Workflow run: {label}"
        yield Step(
            progress.ended_at or sent_at, states.icon(look), title, link=("Open the run", progress.run_url)
        )
    if progress.pull_url:
        title, link = f"Pull request #{progress.pull_number}", ("Open on GitHub", progress.pull_url)
        yield Step(progress.ended_at or sent_at, ":violet[:material/merge:]", title, link=link)
