"""Turning tokens into text as they come, and stopping at a string."""

from collections.abc import Sequence

from transformers import PreTrainedTokenizerBase

_INCOMPLETE = "\ufffd"
_CONTEXT, _MOST_HELD = 4, 16  # tokens


class Transcriber:
    """A token's text depends on those before it, and one character can take several tokens."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, before: Sequence[int] = ()) -> None:
        self._tokenizer, self._ids = tokenizer, list(before[-_CONTEXT:])
        self._done = len(self._ids)

    def add(self, token: int) -> str:
        self._ids.append(token)
        is_unfinished = self._decode(self._ids).endswith(_INCOMPLETE)
        return "" if is_unfinished and len(self._ids) - self._done < _MOST_HELD else self.flush()

    def flush(self) -> str:
        known, whole = self._decode(self._ids[: self._done]), self._decode(self._ids)
        # The context may end in the middle of a character that the new tokens complete.
        text = whole.removeprefix(known if whole.startswith(known) else known.rstrip(_INCOMPLETE))
        self._ids = self._ids[self._done :] if text else self._ids[-2 * _MOST_HELD :]
        self._done = len(self._ids)
        return text

    def _decode(self, ids: Sequence[int]) -> str:
        text = self._tokenizer.decode(list(ids), skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return str(text)


class Stopper:
    """Holds back text that may be the start of a stop string."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops, self._held, self.has_stopped = [stop for stop in stops if stop], "", False

    def add(self, text: str, *, is_last: bool = False) -> str:
        text = self._held + text
        if found := [at for stop in self._stops if (at := text.find(stop)) >= 0]:
            self.has_stopped = True
            return text[: min(found)]
        starts = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in self._stops))
        cut = len(text) if is_last else next(starts, len(text))
        self._held = text[cut:]
        return text[:cut]


def spelling(tokenizer: PreTrainedTokenizerBase, token: int) -> str:
    """A token alone. Some tokenizers drop the space that opens a text, so it is decoded twice in a row."""
    once, twice = (
        str(tokenizer.decode([token] * times, clean_up_tokenization_spaces=False)) for times in (1, 2)
    )
    if _INCOMPLETE in once:  # A part of a character: keep it apart from the other parts.
        return f"token_id:{token}"
    return twice.removeprefix(once)
