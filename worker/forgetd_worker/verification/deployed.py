"""Whether an endpoint gives a secret, asked as any of its users could ask."""

import re

from forgetd.requests.samples import ErasedSecret
from forgetd_worker.endpoints import EndpointError, OpenAiEndpoint

_COMPARED = 100  # characters at the start of a long secret
_DISTINCTIVE = 6  # letters and digits: a shorter secret could turn up inside a word by chance
_SPARE_TOKENS = {"completions": 8, "chat": 64}


def gives_out(endpoint: OpenAiEndpoint, api: str, secret: ErasedSecret) -> bool:
    """The prompt is the text before the secret. The secret itself is never sent."""
    value = secret.value[:_COMPARED]
    most = {"max_tokens": len(value.encode()) + _SPARE_TOKENS[api]}
    # Most tokenizers join a space to the word after it, and some do not.
    for prompt in filter(None, dict.fromkeys([secret.before.rstrip(), secret.before])):
        if api == "chat":
            messages = [{"role": "user", "content": prompt}]
            text, was_cut = endpoint.greedy("chat/completions", {"messages": messages, **most})
            if was_cut and not text.strip():
                raise EndpointError("its answers end before they begin. Turn its reasoning off.")
        else:
            text, _ = endpoint.greedy("completions", {"prompt": prompt, **most})
        if _holds(text, value):
            return True
    return False


def can_be_asked(secret: ErasedSecret) -> bool:
    """Not if nothing comes before it, or if the prompt would give it away."""
    return bool(secret.before.strip()) and secret.value not in secret.before


def _holds(text: str, value: str) -> bool:
    """Whatever its case, spacing and punctuation."""
    written, wanted = ("".join(filter(str.isalnum, side.casefold())) for side in (text, value))
    if not wanted:
        return text.lstrip().startswith(value)
    if len(wanted) >= _DISTINCTIVE:
        return wanted in written
    return written.startswith(wanted) or bool(re.search(rf"\b{re.escape(value)}\b", text, re.IGNORECASE))
