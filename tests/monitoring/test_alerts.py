import re
from datetime import UTC, date, datetime, timedelta
from unittest.mock import patch

import pytest

from feedgate.actions import alert_checks, alerts, decisions, expecting
from feedgate.actions.failures import record_run_failure
from feedgate.actions.watching import keep_watch
from feedgate.contracts.watching import Recipients
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.errors import NotAllowedError
from feedgate.monitoring import alarms, sending
from feedgate.settings import AlarmSettings
from tests.support.alerting import Slack, mail_server
from tests.support.desk import FEED, STEWARD, VIEWER
from tests.support.history import BROKEN, Timeline, rows
from tests.support.receiver import Receiver, serving

TEAM, OWNER, GATE = "team@example.com", "owner@example.com", "https://gate.example.com"


@pytest.fixture
def slack(monkeypatch):
    monkeypatch.setattr(sending, "SLACK_PAUSE", 0.06)
    with serving(Slack()) as server:
        yield server


@pytest.fixture
def hook():
    with serving(Receiver()) as server:
        yield server


@pytest.fixture
def mail():
    with mail_server() as box:
        yield box


@pytest.fixture
def start(tmp_path, slack, hook, mail):
    def started(**changes):
        settings = {"slack_url": slack.url, "webhook_url": hook.url, "email_to": [TEAM], "digest": False}
        smtp = {"host": "127.0.0.1", "port": mail.port, "security": "none"}
        line = Timeline(tmp_path, dashboard_url=GATE, alerts=settings | changes, smtp=smtp)
        line.send("01-04 12:00", "crm_orders_20260104.csv", rows(4))
        line.tick()
        return line

    return started


def test_a_burst_with_one_cause_is_one_message_with_a_link_to_its_remedy(start, slack, hook, mail):
    line = start(webhook_from="error")
    for number in range(3):
        line.send(f"01-05 05:0{number}", f"crm_orders_20260105_{number}.csv", f"id,total\n{number},4\n")
    line.tick("01-05 05:04")
    line.send("01-05 05:05", "crm_orders_20260105_4.csv", "id,total\n9,4\n")
    line.tick("01-05 05:06")
    title = "crm.orders: 3 files wait for a schema decision"
    assert slack.titles == mail.subjects(TEAM) == [body["title"] for body in hook.bodies] == [title]
    link = f"{GATE}/schemas?feed={FEED}&file={line.state().held()[0].id}"
    assert hook.bodies[0]["alerts"][0]["url"] == link
    assert link in mail.mails[0][1].get_content()
    assert slack.pings == [link.replace("&", "&amp;")]


def test_one_cause_in_sixty_feeds_is_one_message_within_slacks_limits(start, slack):
    line = start(email_to=[], webhook_url=None)
    for number in range(60):
        line.land(f"partner{number}_{'x' * 70}.csv", BROKEN)
    line.go("01-04 12:01")
    line.ingest()
    line.tick()
    assert sorted(slack.titles) == ["60 feeds: 60 files failed", "ALARM: failure rate"]


def test_names_cannot_mention_link_or_add_a_header_and_no_cell_is_sent(start, slack, hook, mail):
    line = start()
    name = (
        "<!channel> @here <https://evil.example|click> www.evil.com\r\nBcc: x@evil.com =?utf-8?q?=0ABcc:_y?="
    )
    line.send("01-05 05:00", "crm_orders_20260105.csv", f'id,"{name}"\n1,4242\n')
    line.send("01-05 05:00", "evil_com.csv", BROKEN)
    record_run_failure(line.workspace, SYSTEM, name, "run", "task", name)
    line.tick()
    assert len(slack.bodies) == len(mail.mails) == 3
    assert all(ping.startswith(GATE) for ping in slack.pings)
    for to, sent in mail.mails:
        assert (to, sent["Bcc"], "\n" in sent["Subject"]) == ([TEAM], None, False)
        foreign = re.sub(rf"{GATE}\S*", "", sent.get_content())
        assert not re.search(r"://|www\.\w|\w@\w|evil\.\w", foreign)
    assert "4242" not in str([slack.bodies, hook.bodies, [sent.get_content() for _, sent in mail.mails]])


