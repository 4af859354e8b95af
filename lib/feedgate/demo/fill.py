"""Fills an empty store by sending the sample files through the real pipeline, on a clock set back."""

import hashlib
import os
import random
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from feedgate.actions import contracts, decisions, expecting, overview, partners
from feedgate.actions.dispatch.channel import send_dispatches
from feedgate.actions.dispatch.records import CHANNEL
from feedgate.actions.ingest import ingest
from feedgate.actions.messages import messages_owed
from feedgate.actions.second_looks import take_second_looks
from feedgate.contracts.watching import Deadline
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.feed_names import read_path
from feedgate.core.record import Record
from feedgate.demo.deliveries import DAYS, SampleFile, files_of_day
from feedgate.demo.loads import load_sample
from feedgate.demo.rules import RULES, open_breaker
from feedgate.demo.tables import FEEDS, SampleFeed
from feedgate.intake.workspace import Workspace
from feedgate.ledger.format import read_label, write_label
from feedgate.ledger.log import Ledger
from feedgate.outbox.box import Outbox
from feedgate.settings import AlertSettings, CloudWatchSettings, GitHubSettings, SmtpSettings
from feedgate.store import layout

SAMPLE_STEWARD = Actor("sample steward", Role.ADMIN)
_UNCONFIRMED = "till.sales"
_WITHOUT_DEADLINE = "help.tickets"  # Its page shows the one that its history suggests.


class _Progress(Record):
    """Kept in the store while it is being filled, so that the next start finishes a fill that was cut off."""

    now: datetime
    days_left: int


def fill(workspace: Workspace) -> bool:
    """False, with nothing written, if the store holds anything but an unfinished sample."""
    store = workspace.store
    if blob := store.read(layout.SAMPLE_PROGRESS):
        progress = _Progress.model_validate_json(blob.data)
    elif any(info.key not in layout.IDLE_NOTES for info in store.list("")):
        return False
    else:
        progress = _Progress(now=workspace.now() - timedelta(minutes=1), days_left=DAYS)
        store.write(layout.SAMPLE_PROGRESS, progress.model_dump_json().encode())
    write_label(store, sample=True)
    workspace.ledger.label = read_label(store)
    now = progress.now.astimezone(workspace.settings.timezone)
    chance, own_ledger, workspace = random.Random(0), workspace.ledger, _unheard(workspace)
    for ago in reversed(range(progress.days_left)):
        for file in files_of_day(now, ago):
            feed = read_path(file.path).feed
            if not _is_judged(workspace, feed, file):
                _land(workspace, file)
            then = _at(workspace, file.lands_at + timedelta(seconds=chance.uniform(2.2, 3.4)))
            ingest(then, SYSTEM, feeds=[feed]).raise_for_faults()
        _play_steward(_at(workspace, now - timedelta(days=ago)), ago)
        store.write(layout.SAMPLE_PROGRESS, progress.but(days_left=ago).model_dump_json().encode())
    Outbox(workspace.store).send_due(CHANNEL, partial(send_dispatches, workspace), workspace.now())
    for feed in own_ledger.feeds():
        own_ledger.state(feed)
    take_second_looks(_at(workspace, now), SYSTEM)
    open_breaker(_at(workspace, now))
    load_sample(workspace, SAMPLE_STEWARD)
    store.delete(layout.SAMPLE_PROGRESS)
    return True


def _is_judged(workspace: Workspace, feed: str, file: SampleFile) -> bool:
    wanted = f"incoming/{file.path}", hashlib.sha256(file.data).hexdigest()
    return any(
        (d.arrival.origin, d.sha256) == wanted for d in workspace.ledger.known_state(feed).deliveries.values()
    )


def _unheard(workspace: Workspace) -> Workspace:
    """A month of made-up files must reach no one's Slack, mail, CloudWatch or repository."""
    off = {"alerts": AlertSettings(), "smtp": SmtpSettings(), "cloudwatch": CloudWatchSettings()}
    settings = workspace.settings.model_copy(update=off | {"github": GitHubSettings()})
    return replace(
        workspace, settings=settings, ledger=Ledger(workspace.store, partial(messages_owed, settings))
    )


def _deadline(feed: SampleFeed, zone: str) -> Deadline:
    schedule = f"0 {feed.lands_at.hour + 1} * * {'1-5' if feed.weekdays_only else '*'}"
    return Deadline(schedule=schedule, timezone=zone)


def _at(workspace: Workspace, moment: datetime) -> Workspace:
    return replace(workspace, now=lambda: moment)


def _land(workspace: Workspace, file: SampleFile) -> None:
    key = f"incoming/{file.path}"
    workspace.store.write(key, file.data)
    if "://" not in workspace.store.url():  # S3 sets an object's time itself.
        os.utime(Path(workspace.store.url(key)), (file.lands_at.timestamp(),) * 2)


def _play_steward(workspace: Workspace, ago: int) -> None:
    if ago == DAYS - 5:
        for feed in FEEDS:
            contact = f"data@{feed.name.partition('.')[0]}.example.com"
            draft = workspace.ledger.state(feed.name).contract
            described = draft.but(description=feed.description, owner=feed.owner, contact=contact)
            if feed.name != _UNCONFIRMED:
                policy = draft.policy.but(files_are="snapshots" if feed.is_snapshot else "increments")
                described = described.but(status="confirmed", policy=policy)
            described = described.but(rules=RULES.get(feed.name, ()))
            if feed.name != _WITHOUT_DEADLINE:
                described = described.but(deadline=_deadline(feed, workspace.settings.timezone.key))
            contracts.save_contract(workspace, SAMPLE_STEWARD, described, "Checked with the partner")
    if ago == 19:
        day = overview.today(workspace) - timedelta(days=1)
        expecting.excuse(workspace, SAMPLE_STEWARD, "ads.campaigns", [day], "Announced maintenance")
    if ago == 4:
        [group] = overview.failure_groups(workspace, SAMPLE_STEWARD, "help.tickets")
        note = partners.rejection_note(workspace, SAMPLE_STEWARD, group.feed, group.ids)
        decisions.reject(workspace, SAMPLE_STEWARD, group.feed, group.ids, note.body)
        decisions.comment(
            workspace, SAMPLE_STEWARD, group.feed, group.ids, "They will export it again next week."
        )
