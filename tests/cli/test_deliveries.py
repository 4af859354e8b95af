import json
import sys
from pathlib import Path

import pytest

from feedgate.actions import decisions
from feedgate.cli.main import main
from feedgate.store import layout
from tests.support.desk import FEED, STEWARD

GOOD = "sku,qty\nK1,4\n"


@pytest.fixture
def run(desk, monkeypatch, capsys):
    monkeypatch.setenv("FEEDGATE_STORE", desk.workspace.settings.store)

    def run(*arguments):
        """The exit status, standard output (parsed, with --json) and standard error."""
        monkeypatch.setattr(sys, "argv", ["feedgate", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return ended.value.code, [*map(json.loads, out.splitlines())] if "--json" in arguments else out, err

    return run


def test_ingest_exits_by_what_it_found_and_files_lists_it(desk, run):
    desk.land("crm_orders_20260101.csv", GOOD)
    assert run("ingest")[0] == 0
    desk.land("crm_orders_20260101 (1).csv", GOOD)
    desk.land("crm_orders_20260102.csv", GOOD + "K2")
    desk.land("notes.txt", "")
    status, results, _ = run("ingest", "--json")
    assert (status, [result["outcome"] for result in results]) == (1, ["duplicate", "failed"])

    original, copy, failed, other = run("files", "--json")[1]
    assert {"id", "key", "feed", "state", "sha256", "row_count", "duplicate_of", "problems"} <= other.keys()
    assert (copy["state"], copy["duplicate_of"], copy["sha256"]) == (
        "processed",
        original["id"],
        original["sha256"],
    )
    assert [(p["code"], p["severity"], p["line"]) for p in failed["problems"]] == [("cut_off", "error", 3)]
    assert (other["state"], other["key"]) == ("incoming", "incoming/notes.txt")
    assert run("files", "--state", "failed", "--json")[1] == [failed]


def test_a_dry_run_changes_nothing_and_reprocessing_releases(desk, run):
    desk.daily(1, GOOD)
    held = desk.daily(2, "sku,qty\n")
    assert run("reprocess", "--all")[0] == 1
    desk.policy(on_empty_file="accept")
    status, [forecast], _ = run("reprocess", "--feed", FEED, "--dry-run", "--json")
    assert (status, forecast["would_be"], desk.now(held).is_held) == (0, "passed", True)
    assert run("reprocess", held.id[:8])[0] == 0
    assert desk.now(held).is_live


def test_accept_takes_the_suggested_rename_and_says_so(desk, run):
    desk.daily(1, GOOD)
    first, _, broken = (
        desk.daily(2, "sku,quantity\nK2,5\n"),
        desk.daily(3, "sku,quantity\nK3,6\n"),
        desk.daily(4, GOOD + "K"),
    )
    status, results, said = run("accept", first.id, "--json")
    assert (status, [result["outcome"] for result in results]) == (0, ["passed", "passed"])
    assert "Renamed qty to quantity" in said
    assert run("accept", broken.id)[0] == 2


def test_accept_asks_for_the_answers_that_it_needs(desk, run):
    ambiguous = desk.daily(1, "sku,day\nK1,03/04/2026\n")
    status, _, said = run("accept", ambiguous.id)
    assert (status, "--date-order dmy or mdy" in said) == (2, True)
    assert run("accept", ambiguous.id, "--date-order", "dmy")[0] == 0
    resent = desk.daily(1, "sku,day\nK2,03/04/2026\n")
    assert "--replace or --add" in run("accept", resent.id)[2]
    assert run("accept", resent.id, "--replace")[0] == 0
    assert desk.clean("sku, day::VARCHAR") == [("K2", "2026-04-03")]


def test_withdraw_and_its_undoing(desk, run):
    delivery = desk.daily(1, GOOD)
    assert run("withdraw", delivery.id, "--reason", "Test data", "--json")[1][0]["status"] == "withdrawn"
    assert desk.clean() == []
    assert run("withdraw", delivery.id, "--reason", "It was right", "--undo")[0] == 0
    assert desk.clean() == [("K1", 4)]


def test_doctor_verifies_the_ledger_when_asked(desk, run):
    delivery = desk.daily(1, GOOD)
    assert run("doctor", "--verify")[0] == 0
    desk.put(delivery.key, "other bytes")
    status, findings, _ = run("doctor", "--verify", "--json")
    assert (status, findings[-1]["state"], findings[-1]["key"]) == (1, "failed", delivery.key)


def test_diff_names_each_change(run):
    Path("old.csv").write_text(
        "Sku,qty,price,sold_on,note\nK1,4,2,2026-01-15,late\nK2,7,3,2026-01-16,early\n"
    )
    Path("new.csv").write_text(
        " SKU ; quantity ;price;sold_on;paid\nK1;4;2,5;soon;true\nK2;6;3;later;false\n"
    )
    status, [report], _ = run("diff", "old.csv", "new.csv", "--json")
    assert status == 1
    assert [(c["kind"], c["old"], c["new"], c["breaking"]) for c in report["changes"]] == [
        ("renamed", "qty", "quantity", True),
        ("retyped", "price", "price", False),
        ("retyped", "sold_on", "sold_on", True),
        ("added", None, "paid", False),
        ("removed", "note", None, True),
    ]
    assert run("diff", "old.csv", "old.csv", "--json")[:2] == (0, [{"changes": []}])


@pytest.mark.parametrize("kind", ["feedgate", "odcs", "frictionless"])
def test_an_exported_contract_imports_as_no_change_and_an_edited_one_as_a_version(desk, run, kind):
    desk.daily(1, GOOD)
    desk.edit_column("qty", description="Units sold")
    Path("contract").write_text(text := run("contract", "export", FEED, "--format", kind)[1])
    assert run("contract", "import", "contract", "--json")[1][0]["version"] == 2
    Path("contract").write_text(text.replace("Units sold", "Units shipped"))
    assert run("contract", "import", "contract")[0] == 0
    [shown] = run("contract", "show", FEED, "--json")[1]
    assert (shown["version"], shown["columns"][1]["description"]) == (3, "Units shipped")


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["reprocess"], "", "give ids, or --feed, or --all"),
        (["accept", "0123456789"], "", "No file has the id"),
        (["contract", "show", "no.such"], "", "There is no feed no.such"),
        (["files"], "[limits]\ncolumns = 0", "limits.columns"),
        (["files"], "stroe = 'x'", "stroe"),
        (["files"], "[airflow]\npassword = 'x'", "Set FEEDGATE_AIRFLOW__PASSWORD instead"),
    ],
)
def test_what_cannot_run_exits_2_with_one_line(run, arguments, settings, words):
    Path("feedgate.toml").write_text(settings)
    status, out, said = run(*arguments)
    assert (status, out, said.count("\n"), words in said) == (2, "", 1, True)


def test_the_files_of_one_feed_are_its_share_of_all_files(desk, run):
    desk.daily(1, GOOD)
    moved, half_moved = desk.daily(2, GOOD + "K2"), desk.daily(3, GOOD + "K3")
    desk.deliver("erp_stock_20260101.csv", GOOD)
    desk.reprocess(decisions.reassign(desk.workspace, STEWARD, FEED, [moved.id], "erp.stock"))
    decisions.reassign(desk.workspace, STEWARD, FEED, [half_moved.id], "erp.stock")
    old = desk.bytes_at(layout.HEADS + "erp.stock")
    desk.store.delete(desk.daily(4, GOOD + "K4,1\n").key)
    for key in ("processed/crm_orders_2025.csv", "failed/erp_stock_2025.csv", "incoming/crm_orders_9.csv"):
        desk.put(key, GOOD)
    for checkpoint in (old, b""):
        desk.put(layout.HEADS + "erp.stock", checkpoint)
        every = run("files", "--json")[1]
        for feed, count in ((FEED, 5), ("erp.stock", 3)):
            share = run("files", "--feed", feed, "--json")[1]
            assert (share, len(share)) == ([file for file in every if file["feed"] == feed], count)
