"""Counts different values in bounded memory: exactly up to a limit, and by HyperLogLog past it."""

import math
from collections.abc import Iterator
from threading import Lock

import numpy as np

from feedgate.reading.arrays import CACHED_BYTES, Bytes, Hashes, Integers

EXACT_UP_TO = 10_000
_INDEX_BITS = 16  # A standard error of 0.4%, so 2% is five of them.
_RANK_BITS = 64 - _INDEX_BITS
_ODD = np.uint64(0x9E3779B97F4A7C15)
SEGMENT = 64
_KEEP = np.tril(np.full((SEGMENT + 1, SEGMENT), 255, np.uint8), -1)  # Row n keeps n bytes.


def _scrambled(keys: Hashes) -> Hashes:
    """One-to-one, so different keys stay different."""
    mixed = keys >> np.uint64(32)
    mixed ^= keys
    mixed *= _ODD
    mixed ^= mixed >> np.uint64(29)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    return mixed


_WORD_WEIGHTS = _scrambled(np.arange(1, SEGMENT // 8 + 1, dtype=np.uint64)) | np.uint64(1)


def text_keys(offsets: Integers, data: Bytes) -> Hashes:
    """A 64-bit hash of every byte of each text. Arrow has no such function."""
    starts, lengths = offsets[:-1], offsets[1:] - offsets[:-1]
    if lengths.max() <= SEGMENT:
        return np.concatenate([row_keys(*strip) for strip in padded_rows(data, starts, lengths)])
    counts = np.maximum(1, -(-lengths // SEGMENT))
    firsts = np.cumsum(counts) - counts
    skipped = (np.arange(counts.sum()) - np.repeat(firsts, counts)) * SEGMENT
    sizes = np.minimum(np.repeat(lengths, counts) - skipped, SEGMENT)
    strips = padded_rows(data, np.repeat(starts, counts) + skipped, sizes)
    keys = np.concatenate([row_keys(*strip) for strip in strips])
    # A first segment stays as it is, so that a short text has one key whatever its neighbours.
    keys = np.where(skipped, _scrambled(keys + skipped.astype(np.uint64) * _ODD), keys)
    return np.add.reduceat(keys, firsts)


def padded_rows(data: Bytes, starts: Integers, lengths: Integers) -> Iterator[tuple[Hashes, Integers]]:
    """Texts no longer than a segment, some at a time: as rows of words that end in zeros, and their lengths."""
    width = max(8, -(-int(lengths.max()) // 8) * 8)
    step = CACHED_BYTES // width
    for first in range(0, len(starts), step):
        places, sizes = starts[first : first + step].astype(np.intp), lengths[first : first + step]
        text = data
        if places[-1] + width > len(data):
            text, places = np.concatenate((data[places[0] :], _KEEP[0])), places - places[0]
        windows = np.ndarray(len(text) - width + 1, f"V{width}", text, strides=(1,))
        words = windows[places].view(np.uint64).reshape(len(places), -1)
        if sizes.min() < width:
            words &= np.ascontiguousarray(_KEEP[:, :width]).view(np.uint64).take(sizes, axis=0)
        yield words, sizes


def row_keys(words: Hashes, lengths: Integers) -> Hashes:
    """Overwrites `words`."""
    words *= _ODD
    words ^= words >> np.uint64(32)
    keys: Hashes = words @ _WORD_WEIGHTS[: words.shape[1]]
    return keys + lengths.astype(np.uint64)


class Distinct:
    """Threads may add keys in any order: the count is the same."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._keys: Hashes = np.empty(0, np.uint64)
        self._ranks: Bytes | None = None

    @property
    def exact(self) -> bool:
        return self._ranks is None

    def add(self, keys: Hashes) -> None:
        with self._lock:
            if self._ranks is None:
                keys = np.concatenate((self._keys, keys))
                keys.sort()
                self._keys = keys = keys[np.concatenate(([True], keys[1:] != keys[:-1]))]
                if len(keys) <= EXACT_UP_TO:
                    return
                self._keys, self._ranks = keys[:0].copy(), np.zeros(1 << _INDEX_BITS, np.uint8)
            hashes = _scrambled(keys)
            slots = (hashes >> np.uint64(_RANK_BITS)).view(np.int64)
            hashes &= np.uint64((1 << _RANK_BITS) - 1)
            hashes |= np.uint64(1)
            exponents = hashes.view(np.int64).astype(np.float64).view(np.int64) >> 52
            np.maximum.at(self._ranks, slots, (1023 + _RANK_BITS - exponents).astype(np.uint8))

    def count(self) -> int:
        if self._ranks is None:
            return len(self._keys)
        # Ertl's estimator, which needs no table of corrections for small counts.
        slots = len(self._ranks)
        empty, *filled = map(int, np.bincount(self._ranks))
        share = empty / slots
        weight = slots * (share + sum(share ** (2**k) * 2 ** (k - 1) for k in range(1, 20)))
        weight += sum(count / 2**rank for rank, count in enumerate(filled, 1))
        return max(EXACT_UP_TO + 1, int(slots**2 / (2 * math.log(2) * weight)))
