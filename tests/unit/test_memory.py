"""A worker holds one copy of the weights, and writes only what has changed."""

import gc
import weakref
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from forgetd_worker import pipeline
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.weights import workspace
from forgetd_worker.weights.language_model import load
from forgetd_worker.weights.moments import Moment
from forgetd_worker.weights.projections import editable
from tests.support.bench import Bench


@pytest.fixture
def no_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collection", "no_search_beside_samples")
def test_the_parents_weights_are_gone_before_the_new_version_is_loaded(crowded, tmp_path, monkeypatch):
    request = (bench := Bench(crowded(), tmp_path)).task()
    parents, alive = [*map(weakref.ref, bench.weights.head_model().module.parameters())], []
    monkeypatch.setattr(
        workspace,
        "load",
        lambda *given: alive.append(sum(own() is not None for own in parents)) or load(*given),
    )
    (found,) = bench.forget(request)
    assert (found.outcome, alive) == ("unlearned", [0])


@pytest.mark.usefixtures("no_search_beside_samples")
def test_the_helper_models_make_room_for_a_large_one(crowded, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "_SMALL_MODEL_BYTES", 1000)
    bench, annotator = Bench(crowded(), tmp_path), Annotator()
    assert annotator.subject_names("I am Ada Quill.") == ["Ada Quill"]
    ner = weakref.ref(annotator._ner)
    (found,) = pipeline.forget([bench.task()], bench.weights, annotator)
    assert (found.outcome, ner()) == ("unlearned", None)


def test_version_0_shares_with_the_head_all_that_is_unchanged(crowded, tmp_path):
    weights = Bench(crowded(), tmp_path).weights
    (layer := editable(model := weights.take_head_model())[-1]).matrix.add_(1)
    weights.save(model, [layer.parameter])
    weights = replace(weights, head=weights.seal(weights.saved_model()))
    assert len(weights.head.added) == 1
    base, head = (dict(own.module.named_parameters()) for own in (weights.base_model(), weights.head_model()))
    assert [name for name in base if base[name].data_ptr() != head[name].data_ptr()] == [layer.parameter]
    assert all(torch.equal(base[name], own) for name, own in load(crowded(), "cpu").module.named_parameters())
    assert torch.equal(head[layer.parameter], layer.module.weight)


@settings(max_examples=12)
@given(st.integers(1, 700), st.integers(1, 40), st.floats(0.5, 4))
def test_a_moment_in_strips_solves_as_the_whole_matrix_does(size, count, weight):
    rows, asked = torch.randn(2, count, size, generator=torch.Generator().manual_seed(size))
    moment = Moment.zero(size, rows.device).add_rows_(rows, weight)
    whole = weight * rows.T @ rows
    close = {"atol": 2e-3, "rtol": 2e-3}
    torch.testing.assert_close(Moment.of(whole).matrix(), moment.matrix(), **close)
    assert moment.mean_diagonal() == pytest.approx(float(whole.diagonal().mean()), rel=1e-4)
    inverse, damped = moment.inverse(2.0), whole + 2 * torch.eye(size)
    torch.testing.assert_close(inverse.times(asked), torch.linalg.solve(damped, asked.T).T, **close)
    error = inverse.rounded_times(more := asked.flip(1)) - inverse.times(more)
    assert error.norm() <= 0.01 * more.norm()
    torch.testing.assert_close(inverse.moment().matrix(), damped, **close)
    assert moment.inverse(-float(whole.trace()) - 1) is None
