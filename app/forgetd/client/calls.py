"""One method for each thing that a program asks of forgetd."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import httpx

from forgetd.checks.schemas import CheckView
from forgetd.client import pulling
from forgetd.client.connection import Connection, Shape, path_of
from forgetd.client.discovery import find_service
from forgetd.client.errors import WaitTimeoutError
from forgetd.events.schemas import EventView
from forgetd.jobs.schemas import JobView
from forgetd.keys.schemas import CreatedKey, KeyView, SessionView
from forgetd.models.schemas import ModelView, Pruned, RollbackPlan, RolledBack, Succession, VersionView
from forgetd.previews.schemas import PreviewView
from forgetd.reports.formats import Format
from forgetd.reports.schema import Report
from forgetd.requests.schemas import Annotation, Method, Regulation, RequestView
from forgetd.reviews.schemas import SpansView
from forgetd.signing.schemas import SigningKeyView

Sample = str | Mapping[str, Any]
RequestOrId = RequestView | str
_WORKING = ("queued", "running", "preparing")
_LONG_POLL, _SHORT_POLL = 25.0, 0.5  # seconds; the short one is for showing progress


class Client:
    """Without arguments it reads FORGETD_URL and FORGETD_API_KEY, or finds the service on this machine."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
        retries: int = 4,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.connection = Connection(*find_service(url, api_key), timeout, retries, transport)
        self._call = self.connection.call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.http.close()

    def forget(
        self,
        model: str,
        samples: Sample | Iterable[Sample],
        *,
        identifiers: Sequence[str] = (),
        annotation: Annotation | None = None,
        method: Method | None = None,
        dry_run: bool = False,
        review: bool = False,
        allow_public: bool = False,
        external_id: str | None = None,
        regulation: Regulation | None = None,
        received_at: datetime | None = None,
        idempotency_key: str | None = None,
    ) -> RequestView:
        """Its retries share one idempotency key, so the request is filed once."""
        options = {
            "subject": {"identifiers": _listed(identifiers)} if identifiers else None,
            "annotation": annotation,
            "method": method,
            "dry_run": dry_run,
            "review": review,
            "allow_public": allow_public,
            "external_id": external_id,
            "regulation": regulation,
            "received_at": received_at,
        }
        body = {"model": model, "samples": _listed(samples)} | {
            name: one for name, one in options.items() if one
        }
        return self.submit(body, idempotency_key=idempotency_key)

    def submit(self, body: Mapping[str, Any], *, idempotency_key: str | None = None) -> RequestView:
        """A request's body as the API takes it."""
        headers = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        return self._call(RequestView, "POST", "/v1/forget-requests", dict(body), headers=headers)

    def wait(
        self,
        request: RequestOrId,
        timeout: float | None = None,
        *,
        on_progress: Callable[[RequestView], None] | None = None,
    ) -> RequestView:
        """Until it ends or needs a person. A failed request is returned, not raised: look at `status`."""
        return self._wait(RequestView, _request(request), timeout, on_progress)

    def request(self, request: RequestOrId) -> RequestView:
        return self._call(RequestView, "GET", _request(request))

    def requests(
        self,
        *,
        model: str | None = None,
        status: str | None = None,
        external_id: str | None = None,
        overdue: bool | None = None,
    ) -> Iterator[RequestView]:
        filters = {"model": model, "status": status, "external_id": external_id, "overdue": overdue}
        return self.connection.pages(RequestView, "/v1/forget-requests", **filters)

    def events(self, request: RequestOrId) -> list[EventView]:
        """The oldest first."""
        return list(self.connection.pages(EventView, _request(request, "events")))[::-1]

    def export(self, **filters: str | bool | None) -> bytes:
        """The register as CSV, with the filters of `requests`."""
        return self.connection.send("GET", "/v1/forget-requests/export", query=filters).content

    def cancel(self, request: RequestOrId) -> RequestView:
        return self._call(RequestView, "POST", _request(request, "cancel"))

    def retry(self, request: RequestOrId) -> RequestView:
        return self._call(RequestView, "POST", _request(request, "retry"))

    def extend(self, request: RequestOrId, reason: str) -> RequestView:
        return self._call(RequestView, "POST", _request(request, "extend"), {"reason": reason})

    def delete_samples(self, request: RequestOrId) -> RequestView:
        return self._call(RequestView, "DELETE", _request(request, "samples"))

    def spans(self, request: RequestOrId) -> SpansView:
        return self._call(SpansView, "GET", _request(request, "spans"))

    def edit_spans(self, request: RequestOrId, spans: SpansView | Mapping[str, Any]) -> SpansView:
        return self._call(SpansView, "PUT", _request(request, "spans"), spans)

    def approve(
        self, request: RequestOrId, *, reviewer: str | None = None, revision: str | None = None
    ) -> RequestView:
        return self._call(
            RequestView, "POST", _request(request, "approve"), {"reviewer": reviewer, "revision": revision}
        )

    def reject(self, request: RequestOrId, *, reviewer: str | None = None) -> RequestView:
        return self._call(RequestView, "POST", _request(request, "reject"), {"reviewer": reviewer})

    def report(self, request: RequestOrId, *, job_id: str | None = None) -> Report:
        return self._call(Report, "GET", _request(request, "report"), query={"job_id": job_id})

    def report_file(self, request: RequestOrId, form: Format = "pdf", *, job_id: str | None = None) -> bytes:
        return self.connection.send(
            "GET", _request(request, "report"), query={"format": form, "job_id": job_id}
        ).content

    def annotate(
        self,
        text: str,
        *,
        identifiers: Sequence[str] = (),
        annotation: Annotation = "auto",
        model: str | None = None,
    ) -> PreviewView:
        """The spans that a request would get. It waits for them."""
        body = {
            "text": text,
            "annotation": annotation,
            "model": model,
            "subject": {"identifiers": _listed(identifiers)},
        }
        preview = self._call(PreviewView, "POST", "/v1/annotations", body)
        return self._wait(PreviewView, path_of("v1", "annotations", preview.id), None, None)

    def complete(self, model: str, prompt: str, *, max_tokens: int = 24) -> str:
        """The greedy completion. For anything more, point the `openai` package at `/openai/v1`."""
        body = {"model": model, "prompt": prompt, "max_tokens": max_tokens, "temperature": 0}
        response = self.connection.send("POST", "/openai/v1/completions", body, timeout=900)
        return str(response.json()["choices"][0]["text"])

    def add_model(
        self,
        name: str,
        source: str | Path,
        *,
        revision: str | None = None,
        dtype: str | None = None,
        general_texts: Sequence[str] = (),
        retain_texts: Sequence[str] = (),
        succeeds: str | None = None,
    ) -> ModelView:
        body = {
            "name": name,
            "source": str(source),
            "revision": revision,
            "dtype": dtype,
            "succeeds": succeeds,
        }
        texts = {"general_texts": _listed(general_texts), "retain_texts": _listed(retain_texts)}
        return self._call(ModelView, "POST", "/v1/models", body | texts)

    def wait_for_model(
        self, name: str, timeout: float | None = None, *, on_progress: Callable[[JobView], None] | None = None
    ) -> ModelView:
        """Until it is ready or has failed. `on_progress` is given the job that prepares it."""

        def follow(_model: ModelView) -> None:
            job = next(self.connection.pages(JobView, "/v1/jobs", model=name, status="running"), None)
            if job and on_progress:
                on_progress(job)

        return self._wait(ModelView, _model(name), timeout, follow if on_progress else None)

    def model(self, name: str) -> ModelView:
        return self._call(ModelView, "GET", _model(name))

    def models(self) -> Iterator[ModelView]:
        return self.connection.pages(ModelView, "/v1/models")

    def versions(self, name: str) -> Iterator[VersionView]:
        return self.connection.pages(VersionView, _model(name, "versions"))

    def version(self, name: str, number: int | None = None) -> VersionView:
        """By default the current one."""
        number = (self.model(name).head_version or 0) if number is None else number
        return self._call(VersionView, "GET", _model(name, "versions", number))

    def pull(
        self,
        name: str,
        folder: str | Path,
        *,
        version: int | None = None,
        on_bytes: pulling.OnBytes = lambda *_: None,
    ) -> VersionView:
        """Into a new folder that transformers or vLLM loads."""
        pulling.pull(self.connection, wanted := self.version(name, version), Path(folder), on_bytes)
        return wanted

    def prune(self, name: str, keep: int) -> Pruned:
        return self._call(Pruned, "POST", _model(name, "versions", "prune"), {"keep": keep})

    def plan_rollback(self, name: str, version: int) -> RollbackPlan:
        return self._call(RollbackPlan, "GET", _model(name, "versions", version, "rollback"))

    def roll_back(self, name: str, version: int, confirmation: str) -> RolledBack:
        return self._call(
            RolledBack, "POST", _model(name, "versions", version, "rollback"), {"confirm": confirmation}
        )

    def succession(self, name: str) -> Succession:
        return self._call(Succession, "GET", _model(name, "succession"))

    def check_deployment(
        self, name: str, deployment: str, *, on_progress: Callable[[CheckView], None] | None = None
    ) -> CheckView:
        """It waits for the result."""
        check = self._call(CheckView, "POST", _model(name, "deployment-checks"), {"deployment": deployment})
        return self._wait(CheckView, _model(name, "deployment-checks", check.id), None, on_progress)

    def whoami(self) -> SessionView:
        return self._call(SessionView, "GET", "/v1/session")

    def create_key(self, name: str, scopes: Sequence[str]) -> CreatedKey:
        return self._call(CreatedKey, "POST", "/v1/keys", {"name": name, "scopes": _listed(scopes)})

    def keys(self) -> Iterator[KeyView]:
        return self.connection.pages(KeyView, "/v1/keys")

    def revoke_key(self, id_or_name: str) -> KeyView:
        return self._call(KeyView, "DELETE", path_of("v1", "keys", id_or_name))

    def signing_key(self, *, retired_too: bool = False) -> str:
        return self.connection.send("GET", "/v1/signing-key", query={"all": retired_too}).text

    def rotate_signing_key(self) -> SigningKeyView:
        return self._call(SigningKeyView, "POST", "/v1/signing-keys")

    def _wait(
        self,
        shape: type[Shape],
        path: str,
        timeout: float | None,
        on_progress: Callable[[Shape], None] | None,
    ) -> Shape:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            hold = 0 if on_progress else max(min(_LONG_POLL, deadline - time.monotonic()), 0)
            state = self._call(
                shape, "GET", path, query={"wait": hold}, timeout=hold + self.connection.timeout
            )
            if on_progress:
                on_progress(state)
            if (status := dict(state)["status"]) not in _WORKING:
                return state
            if time.monotonic() >= deadline:
                raise WaitTimeoutError("wait_timeout", f"It is still {status}, and goes on in the service")
            time.sleep(_SHORT_POLL if on_progress else 0)


def _request(request: RequestOrId, *more: object) -> str:
    return path_of("v1", "forget-requests", request if isinstance(request, str) else request.id, *more)


def _model(name: str, *more: object) -> str:
    return path_of("v1", "models", name, *more)


def _listed(items: Sample | Iterable[Sample]) -> list[Sample]:
    """One string is one item, not one for each of its characters."""
    return [items] if isinstance(items, str | Mapping) else list(items)
