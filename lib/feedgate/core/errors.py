"""Faults of ours or of the outside. Bad data is never an error: it is a `Problem`."""


class FeedgateError(Exception):
    """Its message is one plain sentence or two, with the remedy, and is fit to show to anyone."""

    retryable = False


class SettingsError(FeedgateError):
    """A setting is wrong or missing."""


class NotAllowedError(FeedgateError):
    """The actor's role does not cover the action."""


class NotFoundError(FeedgateError):
    """The feed, delivery or version asked for does not exist."""


class InvalidRequestError(FeedgateError):
    """The request makes no sense as things stand."""


class EditConflictError(FeedgateError):
    """Someone else changed the same thing first."""


class ServiceError(FeedgateError):
    """An outside service refused a request; trying again will not help."""


class ServiceUnavailableError(ServiceError):
    """An outside service is down, slow or throttling."""

    retryable = True
