"""The outbox's channel for GitHub."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from threading import Thread

from feedgate.actions.dispatch.records import CHANNEL, Dispatch, noting
from feedgate.actions.dispatch.sender import as_sender, current_target
from feedgate.intake.faults import describe
from feedgate.intake.workspace import Workspace
from feedgate.outbox.box import Outbox
from feedgate.outbox.envelope import Envelope

_NOT_SET_UP = "GitHub was not set up at the time."
_NOT_HERE = (
    "The process that sends the outbox has no GitHub settings, though another has. "
    "Give it github.repo and the token."
)

logger = logging.getLogger(__name__)


def send_dispatches(workspace: Workspace, due: Sequence[Envelope]) -> Iterator[Envelope]:
    """What was owed before GitHub was set up is closed unsent, so that setting it up brings no flood."""
    if not workspace.settings.github.repo:
        is_set_up = current_target(workspace) is not None
        for envelope in due:
            yield envelope.failed(_NOT_HERE, workspace.now()) if is_set_up else _given_up(envelope)
        return
    from feedgate.actions.dispatch.round import Round

    sender, wanted = as_sender(workspace), []
    for dispatch in map(Dispatch.of, due):
        if dispatch.order.knew_github or dispatch.at >= sender.since:
            wanted.append(dispatch)
        else:
            yield _given_up(dispatch.envelope)
    yield from Round(workspace, sender, wanted).run()


def send_now(workspace: Workspace) -> None:
    """For a caller whose own work is done. It never raises: the next tick sends what this could not."""
    github, outbox = workspace.settings.github, Outbox(workspace.store)
    try:
        if github.repo and github.token and outbox.listing("open", CHANNEL):
            for _ in range(2):  # The second takes what others owed, and left, while the first had the lease.
                if not outbox.send_due(CHANNEL, partial(send_dispatches, workspace), workspace.now()):
                    break
    except Exception as error:
        logger.warning("Dispatches stay in the outbox. %s", describe(error))


def send_in_background(workspace: Workspace) -> None:
    """For a page, which must not wait for GitHub."""
    if workspace.settings.github.token:
        Thread(target=send_now, args=(workspace,), name="dispatch", daemon=True).start()


def _given_up(envelope: Envelope) -> Envelope:
    if envelope.sent_at:
        return envelope.sent(envelope.sent_at)
    return noting(
        envelope.but(state="cancelled", tries=0, error="", due_at=None), not_set_up=True, note=_NOT_SET_UP
    )
