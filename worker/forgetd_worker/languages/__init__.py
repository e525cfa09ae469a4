"""The languages that are read, each from its file here. English is written into the rules themselves."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.resources import files

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

ENGLISH = "en"
CODES = (ENGLISH, "de", "fr", "es", "it", "nl", "pt", "pl")
NEVER = "(?!)"
_ODDS = dict.fromkeys(CODES, 12) | {ENGLISH: 20}  # in nats, or a short text would be anything
_FEWEST_WORDS, _FEWEST_OF_ANOTHER, _READ = 2, 4, 4000  # in lower case; characters
_NO_LANGUAGE = regex.compile(r"(?<!\S)[^\s\d@/]*+[\d@/]\S*+")
_WORD = regex.compile(r"\b\p{Ll}{2,}+\b|\p{Lo}{2}")


@dataclass(frozen=True)
class Wording:
    """Of one attribute. See `facts.attributes.Attribute`."""

    nouns: Sequence[str] = ()
    opening: str = ""
    question: str = ""
    cue: str = NEVER
    alternatives: str = ""  # in the order of the English ones, which they translate


@dataclass(frozen=True, eq=False)
class Language:
    """Its patterns are regular expressions, in any case."""

    code: str
    locale: str = "en_US"  # Faker's
    regions: Sequence[str] = ()  # whose phone numbers need no country code
    speaker: str = NEVER
    third_person: str = NEVER
    titles: str = NEVER
    age: str = NEVER  # what follows the number
    institutions: str = NEVER  # what opens the name of a place where someone is treated or taught
    has_capital_nouns: bool = False
    endings: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of a name, and what each becomes
    labels: Mapping[str, str] = field(default_factory=dict)  # of fields and columns, by entity type
    openings: Sequence[str] = ()  # one for each use of a prompt
    questions: Sequence[str] = ()
    attributes: Mapping[str, Wording] = field(default_factory=dict)

    def wording(self, attribute: str) -> Wording:
        return self.attributes.get(attribute, Wording())

    def forms_of(self, part: str) -> list[str]:
        """A part of a name in each grammatical case, by its longest ending. All are without accents."""
        ending = max((own for own in self.endings if part.endswith(own)), key=len, default=None)
        stem = part.removesuffix(ending or "")
        return [part, *(stem + own for own in (() if ending is None else self.endings[ending]))]

    def type_of(self, label: str) -> str | None:
        return next((kind for kind, pattern in self._labels.items() if pattern.fullmatch(label)), None)

    @cached_property
    def _labels(self) -> dict[str, regex.Pattern[str]]:
        return {kind: regex.compile(f"(?i){own}") for kind, own in self.labels.items()}


@cache
def language(code: str) -> Language:
    """One that has no file is read by the English rules."""
    if code not in CODES[1:]:
        return Language(code)
    table = tomllib.loads(files(__package__).joinpath(f"{code}.toml").read_text("utf-8"))
    attributes = {name: Wording(**own) for name, own in table.pop("attributes").items()}
    return Language(code, **table, attributes=attributes)


def language_of(text: str) -> Language:
    return language(_code_of(_NO_LANGUAGE.sub(" ", text[:_READ])))


def _code_of(words: str) -> str:
    """Names and street names say little about the text around them."""
    if (count := len(_WORD.findall(words))) < _FEWEST_WORDS:
        return ENGLISH
    scores = {code: score + _ODDS.get(code, 0) for code, score in _identifier().rank(words)}
    return str(max(scores if count >= _FEWEST_OF_ANOTHER else CODES, key=lambda code: scores[code]))


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)
