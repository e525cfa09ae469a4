from fastapi import APIRouter, Response

from forgetd.api.dependencies import TheService
from forgetd.workflows.health import Readiness, check_readiness

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def check_alive() -> dict[str, str]:
    """Answers as long as the process runs."""
    return {"status": "ok"}


@router.get("/readyz", responses={503: {"model": Readiness}})
def check_ready(service: TheService, response: Response) -> Readiness:
    """503 only without the database: with it, requests can be accepted and will not be lost."""
    readiness = check_readiness(service)
    response.status_code = 503 if readiness.status == "unavailable" else 200
    return readiness
