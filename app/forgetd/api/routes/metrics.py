from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from forgetd.api.dependencies import EVERY_MODEL, READ

router = APIRouter(tags=["health"])


@router.get("/metrics", dependencies=[READ, EVERY_MODEL], response_class=PlainTextResponse)
def get_metrics(call: Request) -> Response:
    """For Prometheus."""
    return Response(generate_latest(call.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
