import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedgate.contracts.matching import suggest_renames
from feedgate.core.masking import MASK, shape
from feedgate.reading.profile import Bin, ColumnProfile


def bare(*names, type="string"):
    return [ColumnProfile(name, name, type) for name in names]


def holding(name, *values, type="string"):
    return ColumnProfile(
        name,
        name,
        type,
        unique_count=len(values),
        top_values=tuple((value, 20) for value in values),
        shapes=tuple((shape(value), 20) for value in values),
    )


def ranging(name, low, high, type="decimal"):
    return ColumnProfile(
        name, name, type, unique_count=90, min=low, max=high, histogram=(Bin(low, high, 99),)
    )


def pairs(old, new, same=None):
    return [(rename.old, rename.new) for rename in suggest_renames(old, new, same)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("qty", "Quantity"),
        ("date_of_birth", "DOB"),
        ("CustomerID", "id_customer"),
        ("Kundennummer", "Kunden-Nr."),
        ("Numéro", "numero"),
        ("dirección", "direccion_postal"),
        ("订单编号", "订单号"),
        ("Количество", "Кол"),
    ],
)
def test_a_like_name_is_enough_without_statistics(old, new):
    assert pairs(bare("a", old, "b"), bare("a", new, "b")) == [(old, new)]


@pytest.mark.parametrize(
    ("old", "new"), [("fax", "tier"), ("sales_2025", "sales_2026"), ("billing_city", "shipping_city")]
)
def test_position_and_type_are_not_enough(old, new):
    assert pairs(bare("a", old, "b"), bare("a", new, "b")) == []


def test_a_translated_header_is_matched_by_its_values_in_any_order():
    old = [holding("status", "NEW", "PAID", "SENT"), ranging("latitude", "40.6", "40.9")]
    new = [ranging("緯度", "40.61", "40.88"), holding("状態", "PAID", "NEW", "SENT")]
    assert pairs(old, new) == [("latitude", "緯度"), ("status", "状態")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (holding("colour", "red", "blue"), holding("region", "north", "south")),
        (ranging("wind", "0", "12"), ranging("pressure", "990", "1030")),
        (
            holding("gift", "true", "false", type="boolean"),
            holding("opt_in", "true", "false", type="boolean"),
        ),
        (
            ranging("born", "1950-01-01", "2005-01-01", "date"),
            ranging("paid", "2026-01-01", "2026-01-31", "date"),
        ),
    ],
)
def test_an_unrelated_column_in_the_same_place_is_no_rename(old, new):
    assert pairs([*bare("a"), old], [*bare("a"), new]) == []


def test_values_and_position_outweigh_a_misleading_name():
    old = [holding("fee", "0.5", "1.5", "2.5", type="decimal"), *bare("a")]
    new = [
        holding("extra", "0.50", "1.50", "2.50", type="decimal"),
        *bare("a"),
        ranging("airport_fee", "7", "9"),
    ]
    assert pairs(old, new) == [("fee", "extra")]


def test_a_column_split_in_two_is_not_given_to_either():
    assert pairs(bare("a", "name", "b"), bare("a", "first_name", "last_name", "b")) == []


def test_columns_known_to_be_the_same_are_not_candidates():
    assert pairs(bare("Order Date"), bare("order_date", "order_dt")) == []
    assert pairs(bare("amount", "x"), bare("amt", "y"), same={1: 0}) == []


def test_evidence_says_what_speaks_for_and_against_and_quotes_no_cell():
    [rename] = suggest_renames([holding("vendor", "Acme")], [holding("vendor_id", "17", type="integer")])
    assert {"one name is part of the other", "same position", "but the types differ"} == set(rename.evidence)


def test_masked_figures_count_as_absent():
    assert pairs([ranging("salary", MASK, MASK)], [ranging("salary_eur", "10", "inf")]) == [
        ("salary", "salary_eur")
    ]


def test_a_wide_shuffled_table_is_matched():
    chance = random.Random(1)
    names = ["".join(chance.choices("abcdefghiklmnoprstu", k=9)) for _ in range(500)]
    shuffled = chance.sample(names, len(names))
    assert pairs(bare(*names), bare(*(f"{name}_x" for name in shuffled))) == [(n, f"{n}_x") for n in shuffled]


names = st.lists(st.text("abAB_1é名 ", min_size=1, max_size=6), max_size=6, unique=True)


@given(names, names)
def test_suggestions_are_one_to_one(old, new):
    renames = suggest_renames(bare(*old), bare(*new))
    assert len({rename.old for rename in renames}) == len({rename.new for rename in renames}) == len(renames)
    assert all(0.5 <= rename.confidence < 1 and rename.evidence for rename in renames)
