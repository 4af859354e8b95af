"""Two workers, a steward and a partner, in any order, with faults anywhere."""

import shutil
import tempfile
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from feedgate.actions import accepting, decisions
from feedgate.actions.ingest import ingest
from feedgate.actions.reprocess import Target, reprocess
from feedgate.core.errors import FeedgateError
from feedgate.settings import Settings
from tests.support.desk import FEED, STEWARD, Desk
from tests.support.faults import Death, FaultyStore, assert_sound, end_leases, next_run, with_store

CONTENTS = st.sampled_from(
    ["sku,qty\nK{},4\n", "sku,quantity\nK{},5\n", "sku,qty\nK{},6\nK", "sku,qty\nK,7\n"]
)
NAMES = st.sampled_from(["crm_orders.csv", "crm_orders_20260101.csv", "crm_orders_20260102.csv"])
DECISIONS = st.sampled_from(["accept", "reprocess", "replace", "withdraw", "restore"])
FAULTS = st.sampled_from(["dies before", "dies after", "fails before", "reply lost", "reply lost, retried"])
MOMENTS = st.integers(0, 45)


class Deployment(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.mkdtemp()
        self.desk = Desk(Settings(store=self.folder))
        self.delivered = []

    @rule(name=NAMES, content=CONTENTS)
    def a_partner_uploads(self, name, content):
        waiting = self.desk.store.stat(f"incoming/{name}")
        # Overwriting a file that no one has taken is the partner's own loss, so it picks another name then.
        if waiting and all(move.source != waiting for move in self.desk.state().moves()):
            name = name.replace(".csv", f" ({len(self.delivered)}).csv")
        self.delivered.append(content.format(len(self.delivered)).encode())
        self.desk.land(name, self.delivered[-1])

    @rule()
    def a_worker_runs(self):
        self.work(self.desk.again())

    @rule(at=MOMENTS, fault=FAULTS)
    def a_worker_meets_a_fault(self, at, fault):
        self.work(self.faulty(at, fault))

    @rule(at=MOMENTS, name=NAMES, content=CONTENTS, decision=DECISIONS, second_at=MOMENTS)
    def a_worker_stands_still_while_the_others_go_on(self, at, name, content, decision, second_at):
        def the_others():
            self.work(self.faulty(second_at, "dies after"))
            self.a_partner_uploads(name, content)
            self.decide(self.desk.again(), decision)

        self.work(self.faulty(at, the_others))

    @rule(decision=DECISIONS, at=MOMENTS, fault=FAULTS)
    def the_steward_decides(self, decision, at, fault):
        self.decide(self.faulty(at, fault), decision)

    def teardown(self):
        try:
            for feed in self.desk.workspace.ledger.feeds():  # Chance alone can set a file apart.
                decisions.retry_now(self.desk.workspace, STEWARD, feed, list(self.desk.state(feed).deaths))
            next_run(self.desk)
            assert_sound(self.desk, self.delivered)
            live = self.desk.state().live()
            assert len({delivery.sha256 for delivery in live}) == len(live)
            assert not any(a.arrival.covers_same_as(b.arrival) for a in live for b in live if a is not b)
        finally:
            shutil.rmtree(self.folder)

    def faulty(self, at, fault):
        return with_store(self.desk, FaultyStore(self.desk.store, at, fault))

    def work(self, process):
        end_leases(self.desk)
        with suppress(Death, FeedgateError):
            ingest(process.workspace, STEWARD, retry_faults=True, patience=0)

    def decide(self, process, decision):
        end_leases(self.desk)
        state, arguments = self.desk.state(), (process.workspace, STEWARD, FEED)
        held = state.held()
        with suppress(Death, FeedgateError):
            if decision == "withdraw" and state.live():
                decisions.withdraw(*arguments, state.latest().id, "Wrong")
            elif decision == "restore":
                for withdrawn in [d for d in state.deliveries.values() if d.standing == "withdrawn"][:1]:
                    decisions.restore(*arguments, withdrawn.id)
            elif decision == "accept" and held:
                accepting.accept(process.workspace, STEWARD, accepting.propose(*arguments, held[0].id))
            elif decision == "replace":
                decisions.answer_resend(
                    *arguments, [d.id for d in held if d.last.cause.code == "resend"], "replace"
                )
            reprocess(process.workspace, STEWARD, [Target.of(FEED, delivery) for delivery in held])


TestDeployment = Deployment.TestCase
TestDeployment.settings = settings(max_examples=30, stateful_step_count=16)
