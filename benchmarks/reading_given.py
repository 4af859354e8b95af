"""Times `feedgate inspect` against pandas on your own comma-separated UTF-8 files, each repeated to 150 MB.

Run: python -m benchmarks.reading_given FILE...
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.reading import Bench, described, typical

BYTES = 150_000_000
REPEATS = 3


def repeat(source: Path, destination: Path) -> None:
    header, _, rows = source.read_bytes().partition(b"\n")
    rows = rows.rstrip(b"\r\n") + b"\n"
    with destination.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(max(1, BYTES // len(rows))):
            file.write(rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        bench, path = Bench(Path(folder), REPEATS), Path(folder, "repeated.csv")
        for source in parser.parse_args().files:
            repeat(source, path)
            runs = [[bench.run(tool, path, "") for tool in ("feedgate", "pandas")] for _ in range(REPEATS)]
            ours, theirs = map(typical, zip(*runs, strict=True))
            if not (ours.answer and theirs.answer and ours.answer["row_count"] == theirs.answer["row_count"]):
                print(f"{source.name}: the two find different rows", file=sys.stderr)
                return 1
            ratios.append(theirs.seconds / ours.seconds)
            print(
                f"{source.name}: {described(ours)}; pandas {described(theirs)}; {ratios[-1]:.1f}x", flush=True
            )
    print(
        f"Against pandas: median {statistics.median(ratios):.1f}x, from {min(ratios):.1f} to {max(ratios):.1f}x"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
