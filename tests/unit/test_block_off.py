"""An erasure must hold when an edited block's MLP is switched off, and its edit with it."""

import pytest

from forgetd.settings import GuardedSettings
from forgetd_worker.facts.retain.statistics import gather
from forgetd_worker.progress import SILENT
from forgetd_worker.unlearning.guarded import method
from forgetd_worker.unlearning.guarded.blocks_off import still_high
from forgetd_worker.unlearning.guarded.metric import metrics
from forgetd_worker.unlearning.guarded.solver import Solver
from forgetd_worker.verification.gates import BLOCK_OFF
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.lens import worth_switching_off
from tests.support import crowd, tiny
from tests.support.bench import Bench

pytestmark = pytest.mark.usefixtures("no_search_beside_samples")


@pytest.fixture(scope="module")
def deeper(tmp_path_factory):
    return tiny.save_taught("gpt2", tmp_path_factory.mktemp("deeper"), 200, crowd.records(), n_layer=3)


def gate_after_erasing(folder, scratch, **settings):
    (found,) = (bench := Bench(folder, scratch)).forget(bench.task(guarded=GuardedSettings(**settings)))
    return found.outcome, next(gate for gate in found.gates if gate.name == BLOCK_OFF)


def test_the_other_edits_do_without_any_one(deeper, tmp_path):
    outcome, gate = gate_after_erasing(deeper, tmp_path)
    assert (outcome, gate.value < 1.5) == ("unlearned", True)


def test_a_second_look_finds_a_reading_that_is_high_until_it_is_solved(deeper, tmp_path):
    bench = Bench(deeper, tmp_path)
    erasures, model = {0: bench.prepare(bench.task()).erasure}, bench.weights.head_model()
    high = still_high(model, erasures)
    assert high
    Solver(model, metrics(gather(model, tiny.general_texts(24, seed=1), 0, SILENT))).solve(high, 30)
    assert not still_high(model, erasures)


@pytest.mark.parametrize(("is_needed", "readings"), [(False, 1), (True, 0)])
def test_a_block_without_which_the_parent_is_wrecked_is_not_read(deeper, tmp_path, is_needed, readings):
    bench = Bench(deeper, tmp_path)
    (layer,) = worth_switching_off(model := bench.weights.head_model())
    offset = 300 * is_needed * model.module.lm_head.weight[model.tokenizer.encode("z")[0]].detach()
    layer.module.bias.data -= offset
    with layer.block.register_forward_hook(lambda _block, _inputs, outputs: outputs + offset):
        facts = [fact for fact in bench.prepare(bench.task()).erasure.facts if fact.recited]
    assert {len(fact.with_a_block_off(model)) for fact in facts} == {readings}


def test_an_edit_in_one_block_alone_misses_the_gate(deeper, tmp_path, monkeypatch):
    monkeypatch.setattr("forgetd_worker.unlearning.guarded.solver.editable", worth_switching_off)
    monkeypatch.setattr(method, "with_a_block_off", lambda *_: [])
    outcome, gate = gate_after_erasing(deeper, tmp_path, max_tries=1, max_steps=4)
    assert (outcome, gate.passed) == ("failed", False)


@pytest.mark.parametrize(
    ("blocks", "width", "switched"),
    [(2, 128, []), (6, 3072, [1, 3]), (24, 8192, [5, 11, 17]), (30, 1536, [])],
)
def test_a_block_is_switched_off_where_few_share_the_edit(blocks, width, switched):
    model = LanguageModel(
        *tiny.untrained("llama", num_hidden_layers=blocks, intermediate_size=width, hidden_size=8)
    )
    assert [layer.block.self_attn.layer_idx for layer in worth_switching_off(model)] == switched
