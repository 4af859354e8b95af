"""Forgets closed messages, once a day."""

from datetime import timedelta

from feedgate.actions.dispatch.records import CHANNEL as DISPATCHES
from feedgate.core.actor import Actor, Role
from feedgate.intake.workspace import Workspace
from feedgate.monitoring import publishing
from feedgate.outbox.box import Outbox
from feedgate.store import layout

# A closed message is what stops its repeat, so each outlives the time in which its cause can recur.
KEPT_FOR = {DISPATCHES: timedelta(days=400), publishing.CHANNEL: timedelta(days=15)}
OTHERS_KEPT_FOR = timedelta(days=90)
MOST_A_TICK = 2000


def prune_outbox(workspace: Workspace, actor: Actor) -> None:
    actor.require(Role.ADMIN, "remove old messages")
    store, now = workspace.store, workspace.now()
    today = now.date().isoformat().encode()
    if (last := store.read(layout.PRUNED)) and last.data == today:
        return
    removed = Outbox(store).prune(lambda channel: now - KEPT_FOR.get(channel, OTHERS_KEPT_FOR), MOST_A_TICK)
    for message_id in removed.get(DISPATCHES, ()):
        store.delete(layout.dispatch_inputs_key(message_id))
    if sum(map(len, removed.values())) < MOST_A_TICK:
        store.write(layout.PRUNED, today)
