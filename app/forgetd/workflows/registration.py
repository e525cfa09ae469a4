"""Registering a model. `publish.finish_preparing` then makes its version 0.

A new model may have learnt the secrets again, so it gets copies of its predecessor's requests.
"""

from collections.abc import Collection
from itertools import pairwise

from sqlalchemy import Select, exists, or_, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, aliased

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.errors import ConflictError, InvalidInputError, NotFoundError
from forgetd.jobs import transitions
from forgetd.jobs.schemas import JobKind
from forgetd.models.rules import find_model, named_in_body
from forgetd.models.schemas import ModelStatus, ModelTexts, ModelView, NewModel, Succession
from forgetd.models.sources import is_folder, resolve_source
from forgetd.models.standby import Standby, set_standby
from forgetd.models.tables import Model, lock_model
from forgetd.requests.ledger import HONOURED, WAS_UNDONE
from forgetd.requests.samples import RequestText
from forgetd.requests.schemas import OPEN, EventType, RequestStatus
from forgetd.requests.tables import ForgetRequest, Review
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.workflows.queueing import enqueue_requests
from forgetd.workflows.trail import record

_COPIED = (
    *("api_key_id", "annotation", "method", "review", "check_scope", "allow_public"),
    *("scope", "sample_count", "external_id", "regulation"),
)
_UNDONE = (RequestStatus.FAILED, RequestStatus.CANCELLED, RequestStatus.REJECTED)
# What some model of the line has honoured, whatever has become of it since.
_IS_OWED = or_(
    ForgetRequest.outcome.in_(HONOURED),
    ForgetRequest.reapplies.is_not(None),
    WAS_UNDONE,
)


def register(service: Service, new: NewModel, api_key_id: str) -> ModelView:
    """Queue the job that fetches version 0. A name whose preparation failed can be registered again."""
    source = resolve_source(new.source, service.settings.model_roots)
    base = new.base and resolve_source(new.base, service.settings.model_roots, "base")
    if new.revision and is_folder(source):
        raise InvalidInputError("invalid_input", "A local folder has no revisions", ["revision"])
    if new.rebuild and not new.succeeds:
        raise InvalidInputError("invalid_input", "Name the model to rebuild in `succeeds`", ["rebuild"])
    taken = ConflictError("model_exists", "A model of this name is already registered", ["name"])
    try:
        with service.database.write() as session:
            if new.succeeds:
                lock_model(session, predecessor := named_in_body(session, new.succeeds, "succeeds"))
                if predecessor.status != ModelStatus.READY:
                    raise ConflictError("model_unavailable", "That model is not ready", ["succeeds"])
            model = session.scalar(select(Model).where(Model.name == new.name).with_for_update())
            if model and model.status != ModelStatus.FAILED:
                raise taken
            if model and model.succeeds not in (None, new.succeeds):
                detail = f"This name holds copies of the requests of {model.succeeds}. Keep that, or rename"
                raise ConflictError("model_exists", detail, ["succeeds"])
            model = model or Model(id=new_id("mod"), name=new.name, created_at=now(session))
            model.source, model.revision, model.dtype = source, new.revision, new.dtype
            model.adapter = {"base": base} if base else None
            model.status, model.error = ModelStatus.PREPARING, None
            model.succeeds, model.rebuild = new.succeeds, new.rebuild.model_dump() if new.rebuild else None
            set_standby(model, Standby.PREDECESSOR if new.succeeds else None)
            session.add(model)
            texts = ModelTexts(
                general=new.general_texts, retain=new.retain_texts, system_prompt=new.system_prompt
            )
            if new.rebuild:  # What is not given is the predecessor's.
                earlier = service.vault.get(session, predecessor.id, Contents.MODEL_TEXTS, ModelTexts)
                texts = earlier.model_copy(update={name: given for name, given in texts if given})
            service.vault.put(session, model.id, Contents.MODEL_TEXTS, texts)
            transitions.enqueue(session, JobKind.PREPARE, model)
            if new.succeeds:
                retry_inherited(session, model, api_key_id)
                inherit(session, service, model)
            return ModelView.model_validate(model)
    except IntegrityError:
        raise taken from None


