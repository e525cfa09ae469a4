"""What routes ask FastAPI for."""

from typing import Annotated

from fastapi import Depends, Request

from forgetd.service import Service


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _api_key_id(request: Request) -> str:
    key_id: str = request.state.api_key_id
    return key_id


TheService = Annotated[Service, Depends(_service)]
ApiKeyId = Annotated[str, Depends(_api_key_id)]
