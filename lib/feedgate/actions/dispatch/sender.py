"""The store's note that some process can reach GitHub. A dashboard without the token learns it from this."""

from datetime import datetime, timedelta

from feedgate.core.actor import Actor
from feedgate.core.record import Record
from feedgate.intake.workspace import Workspace
from feedgate.settings import GitHubSettings
from feedgate.store import layout
from feedgate.store.records import read_record, write_record

_RENEW_AFTER, _LAPSES_AFTER = timedelta(hours=1), timedelta(days=1)


class Sender(Record):
    """Stored: a new field needs a default."""

    target: str
    since: datetime  # When GitHub was first set up.
    seen_at: datetime
    has_token: bool = True
    quiet_until: datetime | None = None  # GitHub has asked for no requests before this.


def target_of(settings: GitHubSettings) -> str:
    return f"{settings.workflow} on {settings.ref} in {settings.repo}"


def current_target(workspace: Workspace) -> str | None:
    """Where dispatches go, or None if GitHub is set up neither here nor where the periodic work runs."""
    if workspace.settings.github.repo:
        return target_of(workspace.settings.github)
    sender = _recent(workspace)
    return sender.target if sender else None


def noted_target(workspace: Workspace) -> str | None:
    """Where some process that has a token sends dispatches."""
    sender = _recent(workspace)
    return sender.target if sender and sender.has_token else None


def _recent(workspace: Workspace) -> Sender | None:
    sender = _read(workspace)
    return sender if sender and workspace.now() - sender.seen_at < _LAPSES_AFTER else None


def note_sender(workspace: Workspace, actor: Actor) -> None:
    if workspace.settings.github.repo:
        as_sender(workspace)


def as_sender(workspace: Workspace) -> Sender:
    now, target, stored = workspace.now(), target_of(workspace.settings.github), _read(workspace)
    has_token = workspace.settings.github.token is not None
    if (
        stored
        and (stored.target, stored.has_token) == (target, has_token)
        and now - stored.seen_at < _RENEW_AFTER
    ):
        return stored
    return save(
        workspace,
        (stored or Sender(target=target, since=now, seen_at=now)).but(
            target=target, seen_at=now, has_token=has_token
        ),
    )


def save(workspace: Workspace, sender: Sender) -> Sender:
    write_record(workspace.store, layout.GITHUB_SENDER, sender)
    return sender


def _read(workspace: Workspace) -> Sender | None:
    return read_record(workspace.store, Sender, layout.GITHUB_SENDER)
