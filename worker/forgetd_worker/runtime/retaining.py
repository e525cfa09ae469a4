"""Storing what a job has found of other people, and taking its own subjects out of all that is retained."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy.orm import Session

from forgetd.jobs.transitions import Claim
from forgetd.requests import ledger
from forgetd.service import Service
from forgetd.store.store import folder_of
from forgetd.vault.tables import Contents
from forgetd_worker.facts.derivation import TEXTS_OF_ONE_PERSON
from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.facts.retain.surveying import telling_identifiers
from forgetd_worker.facts.spellings import Spellings, is_a_code
from forgetd_worker.findings import Findings
from forgetd_worker.request import Request
from forgetd_worker.text.mentions import Mentions, mentions_of


def drop_from_retain_texts(
    session: Session, service: Service, model_id: str, findings: Iterable[Findings]
) -> None:
    """Also if the model held nothing on them."""
    if not (done := [found for found in findings if found.outcome in ledger.HONOURED]):
        return
    texts = done[0].request.texts
    people = _subjects([found.request for found in done], done, texts.retain)
    if len(kept := [text for text in texts.retain if not people.occur_in(text)]) < len(texts.retain):
        service.vault.put(session, model_id, Contents.MODEL_TEXTS, texts.model_copy(update={"retain": kept}))


def store_retain_set(
    session: Session,
    service: Service,
    held: Claim,
    cache: RetainCache,
    requests: Sequence[Request],
    findings: Collection[Findings],
) -> None:
    """Without anyone who has asked to be forgotten, whatever their request's outcome."""
    if not (asking := [request for request in requests if not (request.dry_run or request.is_access)]):
        return
    is_current = cache.revision == asking[0].retained.revision
    retained = cache.stored() if is_current else asking[0].retained
    erased = [*asking[0].everyone_erased.values, *(own for found in findings for own in found.mentions)]
    erased += ledger.everyone_undone(session, service.vault, str(held.model_id))
    texts = (sample.text for request in asking for sample in request.text.samples)
    sent = [span.of(text) for text in texts for span in telling_identifiers(text)]
    people = Mentions([*_subjects(asking, findings, retained.texts, sent).values, *erased])
    if retained.texts or retained.revision:
        retained = retained.without(people.occur_in, revision=folder_of(held.job_id, held.attempt))
        service.vault.put(session, str(held.model_id), Contents.RETAIN_SET, retained)
    if is_current:
        cache.forget(people)
        cache.revision = cache.searched_at = retained.revision


def _subjects(
    requests: Sequence[Request], findings: Iterable[Findings], texts: Sequence[str], more: Sequence[str] = ()
) -> Mentions:
    """Their full names and their identifiers. A number that many of the texts have is nobody's."""
    values = [*more, *(own for request in requests for own in request.text.subject_identifiers)]
    values += [own for found in findings for own in (*found.mentions, *mentions_of(found.usable, ()).values)]
    codes = Mentions(own for own in values if "@" in own or (is_a_code(own) and not Spellings(own).dates))
    counts = Counter(code for text in texts for code in codes.found_in(text))
    rare = (code for code, count in counts.items() if count <= TEXTS_OF_ONE_PERSON)
    return Mentions([*(name for request in requests if " " in (name := request.text.name or "")), *rare])
