"""Feedgate for teams' own DAGs. Airflow parses DAG files constantly, so the work is imported when it is called."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseHook, BaseOperator, Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from feedgate.core.errors import SettingsError

if TYPE_CHECKING:
    from pycarlo.core import Session

    from feedgate.actions.workspace import Workspace
    from feedgate.store.protocol import Store


class FeedgateHook(BaseHook):
    """Opens a store from a connection whose extra has `store`, or a pycarlo session from a Monte Carlo one.

    With no connection, the store is the one that Feedgate's own DAGs use.
    """

    def __init__(self, conn_id: str | None = None) -> None:
        super().__init__()
        self.conn_id = conn_id

    def get_conn(self) -> "Store | Session":
        is_monte_carlo = self.conn_id and "store" not in self._connection().extra_dejson
        return self.get_session() if is_monte_carlo else self.get_store()

    def get_store(self) -> "Store":
        return self.get_workspace().store

    def get_workspace(self) -> "Workspace":
        """The store with its ledger and settings: the first argument of every action."""
        from feedgate.orchestration.workspace import airflow_workspace

        if not self.conn_id:
            return airflow_workspace()
        extra = self._connection().extra_dejson
        if not extra.get("store"):
            raise SettingsError(
                f'The connection {self.conn_id} needs "store" in its extra, such as s3://bucket.'
            )
        if aws_connection := extra.get("aws_conn_id"):
            FeedgateHook(aws_connection)._connection()  # One that is named must be there.
        return airflow_workspace(extra["store"], aws_connection)

    def get_session(self) -> "Session":
        from feedgate.services.monte_carlo import open_session

        connection = self._connection()
        extra = connection.extra_dejson
        mcd_id, token = extra.get("mcd_id") or connection.login, extra.get("mcd_token") or connection.password
        if not (mcd_id and token):
            raise SettingsError(
                f"The connection {self.conn_id} needs mcd_id in its extra, and mcd_token there or as its password."
            )
        return open_session(mcd_id, token, _endpoint(connection))

    def _connection(self) -> Connection:
        try:
            connection: Connection = Connection.get(self.conn_id or "")
        except AirflowNotFoundException:
            raise SettingsError(f"Airflow has no connection {self.conn_id}.") from None
        return connection


def _endpoint(connection: Connection) -> str | None:
    from urllib.parse import urlsplit

    if not (host := connection.host):
        return None
    parts = urlsplit(host if "://" in host else f"https://{host}")
    port = f":{connection.port}" if connection.port and not parts.port else ""
    return f"{parts.scheme}://{parts.netloc}{port}{parts.path.rstrip('/') or '/graphql'}"


class BaseFeedgateOperator(BaseOperator):
    """A base for operators that work on a Feedgate store: write `execute`, and use `self.workspace` in it.

    :param feedgate_conn_id: A connection for `FeedgateHook`. Without one, the store of Feedgate's own DAGs.
    """

    template_fields: tuple[str, ...] = ("feedgate_conn_id",)

    def __init__(self, *, feedgate_conn_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.feedgate_conn_id = feedgate_conn_id

    @cached_property
    def workspace(self) -> "Workspace":
        """Opened at first use, so never while the DAG is parsed."""
        return FeedgateHook(self.feedgate_conn_id).get_workspace()
