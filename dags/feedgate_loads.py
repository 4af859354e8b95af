"""The loads: for each table of the settings, and once for all feeds, three Airflow DAGs chained by assets."""

from feedgate.orchestration.load_dags import load_dags
from feedgate.settings import load_settings

globals().update({dag.dag_id: dag for dag in load_dags(load_settings())})
