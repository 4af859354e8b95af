"""A setting that is the schedule of a DAG."""

from typing import Annotated

from pydantic import AfterValidator

_PRESETS = ("@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly")  # Airflow's.


def _checked(schedule: str) -> str:
    """Airflow would refuse a wrong one only on reading the DAG file, and drop every DAG of that file."""
    from croniter import croniter

    if schedule and schedule not in _PRESETS:
        try:
            croniter(schedule).get_next()
        except ValueError:
            raise ValueError("write it as a cron expression, such as 0 6 * * *") from None
    return schedule


Cron = Annotated[str, AfterValidator(_checked)]