def inherit(
    session: Session, service: Service, successor: Model, only: Collection[str] | None = None
) -> None:
    """Copy the requests that it has no copy of. The caller holds the predecessor's lock."""
    copy = aliased(ForgetRequest)
    owed = select(ForgetRequest).where(
        ForgetRequest.model.has(Model.name == successor.succeeds),
        _IS_OWED,
        ForgetRequest.samples_deleted_at.is_(None),
        ~exists().where(copy.reapplies == ForgetRequest.id, copy.model_id == successor.id),
    )
    owed = owed if only is None else owed.where(ForgetRequest.id.in_(only))
    held = session.scalars(owed.order_by(ForgetRequest.id).with_for_update(read=True, of=ForgetRequest))
    made = [_copy(session, service, original, successor) for original in held.all()]
    pass_on(session, service, successor, made)


def pass_on(session: Session, service: Service, model: Model, request_ids: Collection[str]) -> None:
    """For requests that complete after their model got a successor."""
    if request_ids:
        for successor in session.scalars(select(Model).filter_by(succeeds=model.name)).all():
            lock_model(session, successor)  # It may be catching up just now.
            inherit(session, service, successor, request_ids)


def retry_inherited(session: Session, successor: Model, api_key_id: str) -> None:
    """They failed with the model's preparation, which is now being tried again."""
    failed = _copies(successor).filter_by(status=RequestStatus.FAILED, samples_deleted_at=None)
    for request in session.scalars(failed.with_for_update()).all():
        enqueue_requests(session, successor, request)
        record(session, request.id, EventType.RETRIED, api_key_id)


def get_succession(service: Service, name: str) -> Succession:
    with service.database.read() as session:
        return progress_of(session, find_model(session, name))


def progress_of(session: Session, model: Model) -> Succession:
    if model.succeeds is None:
        raise NotFoundError("no_predecessor", "This model succeeds no other")
    rows = _copies(model).with_only_columns(ForgetRequest.id, ForgetRequest.status)
    copies = session.execute(rows.order_by(ForgetRequest.id)).all()
    return Succession(
        succeeds=model.succeeds,
        completed=[copy.id for copy in copies if copy.status == RequestStatus.COMPLETED],
        pending=[copy.id for copy in copies if copy.status in OPEN and copy.status != RequestStatus.FAILED],
        failed=[copy.id for copy in copies if copy.status in _UNDONE],
        not_kept=_not_kept(session, model),
    )


def line_of(session: Session, model: Model) -> list[Model]:
    """The model, then each that it descends from."""
    line = [model]
    while line[-1].succeeds:
        line.append(session.scalars(select(Model).filter_by(name=line[-1].succeeds)).one())
    return line


def _copies(model: Model) -> Select[ForgetRequest]:
    return select(ForgetRequest).filter_by(model_id=model.id).where(ForgetRequest.reapplies.is_not(None))


def _not_kept(session: Session, model: Model) -> list[str]:
    lost, copy = list[str](), aliased(ForgetRequest)
    for successor, predecessor in pairwise(line_of(session, model)):
        is_copied = exists().where(copy.reapplies == ForgetRequest.id, copy.model_id == successor.id)
        rows = select(ForgetRequest.id).filter_by(model_id=predecessor.id)
        lost += session.scalars(rows.where(_IS_OWED, ~is_copied))
    return sorted(lost)


def _copy(session: Session, service: Service, original: ForgetRequest, model: Model) -> str:
    moment, settings = now(session), {name: getattr(original, name) for name in _COPIED}
    request = ForgetRequest(id=new_id("req"), model=model, reapplies=original.id, dry_run=False, **settings)
    request.created_at, request.awaited = moment, model.standby is not None
    request.start_deadline(original.local(moment), service.settings.default_due_days)
    text = service.vault.get(session, original.id, Contents.SAMPLES, RequestText)
    service.vault.put(session, request.id, Contents.SAMPLES, text)
    review = session.get(Review, original.id)
    enqueue_requests(session, model, request)
    if review:  # The spans that a person approved, so that nobody is asked twice.
        decided = {name: getattr(review, name) for name in ("marks", "edited", "decision")}
        session.add(Review(request_id=request.id, **decided))
    record(session, request.id, EventType.RECEIVED, reapplies=original.id)
    return request.id
