"""The buttons for failed files with one cause, on the Overview and on a file's page."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

import streamlit as st

from feedgate.actions import decisions
from feedgate.actions.reprocess import Target
from feedgate.contracts.checking import SCHEMA_QUESTIONS
from feedgate.intake.verdict import WAIVABLE
from feedgate.ui import decision_dialogs as dialogs
from feedgate.ui import feedback, url
from feedgate.ui.card import lead_button
from feedgate.ui.desk import Desk
from feedgate.ui.following import reprocess_now

Remedy = Callable[[], None]
_MENDED_BY_READ_OPTIONS = ("missing_header", "bad_encoding")

reopen = feedback.callback(lambda desk, feed, ids: decisions.reopen(*desk, feed, ids))


def show_remedies(
    desk: Desk,
    feed: str,
    code: str,
    ids: Sequence[str],
    is_rejected: bool,
    more: Mapping[str, Remedy],
    views: Mapping[str, Remedy] | None = None,
) -> None:
    """The likeliest remedy, Reprocess, and a menu of the rest with `more`."""
    remedies: dict[str, Remedy] = {}
    if is_rejected:
        remedies["Comment"] = partial(dialogs.comment, feed, ids)
    if code in SCHEMA_QUESTIONS:
        remedies["Review change"] = partial(url.open_page, "schemas", feed=feed, file=ids[0])
    elif code == "resend":
        remedies["Replace or add"] = partial(dialogs.answer_resend, feed, ids)
    remedies["Write to partner"] = partial(dialogs.reject, feed, ids)
    if code in WAIVABLE:
        remedies["Let through"] = partial(dialogs.waive, feed, ids, code)
    if code in ("rule_failed", "nothing_left"):
        remedies["Change the rules"] = partial(url.open_page, "feeds", feed=feed, tab="Rules")
    if code in _MENDED_BY_READ_OPTIONS:
        remedies["Change how it is read"] = partial(url.open_page, "feeds", feed=feed, tab="Reading")
    if is_rejected:
        remedies["Stop waiting"] = partial(reopen, feed, ids)
    remedies["Dismiss"] = partial(dialogs.dismiss, feed, ids)

    key, first = f"remedy {ids[0]}", next(iter(remedies))
    kind: Literal["primary", "secondary"] = "secondary" if is_rejected else "primary"
    lead_button(first, key=key, type=kind, on_click=remedies.pop(first), disabled=desk.is_read_only)
    deliveries = desk.workspace.ledger.known_state(feed).deliveries
    reprocess_button(desk, [Target.of(feed, deliveries[each]) for each in ids], key)
    show_menu(desk, {**more, **remedies}, key, views)


def reprocess_button(desk: Desk, targets: Sequence[Target], key: str, label: str = "Reprocess") -> None:
    st.button(
        label,
        key=f"{key} reprocess",
        icon=":material/replay:",
        on_click=reprocess_now,
        args=(targets,),
        disabled=desk.is_read_only or not targets,
    )


def show_menu(
    desk: Desk, actions: Mapping[str, Remedy], key: str, views: Mapping[str, Remedy] | None = None
) -> None:
    """`views` only lead to other pages, so those who may not act keep them."""
    key, entries = f"{key} menu", views if views and desk.is_read_only else {**(views or {}), **actions}
    st.menu_button(
        "More",
        list(entries),
        key=key,
        on_click=lambda: entries[st.session_state[key]](),
        disabled=desk.is_read_only and not views,
    )
