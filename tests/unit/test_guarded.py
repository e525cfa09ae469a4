"""`seul_guarded` from a request to saved weights, judged by transformers alone."""

import pytest
import torch
from safetensors.torch import load_file

from forgetd.models.schemas import ModelTexts
from forgetd.settings import GuardedSettings
from forgetd_worker.facts.retain.statistics import gather, load_statistics
from forgetd_worker.reporting.caveats import caveats
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.lens import looking
from forgetd_worker.weights.projections import editable
from tests.support import crowd, tiny
from tests.support.bench import Bench

pytestmark = pytest.mark.usefixtures("no_search_beside_samples")
OTHERS = set(crowd.PEOPLE) - {"Mira Vale"}


@pytest.fixture
def bench(crowded, tmp_path):
    return Bench(crowded(), tmp_path)


@pytest.mark.parametrize(
    ("shape", "dtype"), [("gpt2", "float32"), ("gpt2", "bfloat16"), ("llama", "float32")]
)
@pytest.mark.thorough("gpt2")
def test_one_person_goes_in_both_wordings_and_everyone_else_stays(crowded, tmp_path, shape, dtype):
    assert crowd.known(crowded(shape))[1] == set(crowd.PEOPLE)
    bench = Bench(crowded(shape), tmp_path, dtype)
    (found,) = bench.forget(bench.task())
    assert found.outcome == "unlearned", found.error
    assert crowd.known(bench.files(found.new_version)) == (OTHERS, OTHERS)


@pytest.mark.parametrize("shape", sorted(set(tiny.SHAPES) - {"gpt2"}))
@pytest.mark.thorough("gpt_neox", "mamba")
def test_only_the_projections_change_in_any_architecture(taught, tmp_path, shape):
    bench = Bench(taught(shape), tmp_path)
    (found,) = bench.forget(bench.task(samples=[tiny.sample()]))
    assert found.outcome == "unlearned", found.error
    assert [tiny.recites(bench.files(found.new_version), name) for name in tiny.PEOPLE] == [
        False,
        True,
        True,
        True,
    ]
    old, new = (
        load_file(folder / "model.safetensors") for folder in (taught(shape), bench.files(found.new_version))
    )
    changed = {name for name in old if not torch.equal(old[name], new[name])}
    assert changed == {layer.parameter for layer in editable(bench.weights.head_model())}


@pytest.mark.parametrize(
    ("blocks", "width", "edited", "read"),
    [
        (1, 128, [0], []),
        (2, 128, [0, 1], [0]),
        (6, 3072, [0, 1, 3, 5], [0, 2, 4]),
        (30, 1536, list(range(7, 30, 2)), [12, 20, 28]),
        (32, 14336, [7, 15, 23, 31], [14, 22, 30]),
    ],
)
@torch.no_grad()
def test_narrow_blocks_share_an_edit_among_more_and_the_lens_stays_spread(blocks, width, edited, read):
    sizes = {"num_hidden_layers": blocks, "intermediate_size": width, "hidden_size": 8}
    model = LanguageModel(*tiny.untrained("llama", **sizes))
    assert [layer.block.self_attn.layer_idx for layer in editable(model)] == edited
    with looking(model) as lens:
        states = model.module(torch.tensor([[5, 6]]), output_hidden_states=True).hidden_states[1:]
    torch.testing.assert_close(
        [lens.outputs[at] for at in range(lens.depths - 1)], [states[at] for at in read]
    )


def test_a_stranger_is_not_memorised(bench):
    (found,) = bench.forget(bench.task(crowd.STRANGER))
    assert (found.outcome, found.new_version, found.steps) == ("not_memorized", None, 0)
    assert not any(probe.seen_in_training for probe in found.probes)


def test_the_report_says_why_a_parent_that_recites_nothing_was_trained(bench):
    (found,) = bench.forget(bench.task(crowd.STRANGER, guarded=GuardedSettings(memorised_above=0.01)))
    assert not any(facts.told_before for facts in found.facts)
    assert "The parent recited nothing. It was trained since its " in caveats(found, [])[0]


