"""PostgreSQL changes no column's type under a view, so the views step aside within the transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from feedgate.loading.errors import LoadError
from feedgate.loading.locking import lock
from feedgate.loading.relations import View, extras_of, give_extras, views_above

if TYPE_CHECKING:
    from feedgate.loading.postgres import Postgres


@contextmanager
def views_set_aside(server: "Postgres", table: str) -> Iterator[None]:
    """They come back with their options, owners, grants, comments and defaults."""
    lock(server, table, _plain_views(server, table))
    views = _plain_views(server, table)  # Again, now that no one can change them.
    extras = {view.name: extras_of(server, view.name, view.name) for view in views}
    for view in reversed(views):
        server.run(f"DROP VIEW {view.name}")
    yield
    for view in views:
        try:
            server.run(f"CREATE VIEW {view.name} {view.definition}")
        except LoadError as error:
            if error.retryable:
                raise
            raise LoadError(
                f"A column of {table} needs a wider type, with which the view {view.name} would not work. "
                f"Change the view, and retry. {error}"
            ) from None
        server.run(f"ALTER VIEW {view.name} OWNER TO {view.owner}")
        give_extras(server, view.name, extras[view.name])


def _plain_views(server: "Postgres", table: str) -> list[View]:
    views = views_above(server, table)
    if special := [view.name for view in views if not view.is_plain]:
        raise LoadError(
            f"A column of {table} needs a wider type, and {special[0]} depends on it. It is materialized or has "
            "triggers, so Feedgate does not make it again. Drop it, retry, and create it again."
        )
    return views
