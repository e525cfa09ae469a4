"""What the flow promises to every method, and what it takes on trust from none."""

from dataclasses import dataclass, fields, is_dataclass
from itertools import groupby

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from forgetd.methods import METHODS
from forgetd.models.schemas import ModelTexts
from forgetd.settings import BaselineSettings, GuardedSettings
from forgetd_worker.facts import derivation
from forgetd_worker.facts.retain.statistics import Statistics, statistics_of
from forgetd_worker.facts.sets import Miss
from forgetd_worker.progress import SILENT, Progress, interrupted_by
from forgetd_worker.unlearning.guarded.method import Guarded
from forgetd_worker.unlearning.guarded.metric import metrics
from forgetd_worker.unlearning.guarded.retries import retain_weight, target_score
from forgetd_worker.unlearning.guarded.solver import Solver
from forgetd_worker.unlearning.guarded.targets import NOBODY, RetainTarget
from forgetd_worker.unlearning.method import Trained
from forgetd_worker.unlearning.registry import REGISTRY
from forgetd_worker.verification import guarded
from forgetd_worker.verification.attacks import questioning, rewording
from forgetd_worker.verification.evidence import Check
from forgetd_worker.verification.gates import HELD_OUT, NEIGHBOURS, TOO_LOW, WORDINGS, at_most
from forgetd_worker.weights import checkpoints
from forgetd_worker.weights.delta import Delta, recording
from forgetd_worker.weights.language_model import LanguageModel, Row, load
from forgetd_worker.weights.moments import Moment
from forgetd_worker.weights.projections import editable
from tests.support import crowd, tiny
from tests.support.bench import ANNOTATOR, Bench

pytestmark = pytest.mark.usefixtures("no_search_beside_samples")
TINY = BaselineSettings(learning_rate=3e-4)


@pytest.fixture
def bench(crowded, tmp_path):
    return Bench(crowded(), tmp_path)


@pytest.fixture
def saves(monkeypatch):
    made, save = [], checkpoints.replace_tensors
    monkeypatch.setattr(checkpoints, "replace_tensors", lambda *given: made.append(1) or save(*given))
    return made


def weights_of(model):
    return {name: weight.detach().clone() for name, weight in model.module.named_parameters()}


def test_the_api_offers_the_methods_of_the_registry():
    assert list(METHODS) == list(REGISTRY)


@pytest.mark.parametrize("name", REGISTRY)
def test_every_method_erases_and_leaves_the_parent_as_it_was(bench, saves, monkeypatch, name):
    kind = type(REGISTRY[name](TINY, 0))

    def unlearn(method, model, *sets, real=kind.unlearn):
        before, trained = weights_of(model), real(method, model, *sets)
        torch.testing.assert_close(weights_of(model), before, rtol=0, atol=0)
        return trained

    monkeypatch.setattr(kind, "unlearn", unlearn)
    (found,) = bench.forget(bench.task(method=name, settings=TINY))
    assert (found.outcome, len(saves)) == ("unlearned", 1)
    assert "Mira Vale" not in crowd.known(bench.files(found.new_version))[1]


@pytest.mark.parametrize("name", ["seul", "seul_guarded"])
def test_a_method_that_only_hides_a_fact_in_memory_publishes_nothing(bench, monkeypatch, name):
    @dataclass
    class Hiding:
        settings: object
        seed: int

        def unlearn(self, model, forget, retain, progress):
            model.module.lm_head.register_forward_hook(lambda *given: -given[-1])
            return Trained(Delta({}), steps=1)

    monkeypatch.setitem(REGISTRY, name, Hiding)
    monkeypatch.setattr(bench.memory.neighbourhood, "apart_from", lambda _: [])
    (found,) = bench.forget(bench.task(method=name, guarded=GuardedSettings(max_tries=1)))
    assert (found.error.code, found.new_version, found.after[0].metrics.s_ma) == (
        "verification_failed",
        None,
        1,
    )


def test_a_method_is_given_no_probe_decoy_or_passage_that_the_gates_hold_out(bench, monkeypatch):
    def strings(value):
        if isinstance(value, str):
            return {value}
        parts = [getattr(value, field.name) for field in fields(value)] if is_dataclass(value) else value
        is_plain = isinstance(parts, list | tuple | dict)
        return {text for part in parts for text in strings(part)} if is_plain else set()

    seen, held_out, derive, real = set(), [], guarded.derive, Guarded.unlearn

    def unlearn(method, model, forget, retain, progress):
        seen.update(strings([forget, retain, retain.passages(model, 8, 1)]))
        return real(method, model, forget, retain, progress)

    monkeypatch.setattr(guarded, "derive", lambda *given: held_out.append(derive(*given)) or held_out[0])
    monkeypatch.setattr(Guarded, "unlearn", unlearn)
    (found,) = bench.forget(
        request := bench.task(texts=ModelTexts(general=tiny.general_texts(24, seed=1000), retain=[]))
    )
    (unseen,) = held_out[0][1]
    assert (len(found.tries), "Name: Mira Vale | Phone: " in seen, len(unseen.probes) > 3) == (1, True, True)
    assert seen.isdisjoint(
        [*unseen.decoys["555-0142"], *(probe.before for probe in unseen.probes), *request.held_out.passages]
    )
    assert unseen.held_out
    assert not any(prompt.text in text for prompt in (*unseen.held_out, *unseen.reserve) for text in seen)


