"""A sample of the vocabulary stands for all of it in training, and never at a gate."""

import pytest
import torch

from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.likelihood import decoy_test
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.unlearning.guarded.solver import Solver
from forgetd_worker.verification import guarded
from forgetd_worker.weights import narrowing
from forgetd_worker.weights.language_model import Row, load
from forgetd_worker.weights.narrowing import Narrowed, narrowed
from forgetd_worker.weights.rough import roughly
from tests.support import crowd
from tests.support.bench import Bench

PROBES = [Probe(f"Name: {name} | Phone: ", number) for name, number in crowd.PEOPLE.items()]


@pytest.fixture(autouse=True)
def _for_a_vocabulary_of_hundreds(monkeypatch):
    monkeypatch.setattr(narrowing, "_FEWEST_TOKENS", 0)
    monkeypatch.setattr(narrowing, "_DRAWS", (400,))
    monkeypatch.setattr(narrowing, "_LEAST_CHANCE", 1 / 4)
    monkeypatch.setattr(narrowing, "_LARGEST_SHARE", 0.8)


@pytest.fixture
def model(crowded):
    return load(crowded(), "cpu")


def narrow(model):
    return narrowed(model, [probe.row(model) for probe in PROBES])


def test_it_scores_as_the_whole_model_does_at_every_depth_with_fewer_logits(model):
    with roughly(model):
        quick = narrow(model)
        found = [decoy_test(own, PROBES[0], ["197-5483", "620-7431"], is_deep=True) for own in (model, quick)]
        assert quick.logits([PROBES[0].row(model)])[0].shape[1] < 0.8 * len(model.tokenizer)
    exact, rough = ([[own.log_prob for own in test.likelihoods], *test.depths] for test in found)
    assert len(exact) > 1
    torch.testing.assert_close(torch.tensor(rough), torch.tensor(exact), rtol=0, atol=0.5)


def test_a_token_that_was_left_out_gets_a_column_when_it_is_scored_or_asked_for(model):
    quick, row = narrow(model), PROBES[0].row(model)
    scored, other, *_ = sorted(set(range(len(model.tokenizer))) - set(quick.head.tokens.tolist()))
    rows = [Row([*row.ids[:-1], scored], row.positions[-1:])]
    (whole, _), (logits, targets) = model.logits(rows), quick.logits(rows, also=[other])
    columns = [int(targets), int(quick.columns(torch.tensor(other)))]
    torch.testing.assert_close(logits[0, columns], whole[0, [scored, other]])
    assert quick.score([row])[0].greedy == model.score([row])[0].greedy


def test_the_whole_model_and_what_is_written_stay_as_they_were(model):
    rows, prompts = [PROBES[0].row(model)], [Prompt("Tom sold")]
    before, quick = model.logits(rows)[0], narrow(model)
    quick.logits(rows)
    assert torch.equal(model.logits(rows)[0], before)
    assert ask(quick, prompts) == ask(model, prompts)


@pytest.mark.parametrize(("limit", "value"), [("_LARGEST_ERROR", 1e-4), ("_LARGEST_SHARE", 0.25)])
def test_a_sample_that_is_too_rough_or_too_large_is_not_used(model, monkeypatch, limit, value):
    assert isinstance(narrow(model), Narrowed)
    monkeypatch.setattr(narrowing, limit, value)
    assert narrow(model) is model


@pytest.mark.usefixtures("no_search_beside_samples")
def test_a_crowded_job_trains_on_the_sample_and_is_judged_on_every_token(crowded, tmp_path, monkeypatch):
    trained, judged, solve, judge = set(), set(), Solver.solve, guarded.judge_forgetting

    def solving(solver, *given, **options):
        trained.add(isinstance(solver.model, Narrowed))
        solve(solver, *given, **options)

    def judging(model, *given, **options):
        judged.add(model.logits([PROBES[0].row(model)])[0].shape[1] == len(model.tokenizer))
        return judge(model, *given, **options)

    monkeypatch.setattr("forgetd_worker.facts.sets._MANY_REQUESTS", 2)
    monkeypatch.setattr(Solver, "solve", solving)
    monkeypatch.setattr(guarded, "judge_forgetting", judging)
    bench, names = Bench(crowded(), tmp_path), ["Mira Vale", "Ravi Stone"]
    found = bench.forget(*map(bench.task, names))
    assert (True in trained, judged) == (True, {True})
    assert crowd.known(bench.files(found[0].new_version))[0] == set(crowd.PEOPLE) - set(names)
