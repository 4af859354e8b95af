"""PostgreSQL changes no column's type under a view, so the views step aside within the transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from feedgate.loading.columns import literal
from feedgate.loading.errors import LoadError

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
_GRANTEE = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
_GRANTS_AND_COMMENTS = f"""
    SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, part, {{oid}}::regclass, {_GRANTEE},
                  CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
    FROM (SELECT '' AS part, coalesce(relacl, acldefault('r', relowner)) AS acl FROM pg_class WHERE oid = {{oid}}
          UNION ALL SELECT format('(%I)', attname), attacl FROM pg_attribute WHERE attrelid = {{oid}}) AS parts,
         aclexplode(acl)
    UNION ALL
    SELECT format('COMMENT ON %s %s%s IS %L', CASE objsubid WHEN 0 THEN 'VIEW' ELSE 'COLUMN' END,
                  {{oid}}::regclass, '.' || quote_ident(attname), description)
    FROM pg_description LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid
    WHERE objoid = {{oid}} AND classoid = 'pg_class'::regclass
"""
_GRANTEES = f"SELECT DISTINCT {_GRANTEE} FROM pg_class, aclexplode(relacl) WHERE oid = {{view}}::regclass"


@contextmanager
def views_set_aside(server: "Postgres", table: str) -> Iterator[None]:
    """They come back with their options, owners, grants and comments."""
    views = server.run(_DEPENDENTS.format(table=literal(table)))
    if special := [view[1] for view in views if not view[5]]:
        raise LoadError(
            f"A column of {table} needs a wider type, and {special[0]} depends on it. It is materialized or has "
            "triggers, so Feedgate does not make it again. Drop it, retry, and create it again."
        )
    extras = {oid: server.run(_GRANTS_AND_COMMENTS.format(oid=oid)) for oid, *_ in views}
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
        for (grantee,) in server.run(_GRANTEES.format(view=literal(name))):  # From default privileges.
            server.run(f"REVOKE ALL ON {name} FROM {grantee}")
        for (statement,) in extras[oid]:
            server.run(statement)