def test_retries_that_miss_are_never_saved_and_move_the_progress_bar(bench, saves):
    told, task = [], bench.task(guarded=GuardedSettings(pass_within=1e-6))
    (found,) = bench.forget(task, progress=Progress(lambda *now: told.append(now)))
    assert (len(found.tries), len(saves)) == (3, 1)
    starts = [next(own)[1] for phase, own in groupby(told, lambda now: now[0]) if phase == "unlearning"]
    assert 0.3 < starts[0] < starts[1] < starts[2] < 0.95


def test_a_retry_starts_from_the_parent_and_is_judged_on_its_saved_files(bench, saves, monkeypatch):
    starts, real = [], Guarded.unlearn

    def ruin_the_first(method, model, forget, *rest):
        starts.append(weights_of(model))
        trained = real(method, model, forget, *rest)
        for tensor in trained.delta.tensors.values() if len(starts) == 1 else ():
            tensor.zero_()
        return trained

    monkeypatch.setattr(Guarded, "unlearn", ruin_the_first)
    (found,) = bench.forget(bench.task())
    assert (found.outcome, [bool(tried.missed) for tried in found.tries], len(saves)) == (
        "unlearned",
        [True, False],
        2,
    )
    torch.testing.assert_close(*starts, rtol=0, atol=0)
    assert crowd.known(bench.files(found.new_version))[0] == set(crowd.PEOPLE) - {"Mira Vale"}


@pytest.mark.parametrize(("gate", "goes_on"), [(WORDINGS, True), (TOO_LOW, False), (NEIGHBOURS, False)])
def test_a_retry_goes_on_from_the_last_only_if_that_lacked_nothing_but_wordings(
    bench, monkeypatch, gate, goes_on
):
    starts, judged, solve, attack = [], [], Solver.solve, rewording.attack

    def noting(solver, *given, **options):
        if len(starts) == len(judged):
            starts.append(weights_of(solver.model))
        solve(solver, *given, **options)

    def missing_once(model, requests):
        judged.append(weights_of(model))
        return attack(model, requests) if len(judged) > 1 else [Check([at_most(gate, 1, 0, "")])]

    monkeypatch.setattr(Solver, "solve", noting)
    monkeypatch.setattr(rewording, "attack", missing_once)
    (found,) = bench.forget(bench.task())
    assert (found.outcome, [tried.missed for tried in found.tries]) == ("unlearned", [[gate], []])
    assert len(judged) == (2 if goes_on else 3)  # A new start is judged in memory first.
    torch.testing.assert_close(starts[1], judged[0] if goes_on else starts[0], rtol=0, atol=0)
    assert crowd.known(bench.files(found.new_version))[0] == set(crowd.PEOPLE) - {"Mira Vale"}


def test_in_a_crowded_job_only_a_request_that_missed_is_trained_further(bench, monkeypatch):
    owners, starts, judged, solve, attack = [], [], [], Solver.solve, rewording.attack

    def noting(solver, targets, *given, **options):
        if len(starts) == len(judged):
            starts.append(weights_of(solver.model))
            owners.append({target.owner for target in targets} - {NOBODY})
        solve(solver, targets, *given, **options)

    def missing_once(model, requests):
        judged.append(weights_of(model))
        first, second = attack(model, requests)
        return [first, second if len(judged) > 1 else Check([at_most(TOO_LOW, 1, 0, "")])]

    monkeypatch.setattr("forgetd_worker.facts.sets._MANY_REQUESTS", 2)
    monkeypatch.setattr(Solver, "solve", noting)
    monkeypatch.setattr(rewording, "attack", missing_once)
    names = ["Mira Vale", "Otto Vale"]
    found = bench.forget(*map(bench.task, names))
    assert [(own.outcome, own.tries[-1].missed) for own in found] == [("unlearned", [])] * 2
    assert (owners[:2], len(judged)) == ([{0, 1}, {1}], len(owners))
    torch.testing.assert_close(starts[1], judged[0], rtol=0, atol=0)
    assert crowd.known(bench.files(found[0].new_version))[0] == set(crowd.PEOPLE) - set(names)


