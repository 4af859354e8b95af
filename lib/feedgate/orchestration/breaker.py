"""A task that stops a pipeline while its data is not fit to build on."""

import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context
from airflow.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowSkipException,
    TaskDeferralError,
    TaskDeferralTimeout,
)

from feedgate.orchestration.hook import BaseFeedgateOperator, FeedgateHook

if TYPE_CHECKING:
    from feedgate.monitoring.breakers import Breaker, Check, Finding, Override

_STORE_SECONDS = 60.0  # For recording the finding.
_TRIGGERER_GRACE = timedelta(minutes=1)  # The trigger keeps its own time. This is for one that never runs.


class CircuitBreakerOperator(BaseFeedgateOperator):
    """Succeeds if its check passes. A breach fails it with no retry, whatever `fail_open` says.

    Give one check: `feed`, with or without `rule`; `sql` and `conn_id`; or `rule_uuid` and `mcd_session_conn_id`.

    :param feed: Alone, the feed must not be late, must have no failed file, and must keep its rules.
    :param rule: The name of the one rule of the feed to run.
    :param sql: A query that gives the rows that are wrong, on the database connection `conn_id`.
    :param rule_uuid: A Monte Carlo rule, run through the connection `mcd_session_conn_id`.
    :param timeout_in_minutes: How long the check may take.
    :param fail_open: Whether a check that could not run, or not in time, skips the task instead of failing it.
    """

    template_fields = (*BaseFeedgateOperator.template_fields, "feed", "rule", "sql", "conn_id", "rule_uuid")
    template_ext = (".sql",)
    template_fields_renderers = {"sql": "sql"}

    def __init__(
        self,
        *,
        feed: str | None = None,
        rule: str | None = None,
        sql: str | None = None,
        conn_id: str | None = None,
        mcd_session_conn_id: str | None = None,
        rule_uuid: str | None = None,
        timeout_in_minutes: float = 5,
        fail_open: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        # `default_args` can hand a connection to every task, so one that is not needed is no mistake.
        if [feed, sql, rule_uuid].count(None) != 2 or (rule is not None and feed is None):
            raise ValueError("Give one check: feed (with or without rule), sql, or rule_uuid.")
        if (sql is not None and not conn_id) or (rule_uuid is not None and not mcd_session_conn_id):
            raise ValueError("sql needs conn_id, and rule_uuid needs mcd_session_conn_id.")
        if not timeout_in_minutes > 0 or not isinstance(fail_open, bool):
            raise ValueError("timeout_in_minutes must be above 0, and fail_open must be True or False.")
        self.feed, self.rule, self.sql, self.conn_id = feed, rule, sql, conn_id
        self.mcd_session_conn_id, self.rule_uuid = mcd_session_conn_id, rule_uuid
        self.timeout_in_minutes, self.fail_open = timeout_in_minutes, fail_open

    def execute(self, context: Context) -> dict[str, Any]:
        from feedgate.orchestration.breaker_checks import MonteCarloTrigger, within

        allowed = timedelta(minutes=self.timeout_in_minutes)
        deadline = time.time() + allowed.total_seconds()
        started = within(allowed.total_seconds(), self._start)
        if isinstance(started, list):
            trigger = MonteCarloTrigger(self.mcd_session_conn_id or "", started, deadline)
            self.defer(trigger=trigger, method_name="execute_complete", timeout=allowed + _TRIGGERER_GRACE)
        return self._conclude(context, started)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        from feedgate.monitoring.breakers import Finding

        return self._conclude(context, Finding.model_validate(event))

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        try:
            return super().resume_execution(next_method, next_kwargs, context)
        except (TaskDeferralError, TaskDeferralTimeout) as error:
            outcome = "timed_out" if isinstance(error, TaskDeferralTimeout) else "error"
            reason = "Airflow's triggerer gave no answer. Check that it runs, and has Feedgate installed."
            return self.execute_complete(context, {"outcome": outcome, "reasons": [reason]})

    def _start(self) -> "Finding | list[str]":
        """The finding, or the Monte Carlo jobs to wait for."""
        from feedgate.actions.breakers import check_feed
        from feedgate.core.actor import SYSTEM
        from feedgate.orchestration.breaker_checks import check_sql
        from feedgate.services.monte_carlo import start_rule

        if self.feed is not None:
            return check_feed(self.workspace, SYSTEM, self.feed, self.rule or None)
        if self.sql is not None:
            return check_sql(self.conn_id or "", self.sql)
        return start_rule(FeedgateHook(self.mcd_session_conn_id).get_session(), str(self.rule_uuid))

    def _check(self) -> "Check":
        from feedgate.monitoring.breakers import Check

        if self.feed is not None:
            return Check(kind="feed", feed=self.feed, rule=self.rule or None)
        if self.sql is not None:
            return Check(kind="sql", connection=self.conn_id)
        return Check(kind="monte_carlo", rule=str(self.rule_uuid), connection=self.mcd_session_conn_id)

    def _conclude(self, context: Context, finding: "Finding") -> dict[str, Any]:
        from feedgate.monitoring.breakers import Breaker, Finding
        from feedgate.orchestration.breaker_checks import within

        now, map_index = datetime.now(UTC), context["ti"].map_index
        failed_open = self.fail_open and finding.outcome in ("error", "timed_out")
        breaker = Breaker(
            dag_id=self.dag_id,
            task_id=self.task_id,
            map_index=-1 if map_index is None else map_index,
            run_id=context["run_id"],
            check=self._check(),
            blocks=tuple(sorted(self.get_flat_relative_ids(upstream=False))),
            finding=finding,
            since=now,
            checked_at=now,
            failed_open=failed_open,
        )
        override = within(_STORE_SECONDS, lambda: self._record(breaker))
        if isinstance(override, Finding):  # A store that is down changes no verdict.
            self.log.warning("The Overview has not been told. %s", " ".join(override.reasons))
            override = None
        said = f"The check of {breaker.check.words}: {finding.outcome.replace('_', ' ')}. {' '.join(finding.reasons)}"
        if finding.outcome == "passed" or override:
            self.log.info(
                "%s", said + (f" {override.by.actor} overrode it until {override.until}." if override else "")
            )
            return finding.model_dump(mode="json") | {"overridden": override is not None}
        if finding.outcome == "breach":
            raise AirflowFailException(said)
        raise AirflowSkipException(said) if failed_open else AirflowException(said)

    def _record(self, breaker: "Breaker") -> "Override | None":
        from feedgate.actions import breakers
        from feedgate.core.actor import SYSTEM

        is_sound = breaker.finding.outcome == "passed"
        override = None if is_sound else breakers.override_for(self.workspace, SYSTEM, breaker)
        breakers.report(
            self.workspace, SYSTEM, breaker.but(stopped_run=not (override or breaker.failed_open))
        )
        return override
