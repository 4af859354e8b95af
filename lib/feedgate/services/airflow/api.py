"""What each kind of Airflow server must offer to the client."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: dict[str, Any] | None  # None when the server sent anything but a JSON object.


class Api(Protocol):
    """Signs in by itself, and raises `ServiceError` only when it gets no reply or cannot sign in."""

    @property
    def address(self) -> str: ...

    def get_health(self) -> Reply: ...

    def get_dag(self, dag_id: str) -> Reply: ...

    def get_run(self, dag_id: str, run_id: str) -> Reply: ...

    def create_run(self, dag_id: str, run_id: str, conf: Mapping[str, Any]) -> Reply: ...


def is_outage(status: int) -> bool:
    return status in (408, 429) or status >= 500
