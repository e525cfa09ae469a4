"""The models that completions can be asked of, and the inference processes that answer.

Those leave their address in the database, so the API needs no setting to find them.
"""

from sqlalchemy import delete, select

from forgetd.completions.schemas import HostedModel, HostedModels
from forgetd.completions.tables import InferenceServer
from forgetd.database.connection import now
from forgetd.jobs.workers import SILENT_FOR
from forgetd.models.rules import get_model
from forgetd.models.schemas import ModelStatus, ModelView
from forgetd.models.tables import Model, Only, of_models
from forgetd.service import Service

TOKEN_HEADER, VERSION_HEADER = "Forgetd-Inference-Token", "Forgetd-Model-Version"


def token(service: Service) -> str:
    """An inference process answers only calls that hold this, so nobody gets round the API's keys."""
    return service.vault.token("inference")


def check_in(service: Service, url: str) -> None:
    with service.database.write() as session:
        moment = now(session)
        session.execute(delete(InferenceServer).where(InferenceServer.seen_at < moment - SILENT_FOR))
        session.merge(InferenceServer(url=url, seen_at=moment))


def check_out(service: Service, url: str) -> None:
    with service.database.write() as session:
        session.execute(delete(InferenceServer).where(InferenceServer.url == url))


def alive(service: Service) -> list[str]:
    with service.database.read() as session:
        seen = select(InferenceServer.url).where(InferenceServer.seen_at >= now(session) - SILENT_FOR)
        return list(session.scalars(seen))


def list_hosted(service: Service, only: Only = None) -> HostedModels:
    rows = select(Model).where(Model.status != ModelStatus.FAILED, of_models(Model.id, only))
    with service.database.read() as session:
        usable = session.scalars(rows.order_by(Model.name))
        return HostedModels(data=[_view(ModelView.model_validate(model)) for model in usable])


def get_hosted(service: Service, name: str) -> HostedModel:
    return _view(get_model(service, name))


def _view(model: ModelView) -> HostedModel:
    return HostedModel(id=model.name, created=int(model.created_at.timestamp()), version=model.head_version)
