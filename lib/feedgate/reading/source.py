"""A file's text as UTF-8, a piece at a time."""

import codecs
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from feedgate.core.errors import InvalidRequestError
from feedgate.core.problems import Problem
from feedgate.reading.codes import Refusal, problem
from feedgate.reading.limits import Limits
from feedgate.reading.other_formats import refuse_other_bytes
from feedgate.reading.unpacking import Unpacker

_LONGEST_LINE_SHOWN = 2_000
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WESTERN = "windows-1252"
# Nearly any bytes are valid Windows-1252, and at no threshold does charset-normalizer both accept a column of
# `£5` and refuse Polish. Other code pages show as runs of different accents, or signs such as ³ and ƒ in words.
_NOT_WESTERN = re.compile(
    rb"(?:([\x80-\x9f\xa1-\xff])(?!\1)){4}|[a-z][\x8e\x9f]|[A-Za-z][\x82\x83\x88\xb3\xb9\xbf][a-z]|\x83.\x83"
)
# UTF-8's accented letters and punctuation, as Windows-1252 shows them.
_GARBLED = re.compile("Ã[¡-ª¬-º¼Ÿ]|â€[™œ“”˜¦]")


class Source:
    """One reading of a file from its start. The attributes are final once `pieces` has ended."""

    def __init__(self, path: Path, encoding: str | None, limits: Limits, partial: bool) -> None:
        self.bytes = Unpacker(path, limits.unpacked_bytes)
        self.encoding = _codec_name(encoding or "utf-8")
        self.undecodable_as: str | None = (
            None  # The encoding, once some bytes have been replaced with U+FFFD.
        )
        self._partial = partial
        self._settled = bool(encoding)
        self._assumed = False

    @property
    def cut(self) -> bool:
        """Whether the text stops at no particular place."""
        return self._partial or self.bytes.broken is not None

    @property
    def problems(self) -> list[Problem]:
        broken = self.bytes.broken
        found = [broken] if broken and not (self._partial and broken.code == "cut_off_archive") else []
        return [*found, problem("assumed_encoding")] if self._assumed else found

    def pieces(self) -> Generator[bytes, None, None]:
        with closing(self.bytes.pieces()) as pieces:
            yield from self._decoded(pieces)

    def _decoded(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        piece = next(pieces, b"")
        refuse_other_bytes(piece)
        shown = next((name for mark, name in _BYTE_ORDER_MARKS.items() if piece.startswith(mark)), None)
        unmarked_wide = self.encoding == "utf-16" or (
            not self._settled and 4 * piece[:40].count(0) > len(piece[:40])
        )
        if not shown and unmarked_wide:
            shown = _wide_encoding(piece[:4096])
        self.encoding, self._settled = shown or self.encoding, self._settled or bool(shown)
        self._decoder = codecs.getincrementaldecoder(self.encoding)()
        piece = piece.removeprefix(codecs.BOM_UTF8)
        while piece:
            following = next(pieces, b"")
            yield self._as_utf8(piece, final=not following and not self.cut)
            piece = following

    def _as_utf8(self, piece: bytes, final: bool) -> bytes:
        state = self._decoder.getstate()
        held = state[0]
        if self.encoding == "utf-8" and not held and piece.isascii():
            return piece
        try:
            text = self._decoder.decode(piece, final)
        except UnicodeError as error:
            if not self._settled and _is_western(held + piece, getattr(error, "start", 0)):
                self.encoding, self._settled, self._assumed = _WESTERN, True, True
                self._decoder = codecs.getincrementaldecoder(_WESTERN)()
                return self._as_utf8(held + piece, final)
            self._settled, self.undecodable_as = True, self.encoding
            if self._decoder.errors == "replace":  # UTF-16 or UTF-32, with nothing to show the byte order.
                return "\ufffd".encode()
            self._decoder.errors = "replace"
            self._decoder.setstate(state)
            return self._as_utf8(piece, final)
        self._settled = self._settled or not text.isascii()
        if self.encoding == "utf-8" and not self.undecodable_as:
            return (held + piece)[: len(held) + len(piece) - len(self._decoder.getstate()[0])]
        if self._assumed and (b"\xc3" in piece or b"\x80" in piece) and _GARBLED.search(text):
            # Part of the file is UTF-8 after all, so no one encoding reads it rightly.
            text, self.undecodable_as = _GARBLED.sub("\ufffd", text), self.encoding
        return text.encode(errors="replace")


def _codec_name(encoding: str) -> str:
    try:
        b"a".decode(encoding, "replace")  # Refuses codecs that are not for text, such as base64.
    except (LookupError, ValueError) as error:
        raise InvalidRequestError(f"{encoding!r} is not an encoding. Try utf-8 or windows-1252.") from error
    name = codecs.lookup(encoding).name
    return {"cp1252": _WESTERN, "utf-8-sig": "utf-8"}.get(name, name)


def _wide_encoding(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes  # Most files never need it.

    best = from_bytes(sample, cp_isolation=["utf_16_le", "utf_16_be"], preemptive_behaviour=False).best()
    return _codec_name(best.encoding) if best else None


def _is_western(piece: bytes, start: int) -> bool:
    """`start` is where the piece stops being UTF-8. What comes before must not have been UTF-8's own."""
    return piece[:start].isascii() and not _NOT_WESTERN.search(piece, max(0, start - 1), start + 65_536)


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
