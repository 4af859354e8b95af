import re
from pathlib import Path

from feedgate import reading
from feedgate.reading.codes import CODES, TITLES

ROOT = Path(__file__).parents[2]


def test_the_manual_lists_every_code_with_its_severity_and_title():
    manual = (ROOT / "docs" / "reading.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `(\w+)` \| (error|warning|notice) \| (.+?) \|", manual, re.M)
    assert listed == [(name, code.severity, TITLES[name]) for name, code in CODES.items()]


def test_every_code_is_raised_somewhere():
    folder = Path(reading.__file__).parent
    files = [
        *(path for path in folder.glob("*.py") if path.name != "codes.py"),
        folder.parent / "cli" / "inspect.py",
    ]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    assert [name for name in CODES if f'"{name}"' not in source] == []
