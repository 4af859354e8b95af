"""Real pycarlo, and the hook, with connections from the environment."""

import json

import pytest

from feedgate.core.errors import ServiceError, SettingsError
from feedgate.services.monte_carlo import breaches, open_session, start_rule
from tests.support.monte_carlo import MCD_ID, MCD_TOKEN, RUNNING, ended, monte_carlo_server


@pytest.fixture(scope="module")
def server():
    with monte_carlo_server() as running:
        yield running


@pytest.fixture
def session(server):
    return open_session(MCD_ID, MCD_TOKEN, f"{server.url}/graphql")


@pytest.mark.parametrize(
    ("jobs", "answers"),
    [
        ([[RUNNING, ended(breach_count=0)]], [None, 0]),
        ([[ended(breach_count=2)], [ended(breach_count=3)]], [5]),
        ([[ended(breach_count=0)], [RUNNING, ended(breach_count=1)]], [None, 1]),
        ([[ended(error="x")], [RUNNING, ended(breach_count=1)]], [None, 1]),
        ([[RUNNING], [ended(breach_count=1)]], [1]),
    ],
)
def test_a_breach_in_any_job_is_the_answer(server, session, jobs, answers):
    started = start_rule(session, server.rule(*jobs))
    assert [breaches(session, started) for _ in answers] == answers


@pytest.mark.parametrize("state", [ended(error="Bad value: private"), ended(), ("PROCESSING_COMPLETE", 7)])
def test_an_error_or_no_count_is_never_a_pass(server, session, state):
    with pytest.raises(ServiceError) as raised:
        breaches(session, start_rule(session, server.rule([state], [ended(breach_count=0)])))
    assert "private" not in str(raised.value)


def test_an_outage_is_tried_again_and_a_refusal_is_explained(server, session):
    server.outages = 1
    assert start_rule(session, server.rule([RUNNING]))
    with pytest.raises(ServiceError, match="Rule not found"):
        start_rule(session, "00000000-0000-0000-0000-000000000000")
    with pytest.raises(ServiceError, match="refused the connection's mcd_id"):
        start_rule(open_session(MCD_ID, "wrong", session.endpoint), server.rule([RUNNING]))


@pytest.fixture
def hook_on(monkeypatch):
    from feedgate.orchestration.hook import FeedgateHook

    def hook_on(**connection):
        monkeypatch.setenv("AIRFLOW_CONN_TRIED", json.dumps({"conn_type": "generic", **connection}))
        return FeedgateHook("tried")

    return hook_on


@pytest.mark.parametrize(
    "keys",
    [
        {"extra": {"mcd_id": MCD_ID, "mcd_token": MCD_TOKEN}},
        {"extra": {"mcd_id": MCD_ID}, "password": MCD_TOKEN},
    ],
)
def test_the_hook_gives_a_session_with_the_token_from_either_place(server, hook_on, keys):
    session = hook_on(host="http://127.0.0.1", port=server.server_port, **keys).get_conn()
    assert start_rule(session, server.rule([RUNNING]))


def test_the_hook_gives_a_store_and_names_what_a_connection_lacks(desk, hook_on):
    desk.put("a.txt", "here")
    assert hook_on(extra={"store": desk.workspace.settings.store}).get_conn().read("a.txt").data == b"here"
    with pytest.raises(SettingsError, match="mcd_token"):
        hook_on(extra={"mcd_id": MCD_ID}).get_session()
    with pytest.raises(SettingsError, match='"store"'):
        hook_on().get_store()
