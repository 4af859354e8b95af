"""Times deliveries from landing in `incoming/` to lying in `processed/`, on SeaweedFS through local Airflow.

Run: python -m benchmarks.latency [--deliveries N] [--rows N]
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from tests.support.environment import make_environment_safe
from tests.support.product import running_product
from tests.support.programs import MissingProgramError
from tests.support.servers import new_bucket, s3_client, seaweedfs_server
from tests.support.waiting import wait_for

TARGET_SECONDS = 3.0


def orders(day: date, rows: int, chance: random.Random) -> bytes:
    lines = (
        f"{day:%Y%m%d}{row:06},{day},customer{chance.randrange(5000)}@example.invalid,"
        f"{chance.choice(('new', 'paid', 'sent'))},{chance.randrange(1, 9)},{chance.uniform(1, 900):.2f}\n"
        for row in range(rows)
    )
    return ("order_id,ordered_on,email,status,quantity,amount\n" + "".join(lines)).encode()


def time_delivery(endpoint: str, bucket: str, name: str, data: bytes) -> float:
    client = s3_client(endpoint)

    def is_in(place: str) -> bool:
        return "Contents" in client.list_objects_v2(Bucket=bucket, Prefix=f"{place}/{name}")

    client.put_object(Bucket=bucket, Key=f"incoming/{name}", Body=data)
    landed = time.perf_counter()
    wait_for(lambda: is_in("processed") and not is_in("incoming"), f"{name} to be moved", interval=0.05)
    return time.perf_counter() - landed


def measure(deliveries: int, rows: int) -> list[float]:
    chance, seconds = random.Random(1), []
    with seaweedfs_server() as endpoint, tempfile.TemporaryDirectory() as folder:
        bucket = new_bucket(endpoint)
        with running_product(Path(folder), f"s3://{bucket}", endpoint=endpoint):
            for number in range(deliveries):
                # An uneven pause, so that landings do not fall in step with the watcher's looks.
                time.sleep(chance.uniform(1, 3))
                day = date(2026, 1, 1) + timedelta(days=number)
                seconds.append(
                    time_delivery(endpoint, bucket, f"shop_orders_{day}.csv", orders(day, rows, chance))
                )
                print(f"delivery {number + 1:>2}: {seconds[-1]:.2f} s", flush=True)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--deliveries", type=int, default=21)
    parser.add_argument("--rows", type=int, default=1000)
    options = parser.parse_args()
    make_environment_safe()
    try:
        seconds = measure(options.deliveries, options.rows)
    except MissingProgramError as error:
        print(error, file=sys.stderr)
        return 2
    median = statistics.median(seconds)
    print(
        f"Landing to processed/, {len(seconds)} deliveries of {options.rows:,} rows: median {median:.2f} s, "
        f"fastest {min(seconds):.2f} s, slowest {max(seconds):.2f} s. "
        f"The target of {TARGET_SECONDS:.0f} s is {'met' if median < TARGET_SECONDS else 'MISSED'}."
    )
    return 0 if median < TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
