from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response

from forgetd.api.dependencies import ADMIN, EVERY_MODEL, PREDECESSORS, READ, Admin, Reader, TheService
from forgetd.api.problems import documented
from forgetd.api.waiting import Wait, on_a_thread, wait_until
from forgetd.database.pages import Page, PageQuery
from forgetd.models import pruning, rules
from forgetd.models.schemas import ModelStatus, ModelView, NewModel, Retention, Succession
from forgetd.workflows import registration, succession

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.post("", status_code=202, dependencies=[EVERY_MODEL], responses=documented(409, 413, 415))
def register_model(
    service: TheService, caller: Admin, new: NewModel, response: Response, later: BackgroundTasks
) -> ModelView:
    """A worker copies the model into the store as version 0. Requests sent meanwhile wait for it."""
    model = registration.register(service, new, caller.id)
    response.headers["Location"] = f"{router.prefix}/{model.name}"
    later.add_task(service.wake_a_worker, model.name)
    return model


@router.get("")
def list_models(service: TheService, caller: Reader, query: Annotated[PageQuery, Query()]) -> Page[ModelView]:
    return rules.list_models(service, query, caller.models)


@router.get("/{name}", dependencies=[READ], responses=documented(404))
async def get_model(service: TheService, call: Request, name: str, wait: Wait = 0) -> ModelView:
    return await wait_until(
        call,
        wait,
        on_a_thread(rules.get_model, service, name),
        lambda model: model.status != ModelStatus.PREPARING,
    )


@router.get("/{name}/succession", dependencies=[READ, PREDECESSORS], responses=documented(404))
def get_succession(service: TheService, name: str) -> Succession:
    """Send traffic to a successor once nothing is `pending` or `failed`."""
    return succession.get_succession(service, name)


@router.put("/{name}/retention", dependencies=[ADMIN], responses=documented(404, 413, 415))
def set_retention(service: TheService, name: str, retention: Retention) -> ModelView:
    """From now on the workers prune old versions by this rule."""
    return pruning.set_retention(service, name, retention)


@router.delete("/{name}/retention", dependencies=[ADMIN], responses=documented(404))
def end_retention(service: TheService, name: str) -> ModelView:
    return pruning.set_retention(service, name, None)
