"""The Overview's cards: one for each thing that needs a person, with its button."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import streamlit as st

from feedgate.actions import decisions, failures, feeds, overview
from feedgate.actions.expecting import late_feeds
from feedgate.actions.overview import Group, Stuck
from feedgate.actions.reprocess import Target
from feedgate.core.words import counted, listed
from feedgate.store.layout import path_of
from feedgate.ui import decision_dialogs, expecting, feedback, parts, remedies, states, url
from feedgate.ui.card import card, lead_button, page_button
from feedgate.ui.desk import Desk
from feedgate.ui.dispatches.cards import dispatch_cards
from feedgate.ui.feeds.listing import confirm_dialog
from feedgate.ui.files.upload import show_where_to_drop
from feedgate.ui.loads.mentions import load_cards
from feedgate.ui.rules.breakers import breaker_cards
from feedgate.ui.schemas import approvals

_CARDS_A_PAGE = 10

_retry = feedback.callback(lambda desk, stuck: decisions.retry_now(*desk, stuck.feed, stuck.ids))
_acknowledge = feedback.callback(lambda desk, dag_id: failures.acknowledge_run_failure(*desk, dag_id))


def show_decisions(desk: Desk) -> None:
    with ThreadPoolExecutor() as pool:  # Each asks the store, which may be far away.
        breakers, failed_runs = pool.submit(breaker_cards, desk), pool.submit(failures.run_failures, *desk)
        loads, dispatches = pool.submit(load_cards, desk), pool.submit(dispatch_cards, desk)
    groups = overview.failure_groups(*desk)
    misnamed = feeds.lookalikes(*desk)
    drafts = [state.feed for state in overview.drafts(*desk) if state.feed not in misnamed]
    late = late_feeds(*desk)
    unusable = {one.file.id for overdue in late.values() for one in overdue if one.file}
    failing = {group.feed for group in groups if not group.waits_on_partner}
    cards = [
        *(
            partial(_unreadable_card, feed, why)
            for feed, why in desk.workspace.index.unreadable.items()
            if desk.actor.covers(feed)
        ),
        *(draw for feed, draw in breakers.result() if feed not in failing),
        *(partial(_stuck_card, desk, stuck) for stuck in overview.stuck_work(*desk)),
        *(partial(_run_card, desk, failure) for failure in failed_runs.result()),
        *loads.result(),
        *(partial(approvals.show_card, desk, state) for state in overview.proposals(*desk)),
        *(
            partial(_group_card, desk.for_feed(group.feed), group, unusable)
            for group in groups
            if not group.waits_on_partner
        ),
        # After their cause, which is what to mend.
        *(draw for feed, draw in breakers.result() if feed in failing),
        *expecting.late_cards(desk, late, {file for group in groups for file in group.ids}),
        *expecting.unusual_cards(desk),
        *dispatches.result(),
        *(partial(_misnamed_card, desk, feed, likely) for feed, likely in misnamed.items()),
        *([partial(_drafts_card, desk, drafts)] if drafts else []),
        *_stranger_cards(desk),
    ]
    st.header(f"Needs a decision ({len(cards)})" if cards else "Needs a decision", anchor=False)
    if not cards:
        _show_nothing_to_do(desk)
    _show_paged(cards, "decisions")
    if waiting := [
        partial(_group_card, desk.for_feed(group.feed), group, unusable)
        for group in groups
        if group.waits_on_partner
    ]:
        st.header(f"Waiting on partner ({len(waiting)})", anchor=False)
        _show_paged(waiting, "waiting")


def _show_paged(cards: list[partial[None]], key: str) -> None:
    with parts.paged(cards, _CARDS_A_PAGE, key) as shown:
        for draw in shown:
            draw()


def _show_nothing_to_do(desk: Desk) -> None:
    if desk.workspace.seen_by(desk.actor).states():
        parts.empty_state("check_circle", "Nothing needs you", "Every file has passed or been dealt with.")
        return
    with show_where_to_drop(desk, "No file has been judged yet"):
        url.link("feeds", "Take on a partner", ":material/add:", new="1")


def _group_card(desk: Desk, group: Group, unusable: set[str]) -> None:
    files = path_of(group.keys[0]) if len(group.ids) == 1 else counted(len(group.ids), "file")
    waited = f"{'waiting' if group.waits_on_partner else 'failed'} for {desk.age(group.since)}"
    waited += "" if unusable.isdisjoint(group.ids) else " · past its deadline"
    detail = group.message
    if group.waits_on_partner:
        said = overview.conversation(desk.workspace, group)[-3:]
        detail = "\n".join(
            f"{desk.when(d.by.at)}, {d.by.actor}: {d.reason or 'wrote to the partner'}" for d in said
        )
    state = "waiting_on_partner" if group.waits_on_partner else "failed"
    with card(state, states.cause_title(group.cause), f"{group.feed} · {files} · {waited}", detail):
        if len(group.ids) == 1:
            show = {"Open the file": partial(url.open_page, "files", file=group.ids[0])}
        else:
            show = {"Show the files": partial(url.open_page, "files", place="failed", feed=group.feed)}
        remedies.show_remedies(
            desk, group.feed, group.cause.code, group.ids, group.waits_on_partner, {}, show
        )


def _stuck_card(desk: Desk, stuck: Stuck) -> None:
    fault = stuck.fault
    what = (
        path_of(fault.key)
        if len(stuck.ids) == 1 and fault.key
        else counted(len(stuck.ids), "file")
        if fault.key
        else "all its files"
    )
    retry = f"next try at {desk.when(fault.retry_at)}" if fault.retry_at else "set apart"
    with card(
        "fault",
        "Could not be judged: not the partner's fault",
        f"{stuck.feed} · {what} · {retry}",
        fault.message,
    ):
        key = f"retry {stuck.feed} {stuck.ids[0]}"
        lead_button("Try again now", key=key, on_click=_retry, args=(stuck,), disabled=desk.is_read_only)


def _run_card(desk: Desk, failure: failures.RunFailure) -> None:
    title = "An awaited file did not come" if failure.is_timeout else "An Airflow run failed"
    with card("fault", title, f"{failure.dag_id} · {desk.when(failure.at)}", failure.message):
        if lead_button("Open the run", key=f"open {failure.dag_id}"):
            url.open_page("runs", dag=failure.dag_id, id=failure.run_id)
        key = f"seen {failure.dag_id}"
        st.button(
            "Mark as seen", key=key, on_click=_acknowledge, args=(failure.dag_id,), disabled=desk.is_read_only
        )


def _unreadable_card(feed: str, why: str) -> None:
    with card("fault", "A feed's records cannot be read", feed, why):
        pass


def _misnamed_card(desk: Desk, feed: str, likely: str) -> None:
    state = desk.workspace.ledger.known_state(feed)
    ids = [d.id for d in state.deliveries.values() if d.is_live or d.is_held]
    facts = f"{feed} · {counted(len(ids), 'file')}"
    with card("warning", "Likely a misnamed file", facts, f"This new feed has the same columns as {likely}."):
        move = partial(decision_dialogs.reassign, feed, ids, likely)
        lead_button("Move to that feed", key=f"move {feed}", on_click=move, disabled=desk.is_read_only)
        keep = partial(confirm_dialog, [feed])
        st.button("Keep as new feed", key=f"keep {feed}", on_click=keep, disabled=desk.is_read_only)


def _drafts_card(desk: Desk, names: list[str]) -> None:
    with card(
        "draft",
        f"{counted(len(names), 'contract')} to confirm",
        f"Drafted from the first file of {listed(names)}",
        "A contract says what a feed's files must be like. Check that it has the right columns.",
    ):
        lead_button("Confirm", on_click=confirm_dialog, args=(names,), disabled=desk.is_read_only)


def _stranger_cards(desk: Desk) -> Iterator[partial[None]]:
    unjudged, not_data = overview.without_record(*desk)

    def unjudged_card() -> None:
        facts = f"{counted(len(unjudged), 'file')} that another tool put in failed/"
        with card(
            "unrecorded", "Failed before Feedgate", facts, "Reprocess them to learn why, or to let them pass."
        ):
            remedies.reprocess_button(desk, [Target.of_row(row) for row in unjudged], "unjudged")
            page_button("Show", "show unjudged", "files", place="failed", status="unrecorded")

    def not_data_card() -> None:
        names = listed([path_of(row.key) for row in not_data], 3)
        advice = f"{not_data[0].message} This card stays until such files are taken out of that folder."
        with card("not_taken", f"{counted(len(not_data), 'file')} left in incoming/", names, advice):
            page_button("Show", "show not data", "files", place="incoming", status="not_taken")

    return (partial(draw) for draw, rows in ((unjudged_card, unjudged), (not_data_card, not_data)) if rows)
