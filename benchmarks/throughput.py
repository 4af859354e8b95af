"""Times bursts of small files through the local Airflow, against the one-file DAG on the same Airflow and store.

Run: python -m benchmarks.throughput [--only PART...] [--files N] [--huge-gb 5]
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from string import ascii_lowercase

from benchmarks.burst import check_all_passed, land, looking_for, small_files, time_burst, wait_until_gone
from benchmarks.idle import report_idle
from benchmarks.s3_meter import DELAY_SECONDS, Meter, in_words, metered
from feedgate.airflow_settings import DagSettings
from feedgate.core.errors import FeedgateError
from feedgate.services.airflow import connect
from feedgate.settings import Settings
from tests.support.desk import Desk, s3_settings
from tests.support.environment import make_environment_safe
from tests.support.product import Product, running_product
from tests.support.programs import MissingProgramError
from tests.support.servers import seaweedfs_server
from tests.support.waiting import wait_for

PARTS = ("folder", "s3", "idle")
FEEDS = 20
TARGET = 40
SAMPLES = {"baseline": 4, "baseline_overlapped": 8}  # Files. A thousand would take it most of an hour.


class Trial:
    """One Airflow and one store. The partner, and the checks, reach the store past the meter."""

    def __init__(self, product: Product, desk: Desk, meter: Meter | None) -> None:
        self.desk, self.meter, self.sent = desk, meter, dict[str, bytes]()
        self._airflow = connect(product.airflow.but(dags={dag: DagSettings(dag_id=dag) for dag in SAMPLES}))
        self._rounds = iter(ascii_lowercase)

    def files(self, count: int, feeds: int) -> dict[str, bytes]:
        """Of feeds that the store has not seen."""
        return small_files(f"shop{next(self._rounds)}", count, feeds)

    def warm_up(self) -> None:
        """Also keeps out of every timing the 15 seconds for which a new SeaweedFS stalls its second write."""
        self.burst(1, 1)
        self.baseline("baseline", 1)

    def baseline(self, dag: str, count: int) -> float:
        """Files a minute. Every run is queued beforehand, so none waits for a schedule."""
        files = self.files(count, 1)
        land(self.desk, files, "baseline/incoming/")
        started = time.perf_counter()
        for name in files:
            wait_for(lambda name=name: self._trigger(dag, name), f"Airflow to load {dag}", interval=1)
        wait_until_gone(self.desk, "baseline/incoming/")
        seconds = time.perf_counter() - started
        assert all(self.desk.bytes_at(f"baseline/processed/{name}") == data for name, data in files.items())
        return 60 * count / seconds

    def burst(self, count: int, feeds: int) -> tuple[float, str]:
        """Files a minute, and the same in words."""
        self.sent |= (files := self.files(count, feeds))
        if self.meter:
            self.meter.take()
        seconds = time_burst(self.desk, files)
        wait_until_gone(self.desk, "_feedgate/work/")
        words = f"{seconds:.1f} s, {60 * count / seconds:,.0f} files a minute"
        if self.meter:
            words += f"; requests a file: {in_words(self.meter.take(), count)}"
        return 60 * count / seconds, words

    def compare(self, title: str, count: int) -> bool:
        print(title, flush=True)
        baseline, ceiling = (self.baseline(dag, sample) for dag, sample in SAMPLES.items())
        print(
            f"  The one-file DAG, over a sample of {SAMPLES['baseline']} files: {baseline:.0f} files a minute"
        )
        print(
            f"  Told its files, runs overlapping, over {SAMPLES['baseline_overlapped']}: {ceiling:.0f} a minute"
        )
        rate, words = self.burst(count, FEEDS)
        print(f"  {count:,} files in {FEEDS} feeds: {words}")
        verdict = "met" if rate >= TARGET * baseline else "MISSED"
        print(
            f"  {rate / baseline:.0f}x the DAG ({TARGET}x is {verdict}), {rate / ceiling:.0f}x its overlapping runs"
        )
        return verdict == "met"

    def one_feed(self, count: int) -> None:
        print(f"  {count:,} files in one feed: {self.burst(count, 1)[1]}", flush=True)

    def _trigger(self, dag: str, name: str) -> bool:
        try:
            self._airflow.trigger(dag, name, {} if dag == "baseline" else {"file": name})
        except FeedgateError:
            return False
        return True


@contextmanager
def trial_on(settings: Settings | None, meter: Meter | None = None) -> Iterator[Trial]:
    """Without settings, on a new folder store."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name, ".feedgate")
        desk = Desk(settings or Settings(store=f"{name}/store"))
        for folder in ("dags", "airflow/config"):
            (home / folder).mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("baseline_dag.py"), home / "dags")
        # Tasks are forked, so the baseline's start with pandas loaded, as ours do with their libraries.
        (home / "airflow/config/airflow_local_settings.py").write_text("import pandas\n")
        store = desk.workspace.settings.store_location
        with running_product(Path(name), store, endpoint=meter and meter.endpoint) as product:
            trial = Trial(product, desk, meter)
            trial.warm_up()
            yield trial


