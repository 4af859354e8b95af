"""Airflow 3, through apache-airflow-client.

Replies are read as plain JSON: the client's models refuse those of older and newer servers.
"""

import json
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from feedgate.core.errors import ServiceError, ServiceUnavailableError
from feedgate.services.airflow.api import Reply, is_outage

_TIMEOUTS = (2.0, 8.0)  # Seconds to connect, and to read.


def _sdk() -> Any:
    import airflow_client.client  # Takes most of a second, so not before the first request.

    return airflow_client.client


class Version3Api:
    def __init__(self, url: str, username: str | None, password: SecretStr | None) -> None:
        self.address = url.rstrip("/").removesuffix("/api/v2")
        self._username, self._password = username, password
        self._token: str | None = None
        self._token_lock = threading.Lock()

    def get_health(self) -> Reply:
        return self._send(_sdk().MonitorApi(self._client).get_health_without_preload_content)

    def get_dag(self, dag_id: str) -> Reply:
        return self._send_signed(_sdk().DAGApi(self._client).get_dag_without_preload_content, dag_id)

    def get_run(self, dag_id: str, run_id: str) -> Reply:
        runs = _sdk().DagRunApi(self._client)
        return self._send_signed(runs.get_dag_run_without_preload_content, dag_id, run_id)

    def create_run(self, dag_id: str, run_id: str, conf: Mapping[str, Any]) -> Reply:
        runs = _sdk().DagRunApi(self._client)
        # With no logical date, only the id can clash with another run.
        body = _sdk().TriggerDAGRunPostBody(dag_run_id=run_id, conf=dict(conf))
        return self._send_signed(runs.trigger_dag_run_without_preload_content, dag_id, body)

    @cached_property
    def _client(self) -> Any:
        from urllib3 import Retry

        # Every request here is safe to repeat, and one repeat covers a kept connection that the server
        # has closed. A redirect is not followed, because it could carry the password to another host.
        retry = Retry(total=1, allowed_methods=None, redirect=False, respect_retry_after_header=False)
        configuration = _sdk().Configuration(host=self.address, retries=retry)
        if urlsplit(self.address).hostname in ("127.0.0.1", "::1", "localhost"):
            configuration.proxy = None
        return _sdk().ApiClient(configuration)

    def _send_signed(self, operation: Callable[..., Any], *arguments: object) -> Reply:
        token = None
        for _ in range(2):
            token = self._token_other_than(token)
            reply = self._send(operation, *arguments, _headers={"Authorization": f"Bearer {token}"})
            if reply.status not in (401, 403):  # An expired token gives 401; one signed by an old key, 403.
                break
        return reply

    def _token_other_than(self, refused: str | None) -> str:
        with self._token_lock:  # Threads that were refused together sign in once.
            if self._token is None or self._token == refused:
                self._token = self._sign_in()
            return self._token

    def _sign_in(self) -> str:
        password = self._password.get_secret_value() if self._password else ""
        reply = self._send(
            self._client.rest_client.request,
            "POST",
            f"{self.address}/auth/token",
            headers={"Content-Type": "application/json"},
            body={"username": self._username or "", "password": password},
        )
        if reply.body and isinstance(token := reply.body.get("access_token"), str):
            return token
        if is_outage(reply.status):
            raise ServiceUnavailableError(
                f"Airflow at {self.address} answered {reply.status} to signing in. Try again in a minute."
            )
        if reply.status in (400, 401, 403, 422):
            raise ServiceError(
                f"Airflow at {self.address} refused the user name or password. "
                "Check FEEDGATE_AIRFLOW__USERNAME and FEEDGATE_AIRFLOW__PASSWORD."
            )
        raise ServiceError(
            f"{self.address} does not answer as Airflow 3 does. Check the setting airflow.url."
        )

    def _send(self, operation: Callable[..., Any], *arguments: object, **options: object) -> Reply:
        from urllib3.exceptions import HTTPError, SSLError

        try:
            response = operation(*arguments, _request_timeout=_TIMEOUTS, **options)
            content = response.read()
        except HTTPError as error:
            if isinstance(getattr(error, "reason", error), SSLError):
                raise ServiceError(
                    f"Could not make a secure connection to Airflow at {self.address}. Check the setting "
                    "airflow.url, and name your own certificate authority in SSL_CERT_FILE if you have one."
                ) from error
            raise ServiceUnavailableError(
                f"Airflow does not answer at {self.address}. Start it, or check the setting airflow.url."
            ) from error
        try:
            body = json.loads(content)
        except ValueError:
            body = None
        return Reply(response.status, body if isinstance(body, dict) else None)
