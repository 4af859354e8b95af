"""Faults of ours: how they are worded, and when the work is tried again."""

import logging
import traceback
from datetime import datetime, timedelta

from feedgate.core.backoff import doubling
from feedgate.core.errors import FeedgateError
from feedgate.ledger.events import Faulted
from feedgate.ledger.state import FeedState
from feedgate.store.protocol import ArchivedError

_FIRST_WAIT, _LONGEST_WAIT = 10, 900

logger = logging.getLogger(__name__)


def describe(error: Exception) -> str:
    """A library's own message can quote a cell, so only its kind and its place are told."""
    if isinstance(error, FeedgateError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"The worker's machine refused: {error.strerror}. Check its disk space and permissions."
    logger.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return f"A fault in Feedgate stopped the work ({type(error).__name__}). The worker's log has the place."


def faulted(state: FeedState, subject: str, key: str, error: Exception, now: datetime) -> Faulted:
    earlier = state.faults[subject].count if subject in state.faults else 0
    wait = timedelta(seconds=doubling(_FIRST_WAIT, _LONGEST_WAIT, earlier))
    retry_at = None if isinstance(error, ArchivedError) else now + wait
    return Faulted(id=subject, key=key, message=describe(error), retry_at=retry_at)
