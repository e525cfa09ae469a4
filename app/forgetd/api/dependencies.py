"""What routes ask FastAPI for."""

from typing import Annotated, Any

from fastapi import Depends, Request, Security
from fastapi.security import HTTPBearer, SecurityScopes

from forgetd.keys.schemas import Caller, Scope
from forgetd.service import Service

_DECLARED_KEY = Depends(HTTPBearer(auto_error=False))  # For the OpenAPI document; RequireKey checks it.


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request, needed: SecurityScopes, _key: Annotated[Any, _DECLARED_KEY]) -> Caller:
    caller: Caller = request.state.caller
    for scope in needed.scopes:
        caller.require(Scope(scope))
    return caller


TheService = Annotated[Service, Depends(_service)]
SUBMIT = Security(_caller, scopes=["submit"])
READ = Security(_caller, scopes=["read"])
REVIEW = Security(_caller, scopes=["review"])
INFER = Security(_caller, scopes=["infer"])
ADMIN = Security(_caller, scopes=["admin"])
Anyone = Annotated[Caller, Security(_caller)]
Submitter = Annotated[Caller, SUBMIT]
Reader = Annotated[Caller, READ]
Reviewer = Annotated[Caller, REVIEW]
Admin = Annotated[Caller, ADMIN]
