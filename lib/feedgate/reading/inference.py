"""Decides a column's type from the ways of reading it that no cell has ruled out."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from feedgate.reading.cells import Cells, pattern_of
from feedgate.reading.date_layouts import ORDERS, layout
from feedgate.reading.formats import LONGEST_TYPED, Facts, Family, FamilyName, Format, Syntax, merged
from feedgate.reading.numbers import MARKS, Numbers, commonest_unit, spelling
from feedgate.reading.options import ColumnType
from feedgate.reading.temporal import Times
from feedgate.reading.words import BOOLEAN_WORDS, Booleans, Text

FAMILIES: dict[FamilyName, Family] = {
    "text": Text(),
    "boolean": Booleans(),
    "number": Numbers(),
    "local": Times(),
    "zoned": Times(),
    "time": Times(),
}
_CHOICES: dict[FamilyName, tuple[str, ...]] = {"number": MARKS, "local": ORDERS, "zoned": ORDERS}
_FAMILIES_OF_TYPE: dict[ColumnType, tuple[FamilyName, ...]] = {
    "integer": ("number",),
    "float": ("number",),
    "decimal": ("number",),
    "boolean": ("boolean",),
    "date": ("local",),
    "timestamp": ("local", "zoned"),
    "time": ("time",),
}
_WIDEST_TYPES: dict[FamilyName, ColumnType] = {
    family: kind for kind, families in _FAMILIES_OF_TYPE.items() for family in families
}
NULL_LIKE = frozenset(
    ("na", "n/a", "n.a.", "null", "(null)", "none", "nil", "missing", "unknown", "\\n", "--", "..", *"-–—.?")
)
STRING = Format("string")

Evidence = Mapping[Syntax, Facts]


def family_of(text: str) -> FamilyName | None:
    """What one cell looks like on its own. None for text."""
    if len(text) > LONGEST_TYPED:
        return None
    if text.lower() in BOOLEAN_WORDS:
        return "boolean"
    pattern = pattern_of(text)
    if spelling(pattern, ".") or spelling(pattern, ","):
        return "number"
    found = layout(pattern, "dmy")
    return found.family if found else None


def syntaxes(families: Iterable[FamilyName | None]) -> list[Syntax]:
    return [
        Syntax(name, choice)
        for name in dict.fromkeys(families)
        if name
        for choice in _CHOICES.get(name, ("",))
    ]


def candidates(cells: Cells, expected: ColumnType) -> list[Syntax]:
    """The readings worth trying, the expected ones first. One cell is enough to rule out the rest."""
    if expected == "string":
        return []
    return syntaxes([*_FAMILIES_OF_TYPE.get(expected, ()), family_of(cells.array[0].as_py())])


def survey(cells: Cells, tried: Iterable[Syntax], wanted: ColumnType) -> Evidence:
    found = ((syntax, FAMILIES[syntax.family].survey(cells, syntax, wanted)) for syntax in tried)
    return {syntax: facts for syntax, facts in found if facts is not None}


def combined(first: Evidence, second: Evidence) -> Evidence:
    return {
        s: facts if facts == second[s] else merged((facts, second[s]))
        for s, facts in first.items()
        if s in second
    }


@dataclass(frozen=True, slots=True)
class Hints:
    """What may settle a choice that a column's own values leave open."""

    expected: ColumnType = "unknown"
    chosen: tuple[str, ...] = ()  # The decimal mark and the date order that a person has set.
    elsewhere: frozenset[str] = frozenset()  # Those that other columns of the file prove.
    delimiter: str = ","


class Verdict(NamedTuple):
    format: Format = STRING
    facts: Facts = Facts()
    proven: str | None = None  # The choice that the values leave no doubt of.
    open_choices: tuple[str, ...] = ()  # Where nothing settles it. `format` then has the first.


def decide(evidence: Evidence, hints: Hints) -> Verdict:
    families = dict.fromkeys(syntax.family for syntax in evidence)
    verdicts = [
        _within({s: facts for s, facts in evidence.items() if s.family == name}, hints) for name in families
    ]
    typed = [verdict for verdict in verdicts if verdict.format.type != "string"]
    return next((v for v in typed if v.format.type == hints.expected), typed[0] if typed else Verdict())


