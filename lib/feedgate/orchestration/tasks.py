"""What each task does. XCom and logs get counts, keys and feed names, and never a cell."""

import functools
import logging
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from airflow.sdk import Context, get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout

from feedgate.actions.delivery_report import write_delivery_report
from feedgate.actions.failures import record_run_failure
from feedgate.actions.ingest import ingest, survey
from feedgate.actions.report import Report
from feedgate.actions.reprocess_runs import run_request
from feedgate.actions.runs.control import trigger
from feedgate.actions.tick import tick
from feedgate.actions.workspace import Workspace
from feedgate.core.actor import SYSTEM
from feedgate.core.errors import FeedgateError
from feedgate.intake.faults import describe
from feedgate.intake.worker import Result
from feedgate.orchestration.backlog import group_feeds
from feedgate.orchestration.feed_assets import announce_feeds
from feedgate.orchestration.workspace import airflow_workspace
from feedgate.services.airflow.allow_list import COUNTS_KEY

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

logger = logging.getLogger(__name__)


class TaskFaultError(FeedgateError):
    """A fault that Airflow should try again."""


def fails_plainly(work: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Airflow logs an exception with all its causes, and a library's message can quote a cell."""

    @functools.wraps(work)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        try:
            return work(*args, **kwargs)
        except Exception as error:
            is_lasting = isinstance(error, FeedgateError) and not error.retryable
            plain = (AirflowFailException if is_lasting else TaskFaultError)(describe(error))
        raise plain  # Outside the handler, so that it carries no cause.

    return guarded


@fails_plainly
def judge_or_split() -> list[list[str]]:
    """Judges a small backlog and returns nothing, or returns a large one as groups of feeds."""
    workspace = airflow_workspace()
    if _is_retry():  # The survey leaves out files in back-off, and those are what a retry is for.
        _judge(workspace, None)
        return []
    groups = group_feeds(survey(workspace, SYSTEM))
    if len(groups) > 1:
        return groups
    _judge(workspace, groups[0] if groups else [])
    return []


@fails_plainly
def judge_group(feeds: list[str]) -> None:
    _judge(airflow_workspace(), feeds)


@fails_plainly
def reprocess() -> None:
    run = get_current_context()["dag_run"]
    workspace = airflow_workspace()
    _conclude(workspace, run_request(workspace, SYSTEM, run.conf or {}, run.run_id))


@fails_plainly
def run_tick() -> None:
    tick(airflow_workspace(), SYSTEM)


@fails_plainly
def write_report() -> str:
    context = get_current_context()
    feeds, days, only_failed = (context["params"][name] for name in ("feeds", "days", "only_failed"))
    return write_delivery_report(airflow_workspace(), SYSTEM, feeds, days, only_failed, context["run_id"])


@fails_plainly
def start_dag(name: str, conf: Mapping[str, Any], key: str) -> str:
    return trigger(airflow_workspace(), SYSTEM, name, conf, key=key).run.run_id


def record_failure(context: Context) -> None:
    """The failure handler: puts the cause where Overview finds it."""
    task, error = context["ti"], context.get("exception")
    if isinstance(error, TaskFaultError | AirflowFailException | AirflowSensorTimeout):
        message = str(error)
    elif isinstance(error, Exception):  # From code that is not ours, such as a sensor's callable.
        message = f"The task {task.task_id} raised {type(error).__name__}. Open the run to see its log."
    else:
        message = "The task was stopped from outside, or its worker died. Check the workers' memory and disk."
    try:
        record_run_failure(
            airflow_workspace(),
            SYSTEM,
            task.dag_id,
            task.run_id,
            task.task_id,
            message,
            is_timeout=isinstance(error, AirflowSensorTimeout),
        )
    except Exception as second:  # The store itself may be what failed.
        logger.error("The failure could not be recorded in the store. %s", describe(second))


def _is_retry() -> bool:
    return get_current_context()["ti"].try_number > 1


def _judge(workspace: Workspace, feeds: list[str] | None) -> None:
    run = get_current_context()["run_id"]
    _conclude(
        workspace, ingest(workspace, SYSTEM, feeds=feeds, run=run, on_result=_log, retry_faults=_is_retry())
    )


def _log(result: Result) -> None:
    logger.info("%s: %r", result.outcome, result.key or result.feed)


def _conclude(workspace: Workspace, report: Report) -> None:
    """Bad data is a result, and leaves the run green."""
    get_current_context()["ti"].xcom_push(COUNTS_KEY, report.counts())
    report.raise_for_faults()
    announce_feeds(workspace, (result.feed for result in report.results))
