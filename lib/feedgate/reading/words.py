"""The two families that need no arithmetic: text and booleans."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedgate.reading.arrays import Integers, Mask, text_array, texts_at, to_arrow, to_mask
from feedgate.reading.cells import Cells
from feedgate.reading.distinct import SEGMENT, padded_rows, row_keys, text_keys
from feedgate.reading.formats import Facts, Format, Measure, Syntax, traits_where
from feedgate.reading.options import ColumnType

BOOLEAN_WORDS = frozenset(("true", "false", "yes", "no"))
_TRUE = text_array(("true", "yes", "t", "y", "1", "on"))
_TRUE_OR_FALSE = pa.concat_arrays([_TRUE, text_array(("false", "no", "f", "n", "0", "off"))])


class Text:
    def survey(self, cells: Cells, syntax: Syntax, wanted: ColumnType) -> Facts | None:
        return Facts()

    def type_of(self, facts: Facts, syntax: Syntax, expected: ColumnType) -> ColumnType:
        return "string"

    def fitting(self, cells: Cells, form: Format) -> Mask:
        return np.ones(len(cells), np.bool_)

    def measure(self, cells: Cells, syntax: Syntax) -> Measure:
        if cells.lengths.max() > SEGMENT or not cells.data.min():  # A NUL would pass for padding.
            low, high = pc.min_max(cells.array).values()
            return Measure(text_keys(cells.offsets, cells.data), low.as_py(), high.as_py())
        keys, extremes = [], []
        for words, sizes in padded_rows(cells.data, cells.offsets[:-1], cells.lengths):
            texts = words.view(f"S{words[0].nbytes}").ravel()  # Of one width, they are compared much faster.
            extremes += [texts[texts.argmin()], texts[texts.argmax()]]
            keys.append(row_keys(words, sizes))
        return Measure(np.concatenate(keys), min(extremes).decode(), max(extremes).decode())

    def values(self, cells: Cells, syntax: Syntax, rows: Integers) -> list[str]:
        return texts_at(cells.array, rows)

    def plain(self, value: str, form: Format) -> str:
        return value

    def convert(self, cells: Cells, syntax: Syntax, to: pa.DataType) -> pa.Array:
        return cells.array


class Booleans:
    """Letters and digits count only where a boolean is expected: `F` and `1` mean much else."""

    def survey(self, cells: Cells, syntax: Syntax, wanted: ColumnType) -> Facts | None:
        if not self.fitting(cells, Format("boolean")).all():
            return None
        words = {word.lower() for word in pc.unique(cells.array).to_pylist()}
        if wanted != "boolean" and not words <= BOOLEAN_WORDS:
            return None
        return Facts(traits_where(plain_boolean=words != {"no"}))

    def type_of(self, facts: Facts, syntax: Syntax, expected: ColumnType) -> ColumnType:
        return "boolean" if expected == "boolean" or "plain_boolean" in facts.traits else "string"

    def fitting(self, cells: Cells, form: Format) -> Mask:
        return _among(cells, _TRUE_OR_FALSE)

    def measure(self, cells: Cells, syntax: Syntax) -> Measure:
        true = _among(cells, _TRUE)
        return Measure(true.astype(np.uint64), bool(true.all()), bool(true.any()))

    def values(self, cells: Cells, syntax: Syntax, rows: Integers) -> list[bool]:
        return [bool(value) for value in _among(cells, _TRUE)[rows]]

    def plain(self, value: bool, form: Format) -> str:
        return "true" if value else "false"

    def convert(self, cells: Cells, syntax: Syntax, to: pa.DataType) -> pa.Array:
        return to_arrow(_among(cells, _TRUE))


def _among(cells: Cells, words: pa.Array) -> Mask:
    return to_mask(pc.is_in(pc.ascii_lower(cells.array), value_set=words))
