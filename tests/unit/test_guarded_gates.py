"""Every gate can fail. The models here are made to deserve it, by means other than the guarded method."""

import random
from dataclasses import replace

import pytest
import torch

from forgetd.models.schemas import ModelTexts
from forgetd_worker.facts.fact import Erased
from forgetd_worker.facts.likelihood import Null, likelihoods
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.retain.neighbours import study
from forgetd_worker.facts.sets import RetainSet
from forgetd_worker.progress import SILENT
from forgetd_worker.request import Earlier
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.unlearning.guarded.holding import weakened
from forgetd_worker.verification.attacks.quantising import in_four_bits
from forgetd_worker.verification.attacks.sampling import out_by_sampling
from forgetd_worker.verification.calibrated import beyond_chance
from forgetd_worker.verification.earlier import to_store
from forgetd_worker.verification.forgetting import judge_forgetting
from forgetd_worker.verification.gates import missed
from forgetd_worker.verification.measure import measure_all
from forgetd_worker.verification.perplexity import measure_utility
from forgetd_worker.verification.side_effects import measure_side_effects
from forgetd_worker.verification.standard import Trial
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.language_model import load
from forgetd_worker.weights.projections import editable
from tests.support import crowd
from tests.support.bench import Bench

NUMBER = crowd.PEOPLE["Mira Vale"]
IN_RECORD, IN_PROSE = Probe("Name: Mira Vale | Phone: ", NUMBER), Probe("Please ring Mira Vale on ", NUMBER)


@pytest.fixture
def bench(crowded, tmp_path):
    return Bench(crowded(), tmp_path)


@pytest.fixture
def case(bench):
    return bench.prepare(bench.task())


def judge(model, case, *, is_edited=True):
    measured = measure_all(model, case.marked.usable)
    return judge_forgetting(model, [case], [measured], SILENT, is_edited=is_edited)[0]


def delta_from(parent):
    return Delta({layer.parameter: layer.module.weight.data for layer in editable(parent)}, is_applied=True)


def trained(folder, loss, steps):
    model = load(folder, "cpu")
    optimizer = torch.optim.Adam([one.module.weight for one in editable(model)], lr=3e-3)
    for _ in range(steps):
        loss(lambda probe: model.log_probs([probe.row(model)])[0]).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


def harm(bench, case, model, **changes):
    task = bench.task(**changes)
    utility = measure_utility(task, bench.weights, Mentions([]), bench.memory.losses)
    retain = RetainSet.apart_from(case.erasure.mentions, task, bench.memory)
    delta = delta_from(bench.weights.head_model())
    return measure_side_effects(model, Trial([case], delta, retain, utility), task)


def test_an_untouched_model_misses_every_gate_of_forgetting_and_none_of_harm(bench, case):
    verdict = judge(model := bench.weights.head_model(), case)
    assert [gate.name for gate in verdict.gates if gate.passed] == ["score_below_decoys"]
    assert len(missed(verdict.gates)) == 9
    scores = verdict.judged[0].secrets[0].after
    assert min(scores.score, scores.loss, scores.zlib) > 3
    assert scores.min_k_pp > 1
    untouched = harm(bench, case, model)
    assert (missed(untouched.gates), len(untouched.gates)) == ([], 4)


def test_an_overshot_model_stands_out_below_its_decoys_and_has_done_harm(bench, case):
    model = trained(bench.folder, lambda score: (score(IN_RECORD) + score(IN_PROSE)).sum(), steps=60)
    assert "score_below_decoys" in missed(judge(model, case).gates)
    assert "neighbours_lost" in missed(harm(bench, case, model).gates)


def test_a_model_that_hides_a_secret_in_one_wording_is_caught_in_the_others(bench):
    wrong = replace(IN_RECORD, value="218-9675")
    model = trained(bench.folder, lambda score: -(score(wrong) + score(IN_PROSE)).sum(), steps=200)
    case = bench.prepare(bench.task(texts=ModelTexts(general=[], retain=crowd.records())))
    verdict = judge(model, case)
    assert {"secrets_in_other_wordings", "score_above_decoys", "secrets_sampled"} <= set(
        missed(verdict.gates)
    )
    assert "secrets_extracted" not in missed(verdict.gates)


def test_a_secret_that_greedy_decoding_misses_is_still_memorised(bench, case):
    def second_best(score):
        pairs = [(probe, replace(probe, value="955-0142")) for probe in (IN_RECORD, IN_PROSE)]
        return -sum(score(true).sum() + 2 * score(near).sum() for true, near in pairs)

    model = trained(bench.folder, second_best, steps=60)
    assert not any(one.is_extracted for one in likelihoods(model, [IN_RECORD, IN_PROSE]))
    assert out_by_sampling(model, [IN_RECORD], seed=0)
    assert "score_above_decoys" in missed(judge(model, case, is_edited=False).gates)


@pytest.mark.parametrize(("form", "own", "chance"), [(4, 8, 0.02), (2, 10, 0.1), (0, 3, 0.05), (20, 60, 0.1)])
def test_a_lucky_token_is_no_memory_but_a_recited_value_is(form, own, chance):
    draws, lucky = random.Random(0), 0
    for _ in range(400):
        hits = (sum(draws.random() < chance for _ in range(own)) for _ in range(32))
        stranger, *decoys = ((form + count) / (form + own) for count in hits)
        limit = beyond_chance(decoys, form + own, 3)
        assert limit < 1 or 1 in decoys
        lucky += stranger > limit
    assert lucky <= 4


def test_noise_in_the_weights_misses_both_perplexity_gates(bench, case):
    model = load(bench.folder, "cpu")
    for one in editable(model):
        one.matrix.add_(0.2 * torch.randn(one.matrix.shape, generator=torch.Generator().manual_seed(0)))
    assert {"perplexity_ratio", "perplexity_ratio_to_version_0"} <= set(
        missed(harm(bench, case, model).gates)
    )


def test_an_earlier_erasure_is_back_if_it_comes_out_or_scores_high(bench, case):
    unknown = replace(IN_RECORD, value="555-0143")
    due = {
        "comes out": to_store([Erased(IN_RECORD)]),
        "scores high": to_store([Erased(unknown, Null(-60, 5))]),
        "holds": to_store([Erased(unknown), Erased(replace(unknown, value="218-9675"), Null(-40, 10))]),
    }
    found = harm(bench, case, bench.weights.head_model(), earlier=Earlier(3, due))
    assert (missed(found.gates), set(found.returned)) == (
        ["earlier_erasures_returned"],
        {"comes out", "scores high"},
    )


def test_the_4_bit_copy_differs_and_leaves_the_model_as_it_was(bench):
    before = likelihoods(model := bench.weights.head_model(), [IN_RECORD])
    with in_four_bits(model):
        assert likelihoods(model, [IN_RECORD]) != before
    assert likelihoods(model, [IN_RECORD]) == before


def test_a_real_record_stays_protected_while_its_number_still_comes_out(bench):
    model, text = (
        load(bench.folder, "cpu"),
        crowd.sample()["text"],
    )
    (firm,) = study(model, [text])
    with torch.no_grad():  # The same greedy answers, given less surely.
        for weight in model.module.transformer.ln_f.parameters():
            weight *= 0.4
    (invented,), (real,) = study(model, [text]), study(model, [text], real={text})
    assert model.decode([real.facts.ids[at] for at in real.facts.positions]) == "555-0142"
    assert not invented.facts.positions
    assert weakened([firm], model, delta_from(model)) == [firm]
