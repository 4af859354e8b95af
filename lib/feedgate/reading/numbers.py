"""Integers, decimals and floats, with either decimal mark."""

import math
import re
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedgate.core.errors import InvalidRequestError
from feedgate.reading.arrays import Floats, Hashes, Integers, Mask, text_parts, texts_at, to_arrow, to_numpy
from feedgate.reading.cells import Cells, present, shared
from feedgate.reading.distinct import text_keys
from feedgate.reading.formats import LONGEST_TYPED, Facts, Format, Measure, Syntax, merged, traits_where
from feedgate.reading.lazy import lazy
from feedgate.reading.options import ColumnType

MARKS = (".", ",")
DECIMAL_DIGITS = 38
_FLOAT_DIGITS = 15  # A float tells apart all numbers with this many digits.
_CURRENCY = r"(?:US|[ACRS]|AU|CA|NZ|HK)?\$|[€£¥₹₩₽₺₪₫₴₦]"
_SPACE = "[ \u00a0\u202f]"
_NUMBER = {
    mark: re.compile(
        rf"(?P<open>\()?(?P<sign>[-+−])?(?P<before>(?:{_CURRENCY}){_SPACE}?)?(?P<late_sign>[-−])?"
        rf"(?P<whole>0|9+|9{{1,3}}(?P<group>[{other}'’]|{_SPACE})(?:\d\d(?P=group))*\d{{3}}(?:(?P=group)\d{{3}})*)?"
        rf"(?:[{mark}](?P<fraction>\d+))?(?P<exponent>[eE][-+]?\d{{1,3}})?"
        rf"(?P<after>{_SPACE}?(?:{_CURRENCY}))?(?P<last_sign>-)?(?(open)\))",
        re.ASCII,
    )
    for mark, other in (MARKS, MARKS[::-1])
}
_NOT_FINITE = re.compile(r"[-+]?(inf|infinity)|nan", re.I | re.ASCII)
_CODE = re.compile(r"\d{3}([ .]\d{3}){2,}")


class _Spelling(NamedTuple):
    facts: Facts
    edits: frozenset[tuple[str, str]] = frozenset()  # Replacements that leave a plain number.
    sign_last: bool = False  # (12.50) or 12.50-


@lru_cache(maxsize=8192)
def spelling(pattern: str, mark: str) -> _Spelling | None:
    if _NOT_FINITE.fullmatch(pattern) and pattern != "Nan":  # That one is a name.
        return _Spelling(Facts(traits_where(not_finite=True, fraction=True, unlike_a_code=True)))
    match = _NUMBER[mark].fullmatch(pattern)
    if not match or not _is_sensible(match):
        return None
    part = match.groupdict("")
    unit = part["before"] or part["after"]
    traits = traits_where(
        choice_matters="." in pattern or "," in pattern,
        comma="," in pattern,
        point_written=part["fraction"],
        fraction=part["fraction"] not in ("", "0"),
        exponent=part["exponent"],
        unlike_a_code=not _CODE.fullmatch(pattern),
    )
    edits = {(text, "") for text in (unit, part["group"], part["sign"].strip("-−")) if text}
    edits |= {(old, new) for old, new in (("−", "-"), (mark, ".")) if old in pattern and old != new}
    whole_digits = 0 if part["whole"] == "0" else sum(map(str.isdigit, part["whole"]))
    digits = (0, 0) if part["exponent"] else (whole_digits, len(part["fraction"]))  # Only its value can tell.
    facts = Facts(traits, *digits, frozenset([unit.strip()] if unit else []))
    return _Spelling(facts, frozenset(edits), bool(part["open"] or part["last_sign"]))


