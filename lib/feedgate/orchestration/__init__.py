"""The work of the DAGs in `dags/`. Only this package imports Airflow."""
