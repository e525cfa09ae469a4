"""Finding models."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.errors import ConflictError, InvalidInputError, NotFoundError, not_found
from forgetd.models.schemas import ModelStatus, ModelView
from forgetd.models.tables import Model, Only, of_models
from forgetd.service import Service


def get_model(service: Service, name: str) -> ModelView:
    with service.database.read() as session:
        return ModelView.model_validate(find_model(session, name))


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
