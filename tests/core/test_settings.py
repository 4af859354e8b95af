import pytest

from feedgate.core.errors import SettingsError
from feedgate.settings import load_settings


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("ALERTS__EMAIL_TO", "data@example.com", "FEEDGATE_ALERTS__EMAIL_TO is a list or a table"),
        ("AIRFLOW__HANDLERS__CHAT__DAGS", "export", "FEEDGATE_AIRFLOW__HANDLERS__CHAT__DAGS is a list"),
        ("LOADS__SCHEDULE", "nightly", "loads.schedule: write it as a cron expression"),
        ("LOADS__SCHEDULE", "0 6 31 2 *", "loads.schedule: write it as a cron expression"),
    ],
)
def test_a_wrong_variable_stops_start_up_with_its_name(monkeypatch, name, value, message):
    monkeypatch.setenv(f"FEEDGATE_{name}", value)
    with pytest.raises(SettingsError, match=message):
        load_settings()


@pytest.mark.parametrize(
    "schedule", ["0 6 * * SAT-SUN", "0 22-2 * * *", "0 6 ? * MON", "@midnight", "@quarterly"]
)
def test_any_schedule_that_airflow_runs_is_taken(monkeypatch, schedule):
    monkeypatch.setenv("FEEDGATE_LOADS__SCHEDULE", schedule)
    assert load_settings().loads.schedule == schedule


@pytest.mark.parametrize(
    "path",
    ["github.token", "airflow.handlers.chat.url", "loads.sources.erp.password", "alerts.slack_channels"],
)
def test_a_secret_in_the_file_is_refused_in_any_section(monkeypatch, tmp_path, path):
    (file := tmp_path / "feedgate.toml").write_text(f'{path} = "hidden"')
    monkeypatch.setenv("FEEDGATE_CONFIG", str(file))
    with pytest.raises(SettingsError, match=f"^{path} is a secret"):
        load_settings()
