from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from feedgate.actions import messages, pruning
from feedgate.core.actor import SYSTEM
from feedgate.core.errors import ServiceUnavailableError
from feedgate.ledger.events import Judged
from feedgate.ledger.records import Message
from feedgate.outbox.box import Outbox
from feedgate.outbox.view import ChannelView
from feedgate.store import layout

NOW = datetime(2026, 1, 15, tzinfo=UTC)
MESSAGE = Message(id="late/crm.orders", channel="test", at=NOW, payload={"files": 1})


@pytest.fixture
def outbox(desk):
    box = Outbox(desk.store)
    assert box.post(MESSAGE)
    return box


def deliver(due):
    return [envelope.sent(NOW) for envelope in due]


def refuse(due):
    raise ServiceUnavailableError("The service is down.")


def test_a_message_is_owed_once_even_after_it_was_sent(outbox):
    assert not outbox.post(MESSAGE)
    assert [outbox.send_due("test", deliver, NOW) for _ in range(2)] == [1, 0]
    assert not outbox.post(MESSAGE)
    assert (outbox.open_channels(), [e.message for e in outbox.closed("test", 10)]) == (set(), [MESSAGE])


def test_an_outage_keeps_the_message_and_backs_off(outbox):
    assert [outbox.send_due("test", refuse, NOW) for _ in range(2)] == [1, 0]
    assert [(e.state, e.tries, e.error) for e in outbox.open("test")] == [
        ("waiting", 1, "The service is down.")
    ]
    outbox.send_due("test", deliver, NOW + timedelta(minutes=1))
    assert outbox.get("test", MESSAGE.id).state == "sent"


def test_a_cancellation_during_a_failed_try_stands(outbox):
    def cancel_then_refuse(due):
        outbox.change("test", MESSAGE.id, lambda envelope: envelope.but(state="cancelled"))
        refuse(due)

    outbox.send_due("test", cancel_then_refuse, NOW)
    assert outbox.get("test", MESSAGE.id).state == "cancelled"


def test_a_persons_change_stands_while_a_sent_message_is_followed(outbox):
    def cancel_then_look(due):
        outbox.change("test", MESSAGE.id, lambda envelope: envelope.but(state="cancelled"))
        return due

    outbox.change("test", MESSAGE.id, lambda envelope: envelope.but(state="following"))
    outbox.send_due("test", cancel_then_look, NOW)
    assert outbox.get("test", MESSAGE.id).state == "cancelled"


def test_a_reopened_message_is_listed_once_and_a_view_reads_only_what_changed(desk, outbox, monkeypatch):
    view = ChannelView(outbox, "test")
    outbox.send_due("test", deliver, NOW)
    assert [envelope.state for envelope in view.all()] == ["sent"]
    outbox.change("test", MESSAGE.id, lambda envelope: envelope.but(state="waiting"))
    assert (outbox.closed("test", 10), [envelope.state for envelope in view.all()]) == ([], ["waiting"])
    monkeypatch.delattr(type(desk.store), "read")
    assert view.all() == view.open() != []


def test_a_broken_channel_backs_off_and_stops_no_other(desk, outbox, monkeypatch):
    outbox.post(MESSAGE.but(channel="broken"))
    channels = {"broken": lambda *_: int("a secret"), "test": lambda _, due: deliver(due)}
    monkeypatch.setattr(messages, "CHANNELS", channels)
    with pytest.raises(ValueError, match="a secret"):
        messages.send_outbox(desk.workspace, SYSTEM)
    [broken] = outbox.open("broken")
    assert (broken.error, broken.due_at is None) == ("A fault in Feedgate (ValueError).", False)
    assert outbox.get("test", MESSAGE.id).state == "sent"


def test_what_a_verdict_owes_is_in_its_entry_and_then_in_the_outbox(desk, monkeypatch):
    def one_for_each_verdict(settings, before, entry, after):
        return [MESSAGE.but(id=event.arrival.id) for event in entry.events if isinstance(event, Judged)]

    monkeypatch.setattr(messages, "SOURCES", [one_for_each_verdict])
    delivery = desk.daily(1, "sku,qty\nK1,4\n")
    owed = MESSAGE.but(id=delivery.id)
    assert desk.workspace.ledger.entry("crm.orders", delivery.last.entry).events[-1].messages == (owed,)
    assert [envelope.message for envelope in Outbox(desk.store).open("test")] == [owed]


def test_closed_messages_are_removed_when_old_a_few_a_tick_and_open_ones_never(desk, outbox, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_A_TICK", 2)
    for channel, message_id in (("test", "a"), ("test", "b"), ("test", "c"), ("github", "d")):
        outbox.post(MESSAGE.but(channel=channel, id=message_id))
        outbox.change(channel, message_id, lambda envelope: envelope.sent(NOW))
    desk.put(layout.dispatch_inputs_key("d"), "{}")

    def closed_after(days):
        later = desk.workspace.now() + timedelta(days=days)
        pruning.prune_outbox(replace(desk.workspace, now=lambda: later), SYSTEM)
        return len(desk.keys(f"{layout.OUTBOX}closed/"))

    assert [closed_after(days) for days in (89, 91, 91, 399, 401)] == [4, 2, 1, 1, 0]
    assert ([e.message for e in outbox.open("test")], desk.keys(layout.DISPATCH_INPUTS)) == ([MESSAGE], [])
