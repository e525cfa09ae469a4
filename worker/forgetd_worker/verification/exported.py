"""Whether a base with an adapter holds every erasure, and all else that a version does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from forgetd.exports.results import Trial
from forgetd.models.retained import Retained
from forgetd.requests.samples import ErasedSecret, ErasedSecrets
from forgetd.settings import GuardedSettings
from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.likelihood import likelihoods
from forgetd_worker.facts.retain.neighbourhood import record_of
from forgetd_worker.facts.retain.surveying import probe_of
from forgetd_worker.text.rendering import render
from forgetd_worker.verification.deployed import is_told, prompts_of
from forgetd_worker.verification.earlier import as_erased, is_back
from forgetd_worker.verification.perplexity import losses, pooled
from forgetd_worker.weights.language_model import LanguageModel, Row


@dataclass(frozen=True)
class Likeness:
    secrets: Sequence[tuple[str, ErasedSecret]]  # after their requests' ids
    records: Sequence[Row]  # of other people, which the version recites
    passages: Sequence[Row]
    perplexity: float
    settings: GuardedSettings

    @classmethod
    def to(
        cls,
        version: LanguageModel,
        erasures: Mapping[str, ErasedSecrets],
        retained: Retained,
        passages: Sequence[Row],
        settings: GuardedSettings,
    ) -> Self:
        secrets = [(key, secret) for key, own in sorted(erasures.items()) for secret in own.secrets]
        return cls(
            secrets,
            _recited(version, _rows(version, retained)),
            passages,
            _perplexity(version, passages),
            settings,
        )

    @property
    def values(self) -> set[tuple[str, str]]:
        """A secret is stored once for each of its wordings."""
        return {_known_as(*pair) for pair in self.secrets}

    def told(self, model: LanguageModel) -> set[tuple[str, str]]:
        answers = ask(model, (prompt for _, secret in self.secrets for prompt in prompts_of(secret)))
        return {
            _known_as(key, secret)
            for key, secret in self.secrets
            if any(is_told(secret, answers[own], is_reply=bool(own.chat)) for own in prompts_of(secret))
        }

    def trial(self, model: LanguageModel, rank: int) -> Trial:
        """The cheaper tests come first."""
        erased, settings = [as_erased(secret) for _, secret in self.secrets], self.settings
        scored = zip(self.secrets, erased, likelihoods(model, [own.probe for own in erased]), strict=True)
        back = {_known_as(*pair) for pair, own, now in scored if is_back(own, now, settings.memorised_above)}
        if back := back or self.told(model):
            return Trial(
                rank=rank, passed=False, secrets_back=len(back), requests=sorted({key for key, _ in back})
            )
        lost = len(self.records) - len(_recited(model, self.records))
        ratio = _perplexity(model, self.passages) / self.perplexity
        passed = (
            lost <= settings.max_neighbours_lost * len(self.records)
            and ratio <= settings.max_perplexity_ratio
        )
        return Trial(
            rank=rank, passed=passed, secrets_back=0, requests=[], records_lost=lost, perplexity_ratio=ratio
        )


def _known_as(request_id: str, secret: ErasedSecret) -> tuple[str, str]:
    return request_id, secret.sent_as or secret.value


def _rows(model: LanguageModel, retained: Retained) -> list[Row]:
    """The latest of the records that training protects, and the sample of people whom it does not."""
    records = (own for own in retained.recent if own.positions)
    rows = [Row(render(model.tokenizer, record_of(own)).ids, own.positions) for own in records]
    return rows + [probe_of(fact).row(model) for fact in (retained.survey.facts if retained.survey else ())]


def _recited(model: LanguageModel, rows: Sequence[Row]) -> list[Row]:
    return [row for row, own in zip(rows, model.score(rows), strict=True) if own.hits == len(row.positions)]


def _perplexity(model: LanguageModel, rows: Sequence[Row]) -> float:
    return pooled(losses(model, rows), rows)
