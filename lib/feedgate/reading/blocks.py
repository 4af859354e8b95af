"""Parses a chunk into columns of text. Rows that do not fit the table are reported, never padded."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from feedgate.reading.arrays import Integers, Mask, text_array, text_parts, to_arrow, to_mask
from feedgate.reading.cells import Cells, Tidied, present
from feedgate.reading.chunks import Chunk
from feedgate.reading.codes import binary_size
from feedgate.reading.findings import Findings
from feedgate.reading.header import Header
from feedgate.reading.limits import Limits


@dataclass(frozen=True, slots=True)
class Block:
    columns: list[pa.Array]  # Tidied text. An empty text is an empty cell.
    lines: Integers  # On which each row starts.
    findings: Findings = field(default_factory=Findings)
    share: float = 1.0
    size: int = 0
    remembered: dict[object, tuple[Cells, Mask]] | None = None  # For a block that is gone through again.

    def __len__(self) -> int:
        return len(self.lines)

    def present(self, position: int, null_words: tuple[str, ...]) -> tuple[Cells, Mask]:
        remembered = {} if self.remembered is None else self.remembered
        if (position, null_words) not in remembered:
            remembered[position, null_words] = present(self.columns[position], null_words)
        return remembered[position, null_words]


def parse_block(chunk: Chunk, header: Header, limits: Limits, undecodable_as: str | None) -> Block:
    findings = Findings()
    report_faults(chunk, findings, undecodable_as)
    columns, lines = _split(chunk, header, findings)
    if not len(lines):
        return Block([text_array([])] * len(header.names), lines, findings, chunk.share, 0)
    _check_lengths(columns, lines, limits, findings)
    tidied = [Tidied(column) for column in columns]
    columns, surplus = [t.column for t in tidied[: len(header.names)]], tidied[len(header.names) :]

    overflowing = ~_all_empty([t.column for t in surplus], len(lines))
    blank = _all_empty(columns, len(lines)) & ~overflowing
    repeated = _repeats_header(columns, header)
    findings.add("long_row", lines[overflowing], found=header.width, width=len(header.names))
    findings.add("blank_rows", lines[blank])
    findings.add("repeated_header", lines[repeated])
    kept = ~(overflowing | blank | repeated)

    for code in ("trimmed_spaces", "joined_accents"):
        if masks := [t.notes[code] for t in tidied if code in t.notes]:
            findings.add(code, lines[np.logical_or.reduce(masks) & kept])
    for name, column in zip(header.labels, tidied, strict=False):
        if "hidden_characters" in column.notes:
            findings.add("hidden_characters", lines[column.notes["hidden_characters"] & kept], name)
    if not kept.all():
        mask = to_arrow(kept)
        columns, lines = [column.filter(mask) for column in columns], lines[kept]
    return Block(columns, lines, findings, chunk.share, len(chunk.data))


def report_faults(chunk: Chunk, findings: Findings, undecodable_as: str | None) -> None:
    """Those of quoting and of encoding. `undecodable_as` is the encoding, if any bytes did not fit it."""
    last_line = chunk.first_line + chunk.line_count - 1
    for code, lines in chunk.faults.items():
        if code == "open_quote" and chunk.unfinished and lines[-1:] == [last_line]:
            findings.add("cut_off", [last_line], state="has an open quote")
            lines = lines[:-1]
        findings.add(code, lines)
    if undecodable_as:
        view = np.frombuffer(chunk.data, np.uint8)
        marks = np.flatnonzero((view[:-2] == 0xEF) & (view[1:-1] == 0xBF) & (view[2:] == 0xBD))
        damaged = np.unique(np.searchsorted(chunk.line_ends, marks)) + chunk.first_line
        findings.add("bad_encoding", damaged, encoding=undecodable_as)


def _split(chunk: Chunk, header: Header, findings: Findings) -> tuple[list[pa.Array], Integers]:
    if not chunk.data:
        return [], np.empty(0, np.int64)
    # Arrow fills an empty line out to a whole row, so very many of them must be taken out first.
    if chunk.line_count * header.width <= len(chunk.data) + 1:
        try:
            columns = _parse(chunk.data, chunk, header.width)
        except pa.ArrowInvalid:
            pass  # Some row has another number of fields.
        else:
            one_line_each = len(columns[0]) == chunk.line_count
            return columns, np.arange(
                chunk.line_count
            ) + chunk.first_line if one_line_each else chunk.row_lines
    data, lines = _even_rows(chunk, header, findings)
    return _parse(data, chunk, header.width) if len(lines) else [], lines


def _parse(data: bytes, chunk: Chunk, width: int) -> list[pa.Array]:
    names = [str(position) for position in range(width)]
    quote = chunk.quoting.quote if chunk.quoting.has_quotes(data) else False  # Arrow is quicker without.
    table = csv.read_csv(
        pa.BufferReader(BOM_UTF8 + data if data.startswith(BOM_UTF8) else data),  # Arrow drops one.
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 8),
        csv.ParseOptions(
            delimiter=chunk.quoting.delimiter,
            quote_char=quote,
            newlines_in_values=bool(quote),
            ignore_empty_lines=False,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False, null_values=[]),
    )
    return [c.chunk(0) if c.num_chunks == 1 else pa.concat_arrays(c.chunks) for c in table.columns]


def _even_rows(chunk: Chunk, header: Header, findings: Findings) -> tuple[bytes, Integers]:
    """The rows that have the table's width, and their lines."""
    view = np.frombuffer(chunk.data, np.uint8)
    widths, lines, bounds = chunk.widths, chunk.row_lines, chunk.bounds
    delimiter = ord(chunk.quoting.delimiter)
    content = (view > 32) & (view != delimiter)
    if chunk.quoting.quote:
        content &= view != ord(chunk.quoting.quote)
    blank = ~np.logical_or.reduceat(content, bounds[:-1]) & (widths != header.width)
    findings.add("blank_rows", lines[blank])

    # Where the other rows end in separators, a row may do without them if its last cell shows that it is whole.
    ends = bounds[1:].copy()
    for line_end in b"\n\r":
        ends -= (view[ends - 1] == line_end) & (ends > bounds[:-1])
    bare = (widths == header.named) & (widths < header.width) & (view[ends - 1] != delimiter) & ~blank
    kept = (widths == header.width) | bare
    short, long = (widths < header.width) & ~blank & ~bare, (widths > header.width) & ~blank
    if short[-1] and chunk.unfinished:
        short[-1] = False
        if lines[-1] not in chunk.faults.get("open_quote", ())[-1:]:
            findings.add("cut_off", lines[-1:], state=f"has {widths[-1]} of {header.width} fields")
    explained = np.isin(lines, chunk.faults.get("open_quote", ()))
    for code, rows in (("short_row", short & ~explained), ("long_row", long & ~explained)):
        findings.add(code, lines[rows], found=widths[rows.argmax()], width=header.width)

    sizes = np.diff(bounds)
    even = view[np.repeat(kept, sizes)]
    # A lone CR must not come to stand before an LF, or two line ends would read as one.
    kept_ends = np.cumsum(sizes[kept])
    even[kept_ends[even[kept_ends - 1] == 13] - 1] = 10
    if bare.any():
        places = (kept_ends - (bounds[1:] - ends)[kept])[bare[kept]]
        even = np.insert(even, np.repeat(places, header.width - header.named), delimiter)
    return even.tobytes(), lines[kept]


def _check_lengths(columns: Sequence[pa.Array], lines: Integers, limits: Limits, findings: Findings) -> None:
    large = [text_parts(c)[0] for c in columns if c.buffers()[2].size > limits.cell_bytes]
    if large:
        too_long = np.logical_or.reduce([np.diff(offsets) > limits.cell_bytes for offsets in large])
        findings.add("cell_too_long", lines[too_long], limit=binary_size(limits.cell_bytes))


def _all_empty(columns: Sequence[pa.Array], rows: int) -> Mask:
    empty = np.ones(rows, np.bool_)
    for column in columns:
        offsets, _ = text_parts(column)
        empty &= offsets[1:] == offsets[:-1]
        if not empty.any():
            break
    return empty


def _repeats_header(columns: Sequence[pa.Array], header: Header) -> Mask:
    named = [(column, name) for column, name in zip(columns, header.names, strict=True) if name]
    same = np.full(len(columns[0]), len(named) > 1)
    for column, name in reversed(named):
        if not same.any():
            break
        spellings = text_array([name, "\ufeff" + name, f'\ufeff"{name}"'])
        found = (
            pc.is_in(column, value_set=spellings) if column is columns[0] else pc.equal(column, spellings[0])
        )
        same &= to_mask(found)
    return same
