"""Carries a PostgreSQL table's or view's grants and comments over to the one that takes its name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from feedgate.loading.columns import literal

if TYPE_CHECKING:
    from feedgate.loading.postgres import Postgres

_GRANTEE = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
_GRANTS = f"""
    SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, part, {{oid}}, {_GRANTEE},
                  CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
    FROM (SELECT '' AS part, coalesce(relacl, acldefault('r', relowner)) AS acl FROM pg_class WHERE oid = {{oid}}
          UNION ALL SELECT format('(%I)', attname), attacl FROM pg_attribute
          WHERE attrelid = {{oid}} AND NOT attisdropped) AS parts,
         aclexplode(acl)
"""
_COMMENTS = """
    SELECT format('COMMENT ON %s %s%s IS %L',
                  CASE WHEN objsubid <> 0 THEN 'COLUMN' WHEN relkind = 'v' THEN 'VIEW' ELSE 'TABLE' END,
                  {oid}, '.' || quote_ident(attname), description)
    FROM pg_description JOIN pg_class c ON c.oid = objoid
    LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid
    WHERE objoid = {oid} AND classoid = 'pg_class'::regclass
"""
_GRANTEES = f"SELECT DISTINCT {_GRANTEE} FROM pg_class, aclexplode(relacl) WHERE oid = {{oid}}"


def extras_of(server: "Postgres", name: str) -> list[str]:
    """The statements that give them again."""
    query = f"{_GRANTS} UNION ALL {_COMMENTS}".format(oid=f"{literal(name)}::regclass")
    return [statement for (statement,) in server.run(query)]


def give_extras(server: "Postgres", name: str, extras: Sequence[str]) -> None:
    for (grantee,) in server.run(_GRANTEES.format(oid=f"{literal(name)}::regclass")):
        server.run(f"REVOKE ALL ON {name} FROM {grantee}")  # It has these from default privileges.
    for statement in extras:
        server.run(statement)
