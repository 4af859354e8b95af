"""Scores rename suggestions, and times them on wide tables.

    python benchmarks/renames.py [DRIFT_FOLDER] [--tables FOLDER] [--verbose]

DRIFT_FOLDER has real files and their `changes.json`. The made-up feeds below are model-labelled.
Weights may be set by those in DEVELOPMENT, never by those in HELD_OUT. `--tables` takes any CSV files,
and needs no labels.
"""

import argparse
import csv
import json
import random
import string
import tempfile
import time
from collections import Counter
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from feedgate.contracts.matching import suggest_renames
from feedgate.core.column_names import column_key, match_names
from feedgate.reading.profile import ColumnProfile
from feedgate.reading.reader import profile_file

# `name: values` stays, `old > new: values` is a rename, `-name` goes and `+name` comes. A column that goes and
# the next that comes stand at the same position. Values are named as in `cell`.
DEVELOPMENT = [
    "Employee ID > emp_no: serial 1000; First Name > fname: first; Last Name > lname: last; "
    "Date of Birth > DOB: day 15000; Department > dept: pick HR Sales IT Legal; -Fax: code 999-9999; "
    "+Badge: code AA999; Annual Salary > base_pay: money 50000; Hired: day 3000",
    "Kundennummer > Kd-Nr.: code K99999; Straße > Anschrift: street; PLZ > Postleitzahl: code 09999; "
    "Ort: city; -Rabatt: int 0 30; +Umsatz: money 4000; Bestelldatum > Datum der Bestellung: day 30",
    "order_id > numéro de commande: serial 50000; customer > client: last; city > ville: city; "
    "amount > montant: money 80; paid > payé: pick true false; shipped > expédié le: day 30; "
    "status > état: pick NEW PAID SENT; email > courriel: email",
    "顧客番号 > 顧客ID: code C9999; 氏名 > 顧客名: pick 佐藤 鈴木 高橋 田中 伊藤 渡辺; 金額 > 税込金額: int 100 9000; "
    "-性別: pick 男 女; +地域: pick 東京 大阪 福岡; 注文日: day 30",
    "sku: code AA-9999; -billing_city: city; +shipping_method: pick air sea road; price: money 20; "
    "-is_gift: pick true false; +newsletter: pick true false; qty > quantity: int 1 9; -created_at: day 900; "
    "+delivery_due: day 10; note: words",
    "station: code AAA; temp_c > temperature: normal 12 5; hum > relative humidity: int 30 100; "
    "-wind_speed: normal 5 2; +pressure: normal 1010 8; ts > observed_at: moment; -q1_rain: money 30; "
    "+q2_rain: money 30",
    "id: serial 1; -first_name: first; +company: last; country: pick DE FR ES; -children: int 0 4; "
    "+rating: int 1 5; total: money 90; -comment: words; +referrer: email",
    "cuenta > IBAN: code ES9999999999; importe > monto: money 300; +comisión: money 2; "
    "fecha > fecha_operación: day 30; concepto > descripción: words; -sucursal: city; divisa: pick EUR USD",
]
HELD_OUT = [
    "Patient Number > MRN: code 9999-999; Admission Date > adm_dt: day 60; Discharge Date > dschg_dt: day 60; "
    "Diagnosis > icd10: code A99.9; -Ward: pick North South East; +Insurer: pick AOK TK DAK; "
    "Length of Stay > LOS: int 1 20; Attending > physician: last; Age: int 0 95",
    "Artikelnummer > ArtNr: code 99.999.99; Bezeichnung > Artikelname: words; Lagerbestand > Bestand: int 0 800; "
    "Einkaufspreis > EK-Preis: money 12; Verkaufspreis > VK-Preis: money 25; -Gewicht: normal 3 1; "
    "+Mindestmenge: int 10 50; Lieferant: last",
    "Matricule: serial 300; Prénom > prenom_salarie: first; Nom > nom_famille: last; "
    "Date d'embauche > dt_emb: day 4000; -Téléphone: code 09.99.99.99.99; +Courriel: email; "
    "Salaire brut > rémunération: money 2800; Service: pick RH Ventes Achats",
    "póliza > policy_no: code P-999999; asegurado > holder: last; prima > premium: money 600; "
    "vencimiento > expires: day 365; ramo > line: pick AUTO HOGAR VIDA; siniestros > claims: int 0 3; "
    "activa > in_force: pick true false; domicilio > address: street",
    "订单编号 > 订单号: serial 880000; 收货城市 > 城市: pick 北京 上海 广州 深圳; 数量 > 件数: int 1 12; "
    "-优惠券: code AAAA99; +快递单号: code 999999999999; 支付时间 > 付款时间: moment; 单价: money 40",
    "상품코드 > item_code: code A99999; 가격 > price: int 1000 90000; 재고 > stock: int 0 300; "
    "-색상: pick 빨강 파랑 검정; +size: pick S M L; 등록일 > listed_on: day 700",
    "Номер счёта > Счёт: code 99999999; Сумма > Сумма платежа: money 5000; Дата: day 30; "
    "-Город: city; +Менеджер: last; Назначение > Комментарий: words",
    "flight: code AA999; origin > dep_airport: pick FRA CDG MAD LHR; destination > arr_airport: pick FRA CDG MAD "
    "LHR; -delay_minutes: int 0 120; +seats_sold: int 80 180; sched_dep > STD: moment; "
    "-cancelled: pick true false; +codeshare: pick true false; tail: code A-AAAA",
    "meter: code 99999999; -peak_kwh: money 9; +tariff_rate: normal 0.3 0.02; read_on: day 30; "
    "-installer: last; +town: city; volts: normal 230 2; -floor: int 0 9; +occupants: int 1 6",
    "+campaign: words; Clicks > click_count: int 0 900; Impressions > impr: int 5000 90000; "
    "Cost per Click > CPC: normal 0.8 0.2; Day: day 7; Spend > cost_eur: money 300; -Account Manager: first",
    "student: serial 7000; -home_phone: code 999-999-9999; +work_email: email; year: int 1 4; "
    "-exam_date: day 20; +birth_date: day 9000; score > mark: normal 65 12; -math_grade: int 1 6; "
    "+art_grade: int 1 6",
]
FIRST = "Anna Ben Chloé David Elif Femi Grace Hugo Ines Jonas Kofi Lena Mateo Nora Omar Priya Rosa Sven"
LAST = "Meyer Dubois García Rossi Novak Smith Okafor Tanaka Silva Larsen Kaya Nowak Horvat Murphy Petrov"
CITIES = "Berlin Lyon Sevilla Porto Gent Graz Turin Malmö Leeds Brno Cork Basel Split Tartu Bergen Lille"
WORDS = "blue steel late order large spare return small box urgent paper monthly fee kit refund set"


