"""The models that completions can be asked of, and the inference processes that answer.

Those leave their address in the database, so the API needs no setting to find them.
"""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from forgetd.completions.schemas import HostedModel, HostedModels
from forgetd.completions.tables import InferenceServer
from forgetd.database.connection import now
from forgetd.errors import UnavailableError
from forgetd.jobs.workers import SILENT_FOR
from forgetd.keys.schemas import Caller
from forgetd.models.rules import find_model
from forgetd.models.schemas import ModelStatus
from forgetd.models.standby import find_served, served
from forgetd.models.tables import Model, Only, of_models
from forgetd.service import Service

TOKEN_HEADER, VERSION_HEADER = "Forgetd-Inference-Token", "Forgetd-Model-Version"
MODEL_HEADER, UNFILTERED_HEADER = "Forgetd-Model", "Forgetd-Unfiltered"


def token(service: Service) -> str:
    """An inference process answers only calls that hold this, so nobody gets round the API's keys."""
    return service.vault.token("inference")


def unfiltered_token(service: Service) -> str:
    """A deployment check sends it, so that the output filter hides nothing from it."""
    return service.vault.token("unfiltered")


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
        return HostedModels(data=[_view(session, model) for model in usable])


def get_hosted(service: Service, name: str) -> HostedModel:
    with service.database.read() as session:
        return _view(session, find_model(session, name))


def check_may_prompt(service: Service, name: str, caller: Caller) -> None:
    """A key that is limited to a successor gets no answer from its predecessor's weights."""
    with service.database.read() as session:
        if not caller.sees(served(session, find_model(session, name))[0].name):
            detail = "The model is still catching up, and this key does not cover its predecessor"
            raise UnavailableError("catching_up", detail)


def _view(session: Session, model: Model) -> HostedModel:
    owner, version = find_served(session, model) or (None, None)
    created = int(model.created_at.timestamp())
    return HostedModel(id=model.name, created=created, version=version if owner is model else None)
