"""What is said of a column from a sample: frequent values, shapes and a histogram."""

import math
import string
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedgate.core.masking import shape
from feedgate.reading.arrays import Floats, Integers, text_from_parts, texts_at, to_numpy
from feedgate.reading.cells import Cells
from feedgate.reading.codes import shortened
from feedgate.reading.formats import Format
from feedgate.reading.inference import FAMILIES
from feedgate.reading.numbers import floats_of
from feedgate.reading.profile import Bin
from feedgate.reading.temporal import DAY, FIRST_MOMENT, LAST_MOMENT, moments

_MOST = 10
_BINS = 12
_SHAPED_CHARACTERS = 25  # `shape` looks no further.
_SHAPES_COUNTED = 60
_ALIKE = bytes.maketrans(
    (string.ascii_uppercase + string.ascii_lowercase + string.digits).encode(),
    b"A" * 26 + b"a" * 26 + b"9" * 10,
)
_shape = lru_cache(maxsize=4096)(shape)


class Counted:
    """The different texts of an array, in order of first appearance."""

    def __init__(self, array: pa.Array) -> None:
        encoded = pc.dictionary_encode(array)
        self.texts = encoded.dictionary
        self._numbers = to_numpy(encoded.indices, np.int32).astype(np.intp)

    def commonest(self, most: int) -> tuple[Integers, list[int]]:
        """For each, a row that has it, and its count."""
        counts = np.bincount(self._numbers)
        order = (-counts).argsort(kind="stable")[:most]
        rows = np.empty_like(counts)
        rows[self._numbers] = np.arange(len(self._numbers))
        return rows[order], counts[order].tolist()


def top_values(cells: Cells, counted: Counted, form: Format) -> tuple[tuple[str, int], ...]:
    rows, counts = counted.commonest(_MOST)
    family = FAMILIES[form.syntax.family]
    plain = shortened([family.plain(value, form) for value in family.values(cells, form.syntax, rows)])
    return _added_up(plain, counts)


def shapes(cells: Cells) -> tuple[tuple[str, int], ...]:
    if cells.lengths.max() > _SHAPED_CHARACTERS:
        cells = Cells(pc.utf8_slice_codeunits(cells.array, 0, _SHAPED_CHARACTERS))
    # Texts that must have one shape are merged first, since `shape` is slow.
    alike = text_from_parts(cells.offsets, cells.data.tobytes().translate(_ALIKE))
    rows, counts = Counted(alike).commonest(_SHAPES_COUNTED)
    return _added_up([*map(_shape, texts_at(alike, rows))], counts)


def _added_up(texts: Sequence[str], counts: Sequence[int]) -> tuple[tuple[str, int], ...]:
    totals: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        totals[text] += count
    return tuple(totals.most_common(_MOST))


def histogram(cells: Cells, form: Format) -> tuple[Bin, ...]:
    """Bins of one round width. Each holds its `low` and not its `high`."""
    family = FAMILIES[form.syntax.family]
    if form.syntax.family == "number":
        floats = floats_of(cells, form.syntax.choice)
        floats = floats[np.abs(floats) < 1e300]
        if not len(floats):
            return ()
        width = _round_width(floats, 1 if form.type == "integer" else 1e-300)
        first, counts = _counted(np.floor(np.round(floats / float(width), 9)).astype(np.int64))
        edges = [family.plain((first + n) * width, form) for n in range(len(counts) + 1)]
    elif form.type in ("date", "time", "timestamp"):
        micros = moments(cells, form.syntax).micros
        least = max(int(micros.max() - micros.min()) / _BINS, DAY if form.type == "date" else 1)
        spans = (seconds * 10**6 for seconds in (1, 10, 60, 600, 1800, 3600, 7200, 21_600))
        step = next((span for span in spans if span >= least), math.ceil(least / DAY) * DAY)
        first, counts = _counted(micros // step)
        last = DAY - 10**6 if form.type == "time" else LAST_MOMENT
        bounds = (min(max((first + n) * step, FIRST_MOMENT), last) for n in range(len(counts) + 1))
        edges = [family.plain(bound * 1000, form) for bound in bounds]
    else:
        return ()
    return tuple(map(Bin, edges, edges[1:], counts))


def _round_width(values: Floats, least: float) -> Decimal:
    low, high = float(values.min()), float(values.max())
    rough = max((high - low) / _BINS or 1, least, max(-low, high) * 1e-12)
    power = Decimal(1).scaleb(math.floor(math.log10(rough)))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if float(power * factor) >= rough)


def _counted(bins: Integers) -> tuple[int, list[int]]:
    first = int(bins.min())
    return first, np.bincount(bins - first).tolist()