def _is_sensible(match: re.Match[str]) -> bool:
    part = match.groupdict("")
    whole, fraction, unit = part["whole"], part["fraction"], part["before"] or part["after"]
    signs = sum(bool(part[name]) for name in ("open", "sign", "late_sign", "last_sign"))
    if not (whole or fraction) or signs > 1 or (part["before"] and part["after"]):
        return False
    if not whole and "," in match[0]:
        return False
    if part["group"] and 2 in map(len, whole.split(part["group"])[1:]) and part["group"] != ",":
        return False  # Groups of two are Indian, and take commas.
    if part["exponent"]:  # 12E3 is likelier a code.
        plainly = (
            fraction or not part["exponent"][1].isdigit() or (len(whole) == 1 and "e" in part["exponent"])
        )
        return bool(plainly) and not (unit or part["group"] or part["open"] or part["last_sign"])
    if not (fraction or unit):  # +4712345678 is a phone number, and (1) a footnote.
        return not (part["sign"] == "+" and len(whole) > 6) and bool(part["group"] or not part["open"])
    return True


@lru_cache(maxsize=1024)
def _common_spelling(patterns: frozenset[str], mark: str) -> _Spelling | None:
    spellings = [found for pattern in patterns if (found := spelling(pattern, mark))]
    if len(spellings) < len(patterns):
        return None
    facts, edits, sign_last = zip(*spellings, strict=True)
    return _Spelling(merged(facts), frozenset().union(*edits), any(sign_last))


@shared
def _spelling_of(cells: Cells, mark: str) -> _Spelling | None:
    patterns = cells.patterns
    if max(map(len, patterns)) > LONGEST_TYPED or not spelling(patterns[0], mark):
        return None
    worth_remembering = len(patterns) < 500
    return (_common_spelling if worth_remembering else _common_spelling.__wrapped__)(
        frozenset(patterns), mark
    )


