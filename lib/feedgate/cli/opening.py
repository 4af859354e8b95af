"""Opens the store for a command, and reads no more of its history than the command needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from feedgate.core.actor import local_user

if TYPE_CHECKING:
    from feedgate.actions.workspace import Workspace
    from feedgate.ledger.file_rows import FileRow
    from feedgate.store.layout import Place


def opened(store: str | None) -> "Workspace":
    from feedgate.actions.workspace import open_workspace
    from feedgate.settings import load_settings

    return open_workspace(load_settings(store))


def fill_index(workspace: "Workspace", place: "Place | None" = None, feed: str | None = None) -> None:
    """Failed files are few, and asked for most: for them alone, the other feeds are left out."""
    if place == "failed":
        workspace.ledger.states_naming(["failed/"])
        workspace.index.refresh_place(place)
    elif feed and feed in workspace.ledger.feeds():
        workspace.index.refresh_one(feed)
    else:
        workspace.index.refresh()


def files_named(workspace: "Workspace", references: Sequence[str]) -> list["FileRow"]:
    """A delivery's whole id or key needs only its feed. Anything else needs the index."""
    from feedgate.actions.files import find_file
    from feedgate.ledger.file_rows import row_of_delivery

    wanted = set(references)
    found: dict[str, FileRow] = {}
    for state in workspace.ledger.states_naming(wanted):
        for delivery in state.deliveries.values():
            if delivery.standing != "reassigned" and (names := wanted & {delivery.id, delivery.key}):
                found |= dict.fromkeys(names, row_of_delivery(state.feed, delivery))
    if wanted <= found.keys():
        stored = workspace.store.stat_all([row.key for row in found.values()])
        return [found[name]._replace(gone=found[name].key not in stored) for name in references]
    fill_index(workspace)
    return [find_file(workspace, local_user(), reference) for reference in references]
