"""An opened deployment: what every piece of work is handed."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from feedgate.core.actor import Actor, Role
from feedgate.ledger.log import Ledger
from feedgate.ledger.records import Author
from feedgate.reading.limits import Limits
from feedgate.settings import Settings
from feedgate.store.protocol import Store

if TYPE_CHECKING:
    from boto3 import Session

    from feedgate.ledger.index import Index, IndexView


@dataclass(frozen=True, eq=False)
class Workspace:
    settings: Settings
    store: Store
    ledger: Ledger
    now: Callable[[], datetime] = lambda: datetime.now(UTC)
    aws_session: "Callable[[], Session | None]" = lambda: None  # None: boto3 finds its own credentials.

    @property
    def limits(self) -> Limits:
        return Limits(**self.settings.limits.model_dump(exclude_none=True))

    @cached_property
    def index(self) -> "Index":
        from feedgate.ledger.index import Index  # Workers never need it.

        return Index(self.ledger)

    def seen_by(self, actor: Actor) -> "IndexView":
        from feedgate.ledger.index import IndexView

        actor.require(Role.VIEWER, "see files and feeds")
        return IndexView(self.index, actor)

    def author(self, actor: Actor, run: str | None = None) -> Author:
        return Author(actor=actor.name, at=self.now(), run=run)