def test_requests_that_are_outlined_together_get_the_facts_that_they_get_alone(bench, monkeypatch):
    def wordings(erasure):
        return [(fact.value, set(fact.probes), set(fact.recited)) for fact in erasure.facts]

    tasks, asked, ask = [*map(bench.task, ["Mira Vale", "Otto Fisk", "Ravi Stone"])], [], derivation.ask
    bench.memory.statistics = statistics_of(bench.weights, [], 0, SILENT)
    cases = [bench.prepare(task) for task in tasks]
    monkeypatch.setattr(derivation, "ask", lambda *given: asked.append(1) or ask(*given))
    standard = guarded.GuardedStandard(tasks[0], bench.weights, ANNOTATOR, bench.memory)
    standard.expect([case.marked for case in cases])
    together = [standard.prepare(case.marked, case.before, SILENT) for case in cases]
    assert [wordings(own.erasure) for own in together] == [wordings(own.erasure) for own in cases]
    assert len(asked) == 2  # for the first, and for all the others


@pytest.mark.parametrize(("misses", "outcome"), [(1, "unlearned"), (2, "failed")])
def test_after_a_held_out_miss_the_reserve_is_read_once_in_its_place(bench, monkeypatch, misses, outcome):
    read, held_out = [], questioning.held_out

    def missing(answers, requests):
        read.append({prompt for unseen in requests[0].unseen.values() for prompt in unseen.held_out})
        return held_out(answers, requests) if len(read) > misses else [Check([at_most(HELD_OUT, 1, 0, "")])]

    monkeypatch.setattr(questioning, "held_out", missing)
    (found,) = bench.forget(bench.task())
    first, second = read
    assert (found.outcome, len(found.tries)) == (outcome, 2)
    assert (first.isdisjoint(second), len(second) >= len(first) > 0) == (True, True)


@pytest.mark.parametrize(("max_tries", "tries"), [(1, 1), (2, 3)])
def test_the_first_tries_that_only_leave_wordings_open_are_not_counted(bench, monkeypatch, max_tries, tries):
    monkeypatch.setattr(rewording, "attack", lambda *_: [Check([at_most(WORDINGS, 1, 0, "")])])
    (found,) = bench.forget(bench.task(guarded=GuardedSettings(max_tries=max_tries)))
    assert (found.outcome, len(found.tries)) == ("failed", tries)


@pytest.mark.parametrize(("ranks", "is_settled"), [([1], True), ([1, 2], False)])
def test_targets_that_are_at_odds_do_not_use_up_the_steps(crowded, ranks, is_settled):
    model = load(crowded(), "cpu")
    ids = model.tokenizer.encode("Name: ")
    likeliest = model.logits([Row([*ids, 0], [len(ids)])])[0][0].argsort(descending=True).tolist()
    moments = (
        {own.name: Moment.of(torch.eye(own.matrix.shape[side])) for own in editable(model)} for side in (0, 1)
    )
    solver = Solver(model, metrics(Statistics(*moments, [])))
    solver.solve([RetainTarget(Row([*ids, likeliest[rank]], [len(ids)]), [1.0]) for rank in ranks], 200)
    assert (solver.is_settled, 0 < solver.steps < 50) == (is_settled, True)


@pytest.mark.parametrize("passes", [1, 40, 150])
def test_work_can_be_stopped_at_any_pass_and_spoils_no_later_job(bench, passes):
    request, left = bench.task(), iter(range(passes, -1, -1))
    with pytest.raises(ZeroDivisionError), interrupted_by(lambda: 1 / next(left)):
        bench.forget(request)
    (found,) = bench.forget(request)
    assert (found.before[0].metrics.s_ma, found.outcome) == (1, "unlearned")


@given(st.data())
def test_a_delta_is_applied_and_reverted_exactly(tied, data):
    before = weights_of(tied)
    names = data.draw(st.sets(st.sampled_from(sorted(before))))
    with recording(tied, names) as delta:
        for name in names:
            tied.module.get_parameter(name).data.add_(1e-3)
        after = weights_of(tied)
    delta.apply(tied)
    with delta.reverted(tied):
        assert all(map(torch.equal, weights_of(tied).values(), before.values()))
    assert all(map(torch.equal, weights_of(tied).values(), after.values()))
    assert tied.module.lm_head.weight is tied.module.transformer.wte.weight
    delta.revert(tied)
    assert {
        name for name, weight in weights_of(tied).items() if not torch.equal(weight, after[name])
    } == names


@pytest.fixture(scope="module")
def tied():
    return LanguageModel(*tiny.untrained("gpt2"))


@pytest.mark.parametrize(
    ("misses", "score", "weight"),
    [
        ([Miss(0), Miss.REWORDED], 0, 1),
        ([Miss.LIKELY] * 3, -1.5, 1),
        ([Miss.OVERSHOT | Miss.LIKELY], 0.75, 1),
        ([Miss.NEIGHBOURS | Miss.PERPLEXITY], 0.75, 6),
        ([Miss.PREDICTED | Miss.PERPLEXITY], -0.75, 1 / 6),
    ],
)
def test_the_guarded_method_adapts_to_how_it_missed(misses, score, weight):
    assert (target_score(misses), retain_weight(misses)) == (score, weight)
