"""Three-way merges: what the last run wrote, what is there now, and what this run would write.

Where a person and the new run have changed the same thing, the person wins.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from feedgate.core.column_names import match_names
from feedgate.mapping.dbt_text import clean_name
from feedgate.mapping.records import ColumnMapping, Schema

Edit = tuple[int, int, tuple[str, ...]]  # Lines from and to, and what takes their place.

_ABSENT = object()


def merge_mappings(
    base: Sequence[ColumnMapping],
    theirs: Sequence[ColumnMapping],
    ours: Sequence[ColumnMapping],
    schema: Schema,
    *,
    free_names: bool,
) -> tuple[list[ColumnMapping], list[ColumnMapping]]:
    """The entries, and edited ones whose source has gone. With `free_names`, a taken name gets a number."""
    before = {entry.source_column: entry for entry in follow_sources(base, schema)}
    proposed = {entry.source_column: entry for entry in ours}
    sources = {None, *(column.source_column for column in schema.columns)}
    entries: list[tuple[ColumnMapping, bool]] = []  # With whether a person chose its name.
    set_aside = []
    for entry in follow_sources(theirs, schema):
        old, new = before.pop(entry.source_column, None), proposed.pop(entry.source_column, None)
        if old and new:
            merged = merge_trees(old.model_dump(), entry.model_dump(), new.model_dump())
            entries.append((ColumnMapping.model_validate(merged), entry.target_column != old.target_column))
        elif entry != old and entry.source_column in sources:
            entries.append((entry, True))
        elif entry != old:
            set_aside.append(entry)
    # What is still in `before` is what a person deleted.
    entries += [(entry, False) for source, entry in proposed.items() if source not in before]

    taken = {entry.target_column.casefold() for entry, chosen in entries if chosen}
    distinct = []
    for entry, chosen in entries:
        if not chosen and entry.target_column.casefold() in taken:
            if not free_names:
                continue
            entry = entry.model_copy(update={"target_column": clean_name(entry.target_column, taken)})
        taken.add(entry.target_column.casefold())
        distinct.append(entry)
    return distinct, set_aside


def follow_sources(entries: Sequence[ColumnMapping], schema: Schema) -> list[ColumnMapping]:
    """Points entries at today's spelling of their source, as when `Order Date` has become `order_date`."""
    used = {entry.source_column for entry in entries}
    lost = sorted(filter(None, used - {column.source_column for column in schema.columns}))
    unused = {c.source_column: (c.name, *c.aliases) for c in schema.columns if c.source_column not in used}
    moved = {lost[position]: source for position, source in match_names(lost, unused).items()}
    return [
        entry.model_copy(update={"source_column": moved[entry.source_column]})
        if entry.source_column in moved
        else entry
        for entry in entries
    ]


def merge_trees(base: Any, theirs: Any, ours: Any) -> Any:
    """Changes `theirs` in place, which keeps its comments. Lists merge by their items' `name`."""
    if ours == base:
        return theirs
    if isinstance(theirs, dict) and isinstance(ours, dict):
        base = base if isinstance(base, dict) else {}
        for key in [*theirs, *(key for key in ours if key not in theirs)]:
            merged = merge_trees(base.get(key, _ABSENT), theirs.get(key, _ABSENT), ours.get(key, _ABSENT))
            if merged is _ABSENT:
                theirs.pop(key, None)
            elif merged is not theirs.get(key, _ABSENT):
                theirs[key] = merged
        return theirs
    if _by_name(theirs) and _by_name(ours):
        items = merge_trees(_by_name(base), _by_name(theirs), _by_name(ours))
        for position in reversed(range(len(theirs))):
            if items.pop(theirs[position]["name"], None) is None:
                del theirs[position]
        theirs.extend(items.values())
        return theirs
    return ours if theirs == base else theirs


def _by_name(items: Any) -> dict[str, Any]:
    if not isinstance(items, list):
        return {}
    named = {
        item["name"]: item for item in items if isinstance(item, dict) and isinstance(item.get("name"), str)
    }
    return named if len(named) == len(items) else {}


def merge_lines(base: Sequence[str], theirs: Sequence[str], ours: Sequence[str]) -> tuple[list[str], int]:
    """The lines, and how many of our changes gave way to a person's."""
    edits = _edits(base, theirs)
    made = set(edits)
    replaced = {line for start, end, _ in edits for line in range(start, end)}
    clashes = 0
    for edit in _edits(base, ours):
        start, end, _ = edit
        if edit in made:
            continue
        # A new line needs one untouched neighbour, or there is no telling where it belongs.
        if replaced.issuperset(range(start, end) or (start - 1, start)):
            clashes += 1
        else:
            edits.append(edit)
    lines: list[str] = []
    done = 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        lines += [*base[done:start], *new]
        done = max(done, end)
    return [*lines, *base[done:]], clashes


def _edits(base: Sequence[str], changed: Sequence[str]) -> list[Edit]:
    """Line by line, so that a change beside a person's is no clash."""
    edits: list[Edit] = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, base, changed, False).get_opcodes():
        if kind != "equal":
            new = changed[new_start:new_end]
            edits += [(at, at + 1, tuple(new[at - start : at - start + 1])) for at in range(start, end)]
            edits += [(end, end, (line,)) for line in new[end - start :]]
    return edits
