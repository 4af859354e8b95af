"""Airflow 3, through apache-airflow-client.

Replies are read as plain JSON: the client's models refuse those of older and newer servers.
"""

import threading
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import urlencode, urlsplit

from pydantic import SecretStr

from feedgate.core.errors import ServiceUnavailableError
from feedgate.services.airflow.api import (
    TIMEOUTS,
    Reply,
    Request,
    is_outage,
    not_airflow,
    refused_password,
    unreachable,
)

HEALTH_PATH = "/monitor/health"


class Version3Api:
    version = 3

    def __init__(self, url: str, username: str | None, password: SecretStr | None) -> None:
        self.address = url.rstrip("/").removesuffix("/api/v2")
        self._username, self._password = username, password
        self._token: str | None = None
        self._token_lock = threading.Lock()

    def send(self, request: Request) -> Reply:
        path = f"/api/v2{request.path}" + (f"?{urlencode(request.query)}" if request.query else "")
        if request.path == HEALTH_PATH:  # It needs no token, and so answers while the database is down.
            return self._call(request.method, path)
        token = None
        for _ in range(2):
            token = self._token_other_than(token)
            reply = self._call(request.method, path, request.body, Authorization=f"Bearer {token}")
            if reply.status not in (401, 403):  # An expired token gives 401; one signed by an old key, 403.
                break
        return reply

    @cached_property
    def _client(self) -> Any:
        from airflow_client.client import ApiClient, Configuration  # Takes most of a second.
        from urllib3 import Retry

        # One repeat covers a kept connection that the server has closed. A redirect is not followed,
        # because it could carry the password to another host.
        retry = Retry(total=1, allowed_methods=None, redirect=False, respect_retry_after_header=False)
        configuration = Configuration(host=self.address, retries=retry)
        if urlsplit(self.address).hostname in ("127.0.0.1", "::1", "localhost"):
            configuration.proxy = None
        return ApiClient(configuration)

    def _token_other_than(self, refused: str | None) -> str:
        with self._token_lock:  # Threads that were refused together sign in once.
            if self._token is None or self._token == refused:
                self._token = self._sign_in()
            return self._token

    def _sign_in(self) -> str:
        password = self._password.get_secret_value() if self._password else ""
        reply = self._call("POST", "/auth/token", {"username": self._username or "", "password": password})
        if reply.body and isinstance(token := reply.body.get("access_token"), str):
            return token
        if is_outage(reply.status):
            raise ServiceUnavailableError(
                f"Airflow at {self.address} answered {reply.status} to signing in. Try again in a minute."
            )
        raise refused_password(self.address) if reply.status in (400, 401, 403, 422) else not_airflow(self)

    def _call(self, method: str, path: str, body: Mapping[str, Any] | None = None, **headers: str) -> Reply:
        from urllib3.exceptions import HTTPError, SSLError

        headers |= {"Accept": "application/json", "Content-Type": "application/json"}
        try:
            response = self._client.call_api(
                method, self.address + path, headers, body, _request_timeout=TIMEOUTS
            )
            return Reply.of(response.status, response.read(), response.headers)
        except HTTPError as error:
            is_insecure = isinstance(getattr(error, "reason", error), SSLError)
            raise unreachable(self.address, is_insecure=is_insecure) from error
