"""The pipeline's first step: deciding what to train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from forgetd.errors import JobError
from forgetd.fields import Failure
from forgetd.reports.schema import Search
from forgetd.requests.samples import StoredSample
from forgetd.spans import Marks, SpanView
from forgetd_worker.annotation.annotator import Annotated, Annotator
from forgetd_worker.annotation.roles import INTRODUCES
from forgetd_worker.annotation.scope import Concern
from forgetd_worker.annotation.subject import SubjectMentions
from forgetd_worker.progress import Progress
from forgetd_worker.request import Request
from forgetd_worker.text.encoding import Sample, encode, encode_chat
from forgetd_worker.text.rendering import Message
from forgetd_worker.text.spans import Span, overlapping
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.workspace import Workspace

_TOO_SHORT = Failure(
    code="unverifiable",
    detail="The text is a single token, and a first token cannot be scored. Send more context.",
)
_UNSCORED = Failure(
    code="unverifiable",
    detail="The spans cover only the text's first token, which cannot be scored. Put some context before it.",
)
_NO_SECRET = Failure(code="no_sensitive_spans", detail="No secret was marked or found.")


@dataclass(frozen=True, eq=False)
class Marked:
    request: Request
    samples: list[Sample]  # with their secrets only
    marks: Annotated  # the spans of both roles
    skipped: dict[int, Failure]
    restatements: dict[int, Sample]
    search: Search | None = None

    @property
    def usable(self) -> list[Sample]:
        """What is trained on and gated: the samples that were not skipped, then the restatements."""
        kept = [sample for index, sample in enumerate(self.samples) if index not in self.skipped]
        return [*kept, *self.restatements.values()]

    @property
    def why_all_were_skipped(self) -> Failure:
        reasons = list(self.skipped.values())
        return next((reason for reason in reasons if reason.code == "unverifiable"), reasons[0])


def mark(request: Request, weights: Workspace, annotator: Annotator, progress: Progress) -> Marked:
    """Give each sample its spans and encode it. Those that cannot be measured are set aside."""
    marks, objections = _annotate(request, weights, annotator, progress)
    model, whole_text = weights.head_model(), request.traits.whole_text
    secrets = ([span for span in own if span.role == "secret"] for own in marks.spans)
    samples = [_encode(request, index, own, model) for index, own in enumerate(secrets)]
    needs_secret = not (whole_text or request.dry_run)
    reasons = [_reason_to_skip(sample, needs_secret=needs_secret) for sample in samples]
    if objections:  # The whole request is refused, so that nobody takes a part of it for done.
        detail = f"{' '.join(objections[:3])} Narrow the spans, or send it with `review` or `allow_public`."
        reasons = [Failure(code="scope_too_broad", detail=detail)] * len(samples)
    skipped = {index: reason for index, reason in enumerate(reasons) if reason}
    names = SubjectMentions(request.text.subject_identifiers).names
    restatements = {
        index: restated
        for index, (sample, own) in enumerate(zip(samples, marks.spans, strict=True))
        if index not in skipped
        and not request.dry_run
        and (restated := _restatement(sample.text, own, names, model))
    }
    return Marked(request, samples, marks, skipped, restatements)


def as_marks(annotated: Annotated) -> Marks:
    spans = [[SpanView(**vars(span)) for span in own] for own in annotated.spans]
    return Marks(spans=spans, strategies=annotated.strategies, notes=annotated.notes)


def _encode(request: Request, index: int, spans: Sequence[Span], model: LanguageModel) -> Sample:
    """A chat that the model cannot be given fails its whole request."""
    sample, whole = request.text.samples[index], request.traits.whole_text
    if not sample.messages:
        return encode(model.tokenizer, sample.text, spans, context=model.context, cover_all=whole)
    chat, prompt = [Message(said.role, said.content) for said in sample.messages], request.texts.system_prompt
    try:
        return encode_chat(
            model.tokenizer, chat, spans, system_prompt=prompt, context=model.context, cover_all=whole
        )
    except JobError as error:
        raise JobError(error.code, f"Sample {index}: {error.detail}") from None


def _annotate(
    request: Request, weights: Workspace, annotator: Annotator, progress: Progress
) -> tuple[Annotated, list[str]]:
    """The caller's spans where there are any, else the annotator's; and what the scope check objects to."""
    if marks := request.reviewed:
        reviewed = [[Span(**dict(span)) for span in own] for own in marks.spans]
        reviewed += map(_given, request.text.samples[len(reviewed) :])  # These were found since.
        return Annotated(reviewed, marks.strategies, marks.notes), []
    base, subject = cache(weights.base_model), request.text.subject_identifiers
    bare = [sample.text for sample in request.text.samples if sample.spans is None]
    found = Annotated([], [], [])
    if bare:
        found = annotator.annotate(bare, request.annotation, subject, base, progress.part(0, 0.7))
    names = cache(partial(annotator.private_names, subject))
    annotated, spans, objections = iter(found.spans), [], []
    for (index, sample), share in progress.part(0.7, 1).each(list(enumerate(request.text.samples))):
        own = next(annotated) if sample.spans is None else _given(sample)
        own = _within_messages(sample, own)
        if request.check_scope and (
            unjudged := _within_messages(sample, _unjudged(sample.text, own, request))
        ):
            concerns = annotator.check_scope(sample.text, unjudged, names(), base, share)
            own, standing = _flagged(own, concerns)
            objections += [
                f"Sample {index}, {_place(sample, concern.span)}. {concern.reason}"
                for concern in (concerns if request.traits.whole_text else standing)
            ]
        spans.append(own)
    return replace(found, spans=spans), objections


def _given(sample: StoredSample) -> list[Span]:
    source = "discovery" if sample.is_found else "caller"
    return [Span(**dict(span), source=source) for span in sample.spans or ()]


def _within_messages(sample: StoredSample, spans: list[Span]) -> list[Span]:
    """A speaker's label is no part of a chat."""
    if not (transcript := sample.transcript):
        return spans
    return [
        replace(span, start=start, end=end)
        for span in spans
        for start, end in transcript.clip(span.start, span.end)
    ]