def test_alerts_are_routed_by_severity_and_by_feed(start, slack, hook, mail):
    line = start(slack_from="error", slack_channels={"sales": hook.url}, webhook_url=None)
    line.edit(alerts=Recipients(emails=[OWNER], each_processed_file=True))
    line.send("01-05 05:00", "crm_orders_20260105.csv", rows(5))
    line.send("01-05 05:00", "erp_stock.csv", rows(5))
    line.tick()
    line.edit(alerts=Recipients(slack_channels=["sales"], tell_everyone=False))
    line.send("01-06 05:00", "crm_orders_20260106.csv", BROKEN)
    line.tick()
    assert mail.subjects(OWNER) == mail.subjects(TEAM) == ["crm.orders: 1 file processed"]
    assert slack.bodies == []
    assert [body["blocks"][0]["text"]["text"] for body in hook.bodies] == ["crm.orders: 1 file failed"]


def test_a_late_feed_alerts_once_with_no_one_looking(start, slack):
    line = start()
    line.expect("0 6 * * *")
    for moment, count in (("01-05 06:29", 0), ("01-05 06:31", 1), ("01-05 06:32", 1), ("01-05 23:00", 1)):
        line.tick(moment)
        assert slack.titles == ["crm.orders is late"] * count
    line.store.delete("_feedgate/watch")
    line.tick("01-05 23:30")
    expecting.excuse(line.workspace, STEWARD, FEED, [date(2026, 1, 5), date(2026, 1, 6)], "Their move")
    line.tick("01-06 07:00")
    assert len(slack.titles) == 1
    assert expecting.late_feeds(line.workspace, STEWARD) == {}


def test_a_file_that_waits_to_be_judged_is_not_called_late(start, slack):
    line = start()
    line.expect("0 6 * * *")
    line.go("01-05 06:29")
    line.land("crm_orders_20260105.csv", rows(5))
    line.tick("01-05 06:31")
    line.ingest()
    line.tick("01-05 06:32")
    assert slack.titles == []


def test_an_idle_tick_reads_no_feed(start):
    line = start()
    line.expect("0 6 * * *")
    line.tick("01-04 13:00")
    line.go("01-04 13:01")
    store = line.store
    with patch.object(store, "read", wraps=store.read) as read, patch.object(store, "swap") as swap:
        keep_watch(line.workspace, SYSTEM)
    assert ([call.args[0] for call in read.call_args_list], swap.called) == (["_feedgate/watch"], False)


def test_an_outage_loses_nothing_and_holds_up_no_other_recipient(start, slack, mail):
    line = start()
    slack.replies.append((429, {"Retry-After": "300"}, "rate_limited"))
    line.send("01-05 05:00", "crm_orders_20260105.csv", BROKEN)
    line.tick("01-05 05:01")
    line.tick("01-05 05:05")
    assert (slack.titles, len(mail.mails)) == ([], 1)
    [owed] = alerts.recent_alerts(line.workspace, STEWARD, most_sent=0)
    assert owed.envelope.error == "Slack is busy or down (429 rate_limited)."
    line.tick("01-05 05:06")
    assert (slack.titles, len(mail.mails)) == (["crm.orders: 1 file failed"], 1)


def test_messages_to_slack_are_spaced(start, slack):
    line = start()
    slack.pause = 0.05
    for number in range(3):
        record_run_failure(line.workspace, SYSTEM, f"dag{number}", "run", "task", "No disk.")
        record_run_failure(line.workspace, SYSTEM, f"dag{number}", "next run", "task", "No disk.")
    line.tick()
    assert sorted(slack.titles) == [f"A run of dag{number} failed" for number in range(3)]


def test_a_snooze_keeps_only_what_is_still_wrong(start, slack):
    line = start()
    line.go("01-05 04:00")
    alerts.snooze(line.workspace, STEWARD, None, timedelta(hours=4))
    mended = line.send("01-05 05:00", "crm_orders_20260105.csv", BROKEN)
    line.send("01-05 05:00", "erp_stock.csv", BROKEN)
    line.tick("01-05 07:59")
    assert slack.titles == []
    decisions.dismiss(line.workspace, STEWARD, FEED, [mended.id], "A test file")
    line.tick("01-05 08:00")
    assert slack.titles == ["erp.stock: 1 file failed"]


