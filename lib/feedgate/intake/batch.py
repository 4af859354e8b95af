"""Judges a few files of one feed in order, and commits them as one entry."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Lock

from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import RuleResult
from feedgate.core.scratch import scratch_folder
from feedgate.core.threads import side_by_side
from feedgate.intake import clean
from feedgate.intake.arrivals import Task, why_waiting
from feedgate.intake.destinations import destinations_for
from feedgate.intake.examining import Examiner
from feedgate.intake.faults import faulted
from feedgate.intake.setting_aside import without_set_aside
from feedgate.intake.verdict import Candidate, Verdict, decide
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import Event, Judged
from feedgate.ledger.lookup import Lookup
from feedgate.ledger.records import Author, Delivery, Move
from feedgate.ledger.state import FeedState
from feedgate.reading.profile import Profile
from feedgate.reading.reader import Reading, size_refusal
from feedgate.store import layout
from feedgate.store.protocol import ArchivedError, ObjectInfo, SourceChangedError, StoreError

_READ_THREADS = min(4, os.cpu_count() or 1)
_SMALL_BYTES = 128 * 1024
_SMALL_FILES_TURN = Lock()
_LONGEST_WAIT = 0.5  # Seconds. A small archive can unpack to gigabytes.


@dataclass(eq=False)
class _InHand:
    task: Task
    work_copy: ObjectInfo | None = None
    path: Path | None = None  # None for a file that is too large to fetch.
    sha256: str | None = None
    seconds: float = 0
    error: Exception | None = None
    read_as: object = None  # What of a contract the reading below was made under.
    reading: Future[Reading] | None = None
    examined: Path | None = None  # Every row read, as the rules last saw them.
    resources: ExitStack = field(default_factory=ExitStack)

    @contextmanager
    def in_turn(self) -> Iterator[None]:
        """Small files are all Python, so threads that read them at once only fight over the interpreter."""
        has_turn = self.task.size <= _SMALL_BYTES and _SMALL_FILES_TURN.acquire(timeout=_LONGEST_WAIT)
        try:
            yield
        finally:
            if has_turn:
                _SMALL_FILES_TURN.release()

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started


@dataclass(frozen=True, slots=True)
class Committed:
    state: FeedState
    events: Sequence[Event]
    clean_files: dict[str, Path]  # By delivery id; they last as long as the batch is open.


class Batch:
    """Nothing outside `_feedgate/work/` changes until `commit`, so a crash before it loses nothing."""

    def __init__(self, workspace: Workspace, feed: str, tasks: Sequence[Task]) -> None:
        self._workspace, self._feed = workspace, feed
        self._files = [_InHand(task) for task in tasks]
        self._resources = ExitStack()
        self._committed: set[str] = set()

    def __enter__(self) -> "Batch":
        self._scratch = self._resources.enter_context(scratch_folder())
        self._resources.callback(self._release)
        self._examiner = self._resources.enter_context(Examiner(self._workspace, keeps_keys=True))
        self._readers = self._resources.enter_context(ThreadPoolExecutor(_READ_THREADS))
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def commit(self, state: FeedState, by: Author) -> Committed:
        """No events come back if other workers have taken the files, or have taken this worker for dead."""
        takeovers = state.takeovers
        side_by_side(self._take, self._files)
        while state.takeovers == takeovers:
            events, clean_files = self._decide(state, by)
            if not events:
                break
            # Set first: if the reply to the write is lost, the copies that it names must stay.
            self._committed = {event.arrival.id for event in events if isinstance(event, Judged)}
            by = by.but(at=self._workspace.now())
            if committed := self._workspace.ledger.append(state, by, events):
                return Committed(committed, events, clean_files)
            self._committed = set()
            state = self._workspace.ledger.state(self._feed)
        return Committed(state, (), {})

    def _take(self, file: _InHand) -> None:
        store, source = self._workspace.store, file.task.source
        key = f"{layout.WORK}{self._feed}/{file.task.id}.{uuid.uuid4().hex[:12]}"
        try:
            with file.timed():
                if source.archived:
                    raise ArchivedError(source.key)
                file.work_copy = store.copy(source, key) or store.stat(key)
                if not size_refusal(source.size, self._workspace.limits):
                    file.path = file.resources.enter_context(store.fetch(key))
                    with file.path.open("rb") as content:
                        file.sha256 = hashlib.file_digest(content, "sha256").hexdigest()
        except Exception as error:
            file.error = error

    def _decide(self, state: FeedState, by: Author) -> tuple[list[Event], dict[str, Path]]:
        """Clean files are written before the commit, so that a fault there can still leave its file alone."""
        while True:
            events, writing = self._judge_in_order(state, by)
            failures = {file: error for file, written in writing.items() if (error := written.exception())}
            if not failures:
                return self._with_destinations(state, events), {
                    f.task.id: w.result() for f, w in writing.items()
                }
            for file, error in failures.items():
                if not isinstance(error, Exception):
                    raise error
                file.error = error

    def _judge_in_order(
        self, state: FeedState, by: Author
    ) -> tuple[list[Event], dict[_InHand, Future[Path]]]:
        files = [file for file in self._files if file.task.is_open(state)]
        draft, events, writing = state.fork(), list[Event](), {}
        self._examiner.unstored.clear()
        lookup = Lookup(draft)
        for position, file in enumerate(files):
            task = file.task
            if layout.place_of(task.key) == "incoming" and why_waiting(draft, task.arrival):
                continue
            # Only a few ahead: when the contract changes, what was read ahead must be read again.
            for ahead in files[position : position + _READ_THREADS + 1]:
                if (
                    ahead.path
                    and not (ahead.error or lookup.live_with(ahead.sha256))
                    and draft.contract.columns
                ):
                    self._reading(ahead, draft.contract)
            verdict = self._verdict(file, draft, state, lookup)
            if verdict is None:
                if file.error and not isinstance(file.error, SourceChangedError):  # That is a new delivery.
                    events.append(faulted(state, task.id, task.key, file.error, self._workspace.now()))
                continue
            for event in verdict.events:
                draft.apply(event, by, state.number + 1)
                events.append(event)
            lookup.add(task.id)
            if verdict.judged.outcome == "passed":
                writing[file] = self._readers.submit(self._write_clean, file, draft.contract, verdict.judged)
                self._examiner.unstored[task.id] = writing[file].result
        return events, writing

    def _verdict(self, file: _InHand, draft: FeedState, stored: FeedState, lookup: Lookup) -> Verdict | None:
        def example() -> Profile | None:
            latest = draft.latest()
            if latest and latest.last.entry > stored.number:  # It passed in this batch.
                return self._profile(next(f for f in self._files if f.task.id == latest.id), None)
            return self._workspace.ledger.profile(stored, latest) if latest else None

        if file.error:
            return None
        task = file.task
        try:
            candidate = Candidate(task.arrival, task.key, task.size, file.sha256)
            read = partial(self._profile, file, draft.contract)
            return decide(draft, candidate, read, example, partial(self._examine, file), lookup)
        except Exception as error:
            file.error = error
            return None

    def _profile(self, file: _InHand, contract: Contract | None) -> Profile:
        if refusal := size_refusal(file.task.size, self._workspace.limits):
            return Profile(problems=(refusal,))
        return self._reading(file, contract).result().profile

    def _reading(self, file: _InHand, contract: Contract | None) -> Future[Reading]:
        """With no contract, the reading that the file was last judged on."""
        if contract and file.read_as != (wanted := (contract.read, contract.expected())):
            file.read_as, file.reading = wanted, self._readers.submit(self._read, file, contract)
        assert file.reading is not None
        return file.reading

    def _read(self, file: _InHand, contract: Contract) -> Reading:
        assert file.path is not None
        with file.in_turn(), file.timed():
            reading = clean.read_under(self._workspace, contract, file.path, for_parquet=True)
            return file.resources.enter_context(reading)

    def _examine(
        self, file: _InHand, contract: Contract, others: Sequence[Delivery]
    ) -> tuple[RuleResult, ...]:
        with file.timed():
            reading = self._reading(file, None).result()
            results, file.examined = self._examiner.examine(reading, contract, file.task.arrival, others)
            return results

    def _write_clean(self, file: _InHand, contract: Contract, judged: Judged) -> Path:
        reading = self._reading(file, None).result()
        with file.in_turn(), file.timed():
            if judged.rules and file.examined:
                return without_set_aside(reading, file.examined, judged.rules)
            return clean.write_clean(reading, contract, self._scratch / f"{file.task.id}.parquet")

    def _with_destinations(self, state: FeedState, events: list[Event]) -> list[Event]:
        files = {file.task.id: file for file in self._files}
        verdicts = [event for event in events if isinstance(event, Judged)]
        keys = destinations_for(self._workspace.store, verdicts, (d.key for d in state.deliveries.values()))
        placed: list[Event] = []
        for event in events:
            if isinstance(event, Judged):
                file = files[event.arrival.id]
                assert file.work_copy is not None
                move = Move(source=file.task.source, work_copy=file.work_copy)
                event = event.but(key=keys[event.arrival.id], move=move, seconds=round(file.seconds, 3))
            placed.append(event)
        return placed

    def _release(self) -> None:
        # A write that seemed to lose its race can still have landed, so the log has the last word.
        committed = self._workspace.ledger.known_state(self._feed).work_copies()
        for file in self._files:
            file.resources.close()
            if file.work_copy and file.task.id not in self._committed and file.work_copy.key not in committed:
                with suppress(StoreError):  # The next worker clears what is left.
                    self._workspace.store.delete(file.work_copy.key)
