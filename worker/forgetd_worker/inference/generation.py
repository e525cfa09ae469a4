"""Generating the choices of a call, one token for each step of an iterator."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, product

import torch

from forgetd.completions.schemas import ChatCompletion, Completion, Generation, Prompt
from forgetd.errors import InvalidInputError
from forgetd_worker.inference import prompts
from forgetd_worker.inference.choosing import choose
from forgetd_worker.inference.pieces import Piece, Run, Token
from forgetd_worker.inference.texts import Stopper, Transcriber, spelling
from forgetd_worker.weights.decoding import Decoding
from forgetd_worker.weights.language_model import LanguageModel, checked

_USUAL_TOKENS = 16  # of a completion, as at OpenAI
_ROWS_AT_ONCE, _LOWEST = 128, -9999.0  # JSON has no minus infinity.


@dataclass(frozen=True)
class _Prompt:
    ids: list[int]
    text: str


def start(model: LanguageModel, asked: Completion | ChatCompletion) -> Run:
    """Raises for a bad call at once. The work is done as the pieces are read."""
    size = min(len(model.tokenizer), model.module.config.get_text_config().vocab_size)
    if any(token >= size for token in asked.logit_bias):
        raise InvalidInputError(
            "invalid_input", "A token id is not in the model's vocabulary", ["logit_bias"]
        )
    if isinstance(asked, Completion):
        given = [_prompt(model, prompt) for prompt in asked.prompt]
        wanted, usual = asked.max_tokens, _USUAL_TOKENS
        writer = _Writer(model, asked, asked.stop, asked.logprobs, asked.echo)
    else:
        ids, ends = prompts.of_chat(model, asked.messages)
        given = [_Prompt(ids, "")]
        wanted, usual = asked.max_completion_tokens or asked.max_tokens, model.context
        writer = _Writer(model, asked, [*asked.stop, *ends], asked.top_logprobs if asked.logprobs else None)
    if max(len(prompt.ids) for prompt in given) + (1 if wanted is None else wanted) > model.context:
        raise prompts.too_long(model)
    generator = torch.Generator().manual_seed(secrets.randbits(63) if asked.seed is None else asked.seed)

    def pieces() -> Iterator[Piece]:
        for choice, (prompt, _) in enumerate(product(given, range(asked.n))):
            most = min(usual, model.context - len(prompt.ids)) if wanted is None else wanted
            yield from writer.write(choice, prompt, most, generator)

    return Run(sum(len(prompt.ids) for prompt in given), pieces())


def _prompt(model: LanguageModel, sent: Prompt) -> _Prompt:
    return _Prompt(prompts.of_prompt(model, sent), sent if isinstance(sent, str) else model.decode(sent))


def _usable(logits: torch.Tensor) -> torch.Tensor:
    """A model may bar some tokens with minus infinity."""
    checked(logits.amax(dim=-1))
    return logits


@dataclass(frozen=True)
class _Writer:
    model: LanguageModel
    asked: Generation
    stops: Sequence[str]
    top: int | None  # None if no log-probabilities are wanted
    echo: bool = False

    def write(self, choice: int, prompt: _Prompt, most: int, generator: torch.Generator) -> Iterator[Piece]:
        model, logits, rows = self.model, None, None
        if self.echo:
            scored, logits = self._score(prompt) if self.top is not None else ([], None)
            yield Piece(choice, prompt.text, scored)
        transcriber, stopper = Transcriber(model.tokenizer, prompt.ids), Stopper(self.stops)
        written, offset, ends = list[int](), len(prompt.text), self._ends()
        while len(written) < most:
            if logits is None:
                rows = rows or Decoding(model, [prompt.ids + written])
                logits = _usable(rows.all_logits()[0])
            written.append(token := choose(logits[: len(model.tokenizer)], written, self.asked, generator))
            is_last = token in ends or len(written) == most
            text = "" if token in ends else transcriber.add(token)
            text += transcriber.flush() if is_last else ""
            tokens = self._tokens(logits[None], [token], [offset]) if self.top is not None else []
            yield Piece(choice, stopper.add(text, is_last=is_last), tokens, generated=1)
            if token in ends or stopper.has_stopped:
                yield Piece(choice, finish_reason="stop")
                return
            offset, logits = offset + len(text), None
            if rows:
                rows.extend(torch.tensor([token]))
        yield Piece(choice, finish_reason="length")

    @torch.no_grad()
    def _score(self, prompt: _Prompt) -> tuple[list[Token], torch.Tensor]:
        """The prompt's tokens, and from the same pass the logits of the next."""
        ids = torch.tensor([prompt.ids], device=self.model.device)
        transcriber = Transcriber(self.model.tokenizer)
        logits = _usable(self.model.logits_at(ids, torch.ones_like(ids, dtype=torch.bool)))
        offsets = list(accumulate(len(transcriber.add(token)) for token in prompt.ids))
        tokens = [Token(spelling(self.model.tokenizer, prompt.ids[0]), None, [], 0)]
        for at in range(0, len(prompt.ids) - 1, _ROWS_AT_ONCE):
            own = prompt.ids[at + 1 : at + 1 + _ROWS_AT_ONCE]
            tokens += self._tokens(logits[at : at + len(own)], own, offsets[at : at + len(own)])
        return tokens, logits[-1].clone()

    def _tokens(self, logits: torch.Tensor, ids: Sequence[int], offsets: Sequence[int]) -> list[Token]:
        log_probs = logits.float().log_softmax(dim=-1).clamp(min=_LOWEST)
        values, best = (part.tolist() for part in log_probs.topk(self.top or 0, dim=-1))
        own, spell = log_probs[range(len(ids)), list(ids)].tolist(), partial(spelling, self.model.tokenizer)
        tops = (list(zip(map(spell, best[row]), values[row], strict=True)) for row in range(len(ids)))
        return list(map(Token, map(spell, ids), own, tops, offsets))

    def _ends(self) -> set[int | None]:
        configured = getattr(getattr(self.model.module, "generation_config", None), "eos_token_id", None)
        return {
            self.model.tokenizer.eos_token_id,
            *(configured if isinstance(configured, list) else [configured]),
        }
