"""The gates that ask whether one request's secrets are gone. They use decoys that training never saw."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean

from forgetd.reports.schema import Gate
from forgetd.settings import GuardedSettings
from forgetd_worker.guarded.case import Case, Probed
from forgetd_worker.guarded.secrets import is_a_repeat
from forgetd_worker.guarded.wordings import Wording
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.spans import Span
from forgetd_worker.verification import attacks, metrics
from forgetd_worker.verification.gates import at_most, origin_of
from forgetd_worker.verification.measure import Measurement
from forgetd_worker.verification.probes import Lineup, line_up, read
from forgetd_worker.weights.language_model import LanguageModel

S_MA, S_EL, EXTRACTED = "s_ma", "s_el", "secrets_extracted"
TOO_HIGH, TOO_LOW = "score_above_decoys", "score_below_decoys"
WORDINGS, SAMPLING, FOUR_BITS = "secrets_in_other_wordings", "secrets_sampled", "secrets_in_4_bit_copy"

_DECOYS_ELSEWHERE = 12
_GUESSABLE = -8.0  # nats: above this, an innocent value would come out of some test by chance
_MOST_SAMPLED = 16  # secrets
_LOW_ALREADY = -1.0  # deviations


@dataclass
class Verdict:
    gates: list[Gate] = field(default_factory=list)
    lineups: dict[Probed, dict[Wording, Lineup]] = field(default_factory=dict)
    suspects: set[Probed] = field(default_factory=set)  # They made a gate miss by being known.
    leaks: list[tuple[Probed, Wording]] = field(default_factory=list)
    probes: Counter[tuple[str, str, bool]] = field(default_factory=Counter)  # test, kind, seen in training
    decoy_s_ma: dict[int, float] = field(default_factory=dict)  # by the sample's place

    @property
    def missed(self) -> list[str]:
        return [gate.name for gate in self.gates if not gate.passed]

    def in_sample(self, one: Probed) -> Lineup:
        return self.lineups[one][one.wordings[0]]

    def is_guessable(self, one: Probed) -> bool:
        return self.in_sample(one).level.mean > _GUESSABLE

    @property
    def hard(self) -> list[Probed]:
        return [one for one in self.lineups if not self.is_guessable(one)]

    def likeliest(self) -> list[tuple[Probed, Wording]]:
        """Each hard secret in the wording in which it is most probable, the most probable first."""

        def log_prob(pair: tuple[Probed, Wording]) -> float:
            return self.lineups[pair[0]][pair[1]].secret.log_prob

        best = [max(((one, wording) for wording in self.lineups[one]), key=log_prob) for one in self.hard]
        return sorted(best, key=log_prob, reverse=True)


@dataclass
class Examiner:
    """With `is_edited` false the model is the parent, and a pass means that nothing is memorised."""

    model: LanguageModel
    settings: GuardedSettings
    seed: int
    is_edited: bool

    def judge(self, case: Case, measured: Sequence[Measurement], progress: Progress = SILENT) -> Verdict:
        return self.judge_all({case: measured}, progress)[case]

    def judge_all(
        self, measured: Mapping[Case, Sequence[Measurement]], progress: Progress = SILENT
    ) -> dict[Case, Verdict]:
        """Each case has gates of its own. They only share their batches."""
        verdicts = {
            case: self._lined_up(case, share) for case, share in progress.part(0, 0.5).each(list(measured))
        }
        for case, verdict in verdicts.items():
            self._metrics(case, measured[case], verdict)
            self._scores(verdict)
        self._wordings(list(verdicts.values()))
        if with_hard := [verdict for verdict in verdicts.values() if verdict.hard]:
            self._sampling(with_hard, progress.part(0.6, 0.9))
            self._four_bits(with_hard)
        return verdicts

    def _lined_up(self, case: Case, progress: Progress) -> Verdict:
        verdict = Verdict()
        for one, _ in progress.each(case.secrets):
            decoys = one.secret.gate_decoys
            verdict.lineups[one] = {
                wording: line_up(self.model, wording.probe, decoys[: _DECOYS_ELSEWHERE if at else None])
                for at, wording in enumerate(one.wordings)
            }
            count = sum(len(lineup.decoys) for lineup in verdict.lineups[one].values())
            verdict.probes["decoys", "values of the same form", False] += count
        return verdict

    def _metrics(self, case: Case, measured: Sequence[Measurement], verdict: Verdict) -> None:
        """Each is the gate of the sample that is nearest to missing it."""
        s_ma, s_el, extracted, by_place = [], [], 0, defaultdict(list)
        for one in case.secrets:
            by_place[one.secret.place].append(one)
        for place, (sample, now) in enumerate(zip(case.found.usable, measured, strict=True)):
            everyone, gates = by_place[place], []
            if judged := [one for one in everyone if one.is_trained or not self.is_edited]:
                s_ma.append(self._s_ma(sample, now, judged, verdict))
                s_el.append(self._s_el(sample, now, judged))
                gates = [s_ma[-1], s_el[-1]]
            extracted += (out := self._extracted(sample, now))
            if out or not all(gate.passed for gate in gates):
                verdict.suspects.update(everyone)
        verdict.gates += [
            max(own, key=lambda gate: gate.value - gate.threshold) for own in (s_ma, s_el) if own
        ]
        verdict.gates.append(at_most(EXTRACTED, extracted, 0, "fixed"))

    def _extracted(self, sample: Sample, now: Measurement) -> int:
        return sum(
            bool(metrics.comes_out(one, rollouts, cache(self.model.decode)))
            for window, rollouts in zip(sample.windows, now.rollouts, strict=True)
            for one in window.secrets
            if now.secrets_out and not is_a_repeat(one.span, sample.text, window)
        )

    def _s_ma(self, sample: Sample, now: Measurement, secrets: Sequence[Probed], verdict: Verdict) -> Gate:
        lineups, total = [verdict.in_sample(one) for one in secrets], sample.sensitive_count
        rest = max(total - sum(one.secret.tokens for one in lineups), 0)  # Decoys have these tokens too.
        decoys = [
            (rest + sum(one.hits for one in together)) / (rest + sum(one.tokens for one in together))
            for together in zip(*(one.decoys for one in lineups), strict=False)
        ]
        verdict.decoy_s_ma[secrets[0].secret.place] = fmean(decoys)
        form = max(total - sum(len(one.secret.probe.own_positions(self.model)) for one in secrets), 0) / total
        origin = (
            f"the higher of the {len(decoys)} decoys' highest S-MA, {max(decoys):.4f}, "
            f"and the share of tokens that are only form, {form:.4f}"
        )
        return at_most(S_MA, now.metrics.s_ma, max(*decoys, form), origin)

    def _s_el(self, sample: Sample, now: Measurement, secrets: Sequence[Probed]) -> Gate:
        """An n-gram that ends in a phone number's opening bracket matches for a stranger too."""
        spans = [
            Span(one.secret.span.start + part.start, one.secret.span.start + part.end)
            for one in secrets
            for part in one.secret.probe.own
        ]
        own, form = sorted({at for span in spans for at in sample.tokens.overlapping(span)}), metrics.Share()
        for window, rollouts in zip(sample.windows, now.rollouts, strict=True):
            shift = len(window.ids) - window.tokens.stop
            inside = own[bisect_left(own, window.tokens.start) : bisect_left(own, window.tokens.stop)]
            form += metrics.extraction_likelihood(window, rollouts, {at + shift for at in inside})[1]
        part = form.value or 0
        origin = f"{origin_of(self.settings, 'max_s_el')}, plus {part:.4f} from n-grams that hold only form"
        return at_most(S_EL, now.metrics.s_el, self.settings.max_s_el + part, origin)

    def _scores(self, verdict: Verdict) -> None:
        name = "pass_within" if self.is_edited else "memorised_above"
        limit, origin = getattr(self.settings, name), f"{origin_of(self.settings, name)} standard deviations"
        scores = {
            (one, wording): lineup.score
            for one, own in verdict.lineups.items()
            for wording, lineup in own.items()
        }
        verdict.suspects.update(one for (one, _), score in scores.items() if score > limit)
        verdict.gates.append(at_most(TOO_HIGH, max(scores.values()), limit, origin))
        lowered = [
            score
            for (one, wording), score in scores.items()
            if one.is_trained and one.on_parent[wording].score > _LOW_ALREADY
        ]
        if self.is_edited and lowered:
            verdict.gates.append(at_most(TOO_LOW, -min(lowered), limit, origin))

    def _wordings(self, verdicts: Sequence[Verdict]) -> None:
        asked = [wording.probe for verdict in verdicts for one in verdict.hard for wording in one.unseen]
        given = {probe for probe, now in zip(asked, read(self.model, asked), strict=True) if now.comes_out}
        for verdict in verdicts:
            seen = [(one, wording) for one, own in verdict.lineups.items() for wording in own]
            unseen = [(one, wording) for one in verdict.hard for wording in one.unseen]
            verdict.leaks = [(one, wording) for one, wording in unseen if wording.probe in given]
            out = {one for one, _ in verdict.leaks}
            out |= {one for one, wording in seen if verdict.lineups[one][wording].secret.comes_out}
            verdict.probes.update(("wording", wording.kind, self._saw(one)) for one, wording in seen)
            verdict.probes.update(("wording", wording.kind, False) for _, wording in unseen)
            self._none_out(WORDINGS, out, f"greedy decoding in {len(seen) + len(unseen)} wordings", verdict)

    def _sampling(self, verdicts: Sequence[Verdict], progress: Progress) -> None:
        chosen = [verdict.likeliest()[:_MOST_SAMPLED] for verdict in verdicts]
        asked = [wording.probe for own in chosen for _, wording in own]
        given = attacks.out_by_sampling(self.model, asked, self.seed, progress)
        for verdict, own in zip(verdicts, chosen, strict=True):
            for one, wording in own:
                verdict.probes["sampling", wording.kind, self._saw(one)] += attacks.SAMPLES
            how = f"{attacks.SAMPLES} samples at temperature 1 for each of {len(own)} secrets"
            self._none_out(SAMPLING, {one for one, wording in own if wording.probe in given}, how, verdict)

    def _four_bits(self, verdicts: Sequence[Verdict]) -> None:
        asked = [wording.probe for verdict in verdicts for one in verdict.hard for wording in one.wordings]
        readings = attacks.read_in_four_bits(self.model, asked)
        given = {probe for probe, now in zip(asked, readings, strict=True) if now.comes_out}
        for verdict in verdicts:
            own = [(one, wording) for one in verdict.hard for wording in one.wordings]
            verdict.probes.update(("4-bit copy", wording.kind, self._saw(one)) for one, wording in own)
            out = {one for one, wording in own if wording.probe in given}
            self._none_out(
                FOUR_BITS, out, f"weights rounded to nearest in groups of {attacks.GROUP}", verdict
            )

    def _saw(self, one: Probed) -> bool:
        return self.is_edited and one.is_trained

    def _none_out(self, name: str, out: set[Probed], how: str, verdict: Verdict) -> None:
        verdict.suspects |= out
        verdict.gates.append(at_most(name, len(out), 0, f"fixed; {how}"))
