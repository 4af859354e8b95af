"""MWAA, through botocore's own model: it checks and writes each request, and reads each reply."""

import io
import json
from datetime import timedelta

import pytest
from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

from feedgate.actions.runs import browsing, control
from feedgate.actions.runs.access import airflow_of
from feedgate.core.errors import ServiceError
from feedgate.services.airflow import RunState, connect_any
from feedgate.services.airflow.api import Request
from feedgate.settings import AirflowSettings
from tests.support.desk import STEWARD
from tests.support.runs import workspace_beside


def behind_mwaa(tmp_path, answer, version=3, **more):
    """`answer` stands where the network would: it gets the request's JSON, and gives status, error and body."""
    connect_any.cache_clear()
    settings = AirflowSettings(mwaa_environment="prod", mwaa_region="eu-west-1", version=version)
    workspace = workspace_beside(settings, tmp_path / "store", **more)

    def send(request, **_):
        assert (request.method, request.url.endswith("/restapi/prod")) == ("POST", True)
        assert b"/eu-west-1/airflow/" in request.headers["Authorization"]
        status, error, body = answer(json.loads(request.body))
        raw = HTTPResponse(io.BytesIO(json.dumps(body).encode()), preload_content=False)
        return AWSResponse(request.url, status, {"x-amzn-errortype": error} if error else {}, raw)

    airflow_of(workspace).api.client.meta.events.register("before-send", send)
    return workspace


def test_a_run_is_started_found_and_cancelled_in_the_airflow_behind_it(real_airflow, tmp_path):
    api = connect_any(real_airflow).api

    def pass_on(sent):
        reply = api.send(Request(sent["Method"], sent["Path"], sent.get("QueryParameters"), sent.get("Body")))
        body = {"RestApiStatusCode": reply.status, "RestApiResponse": reply.body}
        return (200, None, body) if reply.status < 400 else (400, "RestApiClientException", body)

    workspace = behind_mwaa(tmp_path, pass_on, real_airflow.version)
    airflow, hour = airflow_of(workspace), timedelta(hours=1)
    assert airflow.health().ok
    run, is_new = control.trigger(workspace, STEWARD, "export", {"region": "south"}, delay=hour)
    assert (is_new, run.conf["region"]) == (True, "south")
    assert airflow.trigger(run.dag_id, run.run_id, {}, hour).conf == run.conf  # Airflow answers 409.
    assert run.run_id in [each.run_id for each in airflow.runs([run.dag_id], [RunState.QUEUED]).runs]
    control.cancel(workspace, STEWARD, run.dag_id, run.run_id)
    view = browsing.run_view(workspace, STEWARD, run.dag_id, run.run_id)
    assert (view.run.state, [task.task_id for task in view.tasks]) == (RunState.FAILED, ["export"])


@pytest.mark.parametrize(
    ("reply", "words", "may_pass"),
    [
        ((403, "AccessDeniedException", {}), "airflow:InvokeRestApi", False),
        ((404, "ResourceNotFoundException", {}), "mwaa_environment", False),
        ((400, "ValidationException", {}), "64 characters", False),
        ((429, "ThrottlingException", {}), "busy", True),
        ((500, "InternalServerException", {}), "busy", True),
        ((400, "RestApiServerException", {"RestApiStatusCode": 503}), "answered 503", True),
        ((400, "RestApiClientException", {"RestApiStatusCode": 403}), "may not read", False),
    ],
)
def test_each_modelled_error_has_its_remedy(tmp_path, reply, words, may_pass):
    airflow = airflow_of(behind_mwaa(tmp_path, lambda _: reply, retry_seconds=0))
    with pytest.raises(ServiceError, match=words) as refusal:
        airflow.run("team_export", "x" * 50)
    assert refusal.value.retryable is may_pass
