"""One forget request to several models."""

from fastapi import APIRouter, Request, Response

from forgetd.api.dependencies import Reader, Submitter, TheService, check_unlimited
from forgetd.api.problems import documented
from forgetd.api.routes import Later
from forgetd.api.routes.reports import LETTER, Controller, LetterForm, as_letter
from forgetd.api.routes.requests import IdempotencyKey
from forgetd.api.waiting import Wait, on_a_thread, wait_until
from forgetd.errors import not_found
from forgetd.keys.schemas import Scope
from forgetd.models.rules import as_a_field
from forgetd.reports.letter import Language
from forgetd.requests import groups
from forgetd.requests.group_schemas import GroupView, NewGroup
from forgetd.workflows import answers, submit

router = APIRouter(prefix="/v1/request-groups", tags=["request groups"])


@router.post("", status_code=202, responses=documented(409, 413, 415))
def create_group(
    service: TheService,
    caller: Submitter,
    new: NewGroup,
    response: Response,
    later: Later,
    idempotency_key: IdempotencyKey = None,
) -> GroupView:
    """A forget request's body, with `models` in place of `model`."""
    if new.models == "all":
        check_unlimited(caller)
    elif not all(map(caller.sees, new.models)):
        raise as_a_field(not_found("model"), "models")
    if new.allow_public:
        caller.require(Scope.ADMIN, "`allow_public`")
    group = submit.accept_group(service, new, caller.id, idempotency_key)
    response.headers["Location"] = f"{router.prefix}/{group.id}"
    for request in group.requests:
        later.add_task(service.wake_a_worker, request.model)
    return group


@router.get("/{group_id}", responses=documented(404))
async def get_group(
    service: TheService, caller: Reader, call: Request, group_id: str, wait: Wait = 0
) -> GroupView:
    read = on_a_thread(groups.get_group, service, group_id, caller.models)
    return await wait_until(call, wait, read, lambda group: group.is_at_rest)


@router.get("/{group_id}/letter", response_class=Response, responses=LETTER)
def get_group_letter(
    service: TheService,
    caller: Reader,
    group_id: str,
    language: Language = "en",
    form: LetterForm = "pdf",
    controller: Controller = None,
) -> Response:
    """One answer to the person, once every request was completed or rejected."""
    ids = [request.id for request in groups.get_group(service, group_id, caller.models).requests]
    return as_letter(
        answers.erasure_letter(service, ids, language, form, controller), group_id, language, form
    )
