"""Accepting requests. Those that arrive together share a transaction, and each gets its own answer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.chats import NO_TEMPLATE
from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.errors import ForgetdError, InvalidInputError
from forgetd.files.people import People
from forgetd.methods import METHODS
from forgetd.models.rules import check_usable, named_in_body
from forgetd.models.schemas import ModelStatus
from forgetd.models.tables import Model
from forgetd.models.templates import lacks_chat_template
from forgetd.requests import admission, rows, samples
from forgetd.requests.group_schemas import GroupView, NewGroup
from forgetd.requests.groups import group_view, members
from forgetd.requests.queries import view
from forgetd.requests.schemas import ImportedRows, Kind, NewRequest, Receipt, RequestView
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.workflows.queueing import enqueue_requests
from forgetd.workflows.trail import record_receipts

Answer = RequestView | Exception
_AS_SENT = ("annotation", "method", "dry_run", "review", "allow_public", "external_id", "regulation")


@dataclass(frozen=True, eq=False)
class Submission:
    """A request that is sound in itself."""

    new: NewRequest
    text: samples.RequestText
    api_key_id: str
    key: admission.Key | None = None
    body_fingerprint: str | None = None
    kind: Kind = "erasure"
    group_id: str | None = None


def prepare(service: Service, new: NewRequest, api_key_id: str, idempotency_key: str | None) -> Submission:
    return keyed(service, Submission(new, samples.resolve(new), api_key_id), new, idempotency_key)


def keyed(service: Service, sent: Submission, body: Receipt, idempotency_key: str | None) -> Submission:
    if idempotency_key is None:
        return sent
    key, body_fingerprint = admission.from_header(idempotency_key, sent.api_key_id, body, service.vault)
    if sent.kind == "access":  # An erasure can have the very same body.
        body_fingerprint = service.vault.fingerprint(sent.kind + body_fingerprint)
    return replace(sent, key=key, body_fingerprint=body_fingerprint)


def accept(service: Service, submissions: Sequence[Submission]) -> list[Answer]:
    """Commit each request with its text and its job. One that is answered with a view cannot be lost."""
    by_model, answers = defaultdict[str, list[Submission]](list), dict[Submission, Answer]()
    for sent in submissions:
        by_model[sent.new.model].append(sent)
    for batch in by_model.values():  # Apart, since each transaction locks its model.
        answers.update(zip(batch, _commit(service, batch), strict=True))
    return [answers[sent] for sent in submissions]


def accept_rows(
    service: Service, people: People, options: Mapping[str, Any], api_key_id: str, idempotency_key: str | None
) -> ImportedRows:
    prepared: list[Submission | ForgetdError] = []
    for row in people.rows:
        try:
            key = idempotency_key and rows.key_of(row, idempotency_key)
            prepared.append(prepare(service, rows.request_of(row, options), api_key_id, key))
        except InvalidInputError as error:
            prepared.append(error)
    accepted = iter(accept(service, [own for own in prepared if isinstance(own, Submission)]))
    answers: list[RequestView | ForgetdError] = []
    for own in prepared:
        answer = next(accepted) if isinstance(own, Submission) else own
        if not isinstance(answer, RequestView | ForgetdError):
            raise answer
        answers.append(answer)
    return rows.imported(people, options, answers)


def accept_group(service: Service, new: NewGroup, api_key_id: str, idempotency_key: str | None) -> GroupView:
    """Every model gets its request, or none does. The first holds the idempotency key."""
    text, group_id, names = samples.resolve(new), new_id("grp"), _models_of(service, new)
    each = [Submission(new.to(name), text, api_key_id, group_id=group_id) for name in names]
    each[0] = keyed(service, each[0], new, idempotency_key)
    for sent in each:
        if refusal := _refused_chats(service, [sent]).get(sent):
            raise refusal
    with suppress(IntegrityError):  # Another process has just committed the key, so this is a repeat.
        return _file_group(service, each)
    return _file_group(service, each)


def _models_of(service: Service, new: NewGroup) -> list[str]:
    """The oldest first, since a worker too locks a model before its successor."""
    with service.database.read() as session:
        if new.models != "all":
            named = {named_in_body(session, name, "models") for name in new.models}
            return [model.name for model in sorted(named, key=lambda model: model.id)]
        usable = list(
            session.scalars(select(Model.name).where(Model.status != ModelStatus.FAILED).order_by(Model.id))
        )
    if not usable:
        raise InvalidInputError("unknown_model", "No model is registered", ["models"])
    return usable


def _file_group(service: Service, each: Sequence[Submission]) -> GroupView:
    with service.database.write() as session:
        for sent in each:
            (filed,) = _file(session, service, [sent], {})
            if isinstance(filed, Exception):
                raise filed
            if (group_id := filed.group_id) != sent.group_id:  # It is a repeat.
                break
        return group_view(members(session, str(group_id)))


def _commit(service: Service, submissions: Sequence[Submission], *, is_repeat: bool = False) -> list[Answer]:
    try:
        refused = _refused_chats(service, submissions)  # It may read the store, so no lock is held yet.
        with service.database.write() as session:
            filed = _file(session, service, submissions, refused)
            return [answer if isinstance(answer, Exception) else view(answer) for answer in filed]
    except IntegrityError as error:  # Another process has just committed one of the idempotency keys.
        if is_repeat:
            return [error]
        return [_commit(service, [sent], is_repeat=len(submissions) == 1)[0] for sent in submissions]
    except Exception as error:
        return [error] * len(submissions)


def _refused_chats(service: Service, submissions: Sequence[Submission]) -> dict[Submission, Exception]:
    chats = {
        sent: places[0]
        for sent in submissions
        if (places := [index for index, sample in enumerate(sent.text.samples) if sample.messages])
    }
    if not (chats and lacks_chat_template(service, submissions[0].new.model)):
        return {}
    return {
        sent: InvalidInputError("no_chat_template", NO_TEMPLATE, ("samples", index, "messages"))
        for sent, index in chats.items()
    }


def _file(
    session: Session,
    service: Service,
    submissions: Sequence[Submission],
    refused: Mapping[Submission, Exception],
) -> list[ForgetRequest | Exception]:
    firsts = admission.first_requests(session, {sent.key for sent in submissions if sent.key})
    fresh: dict[object, Submission] = {}
    for sent in submissions:
        if sent.key not in firsts and sent not in refused:
            fresh.setdefault(sent.key or sent, sent)
    added: dict[Submission, ForgetRequest] = {}
    refusal: Exception = service.backlog.refusal()
    if fresh:
        try:
            check_usable(model := named_in_body(session, submissions[0].new.model))
        except ForgetdError as error:
            refusal = error
        else:
            room = service.backlog.admit(session, len(fresh))
            added = _add(session, service, model, list(fresh.values())[:room])
    firsts |= {sent.key: request for sent, request in added.items() if sent.key}
    return [
        admission.repeat_of(firsts[sent.key], sent.body_fingerprint)
        if sent.key in firsts
        else added.get(sent) or refused.get(sent, refusal)
        for sent in submissions
    ]


def _add(
    session: Session, service: Service, model: Model, submissions: Sequence[Submission]
) -> dict[Submission, ForgetRequest]:
    moment, days = now(session), service.settings.default_due_days
    if added := {sent: _new_row(sent, model, moment, days) for sent in submissions}:
        service.vault.put_new(session, Contents.SAMPLES, {row.id: sent.text for sent, row in added.items()})
        enqueue_requests(session, model, *added.values())
        record_receipts(session, added.values())
    return added


def _new_row(sent: Submission, model: Model, moment: datetime, default_due_days: int) -> ForgetRequest:
    new = sent.new
    request = ForgetRequest(
        id=new_id("req"),
        model=model,
        api_key_id=sent.api_key_id,
        idempotency_key=sent.key and sent.key.fingerprint,
        body_fingerprint=sent.body_fingerprint,
        **{name: getattr(new, name) for name in _AS_SENT},
        kind=sent.kind,
        scope=new.scope_in_force,
        group_id=sent.group_id,
        check_scope=new.check_scope or METHODS[new.method].guarded,
        sample_count=len(sent.text.samples),
        extended_late=False,
        created_at=moment,
    )
    request.start_deadline(new.received_at or moment, default_due_days)
    return request
