"""The state of the work. It comes from the database, so workers need no port and a restart resets nothing.

Labels are our own words and the names of models, never a caller's text.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from forgetd.database.connection import now
from forgetd.jobs.schemas import JobStatus
from forgetd.jobs.tables import Job, PhaseTotal
from forgetd.models.tables import Model
from forgetd.requests.queries import is_overdue
from forgetd.requests.schemas import RequestStatus
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.webhooks.tables import Delivery
from forgetd.workflows.health import check_readiness

_OUTCOMES = ("unlearned", "not_memorized", "measured", "failed", "cancelled", "rejected")


class WorkMetrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        ready = check_readiness(self._service)
        is_up = ready.broker != "unreachable"
        yield GaugeMetricFamily("forgetd_broker_up", "0 if Redis does not answer.", is_up)
        yield GaugeMetricFamily("forgetd_workers", "Seen in the last 20 seconds.", ready.workers or 0)
        yield GaugeMetricFamily("forgetd_inference_processes", "Seen likewise.", ready.inference or 0)
        with self._service.database.read() as session:
            names = {model.id: model.name for model in session.execute(select(Model.id, Model.name))}
            yield from _requests(session, names)
            yield from _jobs(session, names)
            by_status = select(Delivery.status, func.count()).group_by(Delivery.status)
            counts = dict(session.execute(by_status).all())
            rows = [(status, counts.get(status, 0)) for status in ("pending", "delivered", "failed")]
            yield _gauge("forgetd_webhook_deliveries", "Messages.", ["status"], rows)


def _requests(session: Session, names: dict[str, str]) -> Iterator[Metric]:
    """A count of 0 is given too, so that an alert sees the first one come."""

    def counted(label: Any, values: Sequence[str]) -> list[tuple[str, str, int]]:
        rows = select(ForgetRequest.model_id, label, func.count()).group_by(ForgetRequest.model_id, label)
        counts = {(model_id, value): count for model_id, value, count in session.execute(rows)}
        return [(name, value, counts.get((key, value), 0)) for key, name in names.items() for value in values]

    def by_model(which: ColumnElement[bool]) -> list[tuple[str, int]]:
        rows = select(ForgetRequest.model_id, func.count()).where(which).group_by(ForgetRequest.model_id)
        counts = dict(session.execute(rows).all())
        return [(name, counts.get(model_id, 0)) for model_id, name in names.items()]

    status, outcome = ForgetRequest.status, func.coalesce(ForgetRequest.outcome, ForgetRequest.status)
    yield _gauge("forgetd_requests", "Requests.", ["model", "status"], counted(status, list(RequestStatus)))
    ended = counted(outcome, _OUTCOMES)
    yield _gauge("forgetd_request_outcomes", "Ended requests.", ["model", "outcome"], ended)
    overdue = by_model(is_overdue())
    yield _gauge("forgetd_overdue_requests", "Owed, and past their due date.", ["model"], overdue)
    due_soon = by_model(is_overdue(within=timedelta(days=7)) & ~is_overdue())
    yield _gauge("forgetd_requests_due_soon", "Owed, and due within seven days.", ["model"], due_soon)


def _jobs(session: Session, names: dict[str, str]) -> Iterator[Metric]:
    moment = now(session)
    waiting = select(Job.model_id, func.min(Job.created_at)).filter_by(status=JobStatus.QUEUED)
    oldest = dict(session.execute(waiting.group_by(Job.model_id)).all())
    lines = (*names.items(), (None, ""))
    ages = [(name, (moment - oldest.get(model_id, moment)).total_seconds()) for model_id, name in lines]
    yield _gauge("forgetd_queue_age_seconds", "Of the oldest waiting job.", ["model"], ages)
    phases = select(Job.phase, func.count()).filter_by(status=JobStatus.RUNNING).group_by(Job.phase)
    running = [(phase or "starting", count) for phase, count in session.execute(phases)]
    yield _gauge("forgetd_running_jobs", "Jobs by their phase.", ["phase"], running)
    meaning = "Time that attempts spent in a phase."
    spent = SummaryMetricFamily("forgetd_phase_seconds", meaning, labels=["phase"])
    for total in session.scalars(select(PhaseTotal)):
        spent.add_metric([total.phase], total.count, total.seconds)
    yield spent
    lost, outages = session.execute(select(func.sum(Job.lost_attempts), func.sum(Job.outages))).one()
    yield CounterMetricFamily("forgetd_lost_attempts", "To a dead worker or an unexpected error.", lost or 0)
    meaning = "Attempts that a disk, store or database stopped."
    yield CounterMetricFamily("forgetd_outages", meaning, outages or 0)


def _gauge(name: str, meaning: str, labels: list[str], rows: Iterable[Sequence[Any]]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for *values, figure in rows:
        family.add_metric(values, figure)
    return family
