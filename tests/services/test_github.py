import hashlib
import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from feedgate.actions.dispatch.checking import check_github
from feedgate.core.errors import ServiceUnavailableError
from feedgate.services.github import GitHub, RefusedError, ThrottledError
from feedgate.settings import GitHubSettings
from tests.support.github import TOKEN, WORKFLOW, github_server

INPUTS = {"source_system": "crm", "table_name": "orders", "schema_json": "{}", "s3_file_path": "a.csv"}
UNDECLARED = WORKFLOW.replace("      s3_file_path:", "      path:")
ONE_MORE = WORKFLOW.replace("    inputs:\n", "    inputs:\n      team:\n        required: true\n")


@pytest.fixture
def server():
    with github_server() as running:
        yield running


def dispatch(server, **changes):
    with GitHub(server.settings(**changes)) as github:
        return github.dispatch(INPUTS)


def test_github_names_the_run_and_enterprise_server_does_not(server):
    assert dispatch(server).id == server.runs[0]["id"]
    with github_server(enterprise=True) as enterprise:
        assert dispatch(enterprise) is None
        assert enterprise.dispatched == server.dispatched == [INPUTS]


@pytest.mark.parametrize(
    ("settings", "repository", "remedy"),
    [
        ({"token": "expired"}, {}, "Set a new one"),
        ({}, {"forbidden": ("actions/",)}, "Actions: write"),
        ({"workflow": "other.yml"}, {}, "no workflow other.yml"),
        ({"repo": "acme/private"}, {}, "the token can see"),
        ({"ref": "trunk"}, {}, "no branch or tag trunk"),
        ({}, {"workflow": UNDECLARED}, "must declare .*s3_file_path"),
        ({}, {"workflow": ONE_MORE}, "require.*team"),
        ({}, {"workflow": "on: push"}, "workflow_dispatch"),
        ({}, {"state": "disabled_manually"}, "Enable it"),
        ({}, {"outage": (410, {"message": "Gone"}, {})}, "Upgrade Feedgate"),
        ({}, {"outage": (301, "", {"Location": "/repositories/1"})}, "has moved"),
    ],
)
def test_a_refusal_names_its_remedy_and_the_check_foresees_it(server, settings, repository, remedy):
    vars(server).update(repository)
    finding = check_github(server.settings(**settings))
    assert {method for method, _ in server.requests} == {"GET"}
    with pytest.raises(RefusedError, match=remedy):
        dispatch(server, **settings)
    assert finding.state == "failed"
    assert re.search(remedy, finding.message)


def test_the_check_says_what_it_could_not_prove(server):
    assert check_github(GitHubSettings(api_url=server.address)).state == "off"
    assert "no usable token" in check_github(server.settings(token="two\nlines")).message
    assert check_github(server.settings()).state == "ok"
    assert "Actions: write" in check_github(server.settings()).message
    server.forbidden = ("contents/",)
    assert check_github(server.settings()).state == "warning"
    server.scopes = "gist, read:org"
    assert "repo scope" in check_github(server.settings()).message


@pytest.mark.parametrize("status", [403, 429])
def test_throttling_is_obeyed_in_the_documented_order(server, status):
    def wait(headers):
        server.outage = status, {"message": "You have exceeded a secondary rate limit."}, headers
        with pytest.raises(ThrottledError) as caught:
            dispatch(server)
        return caught.value.seconds

    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 3000)}
    assert wait({"Retry-After": "17", **spent}) == 17
    assert 2700 < wait(spent) <= 3001
    assert wait(spent | {"x-ratelimit-remaining": "12"}) == 60


@pytest.mark.parametrize("outage", [(503, "Unavailable", {}), (200, "<html>Sign in</html>", {})])
def test_an_outage_or_a_strange_answer_is_never_taken_for_success(server, outage):
    server.outage = outage
    with pytest.raises(ServiceUnavailableError):
        dispatch(server)
    assert len(server.requests) == 1


def test_the_token_is_not_replaced_by_netrc_and_not_repeated_in_errors(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login other password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert dispatch(server, token=f"{TOKEN}\n")
    server.outage = 400, {"message": f"Odd header: {TOKEN}"}, {}
    assert TOKEN not in check_github(server.settings()).message


def test_runs_are_listed_past_the_first_page(server):
    for number in range(130):
        server.start_run(str(number))
    with GitHub(server.settings()) as github:
        assert len({run.id for run in github.runs_since(datetime.now(UTC) - timedelta(hours=1))}) == 130


def test_a_pull_request_is_found_on_the_hashed_branch_of_an_awkward_feed(server):
    server.start_run("Map")
    server.finish(branch=f"feedgate/{hashlib.sha256(b'crm.my orders').hexdigest()[:12]}")
    with GitHub(server.settings()) as github:
        assert (github.pull_request("crm.my orders").number, github.pull_request("crm.other")) == (41, None)


@pytest.mark.parametrize(
    "wrong", [{"repo": "analytics"}, {"repo": "acme/.."}, {"api_url": "http://git.invalid"}]
)
def test_settings_that_would_misdirect_the_token_are_refused(wrong):
    with pytest.raises(ValidationError):
        GitHubSettings(**wrong)
