"""Answers that are slow to get, fetched beside the draw and shared by every visitor."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

import streamlit as st

Value = TypeVar("Value")


class _Kept:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.last: Future[Any] | None = None
        self.next: Future[Any] | None = None
        self.answered_at = 0.0

    def fetch(self, answer: Future[Any], ask: Callable[[], object]) -> None:
        try:
            answer.set_result(ask())
        except Exception as error:
            answer.set_exception(error)
        with self.lock:
            self.last, self.next, self.answered_at = answer, None, time.monotonic()


@st.cache_resource(show_spinner=False)
def _shelf() -> dict[Hashable, _Kept]:
    return {}


def latest(key: Hashable, ask: Callable[[], Value], every: float) -> Future[Value]:
    """The last answer, at once; before the first, one that is not done yet. An old one is asked for again."""
    kept = _shelf().setdefault(key, _Kept())
    with kept.lock:
        if kept.next is None and (kept.last is None or time.monotonic() - kept.answered_at > every):
            kept.next = Future()
            threading.Thread(target=kept.fetch, args=(kept.next, ask), daemon=True).start()
        answer = kept.last or kept.next
    assert answer is not None
    return answer


def forget(key: Hashable) -> None:
    _shelf().pop(key, None)
