"""A loopback stand-in for Monte Carlo's GraphQL API. Each query is checked against pycarlo's own schema."""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MCD_ID, MCD_TOKEN = "test-id", "test-token-for-loopback"
RUNNING = ("EXECUTING_START", [{"stage": "executing"}])


def ended(**payload):
    log = [{"payload": {"breach_count": 99}}, {"payload": payload}, {"stage": "done"}]
    return "HAS_ERROR" if "error" in payload else "PROCESSING_COMPLETE", log


class MonteCarlo(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rules, self.jobs, self.outages = {}, {}, 0

    def rule(self, *jobs):
        """Each job is the states that it goes through, one for each look. It stays in the last."""
        self.rules[rule := str(uuid.uuid4())] = jobs
        return rule

    def answer(self, query, variables):
        from pycarlo.lib.schema import Mutation, Query

        shape = r"(\w+) \(\$(\w+): (\S+)\) \{ (\w+)\((\w+): \$\2\) \{ ([\w ]+) \} \}"
        operation, variable, kind, name, argument, wanted = re.fullmatch(shape, query).groups()
        [field] = [f for f in {"mutation": Mutation, "query": Query}[operation] if f.graphql_name == name]
        assert {a.graphql_name: str(a.type) for a in field.args.values()}[argument] == kind
        assert set(wanted.split()) <= {each.graphql_name for each in field.type}
        value = variables[variable]
        if name == "getCircuitBreakerRuleStateV2":
            states = [steps.pop(0) if len(steps) > 1 else steps[0] for steps in map(self.jobs.get, value)]
            return {"data": {name: [{"status": status, "log": json.dumps(log)} for status, log in states]}}
        assert name == "triggerCircuitBreakerRuleV2"
        if value not in self.rules:
            return {"errors": [{"message": "Rule not found"}]}
        started = {str(uuid.uuid4()): list(steps) for steps in self.rules[value]}
        self.jobs |= started
        return {"data": {name: {"jobExecutionUuids": list(started)}}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.outages:
            self.server.outages -= 1
            status, reply = 503, {"message": "Unavailable"}
        elif (self.headers["x-mcd-id"], self.headers["x-mcd-token"]) != (MCD_ID, MCD_TOKEN):
            status, reply = 401, {"message": "Unauthorized"}
        elif self.path != "/graphql":
            status, reply = 404, {"message": "Not found"}
        else:
            status, reply = 200, self.server.answer(request["query"], request["variables"])
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def monte_carlo_server():
    import pycarlo.lib.schema  # noqa: F401  Slow, and no request should wait for it.

    with MonteCarlo() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
