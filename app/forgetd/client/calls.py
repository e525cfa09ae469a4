"""One method for each thing that a program asks of forgetd."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack

import httpx
from pydantic_core import to_jsonable_python

from forgetd.audits.schemas import AuditView
from forgetd.client import pulling
from forgetd.client.connection import Connection, OnBusy, Shape, find_service, path_of
from forgetd.client.errors import ApiError, ClientError, UnreachableError, WaitTimeoutError
from forgetd.errors import ForgetdError, InvalidInputError
from forgetd.exports.schemas import ExportView
from forgetd.files.columns import Unused
from forgetd.files.people import PersonRow, read_people
from forgetd.files.samples import Reading, read_file, read_request
from forgetd.jobs.schemas import CheckView, JobView
from forgetd.keys.schemas import CreatedKey, KeyView, SessionView
from forgetd.models.schemas import (
    Destroyed,
    DestructionPlan,
    ModelView,
    NewRebuild,
    Pruned,
    RollbackPlan,
    RolledBack,
    Serving,
    Succession,
    VersionView,
)
from forgetd.reports.blocks import Format
from forgetd.reports.letter import Language, LetterFormat
from forgetd.reports.schema import Report
from forgetd.requests import rows
from forgetd.requests.findings import FindingsView
from forgetd.requests.group_schemas import GroupView
from forgetd.requests.review_schemas import PreviewView, SpansView
from forgetd.requests.schemas import (
    Annotation,
    EventView,
    ImportedRequest,
    ImportedRows,
    Method,
    Regulation,
    RequestView,
    Scope,
)
from forgetd.signing.schemas import SigningKeyView

Sample = str | Mapping[str, Any]
RequestOrId = RequestView | str
OnProgress = Callable[[Shape], None] | None
_WORKING = ("queued", "running", "preparing")
_LONG_POLL, _SHORT_POLL = 25.0, 0.5  # seconds; the short one is for showing progress


class Options(TypedDict, total=False):
    """A request's fields besides its model and samples. `identifiers` are those of its `subject`."""

    identifiers: Sequence[str]
    facts: Sequence[Mapping[str, str | int]]  # each with `attribute` and `value`
    scope: Scope | None
    annotation: Annotation | None
    method: Method | None
    dry_run: bool
    review: bool
    check_scope: bool
    allow_public: bool
    external_id: str | None
    regulation: Regulation | None
    received_at: date | None


