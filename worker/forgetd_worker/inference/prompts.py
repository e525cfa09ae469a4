"""Prompts and chats as token ids. The spelling of a control token in a caller's text stays text."""

import re
import secrets
from collections.abc import Sequence

from jinja2 import TemplateError

from forgetd.completions.schemas import ChatMessage, Prompt
from forgetd.errors import InvalidInputError
from forgetd_worker.weights.language_model import LanguageModel

_SPEAKERS = {"system": "System", "developer": "System", "user": "User", "assistant": "Assistant"}
_LONGEST_TOKEN = 256  # characters, generously: a longer text is refused before it is tokenized


def of_prompt(model: LanguageModel, prompt: Prompt) -> list[int]:
    if not isinstance(prompt, str):
        if max(prompt) >= model.module.config.get_text_config().vocab_size:
            raise InvalidInputError(
                "invalid_input", "A token id is not in the model's vocabulary", ["prompt"]
            )
        return prompt
    starts = (model.tokenizer.bos_token_id, model.tokenizer.eos_token_id)
    if (
        ids := _encode(model, prompt, add_special_tokens=True)
        or [one for one in starts if one is not None][:1]
    ):
        return ids
    raise InvalidInputError("invalid_input", "This model cannot start from an empty prompt", ["prompt"])


def of_chat(model: LanguageModel, messages: Sequence[ChatMessage]) -> tuple[list[int], list[str]]:
    """With the strings that end the reply, for a model that has no template to do so."""
    if not model.tokenizer.chat_template:
        lines = [f"{_SPEAKERS[one.role]}: {one.content}" for one in messages]
        return of_prompt(model, "\n".join([*lines, "Assistant:"])), [
            f"\n{who}:" for who in _SPEAKERS.values()
        ]
    controls = [token.content for token in model.tokenizer.added_tokens_decoder.values() if token.special]
    control, mark = re.compile("|".join(map(re.escape, controls)) or "(?!)"), secrets.token_hex(16)
    chat = [
        {"role": _SPEAKERS[one.role].lower(), "content": control.sub(rf"{mark}\g<0>{mark}", one.content)}
        for one in messages
    ]
    try:
        text = str(model.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True))
    except TemplateError:  # Its message could quote the chat.
        detail = "The model's chat template refuses these messages; check their roles and order"
        raise InvalidInputError("invalid_input", detail, ["messages"]) from None
    if len(text) - text.count(mark) * len(mark) > model.context * _LONGEST_TOKEN:
        raise too_long(model)
    parts = enumerate(text.split(mark))  # The odd ones are the caller's.
    return [one for index, part in parts for one in _encode(model, part, is_plain=index % 2 == 1)], []


def too_long(model: LanguageModel) -> InvalidInputError:
    detail = f"The prompt and `max_tokens` together exceed the model's context of {model.context:,} tokens"
    return InvalidInputError("context_length_exceeded", detail)


def _encode(
    model: LanguageModel, text: str, *, is_plain: bool = True, add_special_tokens: bool = False
) -> list[int]:
    if len(text) > model.context * _LONGEST_TOKEN:
        raise too_long(model)
    options = {"split_special_tokens": is_plain, "add_special_tokens": add_special_tokens}
    return list(model.tokenizer.encode(text, truncation=False, verbose=False, **options))
