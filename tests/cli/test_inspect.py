import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from feedgate.cli.main import app

COMMAND = [sys.executable, "-m", "feedgate", "inspect"]


def inspect(*arguments, **files):
    for name, content in files.items():
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return CliRunner().invoke(app, ["inspect", *files, *arguments], catch_exceptions=False)


def test_json_has_the_dialect_columns_problems_and_rows():
    result = inspect("--json", "--rows", "1", a="Report\n\nOrder Date;Sum\n15.01.2026;1,50\n03.02.2026;2\n")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["file"], answer["row_count"], answer["rows"]) == (
        0,
        "a",
        2,
        [["2026-01-15", "1.5"]],
    )
    assert answer["dialect"] == {
        "encoding": "utf-8",
        "delimiter": ";",
        "quote": '"',
        "header_line": 3,
        "compression": None,
    }
    day = {
        "name": "Order Date",
        "key": "order_date",
        "type": "date",
        "semantic_type": "temporal",
        "null_count": 0,
    }
    day |= {"unique_count": 2, "unique_exact": True, "min": "2026-01-15", "max": "2026-02-03"}
    assert answer["columns"][0].items() >= day.items()
    assert (
        answer["problems"][0].items()
        >= {"code": "title_rows", "severity": "notice", "line": 1, "column": None}.items()
    )


def test_each_file_gets_a_line_and_the_worst_sets_the_status():
    assert inspect(good="a\n1\n", bad="").exit_code == 1
    result = inspect("--json", "missing", ".", "good", "bad")
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    codes = [[problem["code"] for problem in answer["problems"]] for answer in answers]
    assert (result.exit_code, codes) == (2, [["unreadable_file"], ["unreadable_file"], [], ["empty_file"]])
    assert "rows" not in answers[2]


@pytest.mark.parametrize(
    ("content", "flags", "row"),
    [
        ("a\nИван\n".encode("cp1251"), ["--encoding", "cp1251"], ["Иван"]),
        ("a,b\tc\n1,x\t2\n", ["--delimiter", "comma"], ["1", "x\t2"]),
        ('a,b\n"x,1\n', ["--quote", ""], ['"x', "1"]),
        ("K1,4\n", ["--no-header"], ["K1", "4"]),
        ("a,b\nc,d\n1,2\n", ["--header-line", "2"], ["1", "2"]),
        ("a,b,c\nNA,-,1\n", ["--null", "NA", "--null", "-"], [None, None, "1"]),
        ("a\n3/4/2026\n", ["--date-order", "mdy"], ["2026-03-04"]),
        ('a\n"1,234"\n', ["--decimal-mark", ","], ["1.234"]),
    ],
)
def test_flags_set_the_read_options(content, flags, row):
    result = inspect("--json", "--rows", "5", *flags, a=content)
    assert (result.exit_code, json.loads(result.stdout)["rows"]) == (0, [row])


def test_people_get_a_table_and_the_flag_that_settles_a_problem():
    text = inspect("--rows", "2", a="day,[bold]note\n3/4/2026,\x1b[31mred\n").stdout
    assert "1 row, 2 columns, comma-separated, utf-8, header on line 1" in text
    assert "Error: Day or month first?" in text
    assert "Use --date-order 'dmy' or 'mdy'" in text
    assert "[bold]note" in text
    assert "\x1b" not in text


def test_a_pipe_is_read_without_loading_the_heavy_libraries():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--json", "--rows", "2", "/dev/stdin"]
    text = 'a,b,c,d\n1.5,31/01/2026 08:00,yes,"x"\n,,no,é\n'
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True)
    assert json.loads(done.stdout)["row_count"] == 2
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pyarrow" in loaded
    assert not loaded & {"pandas", "boto3", "duckdb", "pydantic", "feedgate.settings"}


def test_progress_goes_to_the_terminal_and_not_into_the_json():
    Path("large.csv").write_text("n,text\n" + f"1,{'x' * 1000}\n" * 22_000)
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(
        [*COMMAND, "--json", "large.csv"], stdout=subprocess.PIPE, stderr=terminal, env=environment
    )
    shown = os.read(screen, 65_536)
    os.close(terminal)
    os.close(screen)
    assert json.loads(done.stdout)["row_count"] == 22_000
    assert b"large.csv" in shown