class _Plain:
    """Cells that fit, spelled as Arrow and Python read numbers."""

    def __init__(self, cells: Cells, mark: str) -> None:
        found = _spelling_of(cells, mark)
        assert found, "Only cells that fit are read."
        self.facts, text = found.facts, cells.array
        # Symbols go before the spaces in them, and thousands points before a comma becomes a point.
        for old, new in sorted(found.edits, key=lambda edit: (edit[1], -len(edit[0]))):
            text = pc.replace_substring(text, old, new)
        if found.sign_last:
            text = pc.replace_substring_regex(text, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
        self.text = text

    @lazy
    def integers(self) -> pa.Array:
        return pc.cast(self.text, pa.int64())

    @lazy
    def floats(self) -> Floats:
        if self.facts.whole_digits < 19 and not self.facts.traits & {
            "point_written",
            "exponent",
            "not_finite",
        }:
            return to_numpy(self.integers, np.int64).astype(np.float64)
        floats: Floats = to_numpy(pc.cast(self.text, pa.float64()), np.float64) + 0.0  # Makes -0 into 0.
        return floats

    def exact(self, rows: Mask) -> list[Decimal]:
        return [Decimal(text) for text in pc.unique(self.text.filter(to_arrow(rows))).to_pylist()]

    def holds(self, rows: Mask, test: Callable[[Decimal], bool]) -> Mask:
        """Applies a slow, exact test to some rows. The others pass."""
        result = np.ones(len(rows), np.bool_)
        if rows.any():
            result[rows] = [test(Decimal(text)) for text in self.text.filter(to_arrow(rows)).to_pylist()]
        return result

    @lazy
    def lengths(self) -> Integers:
        return np.diff(text_parts(self.text)[0])

    def whole(self) -> Mask:
        floats = self.floats
        rounded: Mask = np.isfinite(floats) & (floats == np.floor(floats))
        doubtful = rounded & ((self.lengths > _FLOAT_DIGITS) | (floats == 0))
        if not self.facts.traits & {"point_written", "exponent"}:
            return rounded
        return rounded & self.holds(doubtful, lambda value: value == value.to_integral_value())

    def within_64_bits(self) -> Mask:
        sizes = np.abs(self.floats)
        return (sizes <= 2.0**63) & self.holds(sizes == 2.0**63, lambda value: -(2**63) <= value < 2**63)

    def kept_by_float(self) -> Mask:
        sizes = np.abs(self.floats)
        extreme = ((sizes < 1e-300) & (self.lengths > 4)) | (sizes > 1e300)
        return self.holds((self.lengths > _FLOAT_DIGITS) | extreme, _survives_float)

    @property
    def short(self) -> bool:
        """Whether floats alone tell the values apart."""
        return (
            self.facts.whole_digits + self.facts.scale < _FLOAT_DIGITS and "exponent" not in self.facts.traits
        )

    @lazy
    def _exponents(self) -> tuple[Integers, pa.Array, Integers]:
        """The rows that have one, their digits before it, and its value."""
        offsets, data = text_parts(self.text)
        rows = np.searchsorted(offsets, np.flatnonzero(data | 32 == ord("e")), side="right") - 1
        texts = self.text.take(to_arrow(rows))
        exponents = pc.ascii_ltrim(pc.ascii_ltrim(texts, "-.0123456789"), "eE+")
        mantissas = pc.ascii_rtrim(pc.ascii_rtrim(texts, "-+0123456789"), "eE")
        return rows, mantissas, to_numpy(pc.cast(exponents, pa.int32()), np.int32)

    def exponent_digits(self) -> tuple[Integers, Integers, Integers]:
        """The rows with an exponent, and how many digits each value has before and after the point."""
        rows, mantissas, exponents = self._exponents
        points = to_numpy(pc.find_substring(mantissas, "."), np.int32)
        scales = np.where(points < 0, 0, np.diff(text_parts(mantissas)[0]) - points - 1) - exponents
        sizes = np.clip(np.abs(self.floats[rows]), 0.1, 1e300)
        return rows, np.floor(np.log10(sizes)).astype(np.int64) + 1, scales

    def kept_by_decimal(self) -> Mask:
        kept: Mask = np.isfinite(self.floats)
        if "exponent" in self.facts.traits:
            rows, whole_digits, scales = self.exponent_digits()
            kept[rows] &= whole_digits + np.maximum(scales, 0) <= DECIMAL_DIGITS
        return kept

    def keys(self) -> Hashes:
        """A float's bits, and for a longer number also a hash of its digits."""
        keys = self.floats.view(np.uint64)
        if self.short:
            return keys
        digits = _digit_keys(self.text)
        if "exponent" in self.facts.traits:
            rows, mantissas, _ = self._exponents
            digits[rows] = _digit_keys(mantissas)
        return keys ^ digits


def _digit_keys(text: pa.Array) -> Hashes:
    offsets, data = text_parts(pc.ascii_trim(text, "-0."))
    return text_keys(offsets, data) * (np.diff(offsets) > _FLOAT_DIGITS)


def _survives_float(value: Decimal) -> bool:
    """Whether the nearest float, printed to as many digits, is the same number."""
    if not value.is_finite():
        return True
    nearest = float(value)
    return value in (Decimal(repr(nearest)), Decimal(f"{nearest:.{len(value.as_tuple().digits)}g}"))


_plain = shared(_Plain)


class Numbers:
    def survey(self, cells: Cells, syntax: Syntax, wanted: ColumnType) -> Facts | None:
        if not (found := _spelling_of(cells, syntax.choice)):
            return None
        facts = found.facts
        if facts.whole_digits < 19 and "exponent" not in facts.traits and wanted not in ("integer", "float"):
            return facts
        plain = _plain(cells, syntax.choice)
        traits = facts.traits
        if "exponent" in traits:
            _, whole_digits, scales = plain.exponent_digits()
            facts = merged((facts, Facts(whole_digits=int(whole_digits.max()), scale=int(scales.max()))))
            shortened = any(re.fullmatch(r"9[.,]\d{4,5}E\+99", pattern) for pattern in cells.patterns)
            traits |= traits_where(
                fraction=True, shortened=shortened and ((scales < -5) & (scales > -16)).any()
            )
        if wanted == "integer" and "fraction" in traits and plain.whole().all():
            traits -= {"fraction"}
        traits |= traits_where(
            past_64_bits=facts.whole_digits >= 19 and not plain.within_64_bits().all(),
            changed_by_float=wanted == "float" and not plain.kept_by_float().all(),
        )
        return facts._replace(traits=traits)

    def type_of(self, facts: Facts, syntax: Syntax, expected: ColumnType) -> ColumnType:
        traits = facts.traits
        if len(facts.units) > 1 or (
            "unlike_a_code" not in traits and expected not in ("integer", "decimal", "float")
        ):
            return "string"
        if expected == "float" and "changed_by_float" not in traits:
            return "float"
        if "not_finite" in traits or facts.whole_digits + facts.scale > DECIMAL_DIGITS:
            needs_float = traits & {"not_finite", "exponent", "point_written"}
            return "float" if needs_float and "changed_by_float" not in traits else "string"
        if expected == "decimal" or traits & {"fraction", "past_64_bits"}:
            return "decimal"
        return "decimal" if "point_written" in traits and expected != "integer" else "integer"

    def fitting(self, cells: Cells, form: Format) -> Mask:
        mark = form.syntax.choice
        spellings = (len(pattern) <= LONGEST_TYPED and spelling(pattern, mark) for pattern in cells.patterns)
        room = DECIMAL_DIGITS if form.type == "decimal" else LONGEST_TYPED
        facts = (found.facts if found else None for found in spellings)
        fits = cells.spread(
            [bool(f and f.units <= {form.unit} and f.whole_digits + f.scale <= room) for f in facts]
        )
        if fits.any():
            plain = _plain(cells.where(fits), mark)
            if form.type == "integer":
                fits[fits] = plain.whole() & plain.within_64_bits()
            elif form.type == "float":
                fits[fits] = plain.kept_by_float()
            else:
                fits[fits] = plain.kept_by_decimal()
        return fits

    def measure(self, cells: Cells, syntax: Syntax) -> Measure:
        plain = _plain(cells, syntax.choice)
        floats = plain.floats
        low, high = float(np.fmin.reduce(floats)), float(np.fmax.reduce(floats))
        if math.isnan(low):
            return Measure(plain.keys(), None, None)
        if plain.short:
            return Measure(plain.keys(), Decimal(repr(low)), Decimal(repr(high)))
        return Measure(plain.keys(), min(plain.exact(floats == low)), max(plain.exact(floats == high)))

    def values(self, cells: Cells, syntax: Syntax, rows: Integers) -> list[Decimal]:
        return [Decimal(text) for text in texts_at(_plain(cells, syntax.choice).text, rows)]

    def plain(self, value: Decimal, form: Format) -> str:
        if not value.is_finite():
            return str(value)
        if form.type == "float":
            return repr(float(value)).removesuffix(".0")
        text = f"{value:f}" if value else "0"
        return text.rstrip("0").rstrip(".") if "." in text else text

    def convert(self, cells: Cells, syntax: Syntax, to: pa.DataType) -> pa.Array:
        plain = _plain(cells, syntax.choice)
        if to == pa.float64():
            if not plain.kept_by_float().all():
                raise InvalidRequestError(
                    "A float would round some of these numbers. Keep them as decimal or text."
                )
            return pc.cast(plain.text, to)
        if to == pa.int64() and not plain.facts.traits & {"point_written", "exponent"}:
            return plain.integers
        if "exponent" in plain.facts.traits or to == pa.int64():
            # The wider type has room for the zeros that these spellings carry. Arrow refuses to drop a digit.
            return pc.cast(pc.cast(plain.text, pa.decimal256(2 * DECIMAL_DIGITS, DECIMAL_DIGITS)), to)
        return pc.cast(plain.text, to)


def commonest_unit(cells: Cells, mark: str) -> str:
    units: Counter[str] = Counter()
    for pattern, count in zip(cells.patterns, np.bincount(cells.pattern_numbers).tolist(), strict=True):
        if found := len(pattern) <= LONGEST_TYPED and spelling(pattern, mark):
            units.update(dict.fromkeys(found.facts.units, count))
    return max(units, key=units.__getitem__, default="")


def floats_of(cells: Cells, mark: str) -> Floats:
    return _plain(cells, mark).floats


def total_of(column: pa.Array, mark: str) -> float:
    """The sum of those cells that are numbers."""
    cells, _ = present(column, ())
    if not len(cells):
        return 0.0
    fits = cells.spread([len(p) <= LONGEST_TYPED and bool(spelling(p, mark)) for p in cells.patterns])
    floats = floats_of(cells.where(fits), mark) if fits.any() else np.zeros(1)
    return float(floats[np.abs(floats) < 1e300].sum())
