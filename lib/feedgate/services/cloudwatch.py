"""One CloudWatch namespace: putting figures in, and reading series out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, NoCredentialsError, NoRegionError
from botocore.exceptions import ConnectionError as NoConnectionError

from feedgate.core.errors import ServiceError, ServiceUnavailableError
from feedgate.settings import CloudWatchSettings

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch import CloudWatchClient

OLDEST_PUT = timedelta(days=14) - timedelta(hours=1)
# Counted in values, of which each takes under 1 kB even alone, so a call is within 1,000 metrics and 1 MB.
VALUES_A_CALL = 1000
_VALUES_A_METRIC = 150
_QUERIES_A_CALL = 500
_TIERS = ((timedelta(days=63), 3600), (timedelta(days=15), 300), (timedelta(0), 60))


class Series(NamedTuple):
    name: str
    dimensions: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return ", ".join((self.name, *(f"{name}={value}" for name, value in self.dimensions)))


class Datum(NamedTuple):
    series: Series
    unit: str
    at: float
    value: float


def usable_period(seconds: int, start: datetime, now: datetime) -> int:
    """Older points are kept in coarser steps, and any other period finds nothing."""
    step = next((step for age, step in _TIERS if now - start > age), 60)
    return -(-seconds // step) * step


class CloudWatch:
    def __init__(self, settings: CloudWatchSettings, session: boto3.Session | None = None) -> None:
        self._namespace = settings.namespace
        config = Config(
            connect_timeout=5, read_timeout=15, retries={"mode": "standard", "total_max_attempts": 2}
        )
        with _explained():
            self._client: CloudWatchClient = (session or boto3.Session()).client(
                "cloudwatch", endpoint_url=settings.endpoint_url, region_name=settings.region, config=config
            )

    def put(self, data: Sequence[Datum]) -> None:
        for start in range(0, len(data), VALUES_A_CALL):
            with _explained():
                self._client.put_metric_data(
                    Namespace=self._namespace, MetricData=[*_by_minute(data[start : start + VALUES_A_CALL])]
                )

    def series(self, most: int = 2000) -> list[Series]:
        """CloudWatch lists only those with a point in the last two weeks."""
        with _explained():
            pages = self._client.get_paginator("list_metrics").paginate(Namespace=self._namespace)
            metrics = islice((metric for page in pages for metric in page["Metrics"]), most)
            return sorted(
                {
                    Series(m["MetricName"], tuple((d["Name"], d["Value"]) for d in m.get("Dimensions", ())))
                    for m in metrics
                }
            )

    def read(
        self, wanted: Sequence[tuple[Series, str]], start: datetime, end: datetime, period: int
    ) -> list[dict[datetime, float]]:
        """For each series and statistic, its points by the start of their period, oldest first."""
        found: list[dict[datetime, float]] = [{} for _ in wanted]
        queries: list[Any] = [
            {
                "Id": f"q{n}",
                "MetricStat": {"Metric": self._named(series), "Period": period, "Stat": statistic},
            }
            for n, (series, statistic) in enumerate(wanted)
        ]
        with _explained():
            for first in range(0, len(queries), _QUERIES_A_CALL):
                pages = self._client.get_paginator("get_metric_data").paginate(
                    MetricDataQueries=queries[first : first + _QUERIES_A_CALL], StartTime=start, EndTime=end
                )
                for result in (result for page in pages for result in page["MetricDataResults"]):
                    if (status := result.get("StatusCode")) in ("InternalError", "Forbidden"):
                        raise ServiceError(f"CloudWatch could not give a series ({status}).")
                    times = (at.astimezone(UTC) for at in result["Timestamps"])
                    found[int(result["Id"][1:])].update(zip(times, result["Values"], strict=True))
        return [dict(sorted(points.items())) for points in found]

    def _named(self, series: Series) -> dict[str, object]:
        return {"Namespace": self._namespace, **_name_of(series)}


def _name_of(series: Series) -> dict[str, object]:
    return {"MetricName": series.name, "Dimensions": [{"Name": n, "Value": v} for n, v in series.dimensions]}


def _by_minute(data: Iterable[Datum]) -> Iterator[Any]:
    """Values with counts, and not sums, so that CloudWatch can give percentiles."""
    grouped: dict[tuple[Series, str, float], Counter[float]] = {}
    for datum in data:
        grouped.setdefault((datum.series, datum.unit, datum.at // 60 * 60), Counter())[datum.value] += 1
    for (series, unit, at), counter in grouped.items():
        pairs = iter(counter.items())
        while some := dict(islice(pairs, _VALUES_A_METRIC)):
            when = datetime.fromtimestamp(at, UTC)
            yield _name_of(series) | {
                "Unit": unit,
                "Timestamp": when,
                "Values": [*some],
                "Counts": [*some.values()],
            }


_CAUSES = {
    NoCredentialsError: "no credentials were found",
    NoRegionError: "no region is set",
    NoConnectionError: "it does not answer",
    HTTPClientError: "it does not answer",
}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        raise ServiceError(
            f"CloudWatch refused {error.operation_name} ({error.response['Error'].get('Code')}). "
            f"Check that the AWS credentials allow cloudwatch:{error.operation_name}."
        ) from None
    except (BotoCoreError, ValueError) as error:
        cause = next(
            (words for kind, words in _CAUSES.items() if isinstance(error, kind)), type(error).__name__
        )
        raise ServiceUnavailableError(
            f"CloudWatch could not be reached: {cause}. Check the network, the AWS credentials and cloudwatch.region."
        ) from None
