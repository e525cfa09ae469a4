"""Registering and finding models."""

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.errors import ConflictError, InvalidInputError, NotFoundError, not_found
from forgetd.jobs import transitions
from forgetd.jobs.schemas import JobKind
from forgetd.models import succession
from forgetd.models.schemas import ModelStatus, ModelTexts, ModelView, NewModel, Succession
from forgetd.models.sources import is_folder, resolve_source
from forgetd.models.tables import Model, Only, lock_model, of_models
from forgetd.service import Service
from forgetd.vault.tables import Contents


def register(service: Service, new: NewModel, api_key_id: str) -> ModelView:
    """Queue the job that fetches version 0. A name whose preparation failed can be registered again."""
    source = resolve_source(new.source, service.settings.model_roots)
    if new.revision and is_folder(source):
        raise InvalidInputError("invalid_input", "A local folder has no revisions", ["revision"])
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
            model.status, model.error = ModelStatus.PREPARING, None
            model.succeeds = new.succeeds
            session.add(model)
            texts = ModelTexts(general=new.general_texts, retain=new.retain_texts)
            service.vault.put(session, model.id, Contents.MODEL_TEXTS, texts)
            transitions.enqueue(session, JobKind.PREPARE, model)
            if new.succeeds:
                succession.retry_inherited(session, model, api_key_id)
                succession.inherit(session, service, model)
            return ModelView.model_validate(model)
    except IntegrityError:
        raise taken from None


def get_model(service: Service, name: str) -> ModelView:
    with service.database.read() as session:
        return ModelView.model_validate(find_model(session, name))


def get_succession(service: Service, name: str) -> Succession:
    with service.database.read() as session:
        return succession.progress_of(session, find_model(session, name))


def list_models(service: Service, query: PageQuery, only: Only = None) -> Page[ModelView]:
    rows = select(Model).where(of_models(Model.id, only))
    with service.database.read() as session:
        return paginate(session, rows, Model.id, query.limit, query.cursor, ModelView.model_validate)


def find_model(session: Session, name: str) -> Model:
    if model := session.scalar(select(Model).where(Model.name == name)):
        return model
    raise not_found("model")


def named_in_body(session: Session, name: str, field: str = "model") -> Model:
    try:
        return find_model(session, name)
    except NotFoundError as error:
        raise as_a_field(error, field) from None


def as_a_field(error: NotFoundError, field: str) -> InvalidInputError:
    """In a body, an unknown name is a fault of the field, not a missing page."""
    return InvalidInputError(error.code, error.detail, [field])


def check_usable(model: Model) -> None:
    """A model that is still preparing is usable: a request waits in the queue."""
    if model.status == ModelStatus.FAILED:
        detail = "The model could not be prepared. See its `error`, then register it again"
        raise ConflictError("model_unavailable", detail, ["model"])
