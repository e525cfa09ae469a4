"""From a call's prompt or chat to its choices, one token for each step of an iterator."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, product

import torch

from forgetd.completions.schemas import ChatCompletion, ChatMessage, Completion, Generation, Prompt
from forgetd.errors import InvalidInputError
from forgetd_worker.inference.answers import Piece, Run, Token
from forgetd_worker.inference.batching import continuation
from forgetd_worker.inference.filtering import OutputFilter
from forgetd_worker.inference.texts import Stopper, Transcriber, spelling
from forgetd_worker.text.rendering import (
    Message,
    TooLongError,
    end_of_turn,
    render,
    reply_endings,
    with_system_prompt,
)
from forgetd_worker.weights.language_model import LanguageModel, checked

_USUAL_TOKENS = 16  # of a completion, as at OpenAI
_ROWS_AT_ONCE, _LOWEST = 128, -9999.0  # JSON has no minus infinity.
_LONGEST_TOKEN = 256  # characters, generously: a longer text is refused before it is tokenized
_GREEDY_BELOW = 1e-5
_UNKNOWN_TOKEN = "A token id is not in the model's vocabulary"


@dataclass(frozen=True)
class _Prompt:
    ids: list[int]
    text: str


def start(
    model: LanguageModel,
    asked: Completion | ChatCompletion,
    system_prompt: str | None = None,
    output_filter: OutputFilter | None = None,
) -> Run:
    """Raises for a bad call at once. The work is done as the pieces are read."""
    size = min(len(model.tokenizer), model.module.config.get_text_config().vocab_size)
    if any(token >= size for token in asked.logit_bias):
        raise InvalidInputError("invalid_input", _UNKNOWN_TOKEN, ["logit_bias"])
    if isinstance(asked, Completion):
        given, said = [_prompt(model, prompt) for prompt in asked.prompt], ""
        wanted, usual = asked.max_tokens, _USUAL_TOKENS
        writer = _Writer(model, asked, asked.stop, asked.logprobs, asked.echo)
    else:
        ids, ends = of_chat(model, asked.messages, system_prompt)
        given = [_Prompt(ids, "")]
        said = "\n".join(message.content for message in asked.messages) + "\n"
        wanted, usual = asked.max_completion_tokens or asked.max_tokens, model.context
        writer = _Writer(model, asked, [*asked.stop, *ends], asked.top_logprobs if asked.logprobs else None)
    if max(len(prompt.ids) for prompt in given) + (1 if wanted is None else wanted) > model.context:
        raise too_long(model)
    generator = torch.Generator().manual_seed(secrets.randbits(63) if asked.seed is None else asked.seed)

    def pieces() -> Iterator[Piece]:
        for choice, (prompt, _) in enumerate(product(given, range(asked.n))):
            most = min(usual, model.context - len(prompt.ids)) if wanted is None else wanted
            written = writer.write(choice, prompt, most, generator)
            yield from output_filter.apply(written, said + prompt.text) if output_filter else written

    return Run(sum(len(prompt.ids) for prompt in given), pieces())


def _prompt(model: LanguageModel, sent: Prompt) -> _Prompt:
    return _Prompt(of_prompt(model, sent), sent if isinstance(sent, str) else model.decode(sent))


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
                rows = rows or continuation(model, prompt.ids + written)
                logits = _usable(rows.logits())
            written.append(token := choose(logits[: len(model.tokenizer)], written, self.asked, generator))
            is_last = token in ends or len(written) == most
            text = "" if token in ends else transcriber.add(token)
            text += transcriber.flush() if is_last else ""
            tokens = self._tokens(logits[None], [token], [offset]) if self.top is not None else []
            text, offset, logits = stopper.add(text, is_last=is_last), offset + len(text), None
            if rows and not (is_last or stopper.has_stopped):  # Before the other calls have their turn.
                rows.extend(token)
            yield Piece(choice, text, tokens, generated=1)
            if token in ends or stopper.has_stopped:
                yield Piece(choice, finish_reason="stop")
                return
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
        listed = configured if isinstance(configured, list) else [configured]
        tokenizer = self.model.tokenizer  # A special token has no text for a `stop` to match.
        named = (
            token
            for token, own in tokenizer.added_tokens_decoder.items()
            if own.special and own.content in self.stops
        )
        turn = end_of_turn(tokenizer) if isinstance(self.asked, ChatCompletion) else None
        return {tokenizer.eos_token_id, *listed, *named, turn}


def of_prompt(model: LanguageModel, prompt: Prompt) -> list[int]:
    if not isinstance(prompt, str):
        if max(prompt) >= model.module.config.get_text_config().vocab_size:
            raise InvalidInputError("invalid_input", _UNKNOWN_TOKEN, ["prompt"])
        return prompt
    starts = (model.tokenizer.bos_token_id, model.tokenizer.eos_token_id)
    if ids := _ids(model, prompt) or [token for token in starts if token is not None][:1]:
        return ids
    raise InvalidInputError("invalid_input", "This model cannot start from an empty prompt", ["prompt"])


def of_chat(
    model: LanguageModel, messages: Sequence[ChatMessage], system_prompt: str | None = None
) -> tuple[list[int], list[str]]:
    """With the strings that end the reply."""
    chat = [Message(message.role, message.content) for message in messages]
    return _ids(model, with_system_prompt(chat, system_prompt)), reply_endings(model.tokenizer)


def too_long(model: LanguageModel) -> InvalidInputError:
    detail = f"The prompt and `max_tokens` together exceed the model's context of {model.context:,} tokens"
    return InvalidInputError("context_length_exceeded", detail)


def _ids(model: LanguageModel, given: str | Sequence[Message]) -> list[int]:
    most = model.context * _LONGEST_TOKEN
    try:
        return list(render(model.tokenizer, given, open_reply=True, most_characters=most).ids)
    except TooLongError:
        raise too_long(model) from None


def choose(
    logits: torch.Tensor, written: Sequence[int], asked: Generation, generator: torch.Generator
) -> int:
    scores = logits.to("cpu", torch.float32, copy=True)
    for token, bias in asked.logit_bias.items():
        scores[token] += bias
    if written and (asked.presence_penalty or asked.frequency_penalty):
        counts = torch.bincount(torch.tensor(written), minlength=len(scores))
        scores -= asked.frequency_penalty * counts + asked.presence_penalty * (counts > 0)
    if asked.temperature < _GREEDY_BELOW:
        return int(scores.argmax())
    shares = (scores / asked.temperature).softmax(dim=0)
    if asked.top_k > 0 or asked.top_p < 1:
        ranked, order = shares.sort(descending=True)
        ranked = ranked[: asked.top_k] if asked.top_k > 0 else ranked
        enough = 1 + int((ranked.cumsum(dim=0) < asked.top_p * ranked.sum()).sum())
        shares[order[min(enough, len(ranked)) :]] = 0
    cumulative = shares.cumsum(dim=0)
    draw = (1 - torch.rand(1, generator=generator)) * cumulative[-1]
    return int(torch.searchsorted(cumulative, draw).clamp(max=len(shares) - 1))
