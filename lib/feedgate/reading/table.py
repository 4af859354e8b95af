"""The table in a file, as blocks of text that can be gone through any number of times."""

import math
import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np

from feedgate.core.problems import Problem
from feedgate.reading import numbers
from feedgate.reading.arrays import text_array
from feedgate.reading.blocks import Block, parse_block, report_faults
from feedgate.reading.chunks import Chunk, Row, cut_chunks
from feedgate.reading.codes import Refusal
from feedgate.reading.dialect import SAMPLE_BYTES, choose_quoting
from feedgate.reading.findings import Findings
from feedgate.reading.footer import Footer, find_footer
from feedgate.reading.header import find_header
from feedgate.reading.limits import Limits
from feedgate.reading.options import ExpectedColumn, ReadOptions
from feedgate.reading.other_formats import refuse_other_text
from feedgate.reading.profile import Dialect
from feedgate.reading.quoting import last_line_end
from feedgate.reading.source import Source, count_line_ends

T = TypeVar("T")

_KEPT_BYTES = 1024**2  # A file up to this size is parsed once, and kept in memory.
_MOST_THREADS = 4  # More gain little against the interpreter's lock, and each holds a block.
_BYTES_AT_ONCE = 48 * 1024**2  # Keeps the large blocks of a wide table from filling the memory.
_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?:\r\n?|\n)', re.I)


class Table:
    """Raises `Refusal` where the file holds no table. No file stays open between calls."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        expected: Sequence[ExpectedColumn],
        limits: Limits,
        partial: bool,
    ) -> None:
        self._options, self._limits, self._partial = options, limits, partial
        self._new_source: Callable[[], Source] = lambda: Source(path, options.encoding, limits, partial)
        self._footer: Footer | None = None
        self._kept: Block | None = None
        self._only: Chunk | None = None
        self._source = self._new_source()
        with closing(self._source.pieces()) as pieces:
            rest, line, declared = self._from_table(pieces)
            piece = next(rest, b"")
            sample = piece[: last_line_end(piece, SAMPLE_BYTES) if len(piece) > SAMPLE_BYTES else None]
            self._quoting = choose_quoting(
                (sample or piece[:SAMPLE_BYTES]).decode(errors="ignore"), options, declared
            )
            first = next(cut_chunks(chain([piece], rest), self._source, self._quoting, limits, line))
        try:
            self.header = find_header(first, options, expected, limits, range(1, line))
        except Refusal as refusal:
            # A compressed file that broke before its first row is not an empty one.
            refusal.problem = next(
                (p for p in self._source.problems if p.severity == "error"), refusal.problem
            )
            raise
        self.head_findings = Findings()
        if self.header.line:  # What stands above the header is left out, so its faults do no harm.
            head = first.between(self.header.start, self.header.body_start)
            report_faults(head, self.head_findings, self._source.undecodable_as)
        if first.last and len(first.data) <= _KEPT_BYTES:
            self._only = first

    def _from_table(self, pieces: Iterator[bytes]) -> tuple[Iterator[bytes], int, str | None]:
        """The text from the line on which the table may start, that line, and any separator declared."""
        piece, line = next(pieces, b""), 1
        refuse_other_text(piece[:4096].decode(errors="ignore"))
        declared = _SEP_LINE.match(piece)
        start = self._options.header_line or (2 if declared else 1)
        while line < start:
            ends = count_line_ends(piece)
            if line + ends > start or (following := next(pieces, None)) is None:
                piece, line = b"".join(piece.splitlines(keepends=True)[start - line :]), start
            elif line + ends == start:
                piece, line = b"".join((piece + following).splitlines(keepends=True)[ends:]), start
            else:
                piece, line = (
                    following.removeprefix(b"\n") if piece.endswith(b"\r") else following,
                    line + ends,
                )
        return chain([piece], pieces), line, declared[1].decode() if declared else None

    @property
    def dialect(self) -> Dialect:
        source, quoting = self._source, self._quoting
        return Dialect(
            source.encoding, quoting.delimiter, quoting.quote, self.header.line, source.bytes.compression
        )

    @property
    def is_kept(self) -> bool:
        """Whether it is parsed only once, however often it is gone through."""
        return self._only is not None

    @property
    def problems(self) -> list[Problem]:
        """Those that belong to no block. Complete once all blocks have been gone through."""
        below = self._footer.problems if self._footer else ()
        return [*self._source.problems, *self.header.problems, *below]

    def map(self, work: Callable[[Block], T]) -> Generator[T, None, None]:
        """The result of `work` for each block, in the file's order. Large files use several threads."""
        if self._only:
            if self._kept is None:
                block = self._parse(self._without_footer(self._body(self._only)), self._source)
                self._kept = replace(block, remembered={})
            yield work(self._kept)
            return
        # Having freed so much at once, glibc keeps memory for the next chunk instead of mapping it afresh.
        np.empty(31 * 1024**2, np.uint8)
        source = self._new_source()
        threads = min(_MOST_THREADS, _cores())
        pending: deque[Future[T]] = deque()
        with ThreadPoolExecutor(threads, "feedgate-read") as pool, closing(self._chunks(source)) as chunks:
            for chunk in map(self._without_footer, chunks):
                pending.append(pool.submit(lambda c: work(self._parse(c, source)), chunk))
                while len(pending) > min(threads, max(2, _BYTES_AT_ONCE // (len(chunk.data) + 1))):
                    yield pending.popleft().result()
            self._source = source
            while pending:
                yield pending.popleft().result()

    def blocks(self) -> Generator[Block, None, None]:
        """One block at a time, for a caller that may need only the first."""
        if self._only:
            yield from self.map(lambda block: block)
            return
        source = self._new_source()
        with closing(self._chunks(source)) as chunks:
            yield from (self._parse(self._without_footer(chunk), source) for chunk in chunks)

    def _chunks(self, source: Source) -> Generator[Chunk, None, None]:
        with closing(source.pieces()) as pieces:
            rest, line, _ = self._from_table(pieces)
            chunks = cut_chunks(rest, source, self._quoting, self._limits, line)
            yield self._body(next(chunks))
            yield from chunks

    def _body(self, first: Chunk) -> Chunk:
        return first.between(self.header.body_start, len(first.data))

    def _parse(self, chunk: Chunk, source: Source) -> Block:
        return parse_block(chunk, self.header, self._limits, source.undecodable_as)

    def _without_footer(self, chunk: Chunk) -> Chunk:
        if not chunk.last or self._partial:
            return chunk
        self._footer = self._footer or find_footer(chunk, self.header, self._adds_up)
        return chunk.between(0, self._footer.start)

    def _adds_up(self, total: Row) -> bool:
        """This takes a pass of its own, but only a last row that looks like a total asks for it."""
        claims = [
            (position, mark, claim)
            for position, cell in enumerate(total.cells[: len(self.header.names)])
            for mark in numbers.MARKS
            if (claim := numbers.total_of(text_array([cell]), mark))
        ]
        sums = [0.0] * len(claims)
        source = self._new_source()
        for chunk in [self._body(self._only)] if self._only else self._chunks(source):
            block = self._parse(chunk.between(0, total.start) if chunk.last else chunk, source)
            sums = [
                s + numbers.total_of(block.columns[p], mark)
                for s, (p, mark, _) in zip(sums, claims, strict=True)
            ]
        return any(
            math.isclose(s, claim, abs_tol=0.005) for s, (_, _, claim) in zip(sums, claims, strict=True)
        )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
