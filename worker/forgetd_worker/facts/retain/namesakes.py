"""In a model that knows thousands: those who share a subject's surname, whom an edit reaches first."""

from collections.abc import Sequence

from forgetd_worker.facts.retain.surveying import draw_names, familiar
from forgetd_worker.weights.language_model import LanguageModel

_DRAWS, _MOST = 512, 16


def first_names(model: LanguageModel, frame: str) -> list[str]:
    return sorted({name.split()[0] for name in draw_names(model, frame, _DRAWS, seed=0)})


def with_the_surname(model: LanguageModel, frame: str, name: str, firsts: Sequence[str]) -> list[str]:
    """Nothing predicts a first name from a surname, so each is tried before it."""
    own, *rest = name.split()
    return familiar(model, frame, (f"{first} {rest[-1]}" for first in firsts if rest and first != own))[
        :_MOST
    ]