class Client:
    """Without arguments it reads FORGETD_URL and FORGETD_API_KEY, or finds the service on this machine."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
        retries: int = 4,
        max_pause: float = 150,
        on_busy: OnBusy | None = None,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        address, key = find_service(url, api_key)
        self.connection = Connection(address, key, timeout, retries, transport, max_pause, on_busy)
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
        samples: Sample | Iterable[Sample] = (),
        *,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> RequestView:
        """A sample is a text, or a mapping with `text` or `messages`. With a name, none is needed.

        Its retries share one idempotency key, so the request is filed once.
        """
        body = {"model": model, "samples": _listed(samples)} | _fields(options)
        return self.submit(body, idempotency_key=idempotency_key)

    def forget_in(
        self,
        models: Sequence[str] | Literal["all"],
        samples: Sample | Iterable[Sample] = (),
        *,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> GroupView:
        """As `forget`, in several models at once."""
        return self.submit_group(models, {"samples": _listed(samples)} | _fields(options), idempotency_key)

    def submit_group(
        self,
        models: Sequence[str] | Literal["all"],
        body: Mapping[str, Any],
        idempotency_key: str | None = None,
    ) -> GroupView:
        own = {name: value for name, value in body.items() if name != "model"}
        own["models"] = models if models == "all" else _listed(models)
        return self._call(GroupView, "POST", "/v1/request-groups", own, headers=_once(idempotency_key))

    def group(self, group: GroupView | str) -> GroupView:
        return self._call(GroupView, "GET", _group(group))

    def wait_for_group(self, group: GroupView | str, timeout: float | None = None) -> GroupView:
        return self._wait(GroupView, _group(group), timeout, None)

    def access(
        self,
        model: str,
        identifiers: str | Sequence[str],
        *,
        external_id: str | None = None,
        regulation: Regulation | None = None,
        received_at: date | None = None,
        idempotency_key: str | None = None,
    ) -> RequestView:
        """Search the model for a person. `wait` for it, then read its `findings`."""
        own = Options(
            identifiers=identifiers, external_id=external_id, regulation=regulation, received_at=received_at
        )
        body = {"model": model} | _fields(own)
        return self._call(RequestView, "POST", "/v1/access-requests", body, headers=_once(idempotency_key))

    def findings(self, request: RequestOrId) -> FindingsView:
        return self._call(FindingsView, "GET", _access(request, "findings"))

    def findings_letter(
        self,
        request: RequestOrId,
        language: Language = "en",
        form: LetterFormat = "pdf",
        *,
        controller: str | None = None,
    ) -> bytes:
        """For the person. The PDF is signed."""
        query = {"language": language, "format": form, "controller": controller}
        return self.connection.send("GET", _access(request, "findings"), query=query).content

    def erase_findings(
        self, request: RequestOrId, *, review: bool = False, idempotency_key: str | None = None
    ) -> RequestView:
        """The forget request that follows from an access request."""
        path = _access(request, "erasure")
        return self._call(RequestView, "POST", path, {"review": review}, headers=_once(idempotency_key))

    def import_file(
        self,
        model: str | None,
        file: str | Path | bytes,
        reading: Reading | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> ImportedRequest:
        """A file's samples as one request. It is read here, so its other columns are never sent.

        `file` is a path, or the content. `model` may be None if the file is a whole request.
        """
        body = body_of(file, reading, options, unused := Unused()) | ({"model": model} if model else {})
        if "model" not in body:
            raise InvalidInputError("invalid_input", "Say which model, as with --model: the file names none")
        request = self.submit(body, idempotency_key=idempotency_key)
        return ImportedRequest(**dict(request), warnings=unused.warnings())

    def import_rows(
        self,
        model: str,
        file: str | Path | bytes,
        reading: Reading | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> ImportedRows:
        """A request for each person's row. With the same `idempotency_key`, only new rows are filed."""
        if options.get("identifiers") or options.get("facts"):
            raise InvalidInputError("invalid_input", "Each row has its own subject and facts: give none")
        people = read_people(file if isinstance(file, bytes) else Path(file).read_bytes(), reading)
        given, key = _fields(options) | {"model": model}, idempotency_key or str(uuid.uuid4())

        def filed(row: PersonRow) -> RequestView | ForgetdError:
            try:
                rows.request_of(row, to_jsonable_python(given))
                return self.submit(given | row.fields, idempotency_key=rows.key_of(row, key))
            except (InvalidInputError, ClientError) as error:
                return error

        answers: list[RequestView | ForgetdError] = []
        for row in people.rows:  # Once the service is away, the rest are named without another wait.
            is_away = answers and isinstance(answers[-1], UnreachableError)
            answers.append(answers[-1] if is_away else filed(row))
        return rows.imported(people, given, answers)

    def submit(self, body: Mapping[str, Any], *, idempotency_key: str | None = None) -> RequestView:
        """A request's body as the API takes it."""
        return self._call(
            RequestView, "POST", "/v1/forget-requests", dict(body), headers=_once(idempotency_key)
        )

    def wait(
        self,
        request: RequestOrId,
        timeout: float | None = None,
        *,
        on_progress: OnProgress[RequestView] = None,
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
        search: str | None = None,
        order: Literal["newest", "due"] | None = None,
        kind: Literal["erasure", "access", "all"] | None = None,
    ) -> Iterator[RequestView]:
        filters = {"model": model, "status": status, "external_id": external_id, "overdue": overdue}
        return self.connection.pages(
            RequestView, "/v1/forget-requests", **filters, search=search, order=order, kind=kind
        )

    def events(self, request: RequestOrId) -> list[EventView]:
        """The oldest first."""
        return list(self.connection.pages(EventView, _request(request, "events")))[::-1]

    def export(self, **filters: str | bool | None) -> bytes:
        """The register as CSV, with the filters of `requests`."""
        return self.connection.send("GET", "/v1/forget-requests/export", query=filters).content

    def cancel(self, request: RequestOrId, *, reason: str | None = None) -> RequestView:
        """With a reason, it also closes a failed request."""
        return self._call(RequestView, "POST", _request(request, "cancel"), {"reason": reason})

    def retry(
        self, request: RequestOrId, *, review: bool = False, identifiers: Sequence[str] = ()
    ) -> RequestView:
        """With `review`, it is held for its spans to be mended. `identifiers` are added to its subject."""
        mending = {"review": review, "subject": {"identifiers": _listed(identifiers)}}
        return self._call(RequestView, "POST", _request(request, "retry"), mending)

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
        verdict = {"reviewer": reviewer, "revision": revision}
        return self._call(RequestView, "POST", _request(request, "approve"), verdict)

    def reject(
        self, request: RequestOrId, *, reviewer: str | None = None, reason: str | None = None
    ) -> RequestView:
        verdict = {"reviewer": reviewer, "reason": reason}
        return self._call(RequestView, "POST", _request(request, "reject"), verdict)

    def report(self, request: RequestOrId, *, job_id: str | None = None) -> Report:
        return self._call(Report, "GET", _request(request, "report"), query={"job_id": job_id})

    def report_file(self, request: RequestOrId, form: Format = "pdf", *, job_id: str | None = None) -> bytes:
        query = {"format": form, "job_id": job_id}
        return self.connection.send("GET", _request(request, "report"), query=query).content

    def letter(
        self,
        request: RequestOrId | GroupView,
        language: Language = "en",
        form: LetterFormat = "pdf",
        *,
        controller: str | None = None,
    ) -> bytes:
        """The answer to the person, for a request or a group."""
        own = request if isinstance(request, str) else request.id
        path = _group(own, "letter") if is_a_group(own) else _request(own, "letter")
        query = {"language": language, "format": form, "controller": controller}
        return self.connection.send("GET", path, query=query).content

    def annotate(
        self,
        text: str,
        *,
        identifiers: Sequence[str] = (),
        annotation: Annotation = "auto",
        model: str | None = None,
    ) -> PreviewView:
        """The spans that a request would get. It waits for them."""
        subject = {"identifiers": _listed(identifiers)}
        body = {"text": text, "annotation": annotation, "model": model, "subject": subject}
        preview = self._call(PreviewView, "POST", "/v1/annotations", body)
        return self._wait(PreviewView, path_of("v1", "annotations", preview.id), None, None)

    def complete(self, model: str, prompt: str, *, max_tokens: int = 24) -> str:
        """The greedy completion. For anything more, point the `openai` package at `/openai/v1`."""
        body = {"model": model, "prompt": prompt, "max_tokens": max_tokens, "temperature": 0}
        response = self.connection.send("POST", "/openai/v1/completions", body, timeout=900)
        return str(response.json()["choices"][0]["text"])

    def chat(self, model: str, question: str, *, max_tokens: int = 48) -> str:
        """The greedy answer, through the model's chat template."""
        messages = [{"role": "user", "content": question}]
        body = {"model": model, "messages": messages, "max_tokens": max_tokens, "temperature": 0}
        response = self.connection.send("POST", "/openai/v1/chat/completions", body, timeout=900)
        return str(response.json()["choices"][0]["message"]["content"])

    def add_model(
        self,
        name: str,
        source: str | Path,
        *,
        revision: str | None = None,
        dtype: str | None = None,
        general_texts: Sequence[str] = (),
        retain_texts: Sequence[str] = (),
        system_prompt: str | None = None,
        succeeds: str | None = None,
        rebuild: NewRebuild | None = None,
        base: str | Path | None = None,
    ) -> ModelView:
        origin = {"source": str(source), "revision": revision, "dtype": dtype}
        texts = {"general_texts": _listed(general_texts), "retain_texts": _listed(retain_texts)}
        body: dict[str, Any] = {"name": name, **origin, "succeeds": succeeds, **texts}
        body |= {} if system_prompt is None else {"system_prompt": system_prompt}
        body |= {"rebuild": rebuild.model_dump()} if rebuild else {}
        body |= {"base": str(base)} if base else {}
        return self._call(ModelView, "POST", "/v1/models", body)

    def wait_for_model(
        self, name: str, timeout: float | None = None, *, on_progress: OnProgress[JobView] = None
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
        earlier: str | Path | None = None,
    ) -> VersionView:
        """Into a new folder that transformers or vLLM loads. By default, the version that is served.

        Nothing is fetched that the folder `earlier` holds. If that is `folder` itself, it is replaced.
        """
        version = self.served_version(name) if version is None else version
        wanted = self.version(name, version)
        if earlier is None:
            pulling.pull(self.connection, wanted, Path(folder), on_bytes)
        else:
            pulling.pull_changes(self.connection, wanted, Path(folder), on_bytes, Path(earlier))
        return wanted

    def export_adapter(
        self, name: str, *, max_rank: int = 512, on_progress: OnProgress[ExportView] = None
    ) -> ExportView:
        """Make the head a LoRA adapter, and test that. It waits for the result."""
        export = self._call(ExportView, "POST", _model(name, "exports"), {"max_rank": max_rank})
        return self._wait(ExportView, _model(name, "exports", export.id), None, on_progress)

    def export_report(self, name: str, export_id: str, form: Format = "pdf") -> bytes:
        path = _model(name, "exports", export_id, "report")
        return self.connection.send("GET", path, query={"format": form}).content

    def pull_adapter(self, name: str, export: ExportView, folder: str | Path) -> None:
        if not (export.result and export.result.files):
            raise ClientError("no_adapter", "The export did not end `verified`, so it has no files")
        route = _model(name, "exports", export.id, "files")
        pulling.Download(self.connection, route, export.result.files).into(Path(folder), lambda *_: None)

    def prune(self, name: str, keep: int) -> Pruned:
        return self._call(Pruned, "POST", _model(name, "versions", "prune"), {"keep": keep})

    def plan_destruction(self, name: str) -> DestructionPlan:
        return self._call(DestructionPlan, "GET", _model(name, "destroy-base"))

    def destroy_base(self, name: str, confirmation: str) -> Destroyed:
        """Version 0, and every other version before the head."""
        return self._call(Destroyed, "POST", _model(name, "destroy-base"), {"confirm": confirmation})

    def plan_rollback(self, name: str, version: int) -> RollbackPlan:
        return self._call(RollbackPlan, "GET", _model(name, "versions", version, "rollback"))

    def roll_back(self, name: str, version: int, confirmation: str) -> RolledBack:
        path = _model(name, "versions", version, "rollback")
        return self._call(RolledBack, "POST", path, {"confirm": confirmation})

    def serving(self, name: str) -> Serving:
        return self._call(Serving, "GET", _model(name, "serving"))

    def served_version(self, name: str) -> int:
        """The head, unless that is catching up."""
        if (now := self.serving(name)).model != name:
            detail = (
                f"No version of this model is safe to serve until {len(now.awaited)} requests have completed"
            )
            raise ClientError("catching_up", detail)
        return now.version or 0

    def serve_head(self, name: str) -> Serving:
        """Although it does not yet honour the requests that are `awaited`."""
        return self._call(Serving, "POST", _model(name, "serve-head"))

    def succession(self, name: str) -> Succession:
        return self._call(Succession, "GET", _model(name, "succession"))

    def check_deployment(
        self, name: str, deployment: str, *, on_progress: OnProgress[CheckView] = None
    ) -> CheckView:
        """It waits for the result."""
        check = self._call(CheckView, "POST", _model(name, "deployment-checks"), {"deployment": deployment})
        return self._wait(CheckView, _model(name, "deployment-checks", check.id), None, on_progress)

    def audit(
        self,
        name: str,
        *,
        version: int | None = None,
        secrets: int = 32,
        on_progress: OnProgress[AuditView] = None,
    ) -> AuditView:
        """A deep audit, by default of the head. It waits for the result."""
        audit = self._call(
            AuditView, "POST", _model(name, "audits"), {"version": version, "secrets": secrets}
        )
        return self._wait(AuditView, _model(name, "audits", audit.id), None, on_progress)

    def audit_report(self, name: str, audit_id: str, form: Format = "pdf") -> bytes:
        path = _model(name, "audits", audit_id, "report")
        return self.connection.send("GET", path, query={"format": form}).content

    def whoami(self) -> SessionView:
        return self._call(SessionView, "GET", "/v1/session")

    def create_key(
        self,
        name: str,
        scopes: Sequence[str],
        *,
        models: Sequence[str] | None = None,
        rate_limit: int | None = None,
    ) -> CreatedKey:
        """By default for every model, at the service's rate. `rate_limit` is calls a minute, or 0."""
        limits = {"models": None if models is None else _listed(models), "rate_limit": rate_limit}
        return self._call(CreatedKey, "POST", "/v1/keys", {"name": name, "scopes": _listed(scopes)} | limits)

    def keys(self) -> Iterator[KeyView]:
        return self.connection.pages(KeyView, "/v1/keys")

    def revoke_key(self, id_or_name: str) -> KeyView:
        return self._call(KeyView, "DELETE", path_of("v1", "keys", id_or_name))

    def signing_key(self, *, retired_too: bool = False) -> str:
        return self.connection.send("GET", "/v1/signing-key", query={"all": retired_too}).text

    def rotate_signing_key(self) -> SigningKeyView:
        return self._call(SigningKeyView, "POST", "/v1/signing-keys")

    def _wait(
        self, shape: type[Shape], path: str, timeout: float | None, on_progress: OnProgress[Shape]
    ) -> Shape:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            left = max(deadline - time.monotonic(), 0)
            hold = 0 if on_progress else min(_LONG_POLL, left)
            max_pause = min(left, self.connection.max_pause)
            limits = {"timeout": hold + self.connection.timeout, "max_pause": max_pause}
            try:
                state = self._call(shape, "GET", path, query={"wait": hold}, **limits)
            except ApiError as error:
                if error.status == 429 and left <= self.connection.max_pause:
                    detail = "The key's rate limit outlasts the timeout. The work goes on in the service"
                    raise WaitTimeoutError("wait_timeout", detail) from None
                raise
            if on_progress:
                on_progress(state)
            if (status := dict(state)["status"]) not in _WORKING:
                return state
            if time.monotonic() >= deadline:
                raise WaitTimeoutError("wait_timeout", f"It is still {status}, and goes on in the service")
            time.sleep(_SHORT_POLL if on_progress else 0)