def cell(kind: str, chance: random.Random, row: int, month: int) -> object:
    name, *given = kind.split()
    day = date(2026, 1, 1) + timedelta(30 * month)
    pools = {"first": FIRST.split(), "last": LAST.split(), "city": CITIES.split(), "pick": given}
    marks = {"A": string.ascii_uppercase, "9": string.digits}
    if name in pools:
        return chance.choice(pools[name])
    return {
        "serial": lambda: int(given[0]) + 200 * month + row,
        "int": lambda: chance.randint(*map(int, given)),
        "money": lambda: f"{float(given[0]) * chance.lognormvariate(0, 0.5):.2f}",
        "normal": lambda: f"{chance.gauss(*map(float, given)):.2f}",
        "day": lambda: day - timedelta(chance.randrange(int(given[0]))),
        "moment": lambda: f"{day - timedelta(row % 28)} {chance.randrange(24):02}:{row % 60:02}:00",
        "code": lambda: "".join(chance.choice(marks.get(mark, mark)) for mark in given[0]),
        "email": lambda: f"{chance.choice(LAST.split()).lower()}{row}@example.com",
        "street": lambda: f"{chance.choice(LAST.split())} Road {chance.randint(1, 99)}",
        "words": lambda: " ".join(chance.sample(WORDS.split(), chance.randint(2, 4))),
    }[name]()


Table = tuple[ColumnProfile, ...]
Case = tuple[Table, Table, set[tuple[str, str]]]


def profiled(rows: list[list[object]]) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        return profile_file(path).columns


def made_up(feed: str) -> Case:
    sides: tuple[dict[str, str], dict[str, str]] = ({}, {})
    renames = set()
    for column in feed.split("; "):
        names, kind = column.split(": ")
        old, _, new = names.lstrip("+-").partition(" > ")
        if names[0] != "+":
            sides[0][old] = kind
        if names[0] != "-":
            sides[1][new or old] = kind
        if new:
            renames.add((old, new))
    chance = random.Random(feed)
    before, after = (
        profiled(
            [[*side], *([cell(kind, chance, row, month) for kind in side.values()] for row in range(size))]
        )
        for month, (side, size) in enumerate(zip(sides, (200, 130), strict=True))
    )
    return before, after, renames


