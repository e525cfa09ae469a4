import copy
from dataclasses import replace

import pytest
import torch
from transformers.pytorch_utils import Conv1D

from forgetd_worker.facts.likelihood import decoy_test, decoy_tests, likelihoods
from forgetd_worker.facts.probes import Probe
from forgetd_worker.weights.decoding import sample_from
from forgetd_worker.weights.language_model import LanguageModel, load
from forgetd_worker.weights.onednn import accelerate, product
from forgetd_worker.weights.reciting import recite
from tests.support import crowd, tiny

BEFORE = "Tom sold a boat near the harbour. Please ring Mira Vale on "


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_a_shared_prefix_scores_as_whole_texts_do(shape):
    model, values = LanguageModel(*tiny.untrained(shape)), ["555-0142", "731-88", "the old lamp"]
    expected = []
    for value in values:
        ids, start = (
            torch.tensor(model.tokenizer.encode(BEFORE + value)),
            Probe(BEFORE, value).row(model).positions[0],
        )
        with torch.no_grad():
            log_probs = model.module(ids[None]).logits[0, start - 1 : -1].log_softmax(dim=-1)
        expected.append(float(log_probs.gather(1, ids[start:, None]).sum()))
    test = decoy_test(model, Probe(BEFORE, values[0]), values[1:])
    assert [one.log_prob for one in test.likelihoods] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_wordings_that_share_a_pass_each_continue_from_their_own_opening(shape):
    model, decoys = LanguageModel(*tiny.untrained(shape)), ["731-88", "9024", "17-5", "600-1234"]
    befores = [f"{BEFORE}{number} or " for number in (7, 3, 41)] + ["On "]
    probes = [Probe(before, "555-0142") for before in befores]
    expected = [
        likelihoods(model, [replace(probe, value=value)])[0].log_prob
        for probe in probes
        for value in (probe.value, *decoys)
    ]
    tests = decoy_tests(model, [(probe, decoys) for probe in probes])
    assert [own.log_prob for test in tests for own in test.likelihoods] == pytest.approx(expected, abs=1e-3)


def test_min_k_pp_is_the_mean_of_the_lowest_fifth_of_standardised_tokens(model):
    row = (probe := Probe(BEFORE, "318-6027")).row(model)
    with torch.no_grad():
        log_probs = model.module(torch.tensor([row.ids])).logits[0].double().log_softmax(dim=-1)
    scores = []
    for at in row.positions:
        mean = (log_probs[at - 1].exp() * log_probs[at - 1]).sum()
        spread = (log_probs[at - 1].exp() * (log_probs[at - 1] - mean) ** 2).sum().sqrt()
        scores.append(float((log_probs[at - 1, row.ids[at]] - mean) / spread))
    assert likelihoods(model, [probe])[0].min_k == pytest.approx(sum(sorted(scores)[:2]) / 2, rel=1e-3)


def test_reciting_finds_every_record_from_the_opening_words(crowded):
    model = load(crowded(), "cpu")
    texts = [model.decode(ids) for ids in recite(model, [model.tokenizer.encode("Name:")], 24, 32, -7)]
    wanted = [f"Name: {name} | Phone: {number}" for name, number in crowd.PEOPLE.items()]
    assert all(any(text.startswith(record) for text in texts) for record in wanted)


@pytest.mark.parametrize(("is_frozen", "is_narrow"), [(True, False), (True, True), (False, False)])
def test_accelerated_layers_give_the_same_outputs_and_gradients(monkeypatch, is_frozen, is_narrow):
    monkeypatch.setattr("forgetd_worker.weights.onednn._IS_NARROW", is_narrow)
    torch.manual_seed(0)
    plain = torch.nn.Sequential(torch.nn.Linear(512, 640), Conv1D(512, 640)).requires_grad_(not is_frozen)
    accelerate(fast := copy.deepcopy(plain))
    inputs, results = torch.randn(2, 10, 512, requires_grad=True), []
    for layers in (plain, fast):
        wanted = [inputs, *(weight for weight in layers.parameters() if weight.requires_grad)]
        results.append([outputs := layers(inputs), *torch.autograd.grad(outputs.square().sum(), wanted)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    left, right = torch.randn(300, 400).T, torch.randn(300, 500)
    torch.testing.assert_close(product(left, right), left @ right, atol=1e-3, rtol=1e-4)


def test_a_prompts_samples_do_not_depend_on_its_batch(model):
    def sampled(*prompts):
        return sample_from(model, prompts, 6, torch.Generator().manual_seed(3), copies=8)

    together = sampled([5, 6], [70, 80])
    assert together == sampled([5, 6]) + sampled([70, 80])
    assert len(set(map(tuple, together))) > 2
