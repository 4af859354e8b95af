"""What each kind of Airflow server must offer to the client, and how a request is repeated."""

import json
import logging
import random
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol, Self

from feedgate.core.backoff import doubling
from feedgate.core.errors import ServiceError, ServiceUnavailableError

TIMEOUTS = (2.0, 8.0)  # Seconds to connect, and to read.
AIRFLOW_THREADS = 4  # Requests at once. Its server answers few.
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 30.0

logger = logging.getLogger("feedgate.airflow")


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str  # Below /api/v1 or /api/v2, and quoted.
    query: Mapping[str, str | int] | None = None
    body: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: dict[str, Any] | None  # None when the server sent anything but a JSON object.
    retry_after: float = 0.0

    @classmethod
    def of(cls, status: int, content: bytes, headers: Mapping[str, str]) -> Self:
        try:
            body = json.loads(content)
        except ValueError:
            body = None
        wait = headers.get("Retry-After", "")
        return cls(status, body if isinstance(body, dict) else None, float(wait) if wait.isdecimal() else 0.0)


class Api(Protocol):
    """Signs in by itself, and raises `ServiceError` only when it gets no reply or cannot sign in."""

    address: str
    version: int

    def send(self, request: Request) -> Reply: ...


def send_patiently(api: Api, request: Request, patience: float) -> Reply:
    """Waits out rate limits and outages for `patience` seconds. Every request of ours is safe to repeat."""
    give_up = time.monotonic() + patience
    for number in count():
        started, outcome = time.monotonic(), _try(api, request)
        said = outcome.status if isinstance(outcome, Reply) else "no answer"
        # Neither bodies nor headers: a conf can hold a secret, as the headers do.
        logger.debug("%s %s: %s in %.2f s", request.method, request.path, said, time.monotonic() - started)
        if isinstance(outcome, Reply) and not is_outage(outcome.status):
            break
        wait = doubling(_FIRST_WAIT, _LONGEST_WAIT, number) * random.uniform(0.5, 1)
        wait = max(wait, outcome.retry_after if isinstance(outcome, Reply) else 0)
        if time.monotonic() + wait > give_up:
            break
        time.sleep(wait)
    if isinstance(outcome, Reply):
        return outcome
    raise outcome


def _try(api: Api, request: Request) -> Reply | ServiceUnavailableError:
    try:
        return api.send(request)
    except ServiceUnavailableError as error:
        return error


def is_outage(status: int) -> bool:
    return status in (408, 429) or status >= 500


def unreachable(address: str, *, is_insecure: bool) -> ServiceError:
    if is_insecure:
        return ServiceError(
            f"Could not make a secure connection to Airflow at {address}. Check the setting "
            "airflow.url, and name your own certificate authority in SSL_CERT_FILE if you have one."
        )
    return ServiceUnavailableError(
        f"Airflow does not answer at {address}. Start it, or check the setting airflow.url."
    )


def refused_password(address: str, also: str = "") -> ServiceError:
    return ServiceError(
        f"Airflow at {address} refused the user name or password. "
        f"Check FEEDGATE_AIRFLOW__USERNAME and FEEDGATE_AIRFLOW__PASSWORD{also}."
    )


def not_airflow(api: Api) -> ServiceError:
    return ServiceError(
        f"{api.address} does not answer as Airflow {api.version} does. "
        "Check the setting airflow.url, and airflow.version."
    )
