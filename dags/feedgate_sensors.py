"""One DAG for each entry under `airflow.sensors` in the settings."""

from feedgate.settings import load_settings

settings = load_settings()
if settings.airflow.sensors:  # The amazon provider is slow to import.
    from feedgate.orchestration.key_sensors import sensor_dag

    for name, sensor in settings.airflow.sensors.items():
        sensor_dag(name, sensor, settings.timezone.key)
