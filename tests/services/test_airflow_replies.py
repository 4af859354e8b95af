"""What the client makes of replies that a healthy Airflow will not give on demand."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from feedgate.actions.doctor import examine
from feedgate.core.actor import SYSTEM
from feedgate.core.errors import InvalidRequestError, ServiceError, ServiceUnavailableError, SettingsError
from feedgate.services.airflow import OUR_DAGS, OUR_TAG, REPROCESS_DAG, api, connect, connect_any
from feedgate.services.airflow.model import version_tag
from feedgate.settings import AirflowSettings, Settings, load_settings
from tests.support.servers import free_ports

PASSWORD = "the-password"
HEALTH = "/api/v2/monitor/health"
DAG = f"/api/v2/dags/{REPROCESS_DAG}"
HEALTHY = {
    name: {"status": "healthy"} for name in ("metadatabase", "scheduler", "triggerer", "dag_processor")
}
GOOD_DAG = {"is_paused": False, "is_stale": False, "has_import_errors": False, "tags": [{"name": OUR_TAG}]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.paths.append(self.path)
        status, body = server.replies.get(self.path, (404, {"detail": "Not Found"}))
        if self.path == "/auth/token" and status == 201:
            body = {"access_token": server.token}
        elif self.headers.get("Authorization", f"Bearer {server.token}") != f"Bearer {server.token}":
            status, body = 401, {"detail": "Token Expired"}
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.token, server.paths = f"http://127.0.0.1:{server.server_port}", "first", []
        server.replies = {"/auth/token": (201, {}), HEALTH: (200, HEALTHY)}
        server.replies |= {f"/api/v2/dags/{dag_id}": (200, GOOD_DAG) for dag_id in OUR_DAGS}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def client(url, **more):
    connect_any.cache_clear()
    return connect(
        AirflowSettings(url=url, username="feedgate", password=PASSWORD, **{"retry_seconds": 0, **more})
    )


def test_there_is_no_client_without_a_url_or_when_switched_off():
    assert connect(AirflowSettings()) is None
    assert connect(AirflowSettings(url="http://127.0.0.1:1", enabled=False)) is None


@pytest.mark.parametrize("url", ["airflow:8080", "ftp://airflow", f"http://me:{PASSWORD}@127.0.0.1:1"])
def test_a_wrong_url_stops_start_up_without_being_shown(url, monkeypatch):
    monkeypatch.setenv("FEEDGATE_AIRFLOW__URL", url)
    with pytest.raises(SettingsError, match=r"airflow\.url") as refusal:
        load_settings()
    assert url not in str(refusal.value)


@pytest.mark.parametrize("ending", ["", "/", "/api/v2", "/api/v2/"])
def test_the_url_may_end_as_people_copy_it(server, ending):
    assert client(server.url + ending).health().ok


def test_a_stopped_airflow_is_one_sentence_with_the_remedy():
    url = f"http://127.0.0.1:{free_ports(1)[0]}"
    said = f"Airflow does not answer at {url}. Start it, or check the setting airflow.url."
    assert client(url).health().message == said
    with pytest.raises(ServiceUnavailableError) as refusal:
        client(url).trigger(REPROCESS_DAG, "one", {})
    assert str(refusal.value) == said


def test_a_starting_airflow_is_not_called_broken(server, tmp_path):
    marker = tmp_path / "starting"
    marker.touch()
    airflow = client(server.url, starting_marker=marker)
    assert (airflow.health().ok, airflow.health().starting) == (False, True)
    with pytest.raises(ServiceUnavailableError, match="still starting"):
        airflow.trigger(REPROCESS_DAG, "one", {})
    marker.unlink()
    assert (airflow.health().ok, airflow.health().starting) == (True, False)


@pytest.mark.parametrize(
    ("path", "reply", "words"),
    [
        (HEALTH, (200, HEALTHY | {"scheduler": {"status": "unhealthy"}}), "scheduler is not running"),
        (HEALTH, (200, HEALTHY | {"triggerer": {"status": None}}), "wait for the next sweep"),
        (HEALTH, (200, HEALTHY | {"metadatabase": {"status": "unhealthy"}}), "its database"),
        (HEALTH, (200, "<html>Welcome</html>"), "does not answer as Airflow 3"),
        (HEALTH, (404, "<html>Airflow 404</html>"), "does not answer as Airflow 3"),
        (HEALTH, (502, "Bad Gateway"), "answered 502"),
        (DAG, (200, GOOD_DAG | {"is_stale": True}), f"no DAG named {REPROCESS_DAG}"),
        (DAG, (200, GOOD_DAG | {"has_import_errors": True, "is_stale": True}), "cannot import"),
        (DAG, (403, {"detail": "Forbidden"}), "may not read the DAG"),
        ("/auth/token", (503, "Unavailable"), "answered 503"),
    ],
)
def test_health_names_what_is_wrong(server, path, reply, words):
    server.replies[path] = reply
    health = client(server.url).health()
    assert not health.ok
    assert words in health.message


@pytest.mark.parametrize(("status", "may_pass"), [(400, False), (403, False), (429, True), (503, True)])
def test_a_refused_trigger_says_whether_to_retry_and_repeats_nothing_of_the_reply(server, status, may_pass):
    server.replies[f"{DAG}/dagRuns"] = (status, {"detail": PASSWORD})
    with pytest.raises(ServiceError) as refusal:
        client(server.url).trigger(REPROCESS_DAG, "one", {})
    assert refusal.value.retryable is may_pass
    assert PASSWORD not in str(refusal.value)


def test_threads_that_meet_an_expired_token_sign_in_once(server):
    airflow = client(server.url)
    assert airflow.health().ok
    server.token = "second"
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: airflow.health().ok, range(8)))
    assert server.paths.count("/auth/token") == 2


def test_the_password_does_not_follow_a_redirect(server):
    server.replies["/auth/token"] = (307, "")
    assert "Check the setting airflow.url" in client(server.url).health().message
    assert "/elsewhere" not in server.paths


def test_https_to_a_plain_server_names_the_secure_connection(server):
    assert "secure connection" in client(server.url.replace("http:", "https:")).health().message


@pytest.mark.parametrize("run_id", ["", "two words", "a/b", "a..b", "x" * 251])
def test_a_run_id_that_airflow_would_refuse_is_never_sent(server, run_id):
    with pytest.raises(InvalidRequestError):
        client(server.url).trigger(REPROCESS_DAG, run_id, {})
    assert server.paths == []


@pytest.fixture
def waits(monkeypatch):
    """A clock that moves only by sleeping."""
    slept = []
    monkeypatch.setattr(api, "time", SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept)))
    return slept


def test_an_outage_gets_growing_uneven_waits_and_an_end(server, waits):
    server.replies[DAG] = (503, "Unavailable")
    with pytest.raises(ServiceUnavailableError):
        client(server.url, retry_seconds=40).dag(REPROCESS_DAG)
    assert all(2**number / 4 <= wait < 2**number / 2 for number, wait in enumerate(waits[:6]))
    assert 10 < sum(waits) <= 40


def test_a_rate_limit_is_waited_out_for_as_long_as_it_says(waits):
    replies = [api.Reply.of(429, b"", {"Retry-After": "7"}), api.Reply(200, {})]
    limited = SimpleNamespace(send=lambda _: replies.pop(0))
    assert (api.send_patiently(limited, api.Request("GET", "/dags"), 10).status, waits) == (200, [7])


def test_the_doctor_tells_our_dags_of_another_version(server, tmp_path):
    def state_with(tag):
        dags = [GOOD_DAG | {"dag_id": each, "tags": [{"name": OUR_TAG}, {"name": tag}]} for each in OUR_DAGS]
        server.replies["/api/v2/dags?tags=feedgate&limit=100&offset=0"] = (
            200,
            {"dags": dags, "total_entries": 3},
        )
        return examine(Settings(store=str(tmp_path), airflow=AirflowSettings(url=server.url)), SYSTEM)["DAGs"]

    assert state_with(version_tag()).state == "ok"
    assert "another version" in state_with("feedgate-0.0.1").message


def test_airflow_2s_403_is_a_wrong_password_until_the_password_has_worked(server, monkeypatch):
    def answer(handler):
        handler.send_response(statuses.pop(0))
        handler.end_headers()
        handler.wfile.write(b'{"is_paused": true}')

    statuses = [403, 200, 403]
    monkeypatch.setattr(Handler, "do_GET", answer)
    airflow = connect_any(AirflowSettings(url=server.url, version=2, dags={"export": "export"}))
    with pytest.raises(ServiceError, match="refused the user name or password"):
        airflow.dag("export")
    assert airflow.dag("export").is_paused
    with pytest.raises(ServiceError, match="may not read"):
        airflow.dag("export")
