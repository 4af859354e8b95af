"""GitHub's REST API, as far as starting a workflow and following it needs."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import quote

import requests
from pydantic import BaseModel, TypeAdapter, ValidationError

from feedgate.core.errors import ServiceError, ServiceUnavailableError, SettingsError
from feedgate.settings import REPO_NAME, GitHubSettings

API_VERSION = "2022-11-28"  # The one that github.com and every Enterprise Server share.
TIMEOUT = (3.05, 15.0)  # Seconds to connect, and to answer.
_PAGE, _MOST_PAGES = 100, 10  # A filtered list of runs ends at 1,000.
_THROTTLE_SECONDS = 60.0
_SCOPE = "A classic token needs the repo scope, and a fine-grained one Actions: write on that repository."

_Shape = TypeVar("_Shape")


class RefusedError(ServiceError):
    """GitHub said no, so nothing was started. The remedy is in the settings or in the repository."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        super().__init__(message)


class ThrottledError(ServiceUnavailableError):
    """Nothing was started. No request may follow for `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        super().__init__("GitHub is limiting this token's requests. Feedgate waits as long as it asks.")


class Run(BaseModel):
    id: int
    html_url: str
    display_title: str = ""
    status: str | None = "queued"
    conclusion: str | None = None


class PullRequest(BaseModel):
    number: int
    html_url: str
    closed_at: datetime | None = None


class _Started(BaseModel):
    workflow_run_id: int
    html_url: str


class _Runs(BaseModel):
    workflow_runs: list[Run]


class _Workflow(BaseModel):
    state: str
    path: str


@dataclass(frozen=True, slots=True)
class Workflow:
    is_active: bool
    path: str
    token_scopes: tuple[str, ...] | None  # Only a classic token tells them.


class GitHub:
    """A `ServiceUnavailableError` other than throttling leaves it open whether the request took effect."""

    def __init__(self, settings: GitHubSettings) -> None:
        token = settings.token.get_secret_value().strip() if settings.token else ""
        if not REPO_NAME.fullmatch(settings.repo or ""):
            raise SettingsError(
                "Set github.repo, or the Airflow variable GITHUB_REPO, to the repository's owner/name."
            )
        if not (token and token.isascii() and token.isprintable()):
            raise SettingsError(
                "GitHub has no usable token. Set FEEDGATE_GITHUB__TOKEN, or the Airflow variable GITHUB_TOKEN."
            )
        self._settings, self._token = settings, token
        self._workflow = f"actions/workflows/{quote(settings.workflow, safe='')}"
        self._session = requests.Session()

    def __enter__(self) -> "GitHub":
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def dispatch(self, inputs: Mapping[str, str]) -> Run | None:
        """None where the server does not say which run it started."""
        body: dict[str, Any] = {"ref": self._settings.ref, "inputs": dict(inputs)}
        if not self._settings.api_url.endswith("/api/v3"):  # Enterprise Server does not have this flag.
            body["return_run_details"] = True
        reply = self._request("POST", f"{self._workflow}/dispatches", json=body)
        if reply.status_code == 204:
            return None
        started = self._parsed(_Started, reply)
        return Run(id=started.workflow_run_id, html_url=started.html_url)

    def runs_since(self, since: datetime) -> Iterator[Run]:
        """The workflow's dispatched runs, newest first."""
        wanted = {"event": "workflow_dispatch", "created": f">={since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        for page in range(1, _MOST_PAGES + 1):
            reply = self._request("GET", f"{self._workflow}/runs", wanted | {"per_page": _PAGE, "page": page})
            yield from (runs := self._parsed(_Runs, reply).workflow_runs)
            if len(runs) < _PAGE:
                return

    def run(self, run_id: int) -> Run | None:
        """None for a run that has been deleted."""
        try:
            return self._parsed(Run, self._request("GET", f"actions/runs/{run_id}"))
        except RefusedError as error:
            if error.status != 404:
                raise
        self.workflow()  # A token that has lost the repository gets 404 too.
        return None

    def pull_request(self, feed: str) -> PullRequest | None:
        """The newest on the feed's branch. The workflow hashes a name that git would refuse."""
        owner = str(self._settings.repo).partition("/")[0]
        for name in (feed, hashlib.sha256(feed.encode()).hexdigest()[:12]):
            wanted = {"head": f"{owner}:feedgate/{name}", "state": "all", "per_page": 1}
            if found := self._parsed(list[PullRequest], self._request("GET", "pulls", wanted)):
                return found[0]
        return None

    def workflow(self) -> Workflow:
        reply = self._request("GET", self._workflow)
        found, scopes = self._parsed(_Workflow, reply), reply.headers.get("X-OAuth-Scopes")
        listed = None if scopes is None else tuple(scopes.replace(",", " ").split())
        return Workflow(found.state == "active", found.path, listed)

    def file_text(self, path: str) -> str:
        """As it is on the configured ref."""
        wanted, raw = {"ref": self._settings.ref}, "application/vnd.github.raw+json"
        return self._request("GET", f"contents/{quote(path)}", wanted, accept=raw).text

    def _request(
        self,
        method: str,
        path: str,
        params: Mapping[str, Any] | None = None,
        *,
        json: object = None,
        accept: str = "application/vnd.github+json",
    ) -> requests.Response:
        address = self._settings.api_url
        try:
            reply = self._session.request(
                method,
                f"{address}/repos/{self._settings.repo}/{path}",
                params=params,
                json=json,
                headers={"Accept": accept, "X-GitHub-Api-Version": API_VERSION, "User-Agent": "feedgate"},
                auth=self._sign,  # As a plain header, a .netrc file would replace it.
                timeout=TIMEOUT,
                allow_redirects=False,  # A redirected POST can become a GET, and look like success.
            )
        except requests.exceptions.SSLError:
            raise ServiceUnavailableError(
                f"No secure connection could be made to {address}. If your company signs its certificate, "
                "name that authority's file in REQUESTS_CA_BUNDLE."
            ) from None
        except requests.RequestException as error:
            what = "did not answer in time" if isinstance(error, requests.Timeout) else "could not be reached"
            raise ServiceUnavailableError(f"GitHub {what} at {address}.") from None
        if reply.status_code in (200, 204):
            return reply
        if reply.status_code == 408 or reply.status_code >= 500:
            raise ServiceUnavailableError(f"GitHub is not available: it answered {reply.status_code}.")
        said = _message(reply).replace(self._token, "…")[:300]
        if (seconds := _throttled_for(reply, said)) is not None:
            raise ThrottledError(seconds)
        raise RefusedError(reply.status_code, _remedy(self._settings, reply.status_code, said))

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _parsed(self, shape: type[_Shape], reply: requests.Response) -> _Shape:
        try:
            return TypeAdapter(shape).validate_json(reply.content)
        except ValidationError:
            raise ServiceUnavailableError(
                f"{self._settings.api_url} did not answer as GitHub's API does. Check github.api_url."
            ) from None


def _message(reply: requests.Response) -> str:
    try:
        return str(reply.json()["message"])
    except (ValueError, KeyError, TypeError):
        return ""


def _throttled_for(reply: requests.Response, said: str) -> float | None:
    if reply.status_code not in (403, 429):
        return None
    after, reset = (reply.headers.get(name, "") for name in ("Retry-After", "X-RateLimit-Reset"))
    if after.isdecimal():
        return float(after)
    if reply.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(float(reset) - time.time(), 0) + 1
    return _THROTTLE_SECONDS if reply.status_code == 429 or "rate limit" in said.lower() else None


def _remedy(settings: GitHubSettings, status: int, said: str) -> str:
    repo, workflow, words = settings.repo, settings.workflow, said.lower()
    if status == 401:
        remedy = "GitHub does not accept the token: it is wrong, expired or revoked. Set a new one."
    elif "disabled" in words:
        remedy = f"{workflow} or Actions is disabled in {repo}. Enable it on the repository's Actions tab."
    elif status == 403:
        remedy = f"The token may not do this in {repo}. {_SCOPE}"
    elif "no ref found" in words or "no commit found" in words:
        remedy = f"{repo} has no branch or tag {settings.ref}. Set github.ref to one that it has."
    elif status == 404:
        remedy = (
            f"GitHub finds no workflow {workflow} in {repo}. Put it in .github/workflows/ on the default "
            "branch, and check github.repo and that the token can see that repository."
        )
    elif status == 410 or "api version" in words:
        remedy = f"This GitHub does not serve API version {API_VERSION}. Upgrade Feedgate."
    elif status < 400:
        remedy = f"{repo} has moved. Set github.repo to its new name, or check github.api_url."
    elif "input" in words:
        remedy = (
            f"{workflow} on {settings.ref} must declare the inputs source_system, table_name, schema_json and "
            "s3_file_path, and require no other."
        )
    elif "workflow_dispatch" in words:
        remedy = f"{workflow} on {settings.ref} cannot be dispatched. Give it a workflow_dispatch trigger."
    else:
        remedy = f"GitHub refused the request ({status}). Check github.repo, github.workflow and github.ref."
    return f"{remedy} GitHub said: {said}" if said else remedy
