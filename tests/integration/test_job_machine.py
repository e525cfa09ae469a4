"""Hypothesis drives the queue through any order of callers' and workers' moves."""

from collections import Counter
from itertools import count

import pytest
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import select, update

from forgetd.errors import ConflictError, LeaseLostError
from forgetd.fields import Failure
from forgetd.jobs import transitions
from forgetd.jobs.tables import Job
from forgetd.models.tables import Model, Version
from forgetd.reports.schema import ModelChange, Result
from forgetd.requests.tables import Event, ForgetRequest
from forgetd.store.snapshots import Snapshot
from forgetd.store.store import folder_of
from forgetd.workflows import amend, attempts, publish
from tests.support.deployment import register, submit
from tests.support.steering import LONG_AGO, backdate

ENDED, FAULT = ("completed", "failed", "cancelled"), Failure(code="fault", detail="A fault.")
MOVES = ("publish", "defer one", "renew", "fail", "give_up", "wait_out", "hand_back", "crash", "expire")
_names = count()


class Queue(RuleBasedStateMachine):
    """Workers keep their claims for ever, so they also move with those that are void."""

    def __init__(self, http, service, seen):
        super().__init__()
        self.http, self.service, self.seen, self.name = http, service, seen, f"bot-{next(_names)}"
        self.key = http.get("/v1/keys").json()["items"][0]["id"]
        self.claims, self.live, self.completed = [], None, set()
        register(http, "somebody/some-model", self.name)
        with service.database.write() as session:
            held = attempts.claim(session, "worker", service.settings)
            publish.finish_preparing(session, held, self._files(held), "float32", None)
        self.model_id, self.requests = held.model_id, []
        self.send(["seul_guarded"])

    @rule(methods=st.lists(st.sampled_from(["seul_guarded", "seul"]), min_size=1, max_size=2))
    def send(self, methods):
        for method in methods:
            self.requests.append(
                submit(self.http, "A text.", model=self.name, method=method).rpartition("/")[2]
            )

    @rule(pick=st.integers(0, 7), action=st.sampled_from([amend.cancel, amend.retry]))
    def cancel_or_retry(self, pick, action):
        request = self.requests[pick % len(self.requests)]
        allowed = ("queued", "running") if action is amend.cancel else ("failed", "cancelled")
        if self._statuses()[request] not in allowed:
            with pytest.raises(ConflictError):
                action(self.service, request, self.key)
            return
        assert action(self.service, request, self.key).status == (
            "cancelled" if action is amend.cancel else "queued"
        )
        if self.live and request in self.live.request_ids:
            self.live = None

    @rule()
    def claim(self):
        backdate(self.service, Job.run_after)
        is_due = self.live is None and "queued" in self._statuses().values()
        with self.service.database.write() as session:
            held = attempts.claim(session, "worker", self.service.settings)
        assert bool(held) == is_due
        if held:
            self.claims.append(held)
            self.live = held

    @rule(moves=st.permutations(MOVES), how_many=st.integers(1, 4))
    def move_with_the_live_claim(self, moves, how_many=1):
        for move in moves[:how_many]:
            if self.claim() or self.live:
                self._move(self.live, move)
                self.seen.add(move)
                self.live = self.live if move == "renew" else None
                self.nothing_is_lost_or_done_twice()

    @precondition(lambda self: set(self.claims) - {self.live})
    @rule(move=st.sampled_from(MOVES[:6]), pick=st.integers(0, 7))
    def move_with_a_void_claim(self, move, pick):
        void = [one for one in self.claims if one != self.live]
        with pytest.raises(LeaseLostError):
            self._move(void[pick % len(void)], move)
        self.seen.add("void")

    @invariant()
    def nothing_is_lost_or_done_twice(self):
        with self.service.database.read() as session:
            requests = session.scalars(select(ForgetRequest).filter_by(model_id=self.model_id)).all()
            trail = select(Event.request_id, Event.type).where(Event.request_id.in_(self.requests))
            events = Counter(session.execute(trail).all())
            assert sorted(one.id for one in requests) == sorted(self.requests)
            for one in requests:
                endings = sum(events[one.id, kind] for kind in ENDED) - events[one.id, "retried"]
                assert endings == (one.status in ENDED) == (one.finished_at is not None)
                assert one.status in ENDED or one.job.status == one.status
                assert (one.status == "running") == bool(self.live and one.id in self.live.request_ids)
                assert (one.status == "completed") == (one.id in self.completed)
                assert one.job.lost_attempts <= self.service.settings.max_attempts
            versions = select(Version.parent).filter_by(model_id=self.model_id).order_by(Version.number)
            head = session.get_one(Model, self.model_id).head_version
            assert session.scalars(versions).all() == [None, *range(head)]
            assert {one.model_version for one in requests} - {None} == set(range(1, head + 1))

    def teardown(self):
        """From any state, a healthy worker ends every request."""
        if self.live:
            self.move_with_the_live_claim(["expire"])
        while self.claim() or self.live:
            self.move_with_the_live_claim(["publish"])
        assert set(self._statuses().values()) <= set(ENDED)
        self.nothing_is_lost_or_done_twice()

    def _move(self, held, move):
        with self.service.database.write() as session:
            if move in ("publish", "defer one"):
                self._publish(session, held, held.request_ids[move == "defer one" :] or held.request_ids)
            elif move == "renew":
                assert attempts.renew(session, self.service, held, "unlearning", 0.5)
            elif move == "hand_back":
                attempts.hand_back(session, "worker")
            elif move == "crash":
                attempts.recover_crashed(session, self.service, "worker")
            elif move == "expire":
                session.execute(update(Job).filter_by(id=held.job_id).values(lease_expires_at=LONG_AGO))
                attempts.recover_expired(session, self.service)
            else:
                getattr(transitions, move)(session, self.service, held, FAULT)

    def _publish(self, session, held, served):
        head = session.get_one(Model, self.model_id).head_version
        facts = {"name": self.name, "version_before": head, "version_after": head + 1}
        result = Result(outcome="unlearned", model=dict.fromkeys(ModelChange.model_fields) | facts)
        publish.finish_forgetting(
            session, self.service, held, dict.fromkeys(served, result), self._files(held)
        )
        self.completed |= set(served)

    def _files(self, held):
        return Snapshot(folder_of(held.job_id, held.attempt), ())

    def _statuses(self):
        with self.service.database.read() as session:
            own = select(ForgetRequest.id, ForgetRequest.status).filter_by(model_id=self.model_id)
            return dict(session.execute(own).all())


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"max_attempts": 2})


def test_no_order_of_moves_loses_a_request_or_forks_a_model(http, service):
    seen = set()
    effort = hypothesis_settings(max_examples=12, stateful_step_count=16)
    run_state_machine_as_test(lambda: Queue(http, service, seen), settings=effort)
    assert seen == {*MOVES, "void"}