def real(folder: Path) -> list[Case]:
    cases = []
    for change in json.loads((folder / "changes.json").read_text(encoding="utf-8")):
        old, new = (profile_file(folder / change[side]).columns for side in ("old_file", "new_file"))
        renames = {
            (a.strip(), b.strip()) for a, b in change["renames"].items() if not match_names([b], {a: [a]})
        }
        cases.append((old, new, renames))
    return cases


def halved(folder: Path) -> tuple[list[Case], list[Case]]:
    """Each table's first half against its second: with a column's name lost, and with its neighbour instead."""
    lost: list[Case] = []
    swapped: list[Case] = []
    for path in sorted(folder.rglob("*.csv")):
        whole = profile_file(path)
        if whole.errors or not whole.dialect or whole.dialect.header_line != 1:
            continue
        with path.open(newline="", encoding=whole.dialect.encoding, errors="replace") as file:
            if len(whole.dialect.delimiter) != 1 or whole.row_count < 40 or not 4 <= len(whole.columns) <= 40:
                continue
            head, *rows = map(list[object], csv.reader(file, delimiter=whole.dialect.delimiter))
        old, new = (profiled([head, *half]) for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]))
        for at in range(len(old) - 1 if len(old) == len(new) else 0):
            lost.append((old, (*new[:at], replace(new[at], name="ξ"), *new[at + 1 :]), {(old[at].name, "ξ")}))
            swapped.append((old[: at + 1] + old[at + 2 :], new[:at] + new[at + 1 :], set()))
    return lost, swapped


def score(title: str, cases: list[Case], verbose: bool) -> None:
    counts: Counter[str] = Counter()
    for old, new, truth in cases:
        found = {(rename.old, rename.new): rename for rename in suggest_renames(old, new)}
        counts.update(true=len(truth), found=len(truth & found.keys()), false=len(found.keys() - truth))
        for pair in sorted(truth ^ found.keys()) if verbose else ():
            print("   ", f"false: {found[pair]}" if pair in found else f"missed: {pair}")
    print(
        f"{title}: {counts['found']} of {counts['true']} found, {counts['false']} false, in {len(cases)} pairs"
    )


def without_statistics(cases: list[Case]) -> list[Case]:
    return [
        (tuple(ColumnProfile(c.name, c.key, c.type) for c in old), new, truth) for old, new, truth in cases
    ]


def time_wide(width: int) -> None:
    chance = random.Random(width)
    kinds = [column.split(": ")[1] for feed in DEVELOPMENT for column in feed.split("; ")]
    words = column_key(f"{WORDS} {CITIES} {LAST}").split("_")
    names = list(dict.fromkeys("_".join(chance.sample(words, 3)) for _ in range(2 * width)))[:width]
    short = [f"{'_'.join(word[:4] for word in name.split('_'))}_{at}" for at, name in enumerate(names)]
    old, new, truth = made_up(
        "; ".join(
            f"{name} > {other}: {chance.choice(kinds)}" for name, other in zip(names, short, strict=True)
        )
    )
    for title, columns in (("in order", new), ("shuffled", tuple(chance.sample(new, width)))):
        start = time.perf_counter()
        found = {(rename.old, rename.new) for rename in suggest_renames(old, columns)}
        seconds = time.perf_counter() - start
        print(
            f"{width} renamed, {title}: {seconds:.2f} s, {len(found & truth)} found, {len(found - truth)} false"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("drift", nargs="?", type=Path)
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--verbose", action="store_true", help="List each mistake.")
    arguments = parser.parse_args()
    sets = {"Real feeds": real(arguments.drift)} if arguments.drift else {}
    sets |= {"Development": [*map(made_up, DEVELOPMENT)], "Held out": [*map(made_up, HELD_OUT)]}
    for title, cases in sets.items():
        score(title, cases, arguments.verbose)
        score(f"{title}, old side without statistics", without_statistics(cases), arguments.verbose)
    if arguments.tables:
        lost, swapped = halved(arguments.tables)
        score("Tables, one name lost", lost, arguments.verbose)
        score("Tables, a column replaced by its neighbour", swapped, arguments.verbose)
    time_wide(500)


if __name__ == "__main__":
    main()
