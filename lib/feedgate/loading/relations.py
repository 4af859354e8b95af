"""What PostgreSQL's catalog says of a table or view: what is built on it, and its grants and comments."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from feedgate.loading.columns import literal

if TYPE_CHECKING:
    from feedgate.loading.postgres import Postgres

_GRANTEE = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
RIGHTS = """
    (SELECT '' AS part, coalesce(relacl, acldefault('r', relowner)) AS acl FROM pg_class WHERE oid = {table}
     UNION ALL SELECT format('(%I)', attname), attacl FROM pg_attribute
     WHERE attrelid = {table} AND NOT attisdropped) AS parts, aclexplode(acl)
"""
_EXTRAS = f"""
    SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, part, {{heir}}, {_GRANTEE},
                  CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
    FROM {RIGHTS}
    UNION ALL
    SELECT format('COMMENT ON %s %s%s IS %L',
                  CASE WHEN objsubid <> 0 THEN 'COLUMN' WHEN relkind = 'v' THEN 'VIEW' ELSE 'TABLE' END,
                  {{heir}}, '.' || quote_ident(attname), description)
    FROM pg_description JOIN pg_class c ON c.oid = objoid
    LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid
    WHERE objoid = {{table}} AND classoid = 'pg_class'::regclass
    UNION ALL
    SELECT format('ALTER TABLE %s ALTER %I SET DEFAULT %s', {{heir}}, attname, pg_get_expr(adbin, adrelid))
    FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE adrelid = {{table}}
"""
_VIEWS = """
    WITH RECURSIVE above (oid, depth) AS (
        SELECT {table}::oid, 0
        UNION
        SELECT r.ev_class, depth + 1 FROM above
        JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = above.oid
            AND d.classid = 'pg_rewrite'::regclass
        JOIN pg_rewrite r ON r.oid = d.objid AND r.ev_class <> above.oid AND r.rulename = '_RETURN'
    )
    SELECT c.oid::regclass::text, c.relowner::regrole::text,
           concat('WITH (' || array_to_string(c.reloptions, ', ') || ')', ' AS ', pg_get_viewdef(c.oid)),
           nearest = 1, c.relkind = 'v' AND NOT c.relhastriggers
               AND (SELECT count(*) FROM pg_rewrite WHERE ev_class = c.oid) = 1
    FROM (SELECT oid, min(depth) AS nearest, max(depth) AS depth FROM above WHERE depth > 0 GROUP BY oid) AS views
    JOIN pg_class c USING (oid) ORDER BY depth
"""


class View(NamedTuple):
    name: str  # It and the owner are as SQL writes them.
    owner: str
    definition: str  # What follows its name in CREATE VIEW.
    reads_the_table: bool  # Itself, and not only through other views.
    is_plain: bool  # Not materialized, and with no trigger or rule.


def oid_of(name: str) -> str:
    return f"to_regclass({literal(name)})"


def views_above(server: "Postgres", table: str) -> list[View]:
    """Each comes after those that it reads."""
    return [View(*row) for row in server.run(_VIEWS.format(table=oid_of(table)))]


def extras_of(server: "Postgres", name: str, heir: str) -> list[str]:
    """The statements that give its grants, comments and defaults to the relation named `heir`."""
    return [sql for (sql,) in server.run(_EXTRAS.format(table=oid_of(name), heir=literal(heir)))]


def give_extras(server: "Postgres", name: str, extras: Sequence[str]) -> None:
    for (grantee,) in server.run(f"SELECT DISTINCT {_GRANTEE} FROM {RIGHTS.format(table=oid_of(name))}"):
        server.run(f"REVOKE ALL ON {name} FROM {grantee}")  # It has these from default privileges.
    for statement in extras:
        server.run(statement)


def followers_of(server: "Postgres", table: str) -> list[str]:
    """The other tables whose rows a DELETE from this one would delete or change."""
    found = server.run(
        f"SELECT conrelid::regclass::text FROM pg_constraint WHERE confrelid = {oid_of(table)} "
        "AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd') ORDER BY 1"
    )
    return [name for (name,) in found]


def may_divert_rows(server: "Postgres", table: str) -> bool:
    """Whether a trigger or a rule, perhaps a partition's, could keep an INSERT or a DELETE from its work."""
    [(answer,)] = server.run(
        f"SELECT relhastriggers OR relhasrules OR relhassubclass FROM pg_class WHERE oid = {oid_of(table)}"
    )
    return bool(answer)
