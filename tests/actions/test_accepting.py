from dataclasses import replace
from datetime import date

import pytest

from feedgate.actions import accepting, contracts, decisions, effects, overview
from feedgate.contracts.evolving import ColumnChoice
from feedgate.contracts.history import merge
from feedgate.core.errors import EditConflictError, InvalidRequestError, NotAllowedError
from tests.support.desk import FEED, STEWARD, VIEWER

OLD, NEW = "sku,qty,depot\n", "sku,quantity,depot\n"


@pytest.fixture
def renamed(desk):
    desk.daily(1, OLD + "K1,1,north\n")
    return desk.daily(2, NEW + "K2,2,north\n")


def test_one_acceptance_releases_the_group_as_previewed_and_leaves_the_broken_files(desk):
    desk.daily(1, OLD + "K0,0,north\n")
    for number in range(60):
        desk.land(
            f"crm_orders_20260102_{number}.csv", NEW + f"K{number},{number},north\n" + "K9,1" * (number >= 57)
        )
    desk.ingest()
    renames, cut_off = overview.failure_groups(desk.workspace, STEWARD)
    assert [(g.cause.code, len(g.ids)) for g in (renames, cut_off)] == [
        ("column_renamed", 57),
        ("cut_off", 3),
    ]

    proposal = accepting.propose(desk.workspace, STEWARD, FEED, renames.ids[0])
    stored = desk.keys("")
    effect = effects.effect_of_contract(desk.workspace, STEWARD, proposal.contract)
    assert (proposal.renames, len(effect.released), len(effect.still_failing)) == ({"qty": "quantity"}, 57, 3)
    assert desk.keys("") == stored

    report = desk.reprocess(accepting.accept(desk.workspace, STEWARD, proposal, "They told us").to_reprocess)
    assert {result.id for result in report.results if result.outcome == "passed"} == set(renames.ids)
    assert overview.failure_groups(desk.workspace, STEWARD) == [cut_off]
    assert desk.clean("count(*), sum(qty)") == [(58, sum(range(57)))]
    version = desk.state().versions[-1]
    assert (version.by.actor, version.reason, version.delivery_id) == (
        "steward",
        "They told us",
        renames.ids[0],
    )


def test_a_guess_never_passes_a_file_by_itself(desk, renamed):
    again = desk.retry(renamed)
    assert (again.key, len(again.attempts), again.last.outcome) == (renamed.key, 2, "failed")


def test_the_old_name_stays_an_alias(desk, renamed):
    desk.accept(renamed)
    assert desk.daily(3, OLD + "K3,3,south\n").is_live
    column = desk.state().contract.column("qty")
    assert (desk.state().contract.version, column.name, column.aliases) == (2, "quantity", ("qty",))


def test_accepting_an_old_file_takes_nothing_from_newer_ones(desk):
    desk.daily(5, NEW + "K5,5,north\n")
    desk.accept(desk.daily(1, "sku,qty\nK1,1\n"), renames={"quantity": "qty"})
    assert desk.clean("sku, quantity") == [("K1", 1), ("K5", 5)]
    assert desk.state().contract.column("quantity").name == "quantity"
    assert desk.daily(6, "sku,quantity\nK6,6\n").last.cause.code == "column_missing"


def test_a_steward_can_refuse_the_pairing(desk, renamed):
    desk.accept(renamed, renames={})
    assert desk.clean("sku, qty, quantity") == [("K1", 1, None), ("K2", None, 2)]


def test_a_column_that_may_be_a_sensitive_one_renamed_starts_sensitive(desk, renamed):
    desk.edit_column("qty", sensitive=True)
    desk.accept(renamed, renames={})
    assert [column.key for column in desk.state().contract.columns if column.sensitive] == ["qty", "quantity"]


def test_a_pairing_that_makes_no_sense_is_refused(desk, renamed):
    with pytest.raises(InvalidRequestError, match="depot is not a column that this file lacks"):
        desk.accept(renamed, renames={"depot": "quantity"})


def test_another_type_becomes_text_unless_the_odd_word_is_declared_null(desk):
    desk.daily(1, "sku,qty,price\nK1,1,1\n")
    held = desk.daily(2, "sku,qty,price\nK2,n/a,ask\nK3,3,3\n")
    desk.accept(held, columns={"qty": ColumnChoice(null_words=("n/a",))})
    assert desk.clean() == [("K1", 1, "1"), ("K2", None, "ask"), ("K3", 3, "3")]


def test_an_ambiguous_date_is_chosen_once(desk):
    held = desk.daily(1, "sku,shipped_on\nK1,03/04/2026\n")
    assert held.last.cause.code == "ambiguous_date_order"
    with pytest.raises(InvalidRequestError, match="One choice is still open"):
        desk.accept(held)
    desk.accept(held, columns={"shipped_on": ColumnChoice(date_order="dmy")})
    desk.daily(2, "sku,shipped_on\nK2,05/06/2026\n")
    assert desk.clean("shipped_on") == [(date(2026, 4, 3),), (date(2026, 6, 5),)]


