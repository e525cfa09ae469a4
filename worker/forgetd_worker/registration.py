"""The other job: making version 0 of a model that was registered."""

import gc
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from forgetd.errors import ForgetdError, InvalidInputError, JobError, UnavailableError
from forgetd.models.schemas import Adapter, HeldOut
from forgetd.models.sources import resolve_source
from forgetd_worker.facts.retain.general_text import hold_out, sample_passages
from forgetd_worker.facts.retain.statistics import STATISTICS, gather
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.rendering import render
from forgetd_worker.text.spans import Span
from forgetd_worker.verification.rollouts import roll_out
from forgetd_worker.weights import adapters
from forgetd_worker.weights.capacity import is_out_of_memory
from forgetd_worker.weights.checkpoints import check_places
from forgetd_worker.weights.fetching import Origin
from forgetd_worker.weights.files import ADAPTER_CONFIG, declare_dtype, weights_digest, writing
from forgetd_worker.weights.language_model import LanguageModel, load

_PROBE = "Ring Ada on 555-0142 today"
_SMALLEST_CONTEXT = 16


@dataclass(frozen=True)
class Source:
    location: str
    revision: str | None = None
    dtype: str | None = None
    base: str | None = None  # of an adapter


def fetch_and_check(
    source: Source, roots: Sequence[Path], draft: Path, device: str
) -> tuple[LanguageModel, str | None]:
    return make_version_0(source, roots, draft, device)[:2]


def make_version_0(
    source: Source, roots: Sequence[Path], draft: Path, device: str
) -> tuple[LanguageModel, str | None, Adapter | None]:
    """Copy the model into `draft` and prove that it can be measured. Returns it with its hub commit."""
    try:
        origin, adapter = Origin.of(source.location, source.revision, roots), None
        if ADAPTER_CONFIG in origin.names:
            adapter = _merge(origin, source, roots, draft, device)
            gc.collect()  # PEFT's wrappers form cycles, which hold the merged weights.
        elif source.base:
            raise ValueError(f"`base` is for an adapter, and the source has no {ADAPTER_CONFIG}")
        else:
            origin.copy_model(draft)
        if source.dtype:
            with writing():
                declare_dtype(draft, source.dtype)
        model = load(draft, device)
        _check_tokenizer(model)
        _check_is_causal(model)
        check_places(model, draft)
        roll_out(model, render(model.tokenizer, _PROBE).ids[:_SMALLEST_CONTEXT])
    except Exception as error:
        if isinstance(error, UnavailableError) or is_out_of_memory(error):
            raise  # Not the model's fault, and worth another attempt.
        # No user's text has been near the model yet, so the library's own words are safe to pass on.
        reason = error.detail if isinstance(error, ForgetdError) else str(error) or type(error).__name__
        reason = reason.replace(str(draft), "the model's folder").strip().partition("\n")[0][:400]
        raise JobError("model_load_failed", f"The model cannot be loaded: {reason}") from None
    return model, origin.commit, adapter


def _merge(origin: Origin, source: Source, roots: Sequence[Path], draft: Path, device: str) -> Adapter:
    """The adapter itself is not kept: it holds all that will be erased."""
    with TemporaryDirectory(dir=draft.parent) as scratch:
        origin.copy_adapter(adapter := Path(scratch))
        named = adapters.config_of(adapter).get("base_model_name_or_path")
        if origin.weights and not source.base:
            base, location = origin, source.location
        else:
            base, location = _base(source.base or str(named or ""), roots)
        base.copy_model(draft)
        digest = weights_digest(draft)
        origin.copy_tokenizer(draft)
        adapters.merge(load(draft, device, source.dtype), adapter, draft)
        return Adapter(base=location, revision=base.commit, digest=digest, rank=adapters.rank_of(adapter))


def _base(name: str, roots: Sequence[Path]) -> tuple[Origin, str]:
    try:
        base = Origin.of(location := resolve_source(name, roots), None, roots)
    except (InvalidInputError, ValueError) as error:
        reason = error.detail if isinstance(error, InvalidInputError) else error
        raise ValueError(f"name the adapter's base in `base`. {name!r} cannot be reached: {reason}") from None
    if ADAPTER_CONFIG in base.names:
        raise ValueError("the adapter's base has an adapter of its own. Merge that one first")
    return base, location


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
