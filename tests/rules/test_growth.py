"""The short cuts for large files, long histories and many files give the same results as the plain way."""

import random

import pyarrow as pa
import pytest
from pyarrow import parquet

from feedgate.actions import accepting, decisions, effects, rule_preview
from feedgate.contracts.rules import conditions, queries
from feedgate.contracts.rules.engine import run_rules
from feedgate.contracts.rules.model import Rule
from feedgate.contracts.rules.positions import unpack
from feedgate.intake import key_files
from feedgate.intake.examining import Examiner
from feedgate.store import layout
from feedgate.store.folder import FolderStore
from tests.rules.support import NEW_IDS, POSITIVE, aside, orders, ruled
from tests.support.desk import FEED, STEWARD


def rule(kind, *columns, **fields):
    return Rule(name=f"{kind} {columns} {fields}", kind=kind, columns=columns, **fields)


def test_a_large_file_gets_the_results_that_a_small_one_would(tmp_path, monkeypatch):
    chance = random.Random(0)
    codes = ["K-12", "K-1", "K-123", "k-12", "K-1é", "K-١٢", "K-12\n", "K.12", "É-12", "", None]
    columns = {
        "code": chance.choices(codes, k=500),
        "number": chance.choices([*range(400), None], k=500),
        "float": chance.choices([0.0, -0.0, float("nan"), 1.5, None], k=500),
        "once": range(500),
    }
    parquet.write_table(pa.table(columns), path := tmp_path / "rows.parquet", row_group_size=64)
    patterns = ("K-[0-9]{2}", r"[A-Z]-\d\d", r"[A-Za-z]\.[0-9]{2}", "K-1[0-9a-z]")
    assert all(map(conditions._as_glob, patterns))
    rules = [
        *(rule("pattern", "code", pattern=pattern) for pattern in patterns),
        *(rule("unique", *keys) for keys in (["number"], ["float"], ["once"], ["code", "number"])),
        rule("not_null", "code", "number"),
        rule("range", "number", minimum="9"),
        rule("range", "code", minimum="9"),
        rule("comparison", "number", "once", operator="<"),
    ]
    with monkeypatch.context() as patch:
        patch.setattr(queries, "_LARGE", 1)
        quick = run_rules(rules, path)
    monkeypatch.setattr(conditions, "_as_glob", lambda _: "")
    assert quick == run_rules(rules, path)
    numbers = columns["number"]
    repeats = [n for n, value in enumerate(numbers) if value is not None and value in numbers[:n]]
    assert unpack(quick[4].rows).tolist() == repeats


def test_a_long_history_is_read_from_a_few_key_files_that_follow_withdrawals(desk, monkeypatch):
    monkeypatch.setattr(key_files, "_FAN", 4)
    ruled(desk, NEW_IDS.but(action="set_aside"))
    history = [desk.daily(day, orders((10 * day, 1), (10 * day + 1, 1))) for day in range(2, 10)]
    fetched, fetch = [], FolderStore.fetch
    monkeypatch.setattr(FolderStore, "fetch", lambda store, key: fetched.append(key) or fetch(store, key))
    assert [row[2] for row in aside(desk, desk.daily(10, orders((1, 1), (31, 1), (90, 1), (7, 1))))] == [
        1,
        31,
        90,
    ]
    assert len([key for key in fetched if key.startswith(("clean/", layout.KEY_FILES))]) <= 3
    decisions.withdraw(desk.workspace, STEWARD, FEED, history[2].id, "Wrong")
    assert [row[2] for row in aside(desk, desk.daily(11, orders((40, 1), (50, 1))))] == [50]
    spans = [key.rpartition("/")[2].partition(".")[0] for key in desk.keys(layout.KEY_FILES)]
    assert len(set(spans)) == len(spans) > 0


@pytest.mark.parametrize("across", [False, True])
def test_a_preview_reads_small_files_as_one_and_agrees_with_what_then_happens(desk, monkeypatch, across):
    header = "id,note,amount,day\n"
    desk.daily(1, header + "1,a,5,2026-01-01\n")
    desk.edit(
        rules=(
            POSITIVE.but(action="set_aside"),
            NEW_IDS.but(across_deliveries=across),
            rule("row_count", maximum="2", action="warn"),
            rule("freshness", "day", hours=48),
        )
    )
    bodies = [
        '2,"two\nlines",5,2026-01-02\n3,b,-5,2026-01-02',
        "4,a,5,2026-01-03\n5,b,5,2026-01-03\n4,c,5,2026-01-03\n",
        "6,a,5,2026-01-01\n",
        "7,a,5,2026-01-05\r\n8,b,-1,2026-01-05\r\n",
        "3,a,5,2026-01-06\n",
        "7,a,5,2026-01-07\n",
    ]
    for day, body in enumerate(bodies, 2):
        desk.land(f"crm_orders_2026010{day}.csv", header.replace("amount", "total") + body)
    desk.ingest()
    proposal = accepting.propose(
        desk.workspace, STEWARD, FEED, desk.state().held()[0].id, {"amount": "total"}
    )
    alone, examine = [], Examiner.examine
    with monkeypatch.context() as patch:
        patch.setattr(Examiner, "examine", lambda *given: alone.append(given[3]) or examine(*given))
        patch.setattr(effects, "_SECONDS_FOR_RULES", 600)
        effect = effects.effect_of_contract(desk.workspace, STEWARD, proposal.contract)
    assert [arrival.data_date.day for arrival in alone] == [6, 7] * across
    rule_preview._known.clear()
    desk.reprocess(accepting.accept(desk.workspace, STEWARD, proposal).to_reprocess)
    happened = [desk.workspace.ledger.verdict(FEED, desk.now(file.delivery)) for file in effect.files]
    assert [(f.verdict.outcome, f.verdict.rules) for f in effect.files] == [
        (v.outcome, v.rules) for v in happened
    ]
    assert [verdict.outcome == "passed" for verdict in happened] == [
        True,
        False,
        False,
        True,
        True,
        not across,
    ]
