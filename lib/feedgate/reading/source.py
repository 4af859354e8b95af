"""A file's bytes, unpacked and turned into UTF-8, a piece at a time."""

import codecs
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from io import BufferedReader
from pathlib import Path

import numpy as np
import pyarrow as pa

from feedgate.core.errors import InvalidRequestError
from feedgate.core.problems import Problem
from feedgate.reading.codes import Refusal, problem, readable_size
from feedgate.reading.limits import Limits
from feedgate.reading.other_formats import refuse_other_bytes

_PIECE = 1024**2
_STEP = 8 * 1024
_LONGEST_LINE_SHOWN = 2_000
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd"}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
WESTERN = "windows-1252"
# UTF-8's accented letters and punctuation, as Windows-1252 shows them.
_GARBLED = re.compile("Ã[¡-ª¬-º¼Ÿ]|â€[™œ“”˜¦]")


class Source:
    """One reading of a file from its start. The attributes are final once `pieces` has ended."""

    def __init__(self, path: Path, encoding: str | None, limits: Limits, partial: bool) -> None:
        self._path, self._limits, self._partial = path, limits, partial
        self._chosen = encoding and _codec_name(encoding)
        self.encoding = self._chosen or "utf-8"
        self.compression: str | None = None
        self.problems: list[Problem] = []
        self.cut = partial  # The text stops at no particular place.
        self.undecodable = False  # Some bytes have been replaced with U+FFFD.
        self.unpacked_bytes = 0
        self.share_read = 0.0

    def pieces(self) -> Generator[bytes, None, None]:
        with self._path.open("rb") as file:
            yield from self._decoded(self._unpacked(file))

    def _unpacked(self, file: BufferedReader) -> Iterator[bytes]:
        size = max(1, self._path.stat().st_size)
        start = file.peek(4)
        self.compression = next(
            (name for sign, name in _COMPRESSIONS.items() if start.startswith(sign)), None
        )
        for piece in self._inflated(file) if self.compression else iter(lambda: file.read(_PIECE), b""):
            self.unpacked_bytes += len(piece)
            self.share_read = file.tell() / size
            if self.compression and self.unpacked_bytes > self._limits.unpacked_bytes:
                raise Refusal("unpacked_too_large", limit=readable_size(self._limits.unpacked_bytes))
            yield piece

    def _inflated(self, file: BufferedReader) -> Iterator[bytes]:
        from isal import igzip, isal_zlib  # Three times as fast as zlib.

        # A read that fails returns nothing, so short reads save the most of a cut-off file.
        if self.compression == "gzip":
            read = igzip.GzipFile(fileobj=file).read
        else:
            read = pa.CompressedInputStream(file, "zstd").read
        parts: list[bytes] = []
        try:
            while part := read(_STEP if self.unpacked_bytes < 8 * _PIECE or self._partial else _PIECE):
                parts.append(part)
                if sum(map(len, parts)) >= _PIECE:
                    yield b"".join(parts)
                    parts.clear()
        except (EOFError, OSError, isal_zlib.error) as error:
            if getattr(error, "errno", None):  # The disk's fault, not the data's.
                raise
            self.cut = True
            if not isinstance(error, EOFError) and "Truncated" not in str(error):
                self.problems.append(problem("damaged_archive", kind=self.compression))
            elif not self._partial:
                self.problems.append(problem("cut_off_archive", kind=self.compression))
        yield b"".join(parts)

    def _decoded(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        piece = next(pieces, b"")
        refuse_other_bytes(piece)
        marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if piece.startswith(mark)), None)
        wide = not (marked or self._chosen) and piece[:200].count(0) > len(piece[:200]) / 4
        self.encoding = (
            marked or self._chosen or (wide and _detected(piece[:4096], "utf_16_le", "utf_16_be")) or "utf-8"
        )
        if self.encoding == "utf-16" and not marked:
            self.encoding = "utf-16-le" if piece[:1] != b"\0" else "utf-16-be"
        settled = bool(marked or self._chosen or wide)
        decoder = codecs.getincrementaldecoder(self.encoding)()
        piece = piece.removeprefix(codecs.BOM_UTF8)
        while piece:
            following = next(pieces, b"")
            held = decoder.getstate()
            if self.encoding == "utf-8" and not held[0] and piece.isascii():
                yield piece
            else:
                final = not following and not self.cut
                try:
                    text = decoder.decode(piece, final)
                except UnicodeError as error:
                    if not settled and _is_western(held[0] + piece, error):
                        self.encoding, settled = WESTERN, True
                        self.problems.append(problem("assumed_encoding"))
                        decoder, piece = codecs.getincrementaldecoder(WESTERN)(), held[0] + piece
                    else:
                        self.undecodable, decoder.errors = True, "replace"
                        decoder.setstate(held)
                    text = self._replacing(decoder, piece, final)
                settled = settled or not text.isascii()
                yield self._ungarbled(text).encode(errors="replace")
            piece = following

    def _replacing(self, decoder: codecs.IncrementalDecoder, piece: bytes, final: bool) -> str:
        try:
            return decoder.decode(piece, final)
        except UnicodeError:
            self.undecodable = True
            return piece.decode(self.encoding, "replace")

    def _ungarbled(self, text: str) -> str:
        """Marks UTF-8 in a file taken for Windows-1252: no one encoding reads such a file rightly."""
        if self.encoding == WESTERN and not self._chosen and ("Ã" in text or "â€" in text):
            text, count = _GARBLED.subn("\ufffd", text)
            self.undecodable |= count > 0
        return text


