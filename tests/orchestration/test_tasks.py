"""Task code that is quicker to check outside a scheduler. Each case has a process, as in Airflow."""

import json
import os
import subprocess
import sys
from unittest.mock import Mock

from feedgate.actions.alert_checks import check_slack
from tests.support.alerting import Slack
from tests.support.desk import FEED
from tests.support.github import REPO, TOKEN, github_server
from tests.support.receiver import serving


def run(code, tmp_path):
    environment = {**os.environ, "AIRFLOW_HOME": str(tmp_path / "airflow")}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


def test_a_librarys_message_never_reaches_the_log(tmp_path):
    code = (
        "from feedgate.orchestration import tasks\n"
        "tasks.airflow_workspace = lambda: int('private' + 'cell')\n"
        "tasks.run_tick()"
    )
    result = run(code, tmp_path)
    assert "TaskFaultError: A fault in Feedgate stopped the work (ValueError)" in result.stderr
    assert "privatecell" not in result.stdout + result.stderr


def test_with_no_store_named_a_task_refuses_to_use_a_folder_of_its_own(tmp_path):
    result = run("from feedgate.orchestration import tasks; tasks.run_tick()", tmp_path)
    assert "Set FEEDGATE_STORE" in result.stderr
    assert not (tmp_path / ".feedgate").exists()


def test_airflows_variables_name_the_repository_where_our_settings_are_silent(desk, tmp_path, monkeypatch):
    desk.land("crm_orders_20260101.csv", "sku\nK1\n")
    with github_server() as github:
        for name, value in {
            "FEEDGATE_STORE": desk.store.url(),
            "FEEDGATE_GITHUB__API_URL": github.address,
            "AIRFLOW_VAR_GITHUB_REPO": f"{REPO}\n",
            "AIRFLOW_VAR_GITHUB_TOKEN": TOKEN,
        }.items():
            monkeypatch.setenv(name, value)
        code = (
            "import os\n"
            "from feedgate.orchestration.tasks import SYSTEM, airflow_workspace, ingest\n"
            "ingest(airflow_workspace(), SYSTEM)\n"
            "os.environ['FEEDGATE_GITHUB__REPO'] = 'ours/first'\n"
            "print(airflow_workspace().settings.github.repo)"
        )
        result = run(code, tmp_path)
    assert result.stdout.endswith("ours/first\n"), result.stderr
    assert [inputs["table_name"] for inputs in github.dispatched] == ["orders"]


def test_the_slack_connection_is_used_where_our_settings_are_silent(desk, tmp_path, monkeypatch):
    desk.land("crm_orders_20260101.csv", "sku,qty\nK1,4\nK2")
    with serving(Slack()) as slack:
        host, _, token = slack.url.partition("/T0")
        connection = {"conn_type": "slackwebhook", "host": host, "password": f"/T0{token}"}
        monkeypatch.setenv("AIRFLOW_CONN_SLACK_DEFAULT", json.dumps(connection))
        monkeypatch.setenv("FEEDGATE_STORE", desk.store.url())
        monkeypatch.setenv("FEEDGATE_ALERTS__DIGEST", "false")
        code = (
            "import os\n"
            "from feedgate.orchestration.tasks import SYSTEM, airflow_workspace, ingest, run_tick\n"
            "ingest(airflow_workspace(), SYSTEM)\n"
            "run_tick()\n"
            "os.environ['FEEDGATE_ALERTS__SLACK_URL'] = 'ours'\n"
            "print(airflow_workspace().settings.alerts.slack_url.get_secret_value())"
        )
        result = run(code, tmp_path)
    assert result.stdout.endswith("ours\n"), result.stderr
    assert slack.titles == ["crm.orders: 1 file failed"]
    assert "very-secret" not in result.stdout + result.stderr
    assert check_slack(desk.workspace).state == "ok"


def test_a_delivery_is_announced_again_until_a_task_has_succeeded_with_it(desk, monkeypatch):
    def announced_by(task):
        context = {"ti": Mock(id=task), "outlet_events": {feed_assets.FEED_NEWS: (outlet := Mock())}}
        monkeypatch.setattr(feed_assets, "get_current_context", lambda: context)
        feed_assets.announce_feeds(desk.workspace, [FEED])
        return context, [call.kwargs["extra"]["deliveries"] for call in outlet.add.call_args_list]

    from feedgate.orchestration import defaults, feed_assets

    monkeypatch.setenv("AIRFLOW_CTX_DAG_ID", "any")
    delivery = desk.daily(1, "sku\nK1\n")
    assert announced_by("one whose worker dies")[1] == [[delivery.id]]
    context, again = announced_by("one that succeeds")
    assert again == [[delivery.id]]
    defaults.dag_options(retries=0)["default_args"]["on_success_callback"](context)
    assert announced_by("the next")[1] == []
