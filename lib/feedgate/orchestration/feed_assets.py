"""Tells Airflow of accepted deliveries, and of feeds whose tables are due."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from airflow.sdk import Asset, AssetAlias, Context, get_current_context

from feedgate.core.threads import side_by_side
from feedgate.loading.dag_names import FEEDS_DUE_ASSET, feed_asset

if TYPE_CHECKING:
    from feedgate.intake.workspace import Workspace

# The outlet of every task that announces. An alias, because no DAG file can know the feeds.
FEED_NEWS = AssetAlias("feedgate.feeds")
_LEFT_BEHIND = timedelta(seconds=20)

_clearing: dict[object, Callable[[], None]] = {}  # By the id of a task's try.


def announce_feeds(workspace: "Workspace", feeds: Iterable[str] | None = None) -> None:
    """A task's last step: Airflow keeps the events only of a task that succeeds.

    With no feeds named, it takes what a failed task, a command or a steward's decision has left.
    """
    from feedgate.loading import notes
    from feedgate.store.layout import clean_key

    store, context = workspace.store, get_current_context()
    outlet = context["outlet_events"][FEED_NEWS]
    if feeds is None:
        news = notes.news(store).items()
        found = {feed: marks for feed, marks in news if marks[0].modified < workspace.now() - _LEFT_BEHIND}
        is_due = bool(notes.due_feeds(store))
    else:
        named = set(feeds)
        found = {feed: marks for feed, marks in notes.news(store).items() if feed in named} if named else {}
        is_due = bool(named) and not named.isdisjoint(notes.due_feeds(store))
    accepted = side_by_side(partial(notes.deliveries_of, store), found.values())
    for feed, ids in zip(found, accepted, strict=True):
        if ids:
            clean = [store.url(clean_key(feed, id)) for id in ids]
            outlet.add(
                Asset(feed_asset(feed)), extra={"feed": feed, "deliveries": list(ids), "clean": list(clean)}
            )
    if is_due:
        outlet.add(Asset(FEEDS_DUE_ASSET))
    if keys := [marker.key for markers in found.values() for marker in markers]:
        _clearing[context["ti"].id] = partial(store.delete_all, keys)


def clear_announced(context: Context) -> None:
    """The success handler. Until Airflow has a task's events, their markers must outlive the worker."""
    if clear := _clearing.pop(context["ti"].id, None):
        clear()
