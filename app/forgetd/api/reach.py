"""Keys that are limited to some models. To them, what is another model's does not exist."""

from collections.abc import Mapping

from sqlalchemy import select

from forgetd.errors import ForbiddenError, not_found
from forgetd.jobs.tables import Job
from forgetd.keys.schemas import Caller
from forgetd.models.rules import as_a_field, find_model
from forgetd.models.tables import Model
from forgetd.requests.tables import ForgetRequest, Preview
from forgetd.service import Service
from forgetd.workflows.succession import line_of

# By the name that a route gives its id.
_OWNED: dict[str, type[ForgetRequest | Job | Preview]] = {
    "request_id": ForgetRequest,
    "job_id": Job,
    "annotation_id": Preview,
}


def check_path(service: Service, caller: Caller, path: Mapping[str, str]) -> None:
    if "name" in path:
        check_model(caller, path["name"])
    for name in path.keys() & _OWNED.keys():
        table = _OWNED[name]
        with service.database.read() as session:
            owner = select(Model.name).select_from(table).outerjoin(Model).where(table.id == path[name])
            found = session.execute(owner).first()
        is_nobodys = table is Preview and found == (None,)  # Only its sender is told its id.
        if not (found and (is_nobodys or caller.sees(found.name))):
            raise not_found(name.removesuffix("_id"))


def check_model(caller: Caller, name: str) -> None:
    if not caller.sees(name):
        raise not_found("model")


def check_field(caller: Caller, name: str | None) -> None:
    if name and not caller.sees(name):
        raise as_a_field(not_found("model"), "model")


def check_predecessors(service: Service, caller: Caller, name: str) -> None:
    """For answers that name the requests of the models that this one succeeds."""
    if caller.models is not None:
        with service.database.read() as session:
            if not all(caller.sees(model.name) for model in line_of(session, find_model(session, name))):
                raise ForbiddenError("limited_key", "This call needs a key for the model's predecessors too")


def check_unlimited(caller: Caller) -> None:
    if caller.models is not None:
        raise ForbiddenError("limited_key", "This call concerns every model, and the key is limited to some")
