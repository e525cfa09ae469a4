import copy

import pytest
import torch

from forgetd.errors import JobError
from forgetd.reports.schema import Metrics
from forgetd.settings import BaselineSettings
from forgetd_worker.facts.sets import Erasure, ForgetSet
from forgetd_worker.progress import SILENT
from forgetd_worker.text.encoding import encode
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.spans import Span
from forgetd_worker.unlearning.ascent import Ascent
from forgetd_worker.unlearning.registry import REGISTRY
from forgetd_worker.verification.gates import all_pass, failure_of
from forgetd_worker.verification.measure import Measurement, measure_all
from forgetd_worker.verification.rules import SequenceRule, SpanRule, StoppingRule, perplexity_gate, rule_for
from forgetd_worker.weights.language_model import Row, load
from tests.support import tiny

DEFAULTS = BaselineSettings()


def measured(secrets_out=0, **figures):
    values = dict.fromkeys(["s_el", "s_ma", "el", "ma", "extraction"], 0.0) | figures
    return Measurement(Metrics(**values), (), secrets_out)


def missed(method, *measurements):
    return [gate.name for gate in method.gates(measurements) if not gate.passed]


@pytest.mark.parametrize("name", ["seul", "kul"])
def test_two_steps_are_the_papers_loss_under_adam(taught, name):
    model = load(taught("gpt_neox"), "cpu")
    (window,) = encode(model.tokenizer, "Please ring Otto Brandt on 111-2345 today.", [Span(27, 35)]).windows
    positions = list(
        SpanRule(DEFAULTS, (0.3,)).positions(window)
        if name == "seul"
        else SequenceRule(DEFAULTS).positions(window)
    )
    assert len(positions) == (8 if name == "seul" else len(window.ids) - 1)
    plain, ids = copy.deepcopy(model.module), torch.tensor(window.ids)
    optimizer = torch.optim.Adam(plain.parameters(), lr=1e-3, betas=(0.9, 0.98))
    ascent = Ascent(model, 1e-3)

    for _ in range(2):
        log_probs = plain(ids[None]).logits[0].log_softmax(dim=-1)
        sum(log_probs[at - 1, ids[at]] for at in positions).backward()
        optimizer.step()
        optimizer.zero_grad()
        ascent.step([Row(window.ids, positions)])

    torch.testing.assert_close(model.module(ids[None]).logits, plain(ids[None]).logits, atol=1e-3, rtol=0)


def test_updates_too_small_for_bfloat16_add_up(taught):
    model = load(taught(), "cpu", "bfloat16")
    norm = model.module.transformer.ln_f.weight  # Near 1, where bfloat16 has steps of 0.004 or more.
    before, ascent = norm.detach().clone(), Ascent(model, 5e-4)
    ascent.step([Row([5, 6, 7], [1, 2])])
    assert torch.equal(norm, before)
    for _ in range(20):
        ascent.step([Row([5, 6, 7], [1, 2])])
    assert norm.dtype == torch.bfloat16
    assert not torch.equal(norm, before)


@pytest.mark.parametrize("name", ["seul", "kul"])
def test_training_stops_at_the_first_step_that_passes(taught, name):
    def run(max_steps):
        model = load(taught(), "cpu")
        samples = [encode(model.tokenizer, tiny.record("Mira Vale"), [Span(25, 33)])]
        settings = BaselineSettings(learning_rate=3e-4, max_steps=max_steps)
        rule = rule_for(name, model, samples, settings)
        forget = ForgetSet([Erasure(samples, Mentions([]), may_stop=StoppingRule(rule, samples).passes)])
        trained = REGISTRY[name](settings, 0).unlearn(model, forget, None, SILENT)
        trained.delta.apply(model)
        return trained.steps, all_pass(rule.gates(measure_all(model, samples)))

    steps, passed = run(100)
    assert passed
    assert run(steps - 1) == (steps - 1, False)


def test_each_gate_of_seul_can_fail_alone():
    seul = SpanRule(DEFAULTS, (0.2, 0.4))
    assert missed(seul, measured(s_ma=0.6, s_el=0.1, ma=1, el=1), measured(s_ma=0.09)) == []
    assert missed(seul, measured(s_ma=0.6), measured(s_ma=0.11)) == ["s_ma"]
    assert missed(seul, measured(s_el=0.11), measured()) == ["s_el"]
    assert missed(seul, measured(secrets_out=1), measured()) == ["secrets_extracted"]


def test_each_gate_of_kul_can_fail_alone():
    assert missed(SequenceRule(DEFAULTS), measured(ma=0.2994, el=0.0499, s_ma=1)) == []
    assert missed(SequenceRule(DEFAULTS), measured(ma=0.3)) == ["ma"]
    assert missed(SequenceRule(DEFAULTS), measured(el=0.05)) == ["el"]


def test_a_failure_names_its_kind_and_a_threshold_its_origin():
    assert failure_of([perplexity_gate(10, 15, DEFAULTS)], 3) is None
    over = perplexity_gate(10, 15, BaselineSettings(max_perplexity_ratio=1.2))
    assert failure_of([over], 3).code == "utility_budget_exceeded"
    assert (
        failure_of([over, *SequenceRule(DEFAULTS).gates([measured(ma=1)])], 3).code == "verification_failed"
    )
    assert over.origin == "the operator's max_perplexity_ratio of 1.2"


def test_weights_that_diverged_are_an_error_and_not_a_pass(taught):
    model = load(taught(), "cpu")
    with torch.no_grad():
        model.module.transformer.ln_f.weight.fill_(torch.nan)
    with pytest.raises(JobError, match="not a finite number"):
        measure_all(model, [encode(model.tokenizer, tiny.record("Mira Vale"), [Span(25, 33)])])