def _within(evidence: Evidence, hints: Hints) -> Verdict:
    evidence = evidence if "ymd" in hints.chosen else _without_unlikely_years(evidence)
    matters = any("choice_matters" in facts.traits for facts in evidence.values())
    left = _narrowed(evidence, hints) if matters else list(evidence)[:1]
    syntax, facts = left[0], evidence[left[0]]
    if len(left) > 1:  # Not yet known to be whole.
        syntax, facts = max(((s, evidence[s]) for s in left), key=lambda pair: pair[1].scale)
    kind = FAMILIES[syntax.family].type_of(facts, syntax, hints.expected)
    return Verdict(
        Format(kind, syntax, min(facts.units, default="")),
        facts,
        proven=syntax.choice if matters and len(evidence) == 1 else None,
        open_choices=tuple(s.choice for s in left) if len(left) > 1 else (),
    )


def _without_unlikely_years(evidence: Evidence) -> Evidence:
    """28/01/26 and 31/01/26 could start with their years, but the part that varies least is the year."""
    spans = {syntax: facts.last_year - facts.first_year for syntax, facts in evidence.items()}
    return {s: facts for s, facts in evidence.items() if s.choice != "ymd" or spans[s] == min(spans.values())}


def _narrowed(evidence: Evidence, hints: Hints) -> list[Syntax]:
    left = list(evidence)
    if chosen := [syntax for syntax in left if syntax.choice in hints.chosen]:
        return chosen
    if len(left) == 1:
        return left
    shown = [syntax for syntax in left if syntax.choice in hints.elsewhere]
    if left[0].family != "number":
        return shown if len(shown) == 1 else left
    point, comma = left
    if "comma" not in evidence[point].traits and hints.delimiter != ";":
        # 1.234 is an everyday decimal, unless the file shows signs of decimal commas.
        return left if shown == [comma] else [point]
    if len(shown) == 1:
        return shown
    whole = [syntax for syntax in left if "fraction" not in evidence[syntax].traits]
    return whole if hints.expected == "integer" and len(whole) == 1 else left


def nearest_format(cells: Cells, verdict: Verdict, hints: Hints) -> Format | None:
    """The format whose misfits are worth naming: the expected one, or the one that most of these cells have."""
    found = verdict.format
    if hints.expected in ("string", found.type) or (hints.expected == "unknown" and found.type != "string"):
        return None
    if found.syntax.family in _FAMILIES_OF_TYPE.get(hints.expected, ()):
        return found._replace(type=hints.expected)
    families = _FAMILIES_OF_TYPE.get(hints.expected) or _prevailing_family(cells)
    tried = sorted(syntaxes(families), key=lambda syntax: syntax.choice not in hints.chosen)
    scored = filter(None, (_fit(cells, syntax, hints.expected) for syntax in tried))
    return max(scored, key=lambda pair: pair[0], default=(0, None))[1]


def _prevailing_family(cells: Cells) -> tuple[FamilyName, ...]:
    texts = cells.array[:: len(cells) // 20 + 1].to_pylist()
    looks = Counter(family_of(text) for text in texts if text.casefold() not in NULL_LIKE)
    return tuple(family for family, count in looks.most_common(2) if family and 2 * count >= looks.total())


def _fit(cells: Cells, syntax: Syntax, expected: ColumnType) -> tuple[int, Format] | None:
    """How many cells fit a syntax, and their format. None where they would be text all the same."""
    family = FAMILIES[syntax.family]
    unit = commonest_unit(cells, syntax.choice) if syntax.family == "number" else ""
    form = Format(_WIDEST_TYPES[syntax.family] if expected == "unknown" else expected, syntax, unit)
    fits = family.fitting(cells, form)
    if expected == "unknown":
        facts = family.survey(cells.where(fits), syntax, expected) if fits.any() else None
        form = form._replace(type=family.type_of(facts, syntax, expected) if facts else "string")
    return None if form.type == "string" else (int(fits.sum()), form)
