"""How alike two column names are, from their spelling alone, so that no language is favoured."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from rapidfuzz.distance import Indel, LCSseq, Prefix

from feedgate.contracts.matching.clue import Clue
from feedgate.core.column_names import column_key

Words = tuple[str, ...]

# Chinese and Japanese put no spaces between words, and one character of theirs or of Korean is nearly a word.
_SYLLABLES = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"\d+|[{_SYLLABLES}]|[^\d_{_SYLLABLES}]+")
_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_LONGEST_NAME = 120  # Comparing words is quadratic, and a survey's header can be a paragraph.


def plain_key(name: str) -> str:
    """`column_key`, with words also parted at capitals and without accents: `NúmeroID` gives `numero_id`."""
    name = unicodedata.normalize("NFKC", name)
    spaced = "".join(
        f" {letter}" if letter.isupper() and (before.islower() or after.islower()) else letter
        for before, letter, after in zip(f" {name}", name, f"{name[1:]} ", strict=False)
    )
    return unicodedata.normalize(
        "NFC", _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", column_key(spaced)))
    )


def words_of(name: str) -> Words:
    """`PULocationID2` gives `pu`, `location`, `id` and `2`."""
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 2]} {name[-_LONGEST_NAME // 2 :]}"
    return tuple(word.lstrip("0") or "0" for word in _WORD.findall(plain_key(name)))


def word_weights(names: Iterable[Words]) -> dict[str, float]:
    """A word that many columns of a table share says little about any one of them."""
    uses = Counter(word for words in names for word in set(words))
    return {word: (0.6 if len(word) <= 2 else 1.0) / times**0.5 for word, times in uses.items()}


def name_clue(old: Words, new: Words, old_weights: dict[str, float], new_weights: dict[str, float]) -> Clue:
    if not old or not new:
        return Clue(0.0)
    old_letters, new_letters = "".join(old), "".join(new)
    if old_letters == new_letters or sorted(old) == sorted(new):
        return Clue(6.0, "the names have the same words")
    old_numbers, new_numbers = ({word for word in words if word.isdigit()} for words in (old, new))
    if old_numbers - new_numbers and new_numbers - old_numbers:
        return Clue(-2.0, "the names have different numbers")

    old_found, new_found = _found(old, new), _found(new, old)
    less, more = sorted((_share(old, old_found, old_weights), _share(new, new_found, new_weights)))
    # Each has a word that the other lacks, as `billing_city` and `shipping_city` do.
    siblings = 0 in old_found and 0 in new_found
    if less >= 0.7 and not siblings:
        return Clue(1.5 + 4 * less, "the names are spellings or short forms of the same words")
    if more >= 0.7 and not siblings:
        return Clue(1.2 * more + 4 * less, "one name is part of the other")
    if more >= 0.25:
        return Clue(1.5 * (less + more) - 0.2, "the names have a part in common")
    return Clue(-0.5, "the names are not alike")


def _found(words: Words, others: Words) -> list[float]:
    """How far the other name accounts for each word, from 0 to 1."""
    found = [max([_likeness(word, other) for other in others]) for word in words]
    if min(found) < 0.8:
        for position, word in enumerate(words):
            if found[position] < 0.8 and _run_made_into(word, others):
                found[position] = 0.8
        for other in others:
            for position in _run_made_into(other, words):
                found[position] = max(found[position], 0.8)
    return found


def _share(words: Words, found: list[float], weights: dict[str, float]) -> float:
    total = sum(weights[word] for word in words)
    return sum(weights[word] * share for word, share in zip(words, found, strict=True)) / total


@lru_cache(maxsize=65_536)
def _likeness(one: str, other: str) -> float:
    if one == other:
        return 1.0
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    if len(short) < 2 or short.isdigit():
        return 0.0
    if long.startswith(short):
        return 0.9 if len(short) > 2 else 0.7
    if short[0] == long[0] and LCSseq.similarity(short, long) == len(short):  # qty, Nr, Kdnr
        return 0.85 if len(short) > 2 else 0.7
    if (spelling := Indel.normalized_similarity(short, long)) >= 0.8 and len(short) > 3:
        return spelling
    if len(short) > 3 and short in long:  # One part of a compound.
        return 0.6
    stem = Prefix.similarity(short, long)
    return min(0.75, stem / len(short)) if stem > 3 else 0.0


def _run_made_into(word: str, words: Words) -> range:
    """The neighbouring words that `word` joins or abbreviates, as `dob` does `date of birth`."""
    for start, first in enumerate(words[:-1]):
        if first[0] == word[0] and (count := _words_spelling(word, words[start : start + 5])) > 1:
            return range(start, start + count)
    return range(0)


@lru_cache(maxsize=65_536)
def _words_spelling(letters: str, words: Words) -> int:
    """How many of the first words spell `letters`, each giving its start or a short form. Zero if none do."""
    if not words or letters[0] != words[0][0] or letters.isdigit():
        return 0
    for cut in range(1, min(len(letters), len(words[0]) + 3)):
        if _stands_for(letters[:cut], words[0]) and (count := _words_spelling(letters[cut:], words[1:])):
            return count + 1
    return int(_stands_for(letters, words[0]))


def _stands_for(part: str, word: str) -> bool:
    return word.startswith(part) or _likeness(part, word) >= 0.8
