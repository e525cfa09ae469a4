from fastapi import APIRouter, Request, Response

from forgetd.api import reach
from forgetd.api.dependencies import INFER, Prompter, TheService
from forgetd.api.problems import documented
from forgetd.api.proxy import forward
from forgetd.completions import hosted
from forgetd.completions.schemas import ChatCompletion, Completion, HostedModel, HostedModels

router = APIRouter(
    prefix="/openai/v1", tags=["OpenAI-compatible"], dependencies=[INFER], responses=documented(404)
)
_ANSWERS = {200: {"content": {"text/event-stream": {}}}, **documented(409, 413, 415)}


@router.get("/models")
def list_hosted_models(service: TheService, caller: Prompter) -> HostedModels:
    return hosted.list_hosted(service, caller.models)


@router.get("/models/{name}")
def get_hosted_model(service: TheService, name: str) -> HostedModel:
    return hosted.get_hosted(service, name)


@router.post("/completions", responses=_ANSWERS)
async def complete(service: TheService, caller: Prompter, call: Request, asked: Completion) -> Response:
    """From the version that is current when the call arrives, or a later one. It waits while that loads."""
    reach.check_model(caller, asked.model)
    return await forward(service, call, f"{router.prefix}/completions", asked)


@router.post("/chat/completions", responses=_ANSWERS)
async def chat(service: TheService, caller: Prompter, call: Request, asked: ChatCompletion) -> Response:
    """A model without a chat template is given the messages as a plain transcript."""
    reach.check_model(caller, asked.model)
    return await forward(service, call, f"{router.prefix}/chat/completions", asked)
