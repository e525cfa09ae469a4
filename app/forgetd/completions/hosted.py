"""The models that completions can be asked of."""

from sqlalchemy import select

from forgetd.completions.schemas import HostedModel, HostedModels
from forgetd.models.rules import get_model
from forgetd.models.schemas import ModelStatus, ModelView
from forgetd.models.tables import Model, Only, of_models
from forgetd.service import Service


def list_hosted(service: Service, only: Only = None) -> HostedModels:
    rows = select(Model).where(Model.status != ModelStatus.FAILED, of_models(Model.id, only))
    with service.database.read() as session:
        usable = session.scalars(rows.order_by(Model.name))
        return HostedModels(data=[_view(ModelView.model_validate(model)) for model in usable])


def get_hosted(service: Service, name: str) -> HostedModel:
    return _view(get_model(service, name))


def _view(model: ModelView) -> HostedModel:
    return HostedModel(id=model.name, created=int(model.created_at.timestamp()), version=model.head_version)