def _codec_name(encoding: str) -> str:
    try:
        b"a".decode(encoding, "replace")  # Refuses codecs that are not for text, such as base64.
    except (LookupError, ValueError) as error:
        raise InvalidRequestError(f"{encoding!r} is not an encoding. Try utf-8 or windows-1252.") from error
    name = codecs.lookup(encoding).name
    return {"cp1252": WESTERN, "utf-8-sig": "utf-8"}.get(name, name)


def _detected(sample: bytes, *encodings: str) -> str | None:
    from charset_normalizer import from_bytes  # Most files never need it.

    best = from_bytes(sample, cp_isolation=list(encodings), preemptive_behaviour=False).best()
    return _codec_name(best.encoding) if best else None


def _is_western(piece: bytes, error: UnicodeError) -> bool:
    start = getattr(error, "start", 0)
    return (
        piece[:start].isascii() and _detected(piece[max(0, start - 200) : start + 4096], "cp1252") is not None
    )


def file_lines(path: Path, numbers: Iterable[int], encoding: str | None = None) -> dict[int, str]:
    """The file's own lines, by their numbers from 1, without line ends. Those that it lacks are left out."""
    wanted = sorted({number for number in numbers if number > 0}, reverse=True)
    found: dict[int, bytes] = {}
    line, after_return = 1, False
    try:
        with closing(Source(path, encoding, Limits(), partial=False).pieces()) as pieces:
            while wanted and (piece := next(pieces, None)) is not None:
                piece, after_return = (
                    piece.removeprefix(b"\n") if after_return else piece,
                    piece.endswith(b"\r"),
                )
                last = line + count_line_ends(piece)
                parts = piece.splitlines() if wanted[-1] <= last else []
                for number in reversed(wanted):
                    if number >= line + len(parts):
                        break
                    found[number] = (found.get(number, b"") + parts[number - line])[
                        : 4 * _LONGEST_LINE_SHOWN + 4
                    ]
                while wanted and wanted[-1] < last:
                    wanted.pop()
                line = last
    except Refusal:
        pass  # What is not text has no lines.
    texts = {number: data.decode(errors="replace") for number, data in found.items()}
    return {
        n: t if len(t) <= _LONGEST_LINE_SHOWN else t[:_LONGEST_LINE_SHOWN] + "…" for n, t in texts.items()
    }


def count_line_ends(data: bytes) -> int:
    """LF, CR LF and a lone CR each end a line."""
    view = np.frombuffer(data, np.uint8)
    feeds = view == 10
    if b"\r" not in data:
        return int(np.count_nonzero(feeds))
    returns = view == 13
    return int(
        np.count_nonzero(feeds) + np.count_nonzero(returns) - np.count_nonzero(returns[:-1] & feeds[1:])
    )
