import socket
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from pydantic import SecretStr

from feedgate.core.errors import ServiceError
from feedgate.services.webhook import ID_HEADER, post_json
from tests.support.receiver import Receiver, serving


@pytest.fixture
def hook():
    with serving(Receiver()) as receiver:
        yield receiver


def fault_of(url, **options):
    with pytest.raises(ServiceError) as caught:
        post_json(SecretStr(url), {}, "a", **options)
    assert "very-secret" not in "".join(traceback.format_exception(caught.value))
    return caught.value


def test_a_repeat_carries_the_same_id(hook):
    for _ in range(2):
        post_json(SecretStr(hook.url), {"feed": "café.orders"}, "done:café\r\nX: 1")
    assert hook.bodies == [{"feed": "café.orders"}] * 2
    assert [headers[ID_HEADER] for headers, _ in hook.received] == ["done:caf%C3%A9%0D%0AX:%201"] * 2


@pytest.mark.parametrize(("status", "retryable"), [(302, False), (404, False), (429, True), (503, True)])
def test_only_a_passing_fault_is_worth_another_try(hook, status, retryable):
    hook.replies.append((status, {"Location": hook.url}, f"Cannot POST {hook.url}"))
    fault = fault_of(hook.url)
    assert (fault.retryable, str(status) in str(fault), hook.received) == (retryable, True, [])


def test_retry_after_is_read_as_seconds_or_as_a_date(hook):
    later = format_datetime(datetime.now(UTC) + timedelta(minutes=30), usegmt=True)
    hook.replies += [(429, {"Retry-After": value}, "") for value in ("7", later, "soon")]
    waits = [fault_of(hook.url).retry_after for _ in range(3)]
    assert waits == [7, pytest.approx(1800, abs=120), None]


def test_a_receivers_code_word_is_passed_on(hook):
    hook.replies.append((410, {}, "channel_is_archived"))
    assert "410 channel_is_archived" in str(fault_of(hook.url))


def test_a_receiver_that_is_down_or_silent_is_tried_again():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/very-secret"
        assert "could not be reached" in str(fault_of(url))
        ours.listen()
        silent = fault_of(url, timeout=(5, 0.05))
    assert silent.retryable
    assert "in time" in str(silent)


def test_a_wrong_address_is_named_without_being_quoted():
    assert "wrong address" in str(fault_of("very-secret"))
