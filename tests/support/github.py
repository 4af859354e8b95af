"""A loopback server that keeps to GitHub's documented rules for one repository and its one workflow."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import yaml

from feedgate.settings import GitHubSettings

REPO, TOKEN = "acme/analytics", "a-token-for-tests"
WORKFLOW = (Path(__file__).parents[2] / "deploy/github/schema-mapping.yml").read_text()
_PATH = ".github/workflows/schema-mapping.yml"


class FakeGitHub:
    def __init__(self, address, enterprise):
        self.address, self.enterprise = address, enterprise
        self.workflow, self.state, self.scopes = WORKFLOW, "active", None
        self.forbidden = ()  # Starts of paths that the token has no permission for.
        self.outage = None  # A status, a body and headers that answer every request.
        self.after_start = None  # Called once a run has started. It can give another answer, or hang.
        self.requests, self.dispatched, self.runs, self.pulls = [], [], [], []

    def settings(self, **changes):
        url = self.address + "/api/v3" * self.enterprise
        return GitHubSettings(**{"repo": REPO, "token": TOKEN, "api_url": url, **changes})

    @property
    def variables(self):
        values = {"REPO": REPO, "TOKEN": TOKEN, "API_URL": self.address}
        return {f"FEEDGATE_GITHUB__{name}": value for name, value in values.items()}

    @property
    def schemas(self):
        return [json.loads(inputs["schema_json"]) for inputs in self.dispatched]

    def finish(self, conclusion="success", branch=None, run=-1):
        self.runs[run] |= {"status": "completed", "conclusion": conclusion}
        if branch:
            number = len(self.pulls) + 41
            url = f"{self.address}/{REPO}/pull/{number}"
            self.pulls.insert(
                0, {"number": number, "html_url": url, "closed_at": None, "head": f"acme:{branch}"}
            )

    def answer(self, method, path, query, headers, body):
        self.requests.append((method, path))
        if self.outage:
            return self.outage
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return _error(401, "Bad credentials")
        if headers["X-GitHub-Api-Version"] != "2022-11-28" or not headers["User-Agent"]:
            return _error(400, "Unsupported API version")
        path = path.removeprefix(f"{'/api/v3' * self.enterprise}/repos/{REPO}/")
        if path.startswith(self.forbidden):
            return _error(403, "Resource not accessible by personal access token")
        workflow = "actions/workflows/schema-mapping.yml"
        if (method, path) == ("POST", f"{workflow}/dispatches"):
            return self._dispatch(json.loads(body))
        if path == workflow:
            scopes = {} if self.scopes is None else {"X-OAuth-Scopes": self.scopes}
            return 200, {"state": self.state, "path": _PATH}, scopes
        if path == f"{workflow}/runs":
            assert query["event"] == "workflow_dispatch"
            size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            runs = [
                run for run in self.runs[::-1] if run["created_at"] >= query["created"].removeprefix(">=")
            ]
            return 200, {"workflow_runs": runs[:1000][(page - 1) * size : page * size]}, {}
        if found := [run for run in self.runs if path == f"actions/runs/{run['id']}"]:
            return 200, found[0], {}
        if path == "pulls":
            return 200, [pull for pull in self.pulls if pull["head"] == query["head"]], {}
        if path == f"contents/{_PATH}":
            is_known = query["ref"] == "main"
            return (
                (200, self.workflow, {})
                if is_known
                else _error(404, f"No commit found for the ref {query['ref']}")
            )
        return _error(404, "Not Found")

    def start_run(self, title):
        run_id = len(self.runs) + 7001
        run = {
            "id": run_id,
            "html_url": f"{self.address}/{REPO}/actions/runs/{run_id}",
            "display_title": title,
        }
        created = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        self.runs.append(run | {"status": "queued", "conclusion": None, "created_at": created})
        return run

    def _dispatch(self, body):
        definition = yaml.safe_load(self.workflow)
        inputs, triggers = body.get("inputs", {}), definition[True]  # YAML 1.1 reads `on` so.
        if set(body) - {"ref", "inputs", *(() if self.enterprise else ("return_run_details",))}:
            return _error(422, "Invalid request.")
        if body["ref"] != "main":
            return _error(422, f"No ref found for: {body['ref']}")
        if self.state != "active":
            return _error(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow")
        if "workflow_dispatch" not in triggers:
            return _error(422, "Workflow does not have 'workflow_dispatch' trigger")
        declared = triggers["workflow_dispatch"]["inputs"]
        if unexpected := sorted(set(inputs) - set(declared)):
            return _error(422, f"Unexpected inputs provided: {json.dumps(unexpected)}")
        if missing := [
            name for name, given in declared.items() if given["required"] and not inputs.get(name)
        ]:
            return _error(422, f"Required input '{missing[0]}' not provided")
        if (
            not all(isinstance(value, str) for value in inputs.values())
            or len("".join(inputs.values())) > 65_535
        ):
            return _error(422, "inputs are too large.")
        self.dispatched.append(inputs)
        values = {f"inputs.{name}": value for name, value in inputs.items()}
        values["fromJSON(inputs.schema_json).correlation_id"] = self.schemas[-1].get("correlation_id", "")
        run = self.start_run(
            re.sub(r"\$\{\{ (.*?) \}\}", lambda m: values[m[1]], definition.get("run-name", "Map"))
        )
        if self.after_start and (answer := self.after_start()):
            return answer
        if body.get("return_run_details"):
            return (
                200,
                {"workflow_run_id": run["id"], "run_url": run["html_url"], "html_url": run["html_url"]},
                {},
            )
        return 204, "", {}


def _error(status, message):
    return status, {"message": message}, {}


@contextmanager
def github_server(enterprise=False):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, headers = github.answer(
                self.command, url.path, dict(parse_qsl(url.query)), self.headers, sent
            )
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            with suppress(ConnectionError):  # The client may have given up.
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

        do_GET = do_POST = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        github = FakeGitHub(f"http://127.0.0.1:{server.server_port}", enterprise)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()
