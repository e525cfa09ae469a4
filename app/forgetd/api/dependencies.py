"""What routes ask FastAPI for: the service, and a caller whose key allows the call.

To a key that is limited to some models, what is another model's does not exist.
"""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Depends, Request, Security
from fastapi.security import HTTPBearer, SecurityScopes
from sqlalchemy import select
from starlette.concurrency import run_in_threadpool

from forgetd.errors import ForbiddenError, not_found
from forgetd.jobs.tables import Job
from forgetd.keys.schemas import Caller, Scope
from forgetd.models.rules import as_a_field, find_model
from forgetd.models.tables import Model
from forgetd.requests.tables import ForgetRequest, Preview
from forgetd.service import Service
from forgetd.workflows.registration import line_of

# By the name that a route gives its id.
_OWNED: dict[str, type[ForgetRequest | Job | Preview]] = {
    "request_id": ForgetRequest,
    "job_id": Job,
    "annotation_id": Preview,
}
_DECLARED_KEY = Depends(HTTPBearer(auto_error=False))  # For the OpenAPI document; RequireKey checks it.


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


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request, needed: SecurityScopes, _key: Annotated[Any, _DECLARED_KEY]) -> Caller:
    """It also hides what the path names, if that is another model's. Lists and bodies see to theirs."""
    caller: Caller = request.state.caller
    for scope in needed.scopes:
        caller.require(Scope(scope))
    if caller.models is not None:
        await run_in_threadpool(check_path, request.app.state.service, caller, request.path_params)
    return caller


async def _every_model(request: Request) -> None:
    check_unlimited(request.state.caller)


def _predecessors(request: Request, name: str) -> None:
    check_model(request.state.caller, name)
    check_predecessors(request.app.state.service, request.state.caller, name)


TheService = Annotated[Service, Depends(_service)]
SUBMIT = Security(_caller, scopes=["submit"])
READ = Security(_caller, scopes=["read"])
REVIEW = Security(_caller, scopes=["review"])
INFER = Security(_caller, scopes=["infer"])
ADMIN = Security(_caller, scopes=["admin"])
EVERY_MODEL, PREDECESSORS = Depends(_every_model), Depends(_predecessors)
Anyone = Annotated[Caller, Security(_caller)]
Submitter = Annotated[Caller, SUBMIT]
Reader = Annotated[Caller, READ]
Reviewer = Annotated[Caller, REVIEW]
Prompter = Annotated[Caller, INFER]
Admin = Annotated[Caller, ADMIN]
