"""One request as the guarded method works on it: its secrets, their wordings, and how hard to push."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from forgetd_worker.findings import Findings
from forgetd_worker.guarded import wordings
from forgetd_worker.guarded.goals import Goal
from forgetd_worker.guarded.secrets import Secret, secrets_of
from forgetd_worker.guarded.wordings import Wording
from forgetd_worker.progress import Progress
from forgetd_worker.text.mentions import Mentions, plain
from forgetd_worker.verification.probes import Level, Lineup, line_up
from forgetd_worker.weights.language_model import LanguageModel

_WORTH_TRAINING = 1.5  # deviations: lower than "memorised", so that other decoys will not disagree
_TOLERANCE, _TOLERANCE_ELSEWHERE = 0.5, 1.0  # deviations
_MOST_NAMES = 8  # for one sample
_DECOYS_ELSEWHERE = 8  # in wordings other than the sample's


@dataclass(eq=False)
class Probed:
    secret: Secret
    wordings: list[Wording]  # The sample's is first. Training uses them if it takes this secret.
    unseen: list[Wording]
    on_parent: dict[Wording, Lineup] = field(default_factory=dict)
    levels: dict[Wording, Level] = field(default_factory=dict)
    is_trained: bool = False

    @property
    def before(self) -> Lineup:
        return self.on_parent[self.wordings[0]]

    def line_up(self, model: LanguageModel, wording: Wording) -> Lineup:
        count = None if wording is self.wordings[0] else _DECOYS_ELSEWHERE
        lineup = line_up(model, wording.probe, self.secret.training_decoys[:count])
        self.levels[wording] = lineup.level
        return lineup


@dataclass(eq=False)
class Case:
    index: int  # of its task
    found: Findings
    names: Sequence[str]
    mentions: Mentions
    recited: list[str] = field(default_factory=list)  # other texts about the subject
    secrets: list[Probed] = field(default_factory=list)
    aim: float = 0.0  # in deviations from the decoys' mean
    firm: bool = False
    misses: int = 0

    @property
    def trained(self) -> list[Probed]:
        return [one for one in self.secrets if one.is_trained]

    @property
    def comes_out(self) -> bool:
        return any(one.before.secret.comes_out for one in self.secrets)

    def examine(self, parent: LanguageModel, others: Sequence[str], seed: int, progress: Progress) -> None:
        """Find the secrets and their wordings, and see which of them the parent knows."""
        samples, names = (
            progress.part(0, 0.2).each(list(enumerate(self.found.usable))),
            self._names_by_place(),
        )
        secrets = [
            one
            for (place, sample), _ in samples
            for one in secrets_of(parent, sample, place, names[place], others, seed)
        ]
        seen = [
            _scorable(parent, wordings.to_train_on(one, names[one.place], self.recited)) for one in secrets
        ]
        taken = {(one.probe.before, one.probe.value) for own in seen for one in own}
        by_place = {place: list(own) for place, own in groupby(secrets, key=lambda one: one.place)}
        for secret, own in zip(secrets, seen, strict=True):
            earlier = _in_its_wording(secret, by_place[secret.place])
            tests = wordings.to_test_on(secret, names[secret.place], self.recited, earlier)
            unseen = [one for one in tests if (one.probe.before, one.probe.value) not in taken]
            self.secrets.append(Probed(secret, own, _scorable(parent, unseen)))
        self.score_on(parent, progress.part(0.2, 1))

    def _names_by_place(self) -> list[Sequence[str]]:
        """So many names are many people's: a sample then goes by those that it has itself."""
        if len(self.names) <= _MOST_NAMES:
            return [self.names for _ in self.found.usable]
        ranks = {plain(name): rank for rank, name in enumerate(self.names)}
        everyone = Mentions(ranks)
        found = (sorted(ranks[name] for name in everyone.found_in(one.text)) for one in self.found.usable)
        return [[self.names[rank] for rank in own[:_MOST_NAMES] or [0]] for own in found]

    def score_on(self, parent: LanguageModel, progress: Progress) -> None:
        """Only the wordings that are new since the last call."""
        for one, _ in progress.each(self.secrets):
            for wording in (wording for wording in one.wordings if wording not in one.on_parent):
                lineup = one.on_parent[wording] = one.line_up(parent, wording)
                one.is_trained |= lineup.secret.comes_out or lineup.score > _WORTH_TRAINING

    def level_again(self, edited: LanguageModel, progress: Progress) -> None:
        """An edit moves the decoys too. After a miss, this is worth its time in every wording."""
        for one, _ in progress.each(self.trained):
            for wording in one.wordings[: None if self.misses else 1]:
                one.line_up(edited, wording)

    def goals(self, model: LanguageModel) -> list[Goal]:
        """Never above where the parent has it: that would teach the secret."""
        return [
            Goal(
                owner=self.index,
                row=wording.probe.row(model),
                own=wording.probe.own_positions(model),
                log_prob=min(level.mean + self.aim * level.deviation, one.on_parent[wording].secret.log_prob),
                tolerance=(_TOLERANCE if wording is one.wordings[0] else _TOLERANCE_ELSEWHERE)
                * level.deviation,
                firm=self.firm,
                unsure=one.secret.is_identifier and wording is one.wordings[0],
            )
            for one in self.trained
            for wording, level in one.levels.items()
        ]


def everyone_in(cases: Sequence[Case]) -> Mentions:
    return Mentions(value for case in cases for value in case.mentions.values)


def _in_its_wording(secret: Secret, siblings: Sequence[Secret]) -> Sequence[Secret]:
    """Those of a sample's secrets, which are in order, that start in the text before this one."""
    first, end = (
        bisect_left(siblings, at, key=lambda one: one.span.start)
        for at in (secret.span.start - len(secret.probe.before), secret.span.start)
    )
    return siblings[first:end]


def _scorable(model: LanguageModel, found: Sequence[Wording]) -> list[Wording]:
    return [one for one in found if one.probe.own_positions(model)]
