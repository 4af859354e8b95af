"""Monte Carlo's circuit breaker rules, through pycarlo. Its own polling sleeps, so each look here is one request."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from feedgate.core.errors import ServiceError, ServiceUnavailableError, SettingsError

if TYPE_CHECKING:
    from pycarlo.core import Session

_TRIGGER = "mutation ($rule: UUID) { triggerCircuitBreakerRuleV2(ruleUuid: $rule) { jobExecutionUuids } }"
_STATE = "query ($jobs: [UUID]!) { getCircuitBreakerRuleStateV2(jobExecutionUuids: $jobs) { status log } }"
_ENDED = ("PROCESSING_COMPLETE", "HAS_ERROR")


def open_session(mcd_id: str, mcd_token: str, endpoint: str | None) -> "Session":
    try:
        from pycarlo.core import Session
    except ModuleNotFoundError:
        raise SettingsError(
            "Monte Carlo needs pycarlo. Install feedgate[montecarlo] where Airflow runs."
        ) from None
    session = Session(mcd_id=mcd_id, mcd_token=mcd_token)
    session.endpoint = (
        endpoint or session.endpoint
    )  # Set last, so that MCD_API_ENDPOINT cannot divert the token.
    return session


def start_rule(session: "Session", rule_uuid: str) -> list[str]:
    """The ids of the jobs that run it."""
    with _explained():
        reply = _send(session, _TRIGGER, {"rule": rule_uuid}).trigger_circuit_breaker_rule_v2
        jobs = [str(job) for job in reply.job_execution_uuids]
    if not jobs:
        raise ServiceError("Monte Carlo started no job for this rule.")
    return jobs


def breaches(session: "Session", jobs: Sequence[str]) -> int | None:
    """None while it is not known. One job's breach is the answer, whatever becomes of the others."""
    with _explained():
        states = _send(session, _STATE, {"jobs": list(jobs)}).get_circuit_breaker_rule_state_v2 or []
        ended = [(state.status, _payload(state.log)) for state in states if state.status in _ENDED]
        if found := sum(int(payload.get("breach_count") or 0) for _, payload in ended):
            return found
    if len(ended) < len(jobs):
        return None
    if any(status == "HAS_ERROR" or payload.get("error") for status, payload in ended):
        # Its text comes from the warehouse, and can quote a cell.
        raise ServiceError(
            "The rule ended with an error in Monte Carlo. Its run history there has the cause."
        )
    if any(payload.get("breach_count") is None for _, payload in ended):
        raise ServiceError("Monte Carlo ended the rule without a count of breaches.")
    return 0


def _payload(log: str | None) -> dict[str, Any]:
    return next(
        (entry["payload"] or {} for entry in reversed(json.loads(log or "[]")) if "payload" in entry), {}
    )


def _send(session: "Session", query: str, variables: dict[str, Any]) -> Any:
    from pycarlo.common.retries import ExponentialBackoff
    from pycarlo.core import Client

    return Client(session)(query, variables, retry_backoff=ExponentialBackoff(0.5, 2))


@contextmanager
def _explained() -> Iterator[None]:
    import requests
    from pycarlo.common.errors import GqlError

    try:
        yield
    except GqlError as error:
        if error.status_code in (401, 403):
            raise ServiceError("Monte Carlo refused the connection's mcd_id and mcd_token.") from None
        if error.retryable or error.status_code == 429:
            raise ServiceUnavailableError(
                f"Monte Carlo is not answering (HTTP {error.status_code})."
            ) from None
        raise ServiceError(f"Monte Carlo refused the request: {' '.join(str(error).split())[:200]}") from None
    except requests.RequestException as error:
        raise ServiceUnavailableError(f"Monte Carlo cannot be reached ({type(error).__name__}).") from None
    except (ValueError, TypeError, AttributeError, KeyError):
        raise ServiceError("Monte Carlo's reply was not of the expected form.") from None
