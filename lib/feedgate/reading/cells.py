"""A block's cells of one column: tidying them, and their patterns."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedgate.reading.arrays import (
    CACHED_BYTES,
    Bytes,
    Integers,
    Mask,
    text_array,
    text_from_parts,
    text_parts,
    to_arrow,
    to_mask,
    to_numpy,
)
from feedgate.reading.lazy import lazy

K = TypeVar("K")
T = TypeVar("T")

_PADDING = " \t\u00a0"
_SEPARATE_ACCENT = r"[\x{300}-\x{36f}\x{1161}-\x{11c2}\x{3099}\x{309a}]"
_HIDDEN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{a0}\x{200b}\x{202a}-\x{202e}\x{feff}]"
_DIGITS = re.compile(r"(?<=[0-9])0|[1-9]")


def pattern_of(text: str) -> str:
    """Each digit becomes 9, but for a 0 that starts a run of digits: `-0.25` and `007` give `-0.99`, `099`."""
    return _DIGITS.sub("9", text)


class Cells:
    """Texts, none of them empty.

    A column of a million numbers or dates has a few dozen patterns. So each spelling is understood once, in
    plain Python, and only arithmetic is done for every cell.
    """

    def __init__(self, array: pa.Array) -> None:
        self.array = array
        self.offsets, self.data = text_parts(array)
        self.memo: dict[object, Any] = {}  # See `shared`.

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def where(self, mask: Mask) -> "Cells":
        return self if mask.all() else Cells(self.array.filter(to_arrow(mask)))

    @lazy
    def lengths(self) -> Integers:
        return self.offsets[1:] - self.offsets[:-1]

    @lazy
    def encoded(self) -> pa.Array:
        return pc.dictionary_encode(self.array)

    @lazy
    def different(self) -> "Cells":
        """Each text once, in order of first appearance."""
        return Cells(self.encoded.dictionary)

    @lazy
    def _patterned(self) -> pa.Array:
        """Each cell's pattern. For bare digits, a number that stands for it: those are compared faster."""
        if len(self) and self.data.min() >= 48 and self.data.max() <= 57:
            return to_arrow(np.where(self.data.take(self.offsets[:-1]) == 48, -self.lengths, self.lengths))
        digit = self.data - np.uint8(48) < 10
        follows_digit = np.empty_like(digit)
        follows_digit[1:] = digit[:-1]
        follows_digit[self.offsets[:-1].astype(np.intp)] = False
        follows_digit |= self.data != 48
        digit &= follows_digit
        nines = digit.view(np.uint8)
        nines *= 57
        return text_from_parts(self.offsets, np.maximum(self.data, nines, out=nines))

    @lazy
    def patterns(self) -> tuple[str, ...]:
        """The different results of `pattern_of`, in order of first appearance."""
        found = pc.unique(self._patterned).to_pylist()
        return tuple(p if isinstance(p, str) else ("0" if p < 0 else "9").ljust(abs(p), "9") for p in found)

    @lazy
    def pattern_numbers(self) -> Integers:
        """For each cell, the position of its pattern in `patterns`."""
        if len(self.patterns) == 1:
            return np.zeros(len(self), np.int32)
        return to_numpy(pc.dictionary_encode(self._patterned).indices, np.int32)

    def spread(self, by_pattern: list[bool]) -> Mask:
        return np.array(by_pattern, np.bool_)[self.pattern_numbers]


def shared(work: Callable[[Cells, K], T]) -> Callable[[Cells, K], T]:
    """Does the work once for each set of cells and argument, however many steps ask for it."""

    def once(cells: Cells, argument: K) -> T:
        if (work, argument) not in cells.memo:
            cells.memo[work, argument] = work(cells, argument)
        result: T = cells.memo[work, argument]
        return result

    return once


def present(column: pa.Array, null_words: tuple[str, ...]) -> tuple[Cells, Mask]:
    """The cells that are not null, and which rows have them."""
    cells = Cells(column)
    offsets = cells.offsets
    filled = offsets[1:] != offsets[:-1]
    if null_words:
        filled &= ~to_mask(pc.is_in(column, value_set=text_array(null_words)))
        return Cells(column.filter(to_arrow(filled))), filled
    if not filled.all():
        cells = Cells(text_from_parts(np.append(offsets[:-1][filled], offsets[-1]), cells.data))
    return cells, filled


class Tidied:
    """A column without padding and with joined accents. `notes` has the rows to which each code applies."""

    def __init__(self, column: pa.Array) -> None:
        self.column = column
        self.notes: dict[str, Mask] = {}
        offsets, data = text_parts(column)
        if not len(data):
            return
        lowest, highest = int(data.min()), int(data.max())
        if lowest <= 32 or highest >= 0xC2:
            firsts, lasts = data.take(offsets[:-1], mode="clip"), data.take(offsets[1:] - 1, mode="clip")
            if min(firsts.min(), lasts.min()) <= 32 or (firsts == 0xC2).any() or (lasts == 0xA0).any():
                self._trim(offsets, highest < 128)
        hidden = lowest < 32 and _has_controls(data)
        if highest >= 0xC2:
            # Most text has few letters beyond ASCII, and a search of those alone spares it a search of all.
            rare = data[data >= 0x80].tobytes()
            hidden = hidden or _occurs(_HIDDEN, b"\xc2\xe2\xef", rare)
            if _occurs(_SEPARATE_ACCENT, b"\xcc\xcd\xe1\xe3", rare):
                self._join_accents()
        if hidden:
            self.notes["hidden_characters"] = to_mask(pc.match_substring_regex(self.column, _HIDDEN))

    def _trim(self, offsets: Integers, is_ascii: bool) -> None:
        trimmed = pc.ascii_trim(self.column, " \t") if is_ascii else pc.utf8_trim(self.column, _PADDING)
        self.notes["trimmed_spaces"] = np.diff(text_parts(trimmed)[0]) != np.diff(offsets)
        self.column = trimmed

    def _join_accents(self) -> None:
        apart = pc.match_substring_regex(self.column, _SEPARATE_ACCENT)
        if apart.true_count:
            joined = text_array(
                [unicodedata.normalize("NFC", t) for t in self.column.filter(apart).to_pylist()]
            )
            before, self.column = self.column, pc.replace_with_mask(self.column, apart, joined)
            self.notes["joined_accents"] = to_mask(pc.not_equal(before, self.column))


def _occurs(pattern: str, lead_bytes: bytes, text: bytes) -> bool:
    if not any(lead in text for lead in lead_bytes):
        return False
    return bool(pc.match_substring_regex(text_from_parts(np.array([0, len(text)]), text), pattern).true_count)


def _has_controls(data: Bytes) -> bool:
    """Other than tabs and line ends."""
    for start in range(0, len(data), CACHED_BYTES):
        strip = data[start : start + CACHED_BYTES]
        unexplained = np.count_nonzero(strip < 32)
        for byte in b"\n\r\t":
            unexplained -= np.count_nonzero(strip == byte) if unexplained else 0
        if unexplained:
            return True
    return False
