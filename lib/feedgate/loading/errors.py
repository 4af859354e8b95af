"""Why a load stopped. No message quotes a cell."""

import logging
import traceback

from feedgate.core.errors import FeedgateError

logger = logging.getLogger(__name__)


class LoadError(FeedgateError):
    """Trying again will not help until someone acts."""


class LoadUnavailableError(LoadError):
    """A connection was lost, or someone else has the database or the load."""

    retryable = True


class BadRowsError(LoadError):
    """The snapshot is whole, and its rows break a rule or the key."""


class ReconciliationError(LoadError):
    """The staging table is not the snapshot, so it must be copied again."""


class StaleSnapshotError(LoadError):
    """The snapshot is gone or overtaken, so another must be made."""

    retryable = True


def needs_extra(what: str, extra: str = "databases") -> LoadError:
    return LoadError(f"{what} needs Feedgate's `{extra}` extra, which is not installed here.")


def explained(error: Exception) -> FeedgateError:
    if isinstance(error, FeedgateError):
        return error
    logger.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
    return LoadError(f"A fault stopped the load ({cause}). The worker's log has the place.")