def _request(request: RequestOrId, *more: object) -> str:
    return path_of("v1", "forget-requests", request if isinstance(request, str) else request.id, *more)


def _access(request: RequestOrId, *more: object) -> str:
    return path_of("v1", "access-requests", request if isinstance(request, str) else request.id, *more)


def _group(group: GroupView | str, *more: object) -> str:
    return path_of("v1", "request-groups", group if isinstance(group, str) else group.id, *more)


def is_a_group(some_id: str) -> bool:
    return some_id.startswith("grp_")


def _once(idempotency_key: str | None) -> dict[str, str]:
    return {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}


def body_of(
    file: str | Path | bytes | None, reading: Reading | None, options: Options, unused: Unused
) -> dict[str, Any]:
    body: dict[str, Any] = {}
    if isinstance(file, bytes):
        body = read_request(file, reading, unused=unused)
    elif file is not None:
        body = read_file(Path(file), reading, unused=unused)
    fields = _fields(options)
    if "facts" in fields and isinstance(body.get("facts"), list):  # Neither's may go unerased.
        fields["facts"] = [*body["facts"], *fields["facts"]]
    return body | fields


def _model(name: str, *more: object) -> str:
    return path_of("v1", "models", name, *more)


def _fields(options: Options) -> dict[str, Any]:
    """Only those that are set, so that the others keep the file's or the service's values."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"Unexpected keyword argument {min(unknown)!r}")
    fields: dict[str, Any] = {name: value for name, value in options.items() if value}
    if identifiers := fields.pop("identifiers", None):
        fields["subject"] = {"identifiers": _listed(identifiers)}
    if "facts" in fields:
        fields["facts"] = _listed(fields["facts"])
    return fields


def _listed(items: Sample | Iterable[Sample]) -> list[Sample]:
    """One string is one item, not one for each of its characters."""
    return [items] if isinstance(items, str | Mapping) else list(items)
