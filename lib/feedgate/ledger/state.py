"""A feed's state: its log, folded."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self, assert_never

from pydantic import BaseModel, ConfigDict

from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import RULE_FAILED, waiver_of
from feedgate.core.errors import NotFoundError
from feedgate.ledger import events
from feedgate.ledger.records import (
    Attempt,
    Author,
    Decision,
    DecisionKind,
    Delivery,
    Fault,
    Move,
    OpenWork,
    Standing,
    Version,
)
from feedgate.ledger.sketches import Sketch, with_sketch

_KEPT_PROBLEMS = 10
_SEVERITIES = ("error", "warning", "notice")
_STANDING_AFTER: dict[DecisionKind, Standing | None] = {
    "rejected": "waiting_on_partner",
    "dismissed": "dismissed",
    "reopened": None,
    "withdrawn": "withdrawn",
    "restored": None,
    "reassigned": "reassigned",
}


class FeedState(BaseModel):
    """Shared between threads, so never changed in place: `apply` is for a `fork`."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    format: int = events.FORMAT
    feed: str
    number: int = 0  # The last entry folded in.
    versions: list[Version] = []
    proposal: Version | None = None  # Waiting for a second person.
    deliveries: dict[str, Delivery] = {}
    decisions: list[Decision] = []
    faults: dict[str, Fault] = {}
    deaths: dict[str, int] = {}  # How often a worker died with each unjudged file in hand.
    takeovers: int = 0
    open: dict[int, OpenWork] = {}  # By entry.
    sketches: list[Sketch] = []  # Of the last few weeks' passed files, by data date.

    @property
    def contract(self) -> Contract:
        """Version 0, with no columns, until a file or a steward makes the first."""
        return self.versions[-1].contract if self.versions else Contract(feed=self.feed, version=0)

    def version(self, number: int) -> Version:
        if not 1 <= number <= len(self.versions):
            raise NotFoundError(f"The contract of {self.feed} has no version {number}.")
        return self.versions[number - 1]

    def delivery(self, delivery_id: str) -> Delivery:
        if delivery_id not in self.deliveries:
            raise NotFoundError(f"{self.feed} has no delivery {delivery_id}.")
        return self.deliveries[delivery_id]

    def live(self) -> list[Delivery]:
        return [delivery for delivery in self.deliveries.values() if delivery.is_live]

    def held(self) -> list[Delivery]:
        return oldest_first(delivery for delivery in self.deliveries.values() if delivery.is_held)

    def latest(self) -> Delivery | None:
        return max(self.live(), key=lambda delivery: delivery.arrival.age_order, default=None)

    def latest_parts(self) -> list[Delivery]:
        """The latest, with those that were added beside it for the same date. Oldest first."""
        if (latest := self.latest()) is None:
            return []
        return oldest_first(d for d in self.live() if d is latest or d.arrival.covers_same_as(latest.arrival))

    def current(self) -> list[Delivery]:
        """Those whose rows make up the feed today."""
        return self.live() if self.contract.policy.files_are == "increments" else self.latest_parts()

    def moves(self) -> list[Move]:
        """Those that are committed, and not yet done."""
        return [move for work in self.open.values() for move in work.moves.values()]

    def work_copies(self) -> set[str]:
        return {move.work_copy.key for move in self.moves()}

    def fork(self) -> Self:
        containers = {name: value.copy() for name, value in self if isinstance(value, dict | list)}
        return self.model_copy(update=containers)

    def apply(self, event: events.Event, by: Author, entry: int) -> None:
        match event:
            case events.Judged():
                self._judge(event, by, entry)
            case events.ContractChanged():
                version = Version(
                    contract=event.contract, by=by, reason=event.reason, delivery_id=event.delivery_id
                )
                self.versions.append(version.but(automatic=event.automatic, proposed_by=event.proposed_by))
                self.proposal = None if event.proposed_by else self.proposal
                self.open[entry] = self.open.get(entry, OpenWork()).but(contract_changed=True)
            case events.Proposed():
                self.proposal = Version(
                    contract=event.contract, by=by, reason=event.reason, delivery_id=event.delivery_id
                )
            case events.Decided():
                self._decide(event, by, entry)
            case events.Faulted():
                count = self.faults[event.id].count + 1 if event.id in self.faults else 1
                self.faults[event.id] = Fault(
                    key=event.key, message=event.message, at=by.at, count=count, retry_at=event.retry_at
                )
            case events.Relocated():
                self._change(event.id, key=event.key)
            case events.TookOver():
                self.takeovers += 1
                self.deaths |= {suspect: self.deaths.get(suspect, 0) + 1 for suspect in event.suspects}
            case events.Owed():
                work = self.open.get(entry, OpenWork())
                self.open[entry] = work.but(messages=(*work.messages, *event.messages))
            case events.Done():
                self.open = {
                    number: work for number, work in self.open.items() if number not in event.entries
                }
                self.faults.pop(events.WHOLE_FEED, None)
            case _:
                assert_never(event)

    def _judge(self, event: events.Judged, by: Author, entry: int) -> None:
        delivery_id = event.arrival.id
        before = self.deliveries.get(delivery_id)
        counted = self.deliveries[event.duplicate_of] if event.duplicate_of else event.profile
        attempt = Attempt(
            entry=entry,
            by=by,
            outcome=event.outcome,
            seconds=event.seconds,
            cause=event.cause,
            contract_version=event.contract_version,
        )
        gravest = sorted(event.problems, key=lambda problem: _SEVERITIES.index(problem.severity))
        delivery = Delivery(
            arrival=event.arrival,
            key=event.key,
            size=event.size,
            sha256=event.sha256,
            row_count=counted.row_count if counted else 0,
            attempts=(*before.attempts, attempt) if before else (attempt,),
            problems=tuple(replace(problem, values=()) for problem in gravest[:_KEPT_PROBLEMS]),
            duplicate_of=event.duplicate_of,
            set_aside=event.set_aside,
            rules=tuple(r.tally for r in event.rules if r.outcome != "passed") if event.rules else None,
        )
        if before:
            delivery = delivery.but(answer=before.answer, waived=before.waived)
            if event.outcome == before.last.outcome == "failed" and before.standing != "reassigned":
                delivery = delivery.but(
                    standing=before.standing, standing_since=before.standing_since, successor=before.successor
                )
        self.deliveries[delivery_id] = delivery
        if event.outcome == "passed" and event.profile:
            self.sketches = with_sketch(self.sketches, event.arrival, event.profile)
        for standing, others in (("replaced", event.replaces), ("corrected", event.corrects)):
            for other in others:
                self._change(other, standing=standing, standing_since=by.at, successor=delivery_id)
        self.faults.pop(delivery_id, None)
        self.deaths.pop(delivery_id, None)
        touches_clean = event.outcome == "passed" or (before is not None and before.is_live)
        work = self._reopened(entry, (delivery_id, *event.replaces) if touches_clean else ())
        self.open[entry] = work.but(moves={**work.moves, delivery_id: event.move}) if event.move else work

    def _decide(self, event: events.Decided, by: Author, entry: int) -> None:
        kind = event.kind
        self.decisions.append(
            Decision(kind=kind, ids=event.ids, by=by, reason=event.reason, detail=event.detail)
        )
        for delivery_id in event.ids:
            if kind in _STANDING_AFTER:
                successor = event.detail if kind == "reassigned" else None
                self._change(
                    delivery_id, standing=_STANDING_AFTER[kind], standing_since=by.at, successor=successor
                )
            elif kind in ("replace", "add"):
                self._change(delivery_id, answer=kind)
            elif kind == "waived":
                self._waive(self.deliveries[delivery_id], event.detail)
            elif kind == "retried":
                self.faults.pop(delivery_id, None)
                self.deaths.pop(delivery_id, None)
        if kind == "declined":
            self.proposal = None
        if kind in ("withdrawn", "restored", "reassigned"):
            self.open[entry] = self._reopened(entry, event.ids)

    def _waive(self, delivery: Delivery, code: str) -> None:
        """Of rules, only those that hold the file now: another may yet."""
        cause = delivery.last.cause
        waivers = map(waiver_of, cause.columns) if cause and code == RULE_FAILED else (code,)
        self._change(delivery.id, waived=(*delivery.waived, *waivers))

    def _reopened(self, entry: int, ids: tuple[str, ...]) -> OpenWork:
        work = self.open.get(entry, OpenWork())
        return work.but(deliveries=tuple(dict.fromkeys((*work.deliveries, *ids))))

    def _change(self, delivery_id: str, **changes: object) -> None:
        self.deliveries[delivery_id] = self.deliveries[delivery_id].but(**changes)


def oldest_first(deliveries: Iterable[Delivery]) -> list[Delivery]:
    return sorted(deliveries, key=lambda delivery: delivery.arrival.age_order)
