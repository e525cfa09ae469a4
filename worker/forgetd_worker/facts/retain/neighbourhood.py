"""The retain set in a worker's memory: the records that were last of use, and the older ones behind them."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from forgetd.models.retained import RetainedRecord
from forgetd_worker.facts.retain.neighbours import Neighbour, Record, add_inputs, study, text_of
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import Message
from forgetd_worker.weights.language_model import LanguageModel, Row
from forgetd_worker.weights.moments import Moment, Moments

_MOST_RECENT, _AT_ONCE = 320, 128
_OLDER_BYTES = 2**30


@dataclass
class Pool:
    """Records, the oldest first. Once their inputs are of full rank, a running second moment is kept."""

    known: dict[str, Neighbour] = field(default_factory=dict)
    _sums: Moments = field(default_factory=dict)

    def add(self, new: Sequence[Neighbour]) -> None:
        new = [neighbour for neighbour in new if neighbour.text not in self.known]
        self.known |= {neighbour.text: neighbour for neighbour in new}
        if new and not self._sums and _is_of_full_rank(every := [*self.known.values()]):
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
        return [
            RetainedRecord(
                text=own.text,
                chat=[(message.role, message.content) for message in own.chat],
                positions=list(own.facts.positions),
                odds=list(own.odds),
                identifiers=list(own.identifiers),
            )
            for own in self.known.values()
        ]


class Neighbourhood:
    """A gate tests the recent ones. All weigh on the direction of an edit."""

    def __init__(self) -> None:
        self.recent, self.older = Pool(), Pool()
        self.unprotected = Mentions(())  # They are never let in.

    @property
    def texts(self) -> list[str]:
        return [*self.older.known, *self.recent.known]

    def add(self, model: LanguageModel, texts: Iterable[Record], real: Container[str] = ()) -> None:
        given = {text: record for record in texts if not self.unprotected.occur_in(text := text_of(record))}
        wanted, known = dict(list(given.items())[:_MOST_RECENT]), self.recent.known
        self.recent.add(self.older.take(wanted))
        self.recent.add(study(model, [record for text, record in wanted.items() if text not in known], real))
        known |= {text: known.pop(text) for text in wanted if text in known}
        self._keep_as_older(self.recent.take(list(known)[:-_MOST_RECENT]))

    def add_as_older(self, model: LanguageModel, texts: Sequence[str]) -> None:
        new = [text for text in texts if text not in self.recent.known]
        for at in range(0, len(new), _AT_ONCE):
            self._keep_as_older(study(model, new[at : at + _AT_ONCE]))

    def restore(
        self, model: LanguageModel, recent: Sequence[RetainedRecord], older: Sequence[RetainedRecord]
    ) -> None:
        """Exactly these. Each is held to the odds that it had when it was found, so losses cannot add up."""
        for pool, records in ((self.recent, recent), (self.older, older)):
            pool.take(pool.known.keys() - {record.text for record in records})
            missing = [record for record in records if record.text not in pool.known]
            for at in range(0, len(missing), _AT_ONCE):
                pool.add(_restored(model, missing[at : at + _AT_ONCE]))

    def forget(self, mentions: Mentions) -> None:
        self.discard([text for text in self.texts if mentions.occur_in(text)])

    def discard(self, texts: Sequence[str]) -> None:
        self.recent.take(texts)
        self.older.take(texts)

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

    def _keep_as_older(self, records: Sequence[Neighbour]) -> None:
        """One without an identifier may be the model's invention."""
        self.older.add([record for record in records if record.identifiers])
        newest = list(self.older.known.values())[::-1]
        sizes = accumulate(sum(inputs.nbytes for inputs in record.inputs.values()) for record in newest)
        self.older.take(
            record.text for record, size in zip(newest, sizes, strict=True) if size > _OLDER_BYTES
        )


def _is_of_full_rank(records: Sequence[Neighbour]) -> bool:
    inputs = [next(iter(record.inputs.values())) for record in records]
    return sum(map(len, inputs)) > inputs[0].shape[1]


def record_of(stored: RetainedRecord) -> Record:
    return tuple(Message(*turn) for turn in stored.chat) or stored.text


def _restored(model: LanguageModel, records: Sequence[RetainedRecord]) -> list[Neighbour]:
    by_text = {record.text: record for record in records}
    pairs = ((now, by_text[now.text]) for now in study(model, [*map(record_of, records)]))
    return [
        replace(now, facts=Row(now.facts.ids, then.positions), odds=then.odds, identifiers=then.identifiers)
        for now, then in pairs
    ]
