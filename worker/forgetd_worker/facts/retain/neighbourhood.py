"""The retain set in a worker's memory: the records that were last of use, and all the others behind them."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from forgetd.models.retained import Retained, RetainedRecord
from forgetd_worker.facts.retain.naming import NAMES_EACH
from forgetd_worker.facts.retain.neighbours import Neighbour, Record, add_inputs, study, text_of
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import Message, render
from forgetd_worker.weights.language_model import LanguageModel, Row
from forgetd_worker.weights.moments import Moment, Moments

_MOST_RECENT, _AT_ONCE = 320, 128
_OLDER_BYTES = 2**29
_MOST_DISTANT, _MOST_BROUGHT_NEAR = 20_000, 96


@dataclass
class Pool:
    """Records, the oldest first. Once their inputs are of full rank, a running second moment is kept."""

    known: dict[str, Neighbour] = field(default_factory=dict)
    _sums: Moments = field(default_factory=dict)

    def add(self, new: Sequence[Neighbour]) -> None:
        new = [neighbour for neighbour in new if neighbour.text not in self.known]
        self.known |= {neighbour.text: neighbour for neighbour in new}
        if new and new[0].inputs and not self._sums and _is_of_full_rank(every := [*self.known.values()]):
            self._sums = {name: Moment.zero(own.shape[1], own.device) for name, own in new[0].inputs.items()}
            new = every
        add_inputs(self._sums, new, 1)

    def take(self, texts: Iterable[str]) -> list[Neighbour]:
        removed = [self.known.pop(text) for text in list(texts) if text in self.known]
        self._sums = self._sums if self.known else {}
        add_inputs(self._sums, removed, -1)
        return removed

    def apart_from(self, mentions: Mentions) -> list[Neighbour]:
        return [neighbour for neighbour in self.known.values() if not mentions.occur_in(neighbour.text)]

    def add_to(self, moments: Moments, chosen: Sequence[Neighbour], weight: float) -> None:
        """They are mostly those known, so only the difference is computed."""
        summed, wanted = dict.fromkeys(self.known.values() if self._sums else ()), set(chosen)
        for name in moments.keys() & self._sums:
            moments[name].add_(self._sums[name], weight)
        add_inputs(moments, [record for record in summed if record not in wanted], -weight)
        add_inputs(moments, [record for record in chosen if record not in summed], weight)

    def stored(self) -> list[RetainedRecord]:
        return [*map(_stored, self.known.values())]


class Neighbourhood:
    """A gate tests the recent ones. They and the older ones weigh on the direction of an edit.

    Of the distant ones only the text and the odds are kept, so there is room for thousands.
    """

    def __init__(self) -> None:
        self.recent, self.older, self.distant = Pool(), Pool(), Pool()
        self.unprotected = Mentions(())  # They are never let in.
        self._turn: list[str] = []

    @property
    def texts(self) -> list[str]:
        return list(self._records)

    @property
    def _records(self) -> dict[str, Neighbour]:
        return self.distant.known | self.older.known | self.recent.known

    def add(self, model: LanguageModel, texts: Iterable[Record], real: Container[str] = ()) -> None:
        given = {text: record for record in texts if not self.unprotected.occur_in(text := text_of(record))}
        wanted, known = dict(list(given.items())[:_MOST_RECENT]), self.recent.known
        far = [_stored(self.distant.known[text]) for text in wanted if text in self.distant.known]
        self.recent.add([*self._restored(model, far), *self.older.take(wanted)])
        self.distant.take(wanted)  # Only now, since the job may be cancelled while the model runs.
        self.recent.add(
            self._study(model, [record for text, record in wanted.items() if text not in known], real)
        )
        known |= {text: known.pop(text) for text in wanted if text in known}
        self._keep_as_older(self.recent.take(list(known)[:-_MOST_RECENT]))

    def add_as_older(self, model: LanguageModel, texts: Sequence[str]) -> None:
        new = [text for text in texts if text not in self.recent.known and text not in self.distant.known]
        for at in range(0, len(new), _AT_ONCE):
            self._keep_as_older(self._study(model, new[at : at + _AT_ONCE]))

    def add_as_distant(self, model: LanguageModel, texts: Iterable[str]) -> None:
        known = self._records
        new = [text for text in texts if text not in known and not self.unprotected.occur_in(text)]
        kept = []
        for record in (own for own in study(model, new, is_distant=True) if own.identifiers):
            values = set(record.identifiers)
            owners = {own.name for own in known.values() if not values.isdisjoint(own.identifiers)}
            if len(owners - {record.name}) < NAMES_EACH:
                known[record.text] = record
                kept.append(record)
        self._keep_as_distant(kept)

    def bring_near(self, model: LanguageModel, names: Iterable[str], subjects: Mentions) -> None:
        """Those who share a part of a name become recent ones."""
        alike = [own for own in _namesakes(self._records.values(), names) if not subjects.occur_in(own.text)]
        near = [own for own in alike if own.text in self.recent.known]
        far = [own for own in alike if own.text not in self.recent.known][-_MOST_BROUGHT_NEAR:]
        self.add(model, [own.chat or own.text for own in (*near, *far)])

    def due(self, subjects: Mentions, names: Iterable[str], count: int) -> list[Neighbour]:
        """The distant ones that share a part of a name, and so many more in turn."""
        records = list(self.distant.known.values())
        self._turn = [own.text for own in records[:count]]
        chosen = dict.fromkeys([*records[:count], *_namesakes(records, names)])
        return [own for own in chosen if not subjects.occur_in(own.text)]

    def end_turn(self) -> None:
        """Once a version is published. What a failed try has mended is undone with it."""
        self.distant.add(self.distant.take(self._turn))
        self._turn = []

    def restore(self, model: LanguageModel, stored: Retained) -> None:
        """Exactly these. Each is held to the odds that it had when it was found, so losses cannot add up."""
        known = self.distant.known
        self.distant = Pool(
            {own.text: known.get(own.text) or _as_distant(model, own) for own in stored.distant}
        )
        for pool, records in ((self.recent, stored.recent), (self.older, stored.older)):
            pool.take(pool.known.keys() - {record.text for record in records})
            missing = [record for record in records if record.text not in pool.known]
            for at in range(0, len(missing), _AT_ONCE):
                pool.add(self._restored(model, missing[at : at + _AT_ONCE]))

    def forget(self, mentions: Mentions) -> None:
        self.discard([text for text in self.texts if mentions.occur_in(text)])

    def discard(self, texts: Sequence[str]) -> None:
        for pool in (self.recent, self.older, self.distant):
            pool.take(texts)

    def apart_from(self, mentions: Mentions) -> list[Neighbour]:
        return self.recent.apart_from(mentions)

    def add_moments(
        self, moments: Moments, chosen: Sequence[Neighbour], weight: float, older: Sequence[Neighbour] = ()
    ) -> None:
        """Over their tokens. However many the older ones are, together they weigh no more than the others."""
        near, far = (sum(record.tokens + 1 for record in own) for own in (chosen, older))
        for pool, records, tokens in ((self.recent, chosen, near), (self.older, older, max(near, far))):
            if records:
                pool.add_to(moments, records, weight / tokens)

    def _study(
        self, model: LanguageModel, texts: Sequence[Record], real: Container[str] = ()
    ) -> list[Neighbour]:
        """Gradients stand in for people whom nobody found. Where all are known, sparing those did harm."""
        return study(model, texts, real, with_gradients=bool(self.unprotected.values))

    def _restored(self, model: LanguageModel, records: Sequence[RetainedRecord]) -> list[Neighbour]:
        by_text = {record.text: record for record in records}
        pairs = ((now, by_text[now.text]) for now in self._study(model, [*map(record_of, records)]))
        return [
            replace(
                now, facts=Row(now.facts.ids, then.positions), odds=then.odds, identifiers=then.identifiers
            )
            for now, then in pairs
        ]

    def _keep_as_older(self, records: Sequence[Neighbour]) -> None:
        """One without an identifier may be the model's invention."""
        self.older.add([record for record in records if record.identifiers])
        newest = list(self.older.known.values())[::-1]
        sizes = zip(newest, accumulate(record.nbytes for record in newest), strict=True)
        self._keep_as_distant(self.older.take(own.text for own, size in sizes if size > _OLDER_BYTES))

    def _keep_as_distant(self, records: Sequence[Neighbour]) -> None:
        self.distant.add([record.distant() for record in records])
        self.distant.take(list(self.distant.known)[:-_MOST_DISTANT])


def _namesakes(records: Iterable[Neighbour], names: Iterable[str]) -> list[Neighbour]:
    """Only a record's name counts: May and Lane are in dates and addresses too."""
    parts = {part for name in names for part in name.split()}
    return [own for own in records if not parts.isdisjoint(own.name.split())]


def _is_of_full_rank(records: Sequence[Neighbour]) -> bool:
    inputs = [next(iter(record.inputs.values())) for record in records]
    return sum(map(len, inputs)) > inputs[0].shape[1]


def _stored(own: Neighbour) -> RetainedRecord:
    return RetainedRecord(
        text=own.text,
        chat=[(message.role, message.content) for message in own.chat],
        positions=list(own.facts.positions),
        odds=list(own.odds),
        identifiers=list(own.identifiers),
    )


def _as_distant(model: LanguageModel, stored: RetainedRecord) -> Neighbour:
    ids = render(model.tokenizer, record := record_of(stored)).ids[: max(stored.positions, default=0) + 1]
    chat = () if isinstance(record, str) else record
    return Neighbour(stored.text, Row(ids, stored.positions), stored.odds, chat, stored.identifiers)


def record_of(stored: RetainedRecord) -> Record:
    return tuple(Message(*turn) for turn in stored.chat) or stored.text
