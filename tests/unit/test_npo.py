import math
from dataclasses import replace

import pytest
import torch

from forgetd.models.schemas import ModelTexts
from forgetd.settings import BaselineSettings
from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.facts.retain.general_text import passage_rows
from forgetd_worker.facts.sets import RetainSet
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.unlearning import npo
from forgetd_worker.weights.language_model import Row, load
from tests.support import crowd, tiny
from tests.support.bench import Bench

TINY = BaselineSettings(learning_rate=3e-4)

ROWS = [Row(tuple(range(40, 52)), (3, 4, 9)), Row(tuple(range(70, 76)), (5,))]


def test_the_losses_are_those_of_the_paper(model, taught):
    other = load(taught(), "cpu")
    other.module.transformer.ln_f.weight.data *= 0.7
    forget = divergence = 0
    for row in ROWS:
        old, new = (
            own.module(torch.tensor([row.ids])).logits[0].detach().double().softmax(-1)
            for own in (model, other)
        )
        for at in row.positions:
            forget += 2 / 0.1 * math.log(1 + (new[at - 1, row.ids[at]] / old[at - 1, row.ids[at]]) ** 0.1)
            divergence += float((old[at - 1] * (old[at - 1] / new[at - 1]).log()).sum())
    assert npo.npo_loss(model, ROWS, 0.1)(other, ROWS).item() == pytest.approx(forget / len(ROWS), rel=1e-4)
    assert npo.divergence_from(model, ROWS)(other, ROWS).item() == pytest.approx(divergence, rel=1e-3)


def test_the_retain_term_keeps_general_text_nearer_to_the_parent(crowded, tmp_path, monkeypatch):
    parent, real = load(crowded(), "cpu"), npo.divergence_from
    rows = passage_rows(parent, tiny.general_texts(16, seed=77))

    def drift(weight):
        def weighted(*given):
            loss = real(*given)
            return lambda *now: weight * loss(*now)

        monkeypatch.setattr(npo, "divergence_from", weighted)
        bench, texts = (
            Bench(crowded(), tmp_path / str(weight)),
            ModelTexts(general=tiny.general_texts(32, 5), retain=[]),
        )
        (found,) = bench.forget(bench.task(method="npo", settings=TINY, texts=texts))
        return real(parent, rows)(load(bench.files(found.new_version), "cpu"), rows).item()

    assert drift(1) < 0.8 * drift(0)


def test_nothing_is_retained_about_the_subject_or_anyone_erased(crowded, tmp_path):
    bench = Bench(crowded(), tmp_path)
    request = bench.task(texts=ModelTexts(general=crowd.records(), retain=[]))

    def named(subjects, erased):
        retain = RetainSet.apart_from(
            Mentions(subjects), replace(request, everyone_erased=Mentions(erased)), RetainCache()
        )
        passages = retain.passages(bench.weights.head_model(), 16, 1)
        return {name for name in crowd.PEOPLE if any(name in text for text in passages)}

    first, second, *others = sorted(named([], []))
    assert named([first], [second]) == set(others)
