"""Keeps `schemas/` at each feed's current contract."""

import hashlib
import json
from contextlib import suppress
from typing import Any

from feedgate.contracts.schema_document import schema_document
from feedgate.intake.workspace import Workspace
from feedgate.ledger.state import FeedState
from feedgate.reading.profile import Profile
from feedgate.store import layout
from feedgate.store.protocol import Blob, Store


def current_document(workspace: Workspace, state: FeedState) -> dict[str, Any]:
    """The contract, with the figures of the newest delivery: an old file released late changes neither."""
    latest = state.latest()
    profile = workspace.ledger.profile(state, latest) if latest else None
    return schema_document(
        state.contract,
        profile or Profile(),
        delivery_id=latest.id if latest else "",
        file_path=latest.key if latest else "",
        clean_location=workspace.store.url(layout.clean_folder(state.feed)),
    )


def publish_schema(workspace: Workspace, state: FeedState) -> None:
    if not state.contract.columns:
        return
    store = workspace.store
    document = current_document(workspace, state) | {"log_number": state.number}
    data = json.dumps(document, indent=2, ensure_ascii=False).encode()
    key, other_key = layout.schema_keys(state.feed)
    while True:
        blob = store.read(key)
        stored = _fields(blob)
        if blob and "log_number" not in stored:  # Another tool wrote it.
            kept = f"{layout.REPLACED_SCHEMAS}{state.feed}/{hashlib.sha256(blob.data).hexdigest()[:12]}.json"
            store.swap(kept, blob.data, None)
        elif blob and stored.get("feed") != state.feed and key != other_key:
            key = other_key
            continue
        elif blob and stored["log_number"] >= state.number:
            return
        if store.swap(key, data, blob.tag if blob else None):
            return


def published_key(store: Store, feed: str) -> str:
    key, other_key = layout.schema_keys(feed)
    return other_key if store.stat(other_key) else key


def _fields(blob: Blob | None) -> dict[str, Any]:
    with suppress(ValueError):
        if blob and isinstance(fields := json.loads(blob.data), dict):
            return fields
    return {}