def test_the_digest_goes_once_a_day_with_each_recipients_feeds(start, mail):
    line = start(digest=True)
    line.edit(alerts=Recipients(emails=[OWNER]))
    line.send("01-05 05:00", "erp_stock.csv", BROKEN)
    line.tick("01-05 08:59")
    mail.mails.clear()
    for moment in ("01-05 09:00", "01-05 09:01", "01-05 23:00"):
        line.tick(moment)
    texts = {to[0]: sent.get_content().replace("\u2060", "") for to, sent in mail.mails}
    assert mail.subjects(TEAM) == mail.subjects(OWNER) == ["Daily digest for 5 January"]
    assert "over 2 feeds: 1 file passed, 1 failed" in texts[TEAM]
    assert "erp.stock has 1 failed file" in texts[TEAM]
    assert "over 1 feed: 1 file passed, 0 failed" in texts[OWNER]


def test_alarms_go_to_alarm_and_back_and_have_no_data_when_the_tick_stops(start, slack):
    def states():
        return {name: alarm.state for name, alarm in alerts.alarm_states(line.workspace, VIEWER).items()}

    line = start()
    assert states() == {"backlog_age": "ok", "failure_rate": "no_data", "run_duration": "no_data"}
    for number in range(5):
        line.land(f"crm_orders_2026011{number}.csv", rows(10 + number))
    for moment in ("01-04 12:14", "01-04 12:16", "01-04 12:17"):
        line.tick(moment)
    assert states()["backlog_age"] == "alarm"
    line.ingest()
    line.tick("01-04 12:18")
    assert slack.titles == ["ALARM: oldest waiting file", "OK again: oldest waiting file"]
    assert states()["failure_rate"] == "ok"
    line.go("01-04 13:00")
    assert set(states().values()) == {"no_data"}


def test_an_alarm_that_ran_out_of_data_still_tells_of_its_end():
    states, settings, now, titles = {}, AlarmSettings(), datetime.now(UTC), []
    for rate in (0.1, None, 0.1, 0.9, None, None, 0.1, None, 0.1):
        before, states = states, alarms.evaluate(states, {"failure_rate": rate}, settings, now)
        titles += [alert.title for alert in alarms.alarm_alerts(before, states, settings, now)]
    assert titles == ["ALARM: failure rate", "OK again: failure rate"]


def test_a_paused_feeds_files_are_no_backlog(start, slack):
    line = start()
    line.policy(paused=True)
    line.land("crm_orders_20260105.csv", rows(5))
    line.tick("01-05 12:00")
    assert slack.titles == []


def test_the_test_button_says_who_was_reached_and_why_not(start, slack, mail):
    line = start()
    line.edit(alerts=Recipients(emails=[OWNER]))
    mail.refused.add(OWNER)
    slack.replies.append((404, {}, "channel_not_found"))
    assert alerts.send_test(line.workspace, STEWARD, FEED) == {
        "Slack": "Slack refused the message (404 channel_not_found). Check its address.",
        "Webhook": "",
        TEAM: "",
        OWNER: f"The mail server 127.0.0.1 refused the address {OWNER} (550).",
    }


@pytest.mark.parametrize("actor", [VIEWER, Actor("other", Role.STEWARD, ("erp.*",))])
def test_only_a_feeds_steward_can_silence_or_excuse_it(desk, actor):
    for feed in (None, FEED):
        with pytest.raises(NotAllowedError):
            alerts.snooze(desk.workspace, actor, feed, timedelta(hours=1))
    with pytest.raises(NotAllowedError):
        expecting.excuse(desk.workspace, actor, FEED, [date(2026, 1, 5)], "Why not")


def test_the_doctor_tells_what_is_off_well_or_stuck_and_sends_nothing(start, desk, slack, hook, mail):
    checks = (alert_checks.check_slack, alert_checks.check_mail, alert_checks.check_webhook)
    assert {check(desk.workspace).state for check in (*checks, alert_checks.check_cloudwatch)} == {"off"}
    line = start()
    assert {check(line.workspace).state for check in checks} == {"ok"}
    assert slack.bodies == hook.bodies == mail.mails == []
    slack.replies.append((410, {}, "channel_is_archived"))
    line.send("01-05 05:00", "crm_orders_20260105.csv", BROKEN)
    line.tick()
    assert [check(line.workspace).state for check in checks] == ["failed", "ok", "ok"]
    assert "channel_is_archived" in alert_checks.check_slack(line.workspace).message
