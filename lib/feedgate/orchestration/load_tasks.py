"""What the loads' tasks do."""

from urllib.parse import quote, urlencode

from airflow.sdk import Asset, Connection, get_current_context
from airflow.sdk.exceptions import AirflowNotFoundException, AirflowSkipException
from pydantic import JsonValue, SecretStr

from feedgate.actions import load_runs
from feedgate.core.actor import SYSTEM
from feedgate.core.load_settings import Database
from feedgate.loading import notes
from feedgate.loading.dag_names import FEEDS_DUE_ASSET, stage_asset, table_asset
from feedgate.loading.errors import LoadError, StaleSnapshotError
from feedgate.loading.records import Stage, Status
from feedgate.orchestration.feed_assets import FEED_NEWS, announce_feeds
from feedgate.orchestration.tasks import fails_plainly
from feedgate.orchestration.workspace import airflow_workspace

_DIALECTS = {"postgres": "postgresql", "saphana": "hana", "sap_hana": "hana", "hdb": "hana"}
_LIBPQ_OPTIONS = ("sslmode", "sslcert", "sslkey", "sslrootcert", "sslcrl", "options", "connect_timeout")


def run_stage(name: str, stage: Stage) -> None:
    """A skipped or failed task marks no asset."""
    if (status := _run_stage(name, stage)) is None:
        raise AirflowSkipException(f"{name} has nothing to {stage}.")
    events = get_current_context()["outlet_events"]
    rows = status.published.rows if stage == "publish" and status.published else status.rows
    facts: dict[str, JsonValue] = {
        "load": name,
        "rows": rows,
        "frozen_at": status.frozen_at.isoformat() if status.frozen_at else None,
    }
    is_feed = "." in name
    events[Asset(stage_asset(None if is_feed else name, stage))].extra = dict(facts)
    if is_feed and stage == "publish":
        events[FEED_NEWS].add(Asset(table_asset(name)), extra=dict(facts))
        if _is_due_again(name):
            events[FEED_NEWS].add(Asset(FEEDS_DUE_ASSET))


@fails_plainly
def announce_leftovers() -> None:
    announce_feeds(airflow_workspace())


@fails_plainly
def feeds_waiting_for(stage: Stage) -> list[str]:
    return load_runs.feeds_waiting_for(airflow_workspace(), SYSTEM, stage)


@fails_plainly
def _run_stage(name: str, stage: Stage) -> Status | None:
    try:
        return load_runs.run_stage(airflow_workspace(), SYSTEM, name, stage, database_of)
    except StaleSnapshotError as error:
        if stage == "freeze":
            raise
        raise LoadError(str(error)) from None  # Only a new snapshot helps, and no try of this task makes one.


@fails_plainly
def _is_due_again(feed: str) -> bool:
    return notes.is_due(airflow_workspace().store, feed)


def database_of(connection_id: str) -> Database:
    try:
        connection = Connection.get(connection_id)
    except AirflowNotFoundException:
        raise LoadError(
            f"Airflow has no connection {connection_id}. Add it there, or correct the settings."
        ) from None
    extra, kind = connection.extra_dejson, connection.conn_type or ""
    dialect = extra.get("sqlalchemy_scheme") or _DIALECTS.get(kind, kind)
    host = connection.host or ""
    if dialect == "sqlite":
        return Database(url=f"sqlite:///{host or f'/{connection.schema}'}")
    options = {
        name: extra[name] for name in _LIBPQ_OPTIONS if name in extra and dialect.startswith("postgresql")
    }
    query = urlencode(options | extra.get("sqlalchemy_query", {}), quote_via=quote)
    user = f"{quote(connection.login, safe='')}@" if connection.login else ""
    address = (f"[{host}]" if ":" in host else quote(host, safe="")) + (
        f":{connection.port}" if connection.port else ""
    )
    return Database(
        url=f"{dialect}://{user}{address}/{quote(connection.schema or '', safe='')}{'?' * bool(query)}{query}",
        password=SecretStr(connection.password) if connection.password else None,
    )
