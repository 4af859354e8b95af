"""`DeliverySensor`, for a team's own DAGs: waits until Feedgate has let a feed's file through."""

import asyncio
from collections.abc import AsyncIterator
from datetime import date, datetime, timedelta
from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowFailException
from airflow.triggers.base import BaseTrigger, TriggerEvent

from feedgate.core.errors import FeedgateError


class DeliverySensor(BaseSensorOperator):
    """Returns the address of the clean Parquet file of the feed's newest accepted delivery.

    `data_date` asks for the delivery of that day, and `accepted_after` for one that passed after that time.
    Both take templates. With neither, any accepted delivery will do. It waits in the triggerer.
    """

    template_fields = ("feed", "data_date", "accepted_after")

    def __init__(
        self,
        *,
        feed: str,
        data_date: date | str | None = None,
        accepted_after: datetime | str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.feed, self.data_date, self.accepted_after = feed, data_date, accepted_after

    def execute(self, context: Context) -> str:
        day, after = (None if each is None else str(each) for each in (self.data_date, self.accepted_after))
        trigger = DeliveryTrigger(self.feed, day, after, self.poke_interval)
        try:
            if found := trigger.look():
                return found
        except FeedgateError as error:
            if not error.retryable:
                raise AirflowFailException(str(error)) from None
        return self.defer(trigger=trigger, method_name="finish", timeout=timedelta(seconds=self.timeout))

    def finish(self, context: Context, event: dict[str, str]) -> str:
        return event["clean_file"]


class DeliveryTrigger(BaseTrigger):
    def __init__(self, feed: str, data_date: str | None, accepted_after: str | None, pause: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.feed, self.data_date, self.accepted_after, self.pause = feed, data_date, accepted_after, pause
        self._workspace: Any = None

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("feed", "data_date", "accepted_after", "pause")
        return f"{type(self).__module__}.{type(self).__name__}", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while True:
            try:
                if found := await asyncio.to_thread(self.look):
                    yield TriggerEvent({"clean_file": found})  # type: ignore[no-untyped-call]
                    return
            except FeedgateError as error:
                self.log.warning("Cannot read the feed's records. %s", error)
                self._workspace = None
            await asyncio.sleep(self.pause)

    def look(self) -> str | None:
        from feedgate.actions.accepted import accepted_clean_file
        from feedgate.core.actor import SYSTEM
        from feedgate.orchestration.workspace import airflow_workspace

        self._workspace = self._workspace or airflow_workspace()
        return accepted_clean_file(self._workspace, SYSTEM, self.feed, self.data_date, self.accepted_after)