def test_passed_files_can_be_read_again_after_a_wrong_date_order(desk):
    delivery = desk.daily(1, "sku,shipped_on\nK1,03/04/2026\n")
    desk.accept(delivery, columns={"shipped_on": ColumnChoice(date_order="dmy")})
    desk.edit_column("shipped_on", date_order="mdy")
    effect = effects.effect_of_reprocessing(desk.workspace, STEWARD, FEED, [delivery.id])
    assert [(file.passes, file.changed_columns) for file in effect.read_again] == [(True, ("shipped_on",))]
    desk.reprocess(effect.targets)
    assert desk.clean("shipped_on") == [(date(2026, 3, 4),)]


def test_a_type_that_old_clean_files_cannot_join_has_them_read_again(desk):
    desk.daily(1, "sku,day\nK1,20260101\n")
    desk.edit_column("day", type="integer")
    desk.retry(desk.state().latest())
    desk.reprocess(desk.edit_column("day", type="date").to_reprocess)
    desk.daily(2, "sku,day\nK2,2026-01-02\n")
    assert desk.clean("day") == [(date(2026, 1, 1),), (date(2026, 1, 2),)]


def test_a_read_option_releases_the_files_that_it_explains(desk):
    desk.daily(1, "sku,qty\nK1,4\n")
    held = desk.daily(2, "K2,5\nK3,6\n")
    desk.reprocess(desk.edit(read=replace(desk.state().contract.read, has_header=False)).to_reprocess)
    assert desk.now(held).row_count == 2
    assert desk.clean("sum(qty)") == [(15,)]


def test_a_broken_file_has_no_schema_to_accept(desk):
    with pytest.raises(InvalidRequestError, match="The file itself is broken"):
        desk.accept(desk.daily(1, OLD + "K1,1,north\nK2,1"))


def test_the_second_of_two_editors_is_told_and_can_keep_both_edits(desk, renamed):
    base = desk.state().contract
    mine = base.but(owner="Finance", columns=tuple(c.but(description=f"the {c.key}") for c in base.columns))
    desk.accept(renamed)
    with pytest.raises(EditConflictError, match=r"steward saved version 2 .* \(Renamed qty to quantity\)"):
        contracts.save_contract(desk.workspace, STEWARD, mine, "")
    saved = contracts.save_contract(
        desk.workspace, STEWARD, merge(base, mine, desk.state().contract), ""
    ).contract
    assert (saved.owner, saved.column("qty").name, saved.column("qty").description) == (
        "Finance",
        "quantity",
        "the qty",
    )


def test_accepting_twice_makes_one_version(desk, renamed):
    proposal = accepting.propose(desk.workspace, STEWARD, FEED, renamed.id)
    assert [accepting.accept(desk.workspace, STEWARD, proposal).contract.version for _ in range(2)] == [2, 2]


def test_a_roll_back_is_a_new_version(desk, renamed):
    desk.accept(renamed)
    desk.edit_column("depot", sensitive=True)
    contracts.save_contract(desk.workspace, STEWARD, contracts.rolled_back(desk.state(), 1), "Wrong pairing")
    names = [version.contract.column("qty").name for version in desk.state().versions]
    assert names == ["qty", "quantity", "quantity", "qty"]
    assert desk.state().contract.column("depot").sensitive
    assert desk.daily(3, NEW + "K3,3,north\n").is_held


@pytest.mark.parametrize("change", [{"encoding": "klingon"}, {"delimiter": "ab"}])
def test_a_contract_that_no_file_could_meet_is_refused(desk, renamed, change):
    with pytest.raises(InvalidRequestError):
        desk.edit(read=replace(desk.state().contract.read, **change))


def test_a_viewer_can_look_but_not_accept(desk, renamed):
    proposal = accepting.propose(desk.workspace, VIEWER, FEED, renamed.id)
    with pytest.raises(NotAllowedError):
        accepting.accept(desk.workspace, VIEWER, proposal)


def test_a_file_put_back_after_a_change_of_type_is_read_again(desk):
    first = desk.daily(1, "sku,day\nK1,20260101\n")
    desk.edit_column("day", type="integer")
    desk.retry(first)
    decisions.withdraw(desk.workspace, STEWARD, FEED, first.id, "In doubt")
    desk.reprocess(desk.edit_column("day", type="date").to_reprocess)
    desk.daily(2, "sku,day\nK2,2026-01-02\n")
    desk.reprocess(decisions.restore(desk.workspace, STEWARD, FEED, first.id))
    assert desk.clean("day") == [(date(2026, 1, 1),), (date(2026, 1, 2),)]
