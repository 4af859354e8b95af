"""What is refused before any request, and what needs no Airflow."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from feedgate.actions.doctor import examine
from feedgate.actions.messages import send_outbox
from feedgate.actions.runs import browsing, control, handlers
from feedgate.actions.runs.access import airflow_of
from feedgate.actions.runs.events import Completion
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.errors import InvalidRequestError, NotAllowedError, NotFoundError, SettingsError
from feedgate.services.airflow import INGEST_DAG, AllowList, connect
from feedgate.services.airflow.model import TaskRun
from feedgate.services.airflow.version3 import Version3Api
from feedgate.settings import AirflowSettings, S3Settings, Settings, load_settings
from tests.support.desk import STEWARD, VIEWER, s3_settings
from tests.support.runs import workspace_beside

NOWHERE = AirflowSettings(url="http://127.0.0.1:1", retry_seconds=0)
DAGS = {
    "export": "team_export",
    "purge": {"dag_id": "team_purge", "role": "admin"},
    "payroll": {"dag_id": "team_payroll", "feed": "hr.payroll"},
}
CRM_STEWARD = Actor("crm steward", Role.STEWARD, ("crm.*",))
ONLOOKER = Actor("crm steward who sees all", Role.STEWARD, ("crm.*",), also_sees=("*",))


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setattr(Version3Api, "send", lambda _, request: pytest.fail(f"{request} was sent"))
    return workspace_beside(NOWHERE, tmp_path / "store", dags=DAGS)


@pytest.mark.parametrize("dag_id", ["other", "~", "feedgate_x/../other", ""])
def test_the_client_makes_no_request_about_a_dag_outside_the_allow_list(workspace, dag_id):
    airflow = airflow_of(workspace)
    for call in (
        lambda: airflow.trigger(dag_id, "one", {}),
        lambda: airflow.run(dag_id, "one"),
        lambda: airflow.runs(["team_export", dag_id]),
        lambda: airflow.tasks(dag_id, "one"),
        lambda: airflow.log(dag_id, "one", TaskRun(task_id="task")),
        lambda: airflow.result(dag_id, "one"),
        lambda: airflow.retry(dag_id, "one"),
        lambda: airflow.cancel(dag_id, "one"),
        lambda: airflow.set_paused(dag_id, True),
        lambda: airflow.params(dag_id),
        lambda: control.trigger(workspace, SYSTEM, dag_id),
    ):
        with pytest.raises(NotAllowedError, match=r"airflow\.dags"):
            call()


def test_a_run_id_cannot_lead_to_another_dag_and_no_dag_means_no_run(workspace):
    with pytest.raises(NotFoundError):
        airflow_of(workspace).run("team_export", "../../other/dagRuns/one")
    assert browsing.runs(workspace, CRM_STEWARD, ["team_payroll"]).total == 0


@pytest.mark.parametrize(
    ("actor", "name"),
    [
        (VIEWER, "export"),
        (STEWARD, "purge"),
        (STEWARD, "tick"),
        (CRM_STEWARD, "payroll"),
        (CRM_STEWARD, "export"),
        (ONLOOKER, "export"),
        (ONLOOKER, "payroll"),
    ],
)
def test_nobody_starts_or_changes_what_is_not_theirs(workspace, actor, name):
    dag_id = airflow_of(workspace).allowed.by_name(name).dag_id
    for call in (
        lambda: control.trigger(workspace, actor, name),
        lambda: control.set_paused(workspace, actor, name, True),
        lambda: control.retry(workspace, actor, dag_id, "one"),
        lambda: control.cancel(workspace, actor, dag_id, "one"),
    ):
        with pytest.raises(NotAllowedError):
            call()


@pytest.mark.parametrize(
    ("name", "conf", "delay"),
    [
        ("reprocess", {}, 0),
        ("export", [1], 0),
        ("export", {"a": float("nan")}, 0),
        ("export", {"a": "x" * 70_000}, 0),
        ("export", {}, -1),
        ("export", {}, 31),
    ],
)
def test_a_senseless_request_is_refused(workspace, name, conf, delay):
    with pytest.raises(InvalidRequestError):
        control.trigger(workspace, STEWARD, name, conf, delay=timedelta(days=delay))


def test_each_environment_has_its_own_ids(tmp_path, monkeypatch):
    (tmp_path / "feedgate.toml").write_text(
        '[airflow.dags.export]\ndag_id = {prod = "export", test = "export_test"}\n'
        '[airflow.dags.purge]\ndag_id = {test = "purge_test"}\n'
    )
    with pytest.raises(SettingsError, match=r"airflow\.environment"):
        load_settings()
    monkeypatch.setenv("FEEDGATE_AIRFLOW__ENVIRONMENT", "prod")
    allowed = AllowList(load_settings().airflow)
    assert allowed.by_name("export").dag_id == "export"
    assert [each in allowed for each in ("export_test", "purge_test", INGEST_DAG)] == [False, False, True]


@pytest.mark.parametrize("change", [{"version": 2}, {"own_dags": False}])
def test_an_airflow_without_our_dags_leaves_our_work_in_process(change):
    assert connect(NOWHERE.but(**change)) is None
    assert INGEST_DAG not in AllowList(NOWHERE.but(**change))


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        (
            '[airflow.handlers.hook]\nurl = "https://example.invalid/x"',
            "FEEDGATE_AIRFLOW__HANDLERS__HOOK__URL",
        ),
        ('[airflow.sensors.a]\nkey = "x"\ncallable = "a:b"', "give a bucket"),
        ('[airflow.sensors.a]\nkey = "s3://b/x"', "either the dag or the callable"),
        ('[airflow.sensors.a]\nkey = "s3://b/x"\ndag = "other"', "one of the names"),
        ('[airflow.sensors.a]\nkey = "s3://b/x"\ncallable = "a:b"\nschedule = "daily"', "cron"),
    ],
)
def test_a_wrong_setting_stops_start_up(tmp_path, toml, words):
    (tmp_path / "feedgate.toml").write_text(toml)
    with pytest.raises(SettingsError, match=words):
        load_settings()


def test_a_webhooks_address_comes_from_the_environment_and_the_rest_from_the_file(tmp_path, monkeypatch):
    (tmp_path / "feedgate.toml").write_text('[airflow.handlers.hook]\non = ["failed"]\n')
    monkeypatch.setenv("FEEDGATE_AIRFLOW__HANDLERS__HOOK__URL", "http://127.0.0.1:1/x")
    hook = load_settings().airflow.handlers["hook"]
    assert (hook.on, hook.url.get_secret_value()) == (("failed",), "http://127.0.0.1:1/x")


def test_a_handler_is_retried_then_listed_and_can_be_replayed(tmp_path, monkeypatch):
    (tmp_path / "team_handler.py").write_text(
        "calls, is_down = [], True\n"
        "def take(event):\n    calls.append(event)\n    if is_down:\n        raise OSError('a secret')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    import team_handler

    chosen = {"mine": {"callable": "team_handler:take", "tries": 2}}
    others = {
        "sad": {"callable": "team_handler:take", "on": ["failed"]},
        "elsewhere": {"callable": "team_handler:take", "dags": ["load*"]},
    }
    workspace, now = (
        workspace_beside(NOWHERE, tmp_path / "store", handlers=chosen | others),
        datetime.now(UTC),
    )
    event = Completion(
        id="e",
        name="export",
        dag_id="team_export",
        run_id="one",
        state="success",
        started_by="steward",
        started_at=now,
        ended_at=now,
        seconds=0,
        conf={},
    )
    for hours in range(4):
        handlers.owe_to_handlers(workspace, event)
        send_outbox(replace(workspace, now=lambda hours=hours: now + timedelta(hours=hours)), SYSTEM)
    [(name, _, envelope)] = handlers.failing_handovers(workspace, VIEWER)
    assert (name, envelope.state, team_handler.calls) == ("mine", "stuck", [event] * 2)
    assert "OSError" in envelope.error
    assert "a secret" not in envelope.error
    assert handlers.failing_handovers(workspace, CRM_STEWARD) == []

    team_handler.is_down = False
    with pytest.raises(NotAllowedError):
        handlers.replay(workspace, VIEWER, envelope.message.id)
    for _ in range(2):
        handlers.replay(workspace, STEWARD, envelope.message.id)
        send_outbox(workspace, SYSTEM)
    assert (len(team_handler.calls), handlers.failing_handovers(workspace, VIEWER)) == (3, [])


def test_the_doctor_gives_a_remedy_for_each_failure_and_one_hides_no_other(moto_s3):
    s3 = S3Settings(endpoint_url=moto_s3, queue_url=f"{moto_s3}/123456789012/none")
    findings = examine(Settings(store="s3://no-such-bucket", s3=s3, airflow=NOWHERE), VIEWER)
    for name, words in (("Store", "no-such-bucket"), ("Airflow", "Start it"), ("SQS", "s3.queue_url")):
        assert (findings[name].state, words in findings[name].message) == ("failed", True)


def test_the_doctor_notices_a_store_that_ignores_conditional_writes(moto_s3, monkeypatch):
    settings = s3_settings(moto_s3)
    assert "honours conditional writes" in examine(settings, VIEWER)["Store"].message
    monkeypatch.setattr("feedgate.store.s3.S3Store.swap", lambda *_: True)
    findings = examine(settings, VIEWER)
    assert (findings["Store"].state, findings["Airflow"].state) == ("failed", "off")
