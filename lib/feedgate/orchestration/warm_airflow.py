"""The `airflow` command, with everything that our tasks import already loaded.

The local scheduler forks its tasks, so each starts with these modules instead of importing them again.
That import is most of what a small file costs.
"""

from importlib import import_module

_TASK_MODULES = (
    "airflow.sdk.execution_time.task_runner",
    "airflow.providers.standard.decorators.python",
    "feedgate.orchestration.defaults",
    "feedgate.orchestration.tasks",
    "feedgate.orchestration.load_tasks",
    "feedgate.loading.stages",
    "feedgate.orchestration.watcher",
    "feedgate.store.s3",
    "feedgate.store.s3_client",
    "pyarrow.parquet",
)


def main() -> None:
    from airflow.__main__ import main as airflow_main

    for name in _TASK_MODULES:
        import_module(name)
    airflow_main()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main()
