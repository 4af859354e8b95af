"""A schema document in, the files of its mapping out."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from feedgate.contracts.schema_document import side_of_document
from feedgate.core.errors import InvalidRequestError
from feedgate.mapping.dbt_text import needs_quotes, path_name, sql_name
from feedgate.mapping.dispatch_input import WHAT
from feedgate.mapping.documents import Tree, parse, to_json, to_yaml, validated
from feedgate.mapping.merging import follow_sources, merge_lines, merge_mappings, merge_trees
from feedgate.mapping.proposing import propose
from feedgate.mapping.records import Baseline, ColumnMapping, Schema, TableMapping, Target
from feedgate.mapping.staging import PROJECT_FILE, model_name, model_properties, model_sql, new_project
from feedgate.mapping.targets import read_target

Existing = Callable[[str], str | None]  # The text at a relative path, or None where there is no file.


@dataclass(frozen=True)
class Generated:
    files: dict[str, str]  # By relative path.
    mapping: TableMapping
    notes: tuple[str, ...]  # What a reviewer should look at.


def generate(
    document: Mapping[str, Any], *, target: Target | None = None, existing: Existing = lambda path: None
) -> Generated:
    """The files for a dbt repository, merged with the `existing` ones so that people's edits stay.

    With no `target`, it is the repository's `<table>_target.yml`, or else that of the last run.
    """
    schema = _schema(document)
    project = existing(PROJECT_FILE)
    source = path_name(schema.source_system)
    stem = f"mappings/{source}/{path_name(schema.table_name)}"
    model = f"{_models_folder(project)}/staging/{source}/{model_name(schema)}"
    mapping_path, baseline_path = f"{stem}_mapping.json", f"{stem}_baseline.json"

    base = validated(Baseline, parse(existing(baseline_path) or "{}", baseline_path), baseline_path)
    theirs = None
    if text := existing(mapping_path):
        names = {"source_system": schema.source_system, "table_name": schema.table_name}
        theirs = validated(TableMapping, names | parse(text, mapping_path), mapping_path)
    if theirs and 0 < (schema.contract_version or 0) < (base.contract_version or 0):
        note = f"Nothing was changed: the mapping is already for the later version {base.contract_version}."
        return Generated({}, theirs, (note,))
    if not target:
        target = read_target(text) if (text := existing(f"{stem}_target.yml")) else base.target

    proposed = propose(schema, target, follow_sources(base.column_mappings, schema))
    mapping = _mapping(schema, target, proposed, base, theirs)
    properties = model_properties(schema, mapping, target)
    baseline = Baseline(
        contract_version=schema.contract_version,
        target=target,
        column_mappings=proposed,
        sql=model_sql(schema, mapping, target),
        yaml=to_yaml(properties).splitlines(),
    )
    sql, sql_notes = _merged_sql(f"{model}.sql", existing, base, baseline, mapping)
    files = {
        mapping_path: to_json(mapping.model_dump()),
        f"{model}.sql": sql,
        f"{model}.yml": _merged_yaml(f"{model}.yml", existing, base, baseline, properties),
        baseline_path: to_json(baseline.model_dump()),
    }
    if project is None:
        files |= {path: text for path, text in new_project().items() if existing(path) is None}
    return Generated(files, mapping, (*_notes(mapping), *sql_notes))


def _schema(document: Mapping[str, Any]) -> Schema:
    schema = validated(Schema, document, WHAT)
    for column, found in zip(schema.columns, side_of_document(document).columns, strict=True):
        column.type = found.type
    return schema


def _models_folder(project: str | None) -> str:
    paths = parse(project, PROJECT_FILE).get("model-paths") if project else None
    folder = PurePosixPath(str(paths[0]) if isinstance(paths, list) and paths else "models")
    if folder.is_absolute() or ".." in folder.parts:
        raise InvalidRequestError(f"The first of model-paths in {PROJECT_FILE} must lie inside the project.")
    return str(folder)


def _mapping(
    schema: Schema,
    target: Target | None,
    proposed: list[ColumnMapping],
    base: Baseline,
    theirs: TableMapping | None,
) -> TableMapping:
    entries, set_aside = proposed, []
    if theirs:
        entries, gone = merge_mappings(
            base.column_mappings, theirs.column_mappings, proposed, schema, free_names=not target
        )
        set_aside = theirs.set_aside + gone
    if not entries:
        raise InvalidRequestError("No column is mapped, so there is no model to write. Check the target.")
    sources = {entry.source_column for entry in entries}
    targets = {entry.target_column.casefold() for entry in entries}
    return TableMapping(
        source_system=schema.source_system,
        table_name=schema.table_name,
        contract_version=schema.contract_version,
        target=target.name if target else None,
        column_mappings=entries,
        unmatched_source_columns=[c.source_column for c in schema.columns if c.source_column not in sources],
        unmatched_target_columns=[
            c.name for c in (target.columns if target else ()) if c.name.casefold() not in targets
        ],
        set_aside=set_aside,
        **((theirs and theirs.model_extra) or {}),
    )


def _merged_sql(
    path: str, existing: Existing, base: Baseline, new: Baseline, mapping: TableMapping
) -> tuple[str, list[str]]:
    text = existing(path)
    if not text:
        return _joined(new.sql), []
    notes = []
    if base.sql:  # Otherwise the whole model is a person's.
        lines, clashes = merge_lines(_lines(_joined(base.sql)), _lines(text), _lines(_joined(new.sql)))
        text = _joined(lines)
        if clashes:
            notes.append(f"{path} has edits where this run had changes too. The edits were kept: check them.")
    words = set(re.findall(r"\w+", text.lower()))
    names = [entry.target_column for entry in mapping.column_mappings]
    quoted = {name for name in names if needs_quotes(name) and sql_name(name) in text}
    if missing := [name for name in names if name.lower() not in words and name not in quoted]:
        notes.append(f"{path} has been edited, and does not name: {', '.join(missing)}.")
    return text, notes


def _merged_yaml(path: str, existing: Existing, base: Baseline, new: Baseline, properties: Tree) -> str:
    text, old = existing(path), _joined(base.yaml or ["{}"])
    if not text or text == old:
        return _joined(new.yaml)
    if base.yaml == new.yaml:
        return text
    return to_yaml(merge_trees(parse(old, path), parse(text, path, keep_layout=True), properties))


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def _joined(lines: Sequence[str]) -> str:
    return "\n".join(lines) + "\n"


def _notes(mapping: TableMapping) -> Iterator[str]:
    for entry in mapping.column_mappings:
        if entry.confidence < 1:
            why = "; ".join(entry.evidence)
            yield f"Check {entry.source_column} → {entry.target_column} ({entry.confidence:.0%}): {why}."
    if mapping.unmatched_source_columns:
        yield f"Not in the model: {', '.join(mapping.unmatched_source_columns)}."
    if mapping.unmatched_target_columns:
        yield f"Left null, with no source: {', '.join(mapping.unmatched_target_columns)}."
    for entry in mapping.set_aside:
        yield f"The edited mapping of {entry.source_column} is in set_aside, because that column has gone."
