"""Posts JSON to an address. The address is a secret, so no error quotes it."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote

import requests
from pydantic import SecretStr
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Retry

from feedgate.core.errors import ServiceError, ServiceUnavailableError

ID_HEADER = "Idempotency-Key"
TIMEOUT = (5.0, 10.0)  # To connect, and to answer.

_PASSING_STATUSES = (408, 425, 429)
_LONGEST_WAIT = 3600.0
_CODE_WORD = re.compile(rb"[a-z]+(_[a-z]+)+")


class WebhookUnavailableError(ServiceUnavailableError):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # In seconds, where the receiver named a time.


def post_json(
    url: SecretStr,
    body: Mapping[str, object],
    message_id: str,
    *,
    name: str = "The webhook",
    timeout: tuple[float, float] = TIMEOUT,
) -> None:
    """One try. Raises `WebhookUnavailableError` where another may work, and else `ServiceError`."""
    headers = {"Content-Type": "application/json", ID_HEADER: quote(message_id, safe=":/@+")}
    data = json.dumps(body, allow_nan=False).encode()
    try:
        # A redirect would turn the POST into a GET, whose 200 would pass for a delivery.
        with requests.post(
            url.get_secret_value().strip(),
            data,
            headers=headers,
            timeout=timeout,
            allow_redirects=False,
            stream=True,
        ) as reply:
            if 200 <= reply.status_code < 300:
                return
            fault = _fault_of(reply, name)
    except requests.Timeout:
        fault = WebhookUnavailableError(f"{name} did not answer in time.")
    except requests.exceptions.SSLError:
        fault = WebhookUnavailableError(f"{name} has no certificate that this machine trusts.")
    except ValueError:
        fault = ServiceError(f"{name} has a wrong address. Write it as https://host/path.")
    except (requests.RequestException, HTTPError):
        fault = WebhookUnavailableError(f"{name} could not be reached.")
    raise fault  # Outside the handlers, so that the library's error, which has the address, is not chained.


def _fault_of(reply: requests.Response, name: str) -> ServiceError:
    status, start = reply.status_code, next(reply.iter_content(64), b"").strip()
    # An error page can repeat the address, so only a code such as channel_not_found is passed on.
    said = f"{status} {start.decode()}" if _CODE_WORD.fullmatch(start) else str(status)
    if status >= 500 or status in _PASSING_STATUSES:
        return WebhookUnavailableError(f"{name} is busy or down ({said}).", _retry_after(reply))
    if status < 400:
        return ServiceError(f"{name} has moved ({said}). Set its new address.")
    return ServiceError(f"{name} refused the message ({said}). Check its address.")


def _retry_after(reply: requests.Response) -> float | None:
    try:
        return min(Retry().parse_retry_after(reply.headers.get("Retry-After", "")), _LONGEST_WAIT)
    except InvalidHeader:
        return None