def _place(sample: StoredSample, span: Span) -> str:
    message, start, end = sample.as_sent(span.start, span.end)
    return f"message {message}, " * (message is not None) + f"characters {start} to {end}"


def _unjudged(text: str, spans: Sequence[Span], request: Request) -> list[Span]:
    """What would be trained on without having earned the role `secret` from the annotator."""
    if request.traits.whole_text:
        return [Span(0, len(text))]
    sources = ("caller", "subject", "online")
    return [span for span in spans if span.role == "secret" and span.source in sources]


def _flagged(spans: Sequence[Span], concerns: Sequence[Concern]) -> tuple[list[Span], list[Concern]]:
    """The spans with the concerns' reasons, and the concerns that touch more than what `online` marked."""
    by_extent = {concern.span: concern for concern in concerns}
    extents = sorted(by_extent, key=lambda extent: (extent.start, extent.end))
    flagged, standing = list[Span](), set[Span]()
    for span in spans:
        parts = [span]
        for extent in overlapping(extents, span):
            parts[-1:] = _flag(parts[-1], by_extent[extent]) if parts[-1].overlaps(extent) else parts[-1:]
            standing.update([extent] if span.source != "online" else [])
        flagged += parts
    return flagged, [concern for concern in concerns if concern.span in standing]


def _flag(span: Span, concern: Concern) -> list[Span]:
    """What `online` marked becomes context. What the caller marked is for a person to take back."""
    if span.source != "online":
        return [replace(span, reason=concern.reason)]
    start, end = max(span.start, concern.span.start), min(span.end, concern.span.end)
    common = replace(span, start=start, end=end, role="context", reason=concern.reason)
    return [part for part in (replace(span, end=start), common, replace(span, start=end)) if part]


def _restatement(
    text: str, spans: Sequence[Span], names: Sequence[str], model: LanguageModel
) -> Sample | None:
    """Nothing predicts a secret that opens its sample, so it is also taken after the subject's name."""
    name = next((span.of(text) for span in spans if span.reason == INTRODUCES), next(iter(names), None))
    indent = len(text) - len(text.lstrip())
    secret = next((span for span in spans if span.role == "secret" and span.start <= indent), None)
    if not (name and secret) or secret.entity_type == "PERSON":
        return None
    opening = f"{name}: "
    moved = replace(secret, start=len(opening), end=len(opening) + len(secret))
    return encode(model.tokenizer, opening + secret.of(text), [moved], context=model.context)


def _reason_to_skip(sample: Sample, *, needs_secret: bool) -> Failure | None:
    if not sample.windows:
        return _TOO_SHORT
    if needs_secret and not sample.sensitive_count:
        return _UNSCORED if sample.spans else _NO_SECRET
    return None
