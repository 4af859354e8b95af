import pyarrow as pa

from feedgate.core.load_settings import TargetSettings
from feedgate.loading.records import Column
from feedgate.loading.targets import open_target


def test_duckdb_lets_go_of_each_batch_before_the_commit(duck_target):
    def batches():
        return (pa.table({"n": pa.repeat(number, 100_000)}) for number in range(10))

    with open_target("dw", TargetSettings(url=duck_target.url)) as target, target.transaction("test"):
        target.run("CREATE TABLE numbers (n BIGINT)")
        before = pa.total_allocated_bytes()
        target.write("numbers", [Column(name="n", kind="integer")], batches())
        assert pa.total_allocated_bytes() - before < 3 * next(batches()).nbytes
    assert duck_target.run("SELECT count(*), count(DISTINCT n) FROM numbers") == [(1_000_000, 10)]
