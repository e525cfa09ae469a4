"""Registering a model. `publish.finish_preparing` then makes its version 0."""

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.errors import ConflictError, InvalidInputError
from forgetd.jobs import transitions
from forgetd.jobs.schemas import JobKind
from forgetd.models.rules import named_in_body
from forgetd.models.schemas import ModelStatus, ModelTexts, ModelView, NewModel
from forgetd.models.sources import is_folder, resolve_source
from forgetd.models.tables import Model, lock_model
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.workflows import succession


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
