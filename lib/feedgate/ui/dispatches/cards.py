"""The Overview's cards for dispatches that need a person."""

from collections.abc import Sequence
from functools import partial

from feedgate.actions.dispatch.queries import stuck_dispatches
from feedgate.actions.dispatch.records import Dispatch
from feedgate.core.words import counted, listed
from feedgate.ui.card import card, page_button
from feedgate.ui.desk import Desk
from feedgate.ui.dispatches import words
from feedgate.ui.dispatches.controls import show_controls

_TITLES = {
    "refused": "GitHub's settings need fixing: not the partner's fault",
    "waiting": "Dispatches are not reaching GitHub",
    "failed": "The mapping workflow failed",
    "cancelled": "The mapping workflow was cancelled",
}


def dispatch_cards(desk: Desk) -> list[partial[None]]:
    return [partial(_card, desk, group) for group in stuck_dispatches(*desk)]


def _card(desk: Desk, group: Sequence[Dispatch]) -> None:
    first = group[0]
    facts = (
        listed(sorted({dispatch.feed for dispatch in group}), 2),
        counted(len(group), "dispatch", "dispatches"),
        words.next_try(desk, first),
    )
    title = _TITLES.get(first.state, "A dispatch's run cannot be followed")
    look = "fault" if first.state == "waiting" else first.state
    with card(look, title, " · ".join(filter(None, facts)), first.envelope.error):
        show_controls(desk, group, may_cancel=False)
        chosen = {"dispatch": first.id} if len(group) == 1 else {"state": first.state}
        page_button("Show", f"show {first.id}", "dispatches", **chosen)
