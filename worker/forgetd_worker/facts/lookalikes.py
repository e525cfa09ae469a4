"""Random values of the same form as a span's."""

import random
import re
import string
import sys
import unicodedata

from faker import Faker

from forgetd_worker.annotation.patterns.dates import IN_WORDS
from forgetd_worker.languages import CODES, ENGLISH, Language, language
from forgetd_worker.languages.months import months_in
from forgetd_worker.text.kinds import Kind
from forgetd_worker.weights.language_model import LanguageModel

# A unit straight after a number, as in 40mg, is part of the form and stays, like punctuation.
_WORD = re.compile(r"\d+|(?<![^\W_])[^\W\d_]+|(?<=\d)[^\W\d_]{4,}")
_MONTHS = "January February March April May June July August September October November December"
_MONTH = re.compile(rf"\b(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTHS.split())})\b")
_STREET = re.compile(r"(?=.*\d).*[^\W\d_]{3}")
_FLAT = re.compile(r"(?i)\b(?:flat|apt|apartment|unit|suite|ste|room|floor)\b")
_PIECE = re.compile(r"(?P<town>[^\W\d_]{3,}(?:[ '-][^\W\d_]{3,})*)|(?P<state>\b[A-Z]{2}\b)|\w+")
_TRIES = 50


class Lookalikes:
    def __init__(self, model: LanguageModel, seed: int, spoken: Language | None = None) -> None:
        self._model, self.random, self._spoken = model, random.Random(seed), spoken or language(ENGLISH)
        self._faker = Faker(self._spoken.locale)
        self._faker.seed_instance(seed)

    def draw(self, value: str, kind: Kind, *, after_space: bool = True) -> str:
        """Never the value itself, unless it has nothing to replace. The white space around it is kept."""
        core = value.strip()
        for _ in range(_TRIES if core else 0):
            other = self._draw(core, kind, after_space or value[0] == " ")
            if other != core:
                return value.replace(core, other, 1)
        return value

    def draw_run(self, run: str) -> str:
        """For letters or digits in an identifier. A real word gets another: noise is less probable."""
        tokens = len(self._model.tokenizer.encode(run, add_special_tokens=False))
        is_word = run.isalpha() and not run.isupper() and len(run) >= 3 * tokens
        return self._word(run, after_space=False) if is_word else self._scramble(run)

    def _draw(self, value: str, kind: Kind, after_space: bool) -> str:
        is_latin = all(unicodedata.name(char, "").startswith("LATIN") for char in value if char.isalpha())
        if not any(char.isalnum() for char in value):  # Here the symbols are the secret, not its form.
            return "".join(char if char.isspace() else self._same_class(char) for char in value)
        if kind is Kind.IDENTIFIER:
            return self._scramble(value)
        if kind is Kind.NAME and is_latin:
            names = [self._faker.first_name() for _ in value.split()[1:]]
            return _in_case_of(value, " ".join([*names, self._faker.last_name()]))
        if kind is Kind.PLACE and is_latin:
            has_number = any(char.isdigit() for char in value)
            return _in_case_of(value, self._address(value) if has_number else self._faker.city())
        if kind is Kind.DATE and any(char.isdigit() for char in value):
            return self._date(value)
        return _WORD.sub(
            lambda word: self._word(word[0], value[word.start() - 1] == " " if word.start() else after_space),
            value,
        )

    def _address(self, value: str) -> str:
        """Part by part, so that one with a town and a postcode has look-alikes of its own length."""

        def piece(found: re.Match[str]) -> str:
            if found["town"]:
                return found[0] if _FLAT.fullmatch(found[0]) else self._faker.city()
            is_american = found["state"] and self._spoken.locale == "en_US"
            return self._faker.state_abbr() if is_american else self._scramble(found[0])

        parts = value.split(",")
        street = next((part for part in parts if _STREET.match(part) and not _FLAT.search(part)), None)
        return ",".join(
            part.replace(part.strip(), self._faker.street_address())
            if part == street
            else _PIECE.sub(piece, part)
            for part in parts
        )

    def _date(self, value: str) -> str:
        """Another date in the same layout: numbers up to 12 stay valid as either a day or a month."""

        def number(found: re.Match[str]) -> str:
            digits = found[0]
            if len(digits) == 4:
                return str(self._faker.random_int(1940, 2025))
            if len(digits) > 2 or int(digits) > 31:
                return self._scramble(digits)
            other = self._faker.random_int(1, 12 if int(digits) <= 12 else 28)
            return str(other).zfill(len(digits))

        if (words := IN_WORDS.search(value)) and not _MONTH.search(value):
            months = value.replace(words["month"], self._other_month(words["month"]))
        else:
            months = _MONTH.sub(
                lambda found: self._english_month()[: 3 if len(found[0]) == 3 else None], value
            )
        return re.sub(r"\d+", number, months)

    def _english_month(self) -> str:
        return _MONTHS.split()[int(self._faker.month()) - 1]

    def _other_month(self, name: str) -> str:
        """Of the same language, and in Polish of the same case."""
        names = next((own for own in map(months_in, (self._spoken.code, *CODES)) if name.lower() in own), {})
        alike = [own for own in names if (len(own) > 3) == (len(name) > 3)] or [name]
        genitives = [own for own in alike if own.endswith(("a", "go"))] if name.endswith(("a", "go")) else []
        return _in_case_of(name, self.random.choice(genitives if len(genitives) > 6 else alike).title())

    def _word(self, word: str, after_space: bool) -> str:
        if word.isdigit():
            return self._scramble(word)
        ids = self._model.tokenizer.encode(" " * after_space + word, add_special_tokens=False)
        pieces = [(token, piece) for token in ids if (piece := self._model.decode([token]).strip())]
        if "".join(piece for _, piece in pieces) != word:  # Its tokens are parts of characters.
            return self._scramble(word)
        return "".join(self._as_frequent(token, piece) for token, piece in pieces)

    def _as_frequent(self, token: int, piece: str) -> str:
        """Vocabularies are built most frequent first, so a token with a near id is about as frequent."""
        reach, size = max(100, token // 5), len(self._model.tokenizer)
        for _ in range(_TRIES):
            near = self.random.randrange(max(token - reach, 0), min(token + reach, size))
            other = self._model.decode([near]).strip()
            if other.isalpha() and other != piece and self._shape(near, other) == self._shape(token, piece):
                return other
        return self._scramble(piece)

    def _shape(self, token: int, piece: str) -> tuple[bool, bool, bool, str]:
        opens_word = str(self._model.tokenizer.convert_ids_to_tokens(token)).startswith(("Ġ", "▁"))
        return opens_word, piece.islower(), piece.istitle(), unicodedata.name(piece[0], "").partition(" ")[0]

    def _scramble(self, value: str) -> str:
        return "".join(self._same_class(char) if char.isalnum() else char for char in value)

    def _same_class(self, char: str) -> str:
        for alphabet in (string.digits, string.ascii_lowercase, string.ascii_uppercase, string.punctuation):
            if char in alphabet:
                return self.random.choice(alphabet)
        near = map(chr, range(max(ord(char) - 32, 0), min(ord(char) + 32, sys.maxunicode + 1)))
        return self.random.choice(
            [other for other in near if unicodedata.category(other) == unicodedata.category(char)]
        )


def _in_case_of(value: str, other: str) -> str:
    return other.upper() if value.isupper() else other.lower() if value.islower() else other
