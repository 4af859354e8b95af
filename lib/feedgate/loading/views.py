"""PostgreSQL changes no column's type under a view, so the views step aside within the transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from feedgate.loading.columns import literal
from feedgate.loading.errors import LoadError
from feedgate.loading.relations import extras_of, give_extras

if TYPE_CHECKING:
    from feedgate.loading.postgres import Postgres

_DEPENDENTS = """
    WITH RECURSIVE above (oid, depth) AS (
        SELECT {table}::regclass::oid, 0
        UNION
        SELECT r.ev_class, depth + 1 FROM above
        JOIN pg_depend d ON d.refobjid = above.oid AND d.classid = 'pg_rewrite'::regclass
        JOIN pg_rewrite r ON r.oid = d.objid AND r.ev_class <> above.oid AND r.rulename = '_RETURN'
    )
    SELECT c.oid, c.oid::regclass::text, pg_get_viewdef(c.oid), array_to_string(c.reloptions, ', '),
           c.relowner::regrole::text, c.relkind = 'v' AND NOT c.relhastriggers
               AND (SELECT count(*) FROM pg_rewrite WHERE ev_class = c.oid) = 1
    FROM (SELECT oid, max(depth) AS depth FROM above WHERE depth > 0 GROUP BY oid) AS views
    JOIN pg_class c USING (oid) ORDER BY depth
"""


@contextmanager
def views_set_aside(server: "Postgres", table: str) -> Iterator[None]:
    """They come back with their options, owners, grants and comments."""
    views = server.run(_DEPENDENTS.format(table=literal(table)))
    if special := [view[1] for view in views if not view[5]]:
        raise LoadError(
            f"A column of {table} needs a wider type, and {special[0]} depends on it. It is materialized or has "
            "triggers, so Feedgate does not make it again. Drop it, retry, and create it again."
        )
    extras = {oid: extras_of(server, name) for oid, name, *_ in views}
    for _, name, *_ in reversed(views):
        server.run(f"DROP VIEW {name}")
    yield
    for oid, name, query, options, owner, _ in views:
        try:
            server.run(f"CREATE VIEW {name} {f'WITH ({options})' if options else ''} AS {query}")
        except LoadError as error:
            if error.retryable:
                raise
            raise LoadError(
                f"A column of {table} needs a wider type, with which the view {name} would not work. "
                f"Change the view, and retry. {error}"
            ) from None
        server.run(f"ALTER VIEW {name} OWNER TO {owner}")
        give_extras(server, name, extras[oid])
