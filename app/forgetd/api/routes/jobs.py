from typing import Annotated

from fastapi import APIRouter, Query

from forgetd.api.dependencies import READ, Reader, TheService
from forgetd.api.problems import documented
from forgetd.database.pages import Page
from forgetd.jobs import rules
from forgetd.jobs.schemas import JobQuery, JobView

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], dependencies=[READ])


@router.get("")
def list_jobs(service: TheService, caller: Reader, query: Annotated[JobQuery, Query()]) -> Page[JobView]:
    return rules.list_jobs(service, query, caller.models)


@router.get("/{job_id}", responses=documented(404))
def get_job(service: TheService, job_id: str) -> JobView:
    return rules.get_job(service, job_id)