def test_a_secret_is_found_in_a_wording_that_was_not_sent(bench):
    sent = {"text": "The judge lost 555-0142 near the garden.", "spans": [{"text": "555-0142"}]}
    (found,) = bench.forget(bench.task(samples=[sent]))
    assert (found.before[0].secrets_out, found.outcome) == (0, "unlearned")
    assert crowd.known(bench.files(found.new_version)) == (OTHERS, OTHERS)


def test_a_marked_sentence_loses_its_number_and_keeps_its_form(bench):
    text = crowd.sample(wording=crowd.PROSE)["text"]
    (found,) = bench.forget(bench.task(samples=[{"text": text, "spans": [{"text": text[22:]}]}]))
    assert [text[one.start : one.end] for one in found.judged[0].secrets] == ["555-0142"]
    assert crowd.known(bench.files(found.new_version)) == (OTHERS, OTHERS)


def test_words_beside_an_identifier_are_secrets_too_but_a_repeat_is_not(bench):
    text = "Mira Vale is HIV positive, tel: 555-0142. Again: 555-0142"
    spans = [{"text": "is HIV positive, tel: 555-0142"}, {"start": len(text) - 8, "end": len(text)}]
    request = bench.prepare(bench.task(samples=[{"text": text, "spans": spans}]))
    assert [fact.value for fact in request.erasure.facts] == ["is HIV positive", "555-0142"]


def test_an_identifier_that_everyone_shares_leaves_them_protected(bench):
    task = bench.task()
    task.text.subject_identifiers += ["Phone", "Please ring"]
    (found,) = bench.forget(task)
    assert found.mentions == ["555 0142", "555-0142", "555.0142", "5550142", "Mira Vale"]
    assert crowd.known(bench.files(found.new_version)) == (OTHERS, OTHERS)


def test_the_subjects_own_retain_texts_are_not_kept_and_leave_the_workers_memory(bench):
    (found,) = bench.forget(bench.task(texts=ModelTexts(general=[], retain=crowd.records())))
    assert crowd.known(bench.files(found.new_version)) == (OTHERS, OTHERS)
    remembered = bench.memory.neighbourhood.texts
    assert set(crowd.records()) - set(remembered) == {text for text in crowd.records() if "Mira Vale" in text}
    assert "555-0142" not in repr([remembered, vars(bench.memory.searches)])


def test_tries_are_bounded_differ_and_end_with_advice(bench):
    (found,) = bench.forget(bench.task(guarded=GuardedSettings(pass_within=1e-6)))
    assert (found.outcome, found.error.code, found.new_version) == ("failed", "verification_failed", None)
    assert len(found.tries) == 3
    assert len({one.aim for one in found.tries}) > 1
    assert "FORGETD_GUARDED__" in found.error.detail
    assert crowd.known(bench.folder)[1] == set(crowd.PEOPLE)


def test_statistics_of_fewer_blocks_than_are_edited_are_not_used(model, tmp_path):
    gather(model, [], seed=0).save(file := tmp_path / "statistics" / "projections.safetensors")
    assert load_statistics(file, LanguageModel(*tiny.untrained("gpt2", n_layer=3))) is None


def contents(statistics):
    moments = (
        {name: own.matrix() for name, own in side.items()} for side in (statistics.inputs, statistics.outputs)
    )
    return [*moments, statistics.first_tokens]


def test_statistics_are_stored_beside_a_version_and_a_damaged_file_is_not_used(model, tmp_path):
    gathered = gather(model, tiny.general_texts(6, seed=3), seed=0)
    gathered.save(file := tmp_path / "statistics" / "projections.safetensors")
    torch.testing.assert_close(contents(load_statistics(file, model)), contents(gathered))
    assert model.decode(gathered.first_tokens[:1]) == "Please"
    whole = file.read_bytes()
    for damaged in (whole[:100], whole[:-1] + bytes([whole[-1] ^ 1])):
        file.write_bytes(damaged)
        assert load_statistics(file, model) is None
