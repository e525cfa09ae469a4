from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response

from forgetd.api.dependencies import TheService
from forgetd.api.problems import documented
from forgetd.api.waiting import Wait, wait_until
from forgetd.database.pages import Page, PageQuery
from forgetd.models import rules
from forgetd.models.schemas import ModelStatus, ModelView, NewModel

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.post("", status_code=202, responses=documented(409, 413, 415))
def register_model(
    service: TheService, new: NewModel, response: Response, later: BackgroundTasks
) -> ModelView:
    """A worker copies the model into the store as version 0. Requests sent meanwhile wait for it."""
    model = rules.register(service, new)
    response.headers["Location"] = f"{router.prefix}/{model.name}"
    later.add_task(service.wake_a_worker, model.name)
    return model


@router.get("")
def list_models(service: TheService, query: Annotated[PageQuery, Query()]) -> Page[ModelView]:
    return rules.list_models(service, query)


@router.get("/{name}", responses=documented(404))
async def get_model(service: TheService, call: Request, name: str, wait: Wait = 0) -> ModelView:
    return await wait_until(
        call,
        wait,
        lambda: rules.get_model(service, name),
        lambda model: model.status != ModelStatus.PREPARING,
    )
