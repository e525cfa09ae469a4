"""The other job: making version 0 of a model that was registered."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from forgetd.errors import ForgetdError, JobError, UnavailableError
from forgetd.models.schemas import HeldOut
from forgetd_worker.facts.retain.general_text import hold_out, sample_passages
from forgetd_worker.facts.retain.statistics import STATISTICS, gather
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.rendering import render
from forgetd_worker.text.spans import Span
from forgetd_worker.verification.rollouts import roll_out
from forgetd_worker.weights.capacity import is_out_of_memory
from forgetd_worker.weights.fetching import fetch
from forgetd_worker.weights.files import declare_dtype, writing
from forgetd_worker.weights.language_model import LanguageModel, load

_PROBE = "Ring Ada on 555-0142 today"
_SMALLEST_CONTEXT = 16


@dataclass(frozen=True)
class Source:
    location: str
    revision: str | None = None
    dtype: str | None = None


def fetch_and_check(
    source: Source, roots: Sequence[Path], draft: Path, device: str
) -> tuple[LanguageModel, str | None]:
    """Copy the model into `draft` and prove that it can be measured. Returns it with its hub commit."""
    try:
        commit = fetch(source.location, source.revision, roots, draft)
        if source.dtype:
            with writing():
                declare_dtype(draft, source.dtype)
        model = load(draft, device)
        _check_tokenizer(model)
        _check_is_causal(model)
        roll_out(model, render(model.tokenizer, _PROBE).ids[:_SMALLEST_CONTEXT])
    except Exception as error:
        if isinstance(error, UnavailableError) or is_out_of_memory(error):
            raise  # Not the model's fault, and worth another attempt.
        # No user's text has been near the model yet, so the library's own words are safe to pass on.
        reason = error.detail if isinstance(error, ForgetdError) else str(error) or type(error).__name__
        reason = reason.replace(str(draft), "the model's folder").strip().partition("\n")[0][:400]
        raise JobError("model_load_failed", f"The model cannot be loaded: {reason}") from None
    return model, commit


def choose_held_out(
    model: LanguageModel, general_texts: Sequence[str], seed: int, progress: Progress = SILENT
) -> HeldOut:
    progress(0)
    return hold_out(model, general_texts) if general_texts else sample_passages(model, 0, seed)


def keep_statistics(
    model: LanguageModel, general_texts: Sequence[str], seed: int, draft: Path, progress: Progress = SILENT
) -> None:
    """If a model gives none, the baselines still work, and `seul_guarded` says why it does not."""
    with suppress(JobError):
        gather(model, general_texts, seed, progress).save(draft / STATISTICS)


def _check_tokenizer(model: LanguageModel) -> None:
    """Spans are mapped to tokens by offsets. If those were wrong, the wrong tokens would be trained on."""
    if not model.tokenizer.is_fast:
        raise ValueError("its tokenizer gives no character offsets; it needs a tokenizer.json")
    tokens = render(model.tokenizer, _PROBE)
    if not tokens.starts:
        raise ValueError("its tokenizer files are missing or empty")
    for word in _PROBE.split():
        positions = tokens.overlapping(Span(start := _PROBE.index(word), start + len(word)))
        if not positions or tokens.characters(positions).of(_PROBE).strip() != word:
            raise ValueError("its tokenizer gives character offsets that do not match the text")
    ordinary = set(model.tokenizer.get_vocab().values()) - set(model.tokenizer.all_special_ids)
    if max(ordinary | set(tokens.ids)) >= model.module.config.get_text_config().vocab_size:
        raise ValueError("its tokenizer has more tokens than the model has embeddings")
    if model.context < _SMALLEST_CONTEXT:
        raise ValueError(f"its context is shorter than {_SMALLEST_CONTEXT} tokens")


@torch.no_grad()
def _check_is_causal(model: LanguageModel) -> None:
    """transformers also loads BERT and its kin as causal models. They see the answer, so score nothing."""
    ids = torch.tensor([[1, 2, 3, 4], [1, 2, 5, 6]], device=model.device)
    logits = model.module(input_ids=ids).logits.float()
    shared, differing = (logits[0] - logits[1]).abs().amax(dim=-1).split(2)
    if shared.max() > 0.05 * differing.max():
        raise ValueError("it is not a causal language model: its predictions depend on later tokens")
