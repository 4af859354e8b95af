"""One turn at GitHub: sends what waits, and looks at what has been sent."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property

from feedgate.actions.dispatch import payload
from feedgate.actions.dispatch.owing import schema_version
from feedgate.actions.dispatch.records import Dispatch, noting
from feedgate.actions.dispatch.sender import Sender, save
from feedgate.core.errors import FeedgateError, ServiceError, SettingsError
from feedgate.intake.workspace import Workspace
from feedgate.outbox.envelope import Envelope
from feedgate.services.github import GitHub, RefusedError, Run, ThrottledError

SENDS_A_MINUTE = 30  # GitHub allows 80 requests a minute that create content.
_CLOCK_SKEW = timedelta(minutes=5)
_SEARCH_FOR = timedelta(minutes=15)
_FOLLOW_FOR = timedelta(days=7)
_QUICKEST_LOOK, _SLOWEST_LOOK = timedelta(seconds=5), timedelta(hours=1)
_ENDINGS = {
    "failure": "failed",
    "cancelled": "was cancelled",
    "timed_out": "took too long",
    "startup_failure": "could not start",
}


class Round:
    def __init__(self, workspace: Workspace, sender: Sender, due: Sequence[Dispatch]) -> None:
        self._workspace, self._sender, self._now = workspace, sender, workspace.now()
        # By version too: one entry can owe several, and a later run should never have an earlier schema.
        self._due = sorted(due, key=lambda dispatch: (dispatch.at, dispatch.order.version))

    def run(self) -> Iterator[Envelope]:
        if (quiet_until := self._sender.quiet_until) and quiet_until > self._now:
            error = str(ThrottledError(0))
            yield from (_untried(d.envelope).but(due_at=quiet_until, error=error) for d in self._due)
            return
        try:
            self._github = GitHub(self._workspace.settings.github)
        except SettingsError as fault:
            yield from (
                self._after(fault, dispatch, is_settled=_is_settled(dispatch)) for dispatch in self._due
            )
            return
        with self._github:
            yield from self._each()

    def _each(self) -> Iterator[Envelope]:
        sends = 0
        for position, dispatch in enumerate(self._due):
            is_waiting, is_settled = dispatch.envelope.state == "waiting", _is_settled(dispatch)
            sends += is_waiting
            if is_waiting and sends > SENDS_A_MINUTE:
                later = self._now + timedelta(minutes=(sends - 1) // SENDS_A_MINUTE)
                yield _untried(dispatch.envelope).but(due_at=later)
                continue
            try:
                if not is_waiting:
                    yield self._follow(dispatch)
                elif not is_settled and (run := self._find(dispatch)):
                    yield self._sent(dispatch, run)
                else:
                    is_settled = True
                    inputs = payload.inputs_to_send(self._workspace, dispatch)
                    try:
                        yield self._sent(dispatch, self._github.dispatch(inputs))
                    except ServiceError as error:
                        is_settled = isinstance(error, RefusedError | ThrottledError)
                        raise
            except FeedgateError as error:
                yield (failed := self._after(error, dispatch, is_settled=is_settled))
                if isinstance(error, ThrottledError):
                    save(self._workspace, self._sender.but(quiet_until=failed.due_at))
                if _stops_all(error):
                    for other in self._due[position + 1 :]:
                        held_back = _untried(other.envelope).but(error=failed.error, due_at=failed.due_at)
                        yield noting(held_back, refused=not error.retryable)
                    return

    def _after(self, error: FeedgateError, dispatch: Dispatch, *, is_settled: bool) -> Envelope:
        envelope, now = dispatch.envelope, self._workspace.now()
        failed = envelope.failed(str(error), now)
        if isinstance(error, ThrottledError) and failed.due_at:
            failed = failed.but(due_at=max(failed.due_at, now + timedelta(seconds=error.seconds)))
        settled_tries = envelope.tries if is_settled else dispatch.progress.settled_tries
        return noting(failed, refused=not error.retryable, settled_tries=settled_tries)

    def _sent(self, dispatch: Dispatch, run: Run | None) -> Envelope:
        now = self._workspace.now()
        following = dispatch.envelope.but(
            state="following", sent_at=now, error="", due_at=now + _QUICKEST_LOOK
        )
        return _with_run(noting(following, refused=False, target=self._sender.target), run)

    def _follow(self, dispatch: Dispatch) -> Envelope:
        run_id, envelope = dispatch.progress.run_id, noting(dispatch.envelope.but(error=""), refused=False)
        run = self._github.run(run_id) if run_id else self._find(dispatch)
        envelope, age = _with_run(envelope, run), self._now - (envelope.sent_at or self._now)
        if run and run.status == "completed":
            return self._ended(
                dispatch, noting(envelope, conclusion=run.conclusion or "failure", ended_at=self._now), run
            )
        if age > (_FOLLOW_FOR if run else _SEARCH_FOR):
            note = (
                "Feedgate stopped following the run after a week."
                if run
                else "The run has been deleted."
                if run_id
                else "No run was found for it. The workflow's run-name must end with the correlation id."
            )
            return noting(envelope.sent(self._now), note=note, run_status=None)
        return envelope.but(due_at=self._now + min(max(age / 4, _QUICKEST_LOOK), _SLOWEST_LOOK))

    def _ended(self, dispatch: Dispatch, envelope: Envelope, run: Run) -> Envelope:
        if run.conclusion == "success":
            return self._with_pull_request(dispatch, envelope.sent(self._now))
        if run.conclusion == "cancelled" and self._has_successor(dispatch):
            return noting(
                envelope.sent(self._now), note="GitHub cancelled the run, as it does when a later one waits."
            )
        how = _ENDINGS.get(run.conclusion or "", "did not succeed")
        error = f"The workflow's run {how}. Open the run to see why, then send it again."
        return envelope.but(state="stuck", due_at=None, error=error)

    def _has_successor(self, dispatch: Dispatch) -> bool:
        state = self._workspace.ledger.state(dispatch.feed)
        newest = schema_version(state, state.contract.version)
        is_outdated = newest is not None and newest.contract.version > dispatch.order.version
        return is_outdated or state.contract.policy.dispatch == "every_file"

    def _with_pull_request(self, dispatch: Dispatch, envelope: Envelope) -> Envelope:
        try:
            pull = self._github.pull_request(dispatch.feed)
        except RefusedError:
            return noting(envelope, note="To link the pull request, give the token Pull requests: read.")
        if pull is None or (pull.closed_at and pull.closed_at < dispatch.at):
            return noting(
                envelope, note="The run left no pull request: the mapping may have been up to date."
            )
        return noting(envelope, pull_number=pull.number, pull_url=pull.html_url)

    def _find(self, dispatch: Dispatch) -> Run | None:
        return next((run for run in self._runs if run.display_title.rstrip().endswith(dispatch.id)), None)

    @cached_property
    def _runs(self) -> list[Run]:
        return list(self._github.runs_since(self._due[0].at - _CLOCK_SKEW))


def _is_settled(dispatch: Dispatch) -> bool:
    """Whether no earlier try can have started a run. This try has been counted already."""
    return dispatch.envelope.tries <= dispatch.progress.settled_tries + 1


def _stops_all(error: FeedgateError) -> bool:
    """GitHub's 422 may be about this one dispatch. Its other refusals, and an outage, hold for all."""
    return isinstance(error, ServiceError) and not (isinstance(error, RefusedError) and error.status == 422)


def _untried(envelope: Envelope) -> Envelope:
    return envelope.but(tries=envelope.tries - (envelope.state == "waiting"))


def _with_run(envelope: Envelope, run: Run | None) -> Envelope:
    return noting(envelope, run_id=run.id, run_url=run.html_url, run_status=run.status) if run else envelope
