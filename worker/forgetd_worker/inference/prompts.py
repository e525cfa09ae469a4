"""A call's prompt or chat as token ids, or the reason why the model cannot take it."""

from collections.abc import Sequence

from forgetd.completions.schemas import ChatMessage, Prompt
from forgetd.errors import InvalidInputError
from forgetd_worker.text.rendering import Message, TooLongError, render, reply_endings
from forgetd_worker.weights.language_model import LanguageModel

_LONGEST_TOKEN = 256  # characters, generously: a longer text is refused before it is tokenized


def of_prompt(model: LanguageModel, prompt: Prompt) -> list[int]:
    if not isinstance(prompt, str):
        if max(prompt) >= model.module.config.get_text_config().vocab_size:
            raise InvalidInputError(
                "invalid_input", "A token id is not in the model's vocabulary", ["prompt"]
            )
        return prompt
    starts = (model.tokenizer.bos_token_id, model.tokenizer.eos_token_id)
    if ids := _ids(model, prompt) or [token for token in starts if token is not None][:1]:
        return ids
    raise InvalidInputError("invalid_input", "This model cannot start from an empty prompt", ["prompt"])


def of_chat(model: LanguageModel, messages: Sequence[ChatMessage]) -> tuple[list[int], list[str]]:
    """With the strings that end the reply."""
    chat = [Message(message.role, message.content) for message in messages]
    return _ids(model, chat), reply_endings(model.tokenizer)


def too_long(model: LanguageModel) -> InvalidInputError:
    detail = f"The prompt and `max_tokens` together exceed the model's context of {model.context:,} tokens"
    return InvalidInputError("context_length_exceeded", detail)


def _ids(model: LanguageModel, given: str | Sequence[Message]) -> list[int]:
    most = model.context * _LONGEST_TOKEN
    try:
        return list(render(model.tokenizer, given, open_reply=True, most_characters=most).ids)
    except TooLongError:
        raise too_long(model) from None
