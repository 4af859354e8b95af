"""Airflow 2's REST API, with basic authentication. Its own client cannot be installed beside Airflow 3's."""

import os

import requests
from pydantic import SecretStr
from requests.auth import HTTPBasicAuth

from feedgate.services.airflow.api import TIMEOUTS, Reply, Request, refused_password, unreachable


class Version2Api:
    version = 2

    def __init__(self, url: str, username: str | None, password: SecretStr | None) -> None:
        self.address = url.rstrip("/").removesuffix("/api/v1")
        self._username, self._password = username or "", password or SecretStr("")
        self._is_known = False

    def send(self, request: Request) -> Reply:
        try:
            response = requests.request(
                request.method,
                f"{self.address}/api/v1{request.path}",
                params=request.query,
                json=request.body,
                headers={"Accept": "application/json"},
                auth=HTTPBasicAuth(self._username.encode(), self._password.get_secret_value().encode()),
                timeout=TIMEOUTS,
                allow_redirects=False,
                verify=os.environ.get("SSL_CERT_FILE") or True,
            )
        except requests.RequestException as error:
            is_insecure = isinstance(error, requests.exceptions.SSLError)
            raise unreachable(self.address, is_insecure=is_insecure) from error
        # A wrong password can get 403, just as a missing permission does. Only an earlier answer tells which.
        if response.status_code == 401 or (response.status_code == 403 and not self._is_known):
            also = ", the user's role, and that Airflow's api.auth_backends has basic_auth"
            raise refused_password(self.address, also)
        self._is_known |= response.ok and request.path != "/health"
        return Reply.of(response.status_code, response.content, response.headers)