def on_folder(count: int) -> bool:
    with trial_on(None) as trial:
        is_met = trial.compare("A folder, where a file is taken once it is two seconds old", count)
        trial.one_feed(count)
        check_all_passed(trial.desk, trial.sent)
    return is_met


def on_s3(endpoint: str, count: int) -> bool:
    with metered(endpoint) as meter, trial_on(s3_settings(endpoint), meter) as trial:
        is_met = trial.compare("SeaweedFS", count)
        meter.delay = DELAY_SECONDS
        is_met &= trial.compare(f"SeaweedFS, with {DELAY_SECONDS * 1000:.0f} ms added to each request", count)
        trial.one_feed(count)
        check_all_passed(trial.desk, trial.sent)
    return is_met


def beside_a_huge_file(gigabytes: float) -> None:
    """Small files land one after another for as long as the huge one is in hand."""
    with trial_on(None) as trial:
        desk, name = trial.desk, "bulk_orders.csv"

        names = (f"side{chr(97 + number // 26)}{chr(97 + number % 26)}" for number in range(26 * 26))
        is_in_hand = looking_for(desk, f"incoming/{name}")
        alone = [time_burst(desk, small_files(next(names), 1, 1)) for _ in range(3)]
        header, _, rows = b"".join(small_files("bulk", 1, 1).values()).partition(b"\n")
        draft, repeats = (
            Path(desk.store.url(f"incoming/{name}.part")),
            int(gigabytes * 1e9 / len(rows) / 1000),
        )
        with draft.open("wb") as file:
            file.writelines([header + b"\n", *[rows * 1000] * repeats])
        draft.rename(draft.with_name(name))
        started, beside = time.perf_counter(), []
        while is_in_hand():
            beside.append(time_burst(desk, small_files(next(names), 1, 1)))
        seconds = time.perf_counter() - started
        [huge] = desk.state("bulk.orders").live()
        assert huge.row_count == rows.count(b"\n") * 1000 * repeats
        assert len(desk.keys("processed/")) == len(trial.sent) + len(alone) + len(beside) + 1
        print(f"A file of {huge.size / 1e9:.1f} GB and {huge.row_count:,} rows, in a folder: {seconds:.0f} s")
        for title, waits in (("before it", alone), ("beside it", beside)):
            print(
                f"  {len(waits)} files of other feeds {title}: median {median(waits):.1f} s, slowest {max(waits):.1f} s"
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--idle-minutes", type=int, default=1)
    parser.add_argument(
        "--huge-gb", type=float, help="also time a file this large; it needs thrice that on disk"
    )
    options, are_met = parser.parse_args(), []
    make_environment_safe()
    try:
        if "folder" in options.only:
            are_met.append(on_folder(options.files))
        if "s3" in options.only:
            with seaweedfs_server() as endpoint:
                are_met.append(on_s3(endpoint, options.files))
        if "idle" in options.only:
            print("Requests a minute while idle", flush=True)
            with seaweedfs_server() as endpoint:
                report_idle(endpoint, options.idle_minutes)
    except MissingProgramError as error:
        print(error, file=sys.stderr)
        return 2
    if options.huge_gb:
        beside_a_huge_file(options.huge_gb)
    return 0 if all(are_met) else 1


if __name__ == "__main__":
    sys.exit(main())
