"""What routes ask FastAPI for."""

from typing import Annotated, Any

from fastapi import Depends, Request, Security
from fastapi.security import HTTPBearer, SecurityScopes
from starlette.concurrency import run_in_threadpool

from forgetd.api import reach
from forgetd.keys.schemas import Caller, Scope
from forgetd.service import Service

_DECLARED_KEY = Depends(HTTPBearer(auto_error=False))  # For the OpenAPI document; RequireKey checks it.


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request, needed: SecurityScopes, _key: Annotated[Any, _DECLARED_KEY]) -> Caller:
    """It also hides what the path names, if that is another model's. Lists and bodies see to theirs."""
    caller: Caller = request.state.caller
    for scope in needed.scopes:
        caller.require(Scope(scope))
    if caller.models is not None:
        await run_in_threadpool(reach.check_path, request.app.state.service, caller, request.path_params)
    return caller


async def _every_model(request: Request) -> None:
    reach.check_unlimited(request.state.caller)


def _predecessors(request: Request, name: str) -> None:
    reach.check_model(request.state.caller, name)
    reach.check_predecessors(request.app.state.service, request.state.caller, name)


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
