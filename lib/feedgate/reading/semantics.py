"""What a column's values mean, judged from a sample of them and from whole words of its name."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from feedgate.core.column_names import column_key
from feedgate.reading.options import ColumnType


def _codes(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COUNTRIES = _codes("""
    AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW BY
    BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES ET FI FJ FK
    FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR
    IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK
    ML MM MN MO MP MQ MR MS MT MU MV MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM
    PN PR PS PT PW PY QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF
    TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UK UM US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM ZW
""")
_CURRENCIES = _codes("""
    AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GHS HKD HUF IDR ILS INR ISK JPY KES KRW KWD
    MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RON RSD RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR
""")
_IDENTIFIER_WORDS = frozenset(("id", "uuid", "guid", "key", "sku", "code", "ref", "reference", "isbn", "ean"))
_NUMBERED_WORDS = frozenset(("no", "nr", "num", "number"))  # At the end: `order_no`, not `number_of_orders`.
_PERSONAL_NAME = re.compile(
    r"(^|_)((first|last|full|given|family|middle|maiden|customer|contact|patient|employee)_?name|surname|ssn|"
    r"social_security|passport|national_id|tax_id|dob|birth_?date|date_of_birth|birthday|salary|password|"
    r"(home|street|billing|shipping|ip)_address)($|_)"
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)")


def _matches(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.ASCII).fullmatch


_CARD = _matches(r"[2-6]\d{3}([ -]?\d){9,15}")
_IBAN = _matches(r"[A-Z]{2}\d\d( ?[A-Z\d]){11,30}")
_UUID = _matches(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|0\d+")


def _is_card_number(text: str) -> bool:
    if not _CARD(text):
        return False
    digits = [int(c) for c in reversed(text) if c.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(text: str) -> bool:
    if not _IBAN(text):
        return False
    compact = text.replace(" ", "")
    return int("".join(str(int(c, 36)) for c in compact[4:] + compact[:4])) % 97 == 1


class _Meaning(NamedTuple):
    name: str
    personal: bool
    alone: Callable[[str], object]  # Enough on its own.
    words: str = ""
    with_name: Callable[[str], object] = bool  # Enough where the name has one of the words.


_MEANINGS = (
    _Meaning(
        "email",
        True,
        re.compile(r"[^@\s:/]+@[^@\s.]+(\.[^@\s.]+)+").fullmatch,
        "email mail",
        _matches(".+@.+"),
    ),
    _Meaning("url", False, re.compile(r"(?i)(https?://|ftp://|www\.)\S+").fullmatch),
    _Meaning("iban", True, _is_iban, "iban", _IBAN),
    _Meaning(
        "card_number", True, _is_card_number, "card pan cc", _matches(r"[\d*xX]{4}([ -]?[\d*xX]){9,15}")
    ),
    _Meaning(
        "phone",
        True,
        _matches(r"\+\d([ ().-]{0,2}\d){7,14}|(\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}"),
        "phone telephone tel mobile cell cellphone fax msisdn telefon",
        _matches(r"[+(]{0,2}\d([ ()./-]{0,3}\d){6,15}( ?(x|ext\.?) ?\d+)?"),
    ),
    _Meaning(
        "postcode",
        True,
        _matches(r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d"),
        "zip zipcode postcode postal postalcode plz",
        _matches(r"(?=.*\d)[A-Za-z\d][A-Za-z\d -]{2,9}"),
    ),
    _Meaning("identifier", True, _matches(r"\d{3}-\d\d-\d{4}")),  # A social security number.
    _Meaning("currency", False, _CURRENCIES.__contains__, "currency ccy", _matches("[A-Za-z]{3}")),
    _Meaning(
        "country", False, _COUNTRIES.__contains__, "country nationality", re.compile(r"\D{2,60}").fullmatch
    ),
)


def classify(name: str, kind: ColumnType, texts: Sequence[str]) -> tuple[str, bool]:
    """The semantic type, and whether the column is personal. `texts` are different values, as written."""
    key = column_key(_WORD_BREAK.sub(" ", name))
    words = key.split("_")
    personal = bool(_PERSONAL_NAME.search(key))
    if kind in ("date", "time", "timestamp"):
        return "temporal", personal
    texts = [text[:300] for text in texts] if kind in ("string", "integer", "decimal") else []
    for meaning in _MEANINGS if texts else ():
        named = not set(meaning.words.split()).isdisjoint(words)
        if not named and meaning.name == "country" and (len(texts) < 3 or "state" in words):
            continue  # Many states have a country's two letters.
        if not named and kind != "string" and meaning.name != "card_number":
            continue
        share = _share(
            texts, meaning.with_name if named else meaning.alone, meaning.personal and kind == "string"
        )
        if share >= (0.5 if named else 0.8):
            return meaning.name, personal or meaning.personal
        # A few personal values are enough to need care. One long number in ten passes for a card by chance.
        personal |= meaning.personal and share > (0.4 if meaning.name == "card_number" else 0)
    numeric = kind in ("integer", "decimal", "float")
    named = (
        words[-1] in _IDENTIFIER_WORDS
        or words[0] == "id"
        or (len(words) > 1 and words[-1] in _NUMBERED_WORDS)
    )
    if (named and kind not in ("float", "boolean")) or (
        texts and kind == "string" and _share(texts, _UUID) >= 0.8
    ):
        return "identifier", personal
    return "numeric" if numeric else "text", personal


def _share(texts: Sequence[str], test: Callable[[str], object], thorough: bool = False) -> float:
    if not thorough and not any(map(test, texts[:8])):
        return 0.0
    return sum(map(bool, map(test, texts))) / len(texts)
