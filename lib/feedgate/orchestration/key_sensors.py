"""The DAGs that wait for the keys named under `airflow.sensors`."""

import re
from datetime import timedelta
from fnmatch import fnmatchcase
from pkgutil import resolve_name
from typing import Any

from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
from airflow.sdk import DAG, Context, CronTriggerTimetable, get_current_context, task
from airflow.sdk.exceptions import AirflowSensorTimeout, AirflowSkipException

from feedgate.airflow_settings import SensorSettings
from feedgate.core.words import readable_age
from feedgate.orchestration.defaults import dag_options
from feedgate.services.airflow.allow_list import sensor_dag_id

_MOST_KEYS = 1000


class KeySensor(S3KeySensor):
    """Returns the addresses that it found, and tells Overview of a timeout even where that is no failure."""

    def execute(self, context: Context) -> list[str]:  # type: ignore[override]
        super().execute(context)
        return self._found()

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        is_soft, self.soft_fail = (
            self.soft_fail,
            False,
        )  # Airflow's own would skip on refused credentials too.
        try:
            super().resume_execution(next_method, next_kwargs, context)
        except AirflowSensorTimeout:
            waited = readable_age(timedelta(seconds=self.timeout))
            message = f"s3://{'/'.join(self._place())} did not appear within {waited}."
            if not is_soft:
                raise AirflowSensorTimeout(message) from None
            from feedgate.orchestration.tasks import record_failure

            record_failure({**context, "exception": AirflowSensorTimeout(message)})
            raise AirflowSkipException(message) from None
        return self._found()

    def _place(self) -> tuple[str, str]:
        return self.hook.get_s3_bucket_key(self.bucket_name, str(self.bucket_key), "bucket", "key")

    def _found(self) -> list[str]:
        bucket, key = self._place()
        keys = [key]
        if self.wildcard_match:
            listed = self.hook.iter_file_metadata(re.split(r"[\[*?]", key, maxsplit=1)[0], bucket)
            keys = [item["Key"] for item in listed if fnmatchcase(item["Key"], key)]
        return [f"s3://{bucket}/{each}" for each in keys[-_MOST_KEYS:]]


def sensor_dag(name: str, sensor: SensorSettings, timezone: str) -> DAG:
    with DAG(
        sensor_dag_id(name),
        description=f"Feedgate: wait for {sensor.key}, then run {sensor.dag or sensor.callable}",
        schedule=CronTriggerTimetable(sensor.schedule, timezone=timezone) if sensor.schedule else None,
        **dag_options(retries=sensor.retries),
    ) as dag:
        found = KeySensor(
            task_id="wait_for_key",
            bucket_name=sensor.bucket,
            bucket_key=sensor.key,
            wildcard_match=sensor.wildcard,
            aws_conn_id=sensor.connection,
            verify=sensor.verify,
            poke_interval=sensor.poke_seconds,
            timeout=sensor.timeout_seconds,
            soft_fail=sensor.soft_fail,
            deferrable=True,
        )

        @task
        def act(addresses: Any) -> Any:
            if sensor.callable:
                return resolve_name(sensor.callable)(addresses)
            from feedgate.orchestration import tasks

            return tasks.start_dag(sensor.dag or "", sensor.conf, f"{name} {get_current_context()['run_id']}")

        act(found.output)
    return dag
