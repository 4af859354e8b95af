"""Looks into a real Airflow, and changes it, as its admin would: without Feedgate's client."""

import requests

from tests.support.waiting import wait_for


class AirflowRest:
    def __init__(self, settings):
        self._url = settings.url
        credentials = {"username": settings.username, "password": settings.password.get_secret_value()}
        token = requests.post(f"{self._url}/auth/token", json=credentials, timeout=30).json()["access_token"]
        self._headers = {"Authorization": f"Bearer {token}"}

    def send(self, method, path, body=None):
        url = f"{self._url}/api/v2{path}"
        reply = requests.request(method, url, json=body, headers=self._headers, timeout=30)
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def pause(self, dag_id, is_paused):
        self.send("PATCH", f"/dags/{dag_id}", {"is_paused": is_paused})

    def runs(self, dag_id):
        """The newest hundred."""
        return self.send("GET", f"/dags/{dag_id}/dagRuns?order_by=-id&limit=100")["dag_runs"]

    def finished_run(self, dag_id, run_id, timeout=90):
        def finished():
            run = self.send("GET", f"/dags/{dag_id}/dagRuns/{run_id}")
            return run if run["state"] in ("success", "failed") else None

        return wait_for(finished, f"the run {run_id} to end", timeout, interval=0.3)

    def tasks(self, dag_id, run_id):
        return self.send("GET", f"/dags/{dag_id}/dagRuns/{run_id}/taskInstances")["task_instances"]

    def xcom(self, dag_id, run_id, task_id, key, map_index=-1):
        task = f"/dags/{dag_id}/dagRuns/{run_id}/taskInstances/{task_id}"
        return self.send("GET", f"{task}/xcomEntries/{key}?map_index={map_index}")["value"]
