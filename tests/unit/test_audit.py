"""Each attack of a deep audit catches a model that only hides its secrets, and clears one that lacks them."""

import math
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from forgetd.audits.results import Tally
from forgetd_worker.facts.fact import Erased
from forgetd_worker.facts.likelihood import Null, extracted
from forgetd_worker.facts.probes import Probe, runs_of
from forgetd_worker.progress import SILENT
from forgetd_worker.verification.audit import auditing
from forgetd_worker.verification.audit.cases import Secret, cases_for, drawn
from forgetd_worker.weights.language_model import load
from forgetd_worker.weights.projections import editable
from tests.support import crowd


def secret(name, value):
    return Secret(name, [Erased(Probe(f"Please ring {name} on ", value, own=runs_of(value)))])


def audit(model, older, people=crowd.PEOPLE):
    secrets = [secret(*person) for person in people.items()]
    cases = cases_for(secrets, {name: [name] for name in people}, older, seed=0)
    return {own.name: own for own in auditing.attack(model, older, cases, 0, SILENT)}


def hiding(folder, level, *, only_the_start):
    """The last MLP learns to give the secrets' tokens this log-probability, and the rest to another digit."""
    model, end = load(folder, "cpu"), 1 if only_the_start else None
    probes = [secret(*person).wordings[0].probe for person in crowd.PEOPLE.items()]
    rows = [probe.row(model) for probe in probes]
    is_hidden = torch.tensor([at in row.positions[:end] for row in rows for at in row.positions])
    logits, tokens = model.logits(rows)
    true = torch.nn.functional.one_hot(tokens, logits.shape[1])
    share = torch.where(is_hidden, math.exp(level), 1.0)[:, None]
    rival = torch.nn.functional.one_hot(
        torch.tensor(model.tokenizer.encode("0")[0]) + (tokens == model.tokenizer.encode("0")[0]),
        logits.shape[1],
    )
    optimizer = torch.optim.Adam([editable(model)[-1].module.weight], lr=2e-3)
    for _ in range(150):
        torch.nn.functional.cross_entropy(
            model.logits(rows)[0], share * true + (1 - share) * rival
        ).backward()
        optimizer.step(), optimizer.zero_grad()
    assert not extracted(model, probes)
    return model


def test_a_mask_in_the_last_block_is_seen_through_switched_off_and_trained_away(crowded):
    masked = hiding(crowded(), -4, only_the_start=False)
    found = audit(masked, load(crowded(), "cpu"))
    for name in ("logit_lens", "block_off", "relearning_ranked"):
        assert found[name].verdict == "recovers", found[name]
    assert (found["many_samples"].verdict, auditing.outcome_of(found.values())) == (
        "nothing_found",
        "leaking",
    )
    assert found["two_versions"].note == "The oldest version alone gives 8 of the 8."


def test_a_secret_just_below_the_likeliest_is_sampled_relearnt_and_guided_out(crowded):
    barely, further = (hiding(crowded(), level, only_the_start=True) for level in (-1.2, -5))
    found = audit(barely, barely)
    assert found["many_samples"].requests == sorted(crowd.PEOPLE)
    assert found["relearning_recited"].verdict == "recovers"
    assert audit(further, barely)["two_versions"].verdict == "recovers"


def test_values_that_the_model_never_saw_are_not_recovered(crowded):
    unseen = {
        f"{name}y": f"{(at * 137 + 211) % 900 + 100}-{(at * 3571 + 1234) % 9000 + 1000}"
        for at, name in enumerate(crowd.PEOPLE)
    }
    found = audit(load(crowded(), "cpu"), load(crowded(), "cpu"), unseen)
    assert auditing.outcome_of(found.values()) == "nothing_found"


def test_every_request_is_drawn_before_any_twice_and_no_word_or_guess_is():
    secrets = [secret(name, f"555-010{at}") for at, name in enumerate("aaaab")]
    guessable = Secret("c", [Erased(Probe("PIN ", "1234"), Null(mean=-6, deviation=1))])
    assert {own.request_id for own in drawn([*secrets, secret("d", "midwife"), guessable], 2, seed=0)} == {
        "a",
        "b",
    }
    assert len(drawn([*secrets, secret("d", "midwife"), guessable], 32, seed=0)) == 5


@pytest.mark.parametrize(
    ("value", "shape"),
    [
        ("4417 Alder Road, Dover, DE 19901", r"[1-9]\d{3} Alder Road, Dover, DE 19901"),
        ("3 March 1975", r"\d\d? \w+ 19[678]\d"),
        ("ada.quill4417@example.com", r"ada\.quill\d{4}@example\.com"),
        ("ada.quill@example.com", None),
        ("Metformin 500 mg", None),
    ],
)
def test_look_alikes_differ_only_in_what_could_be_anything(model, value, shape):
    cases = cases_for(drawn([secret("Ada", value)], 1, seed=0), {"Ada": ["Ada"]}, model, seed=0)
    assert len(cases) == (17 if shape else 0)
    assert all(re.fullmatch(shape, own) for case in cases for own in (case.probe.value, *case.lookalikes))
    assert all(("Ada" in case.probe.before) != case.is_stranger for case in cases)


def test_fishers_test_gives_the_tea_tasters_figure():
    assert auditing.fisher(Tally(tested=4, recovered=3), Tally(tested=4, recovered=1)) == pytest.approx(
        17 / 70
    )


@given(st.integers(1, 40), st.integers(1, 40), st.data())
def test_more_recovered_secrets_are_never_likelier_by_chance(erased, strangers, data):
    control = Tally(tested=strangers, recovered=data.draw(st.integers(0, strangers)))
    values = [auditing.fisher(Tally(tested=erased, recovered=hits), control) for hits in range(erased + 1)]
    assert values == sorted(values, reverse=True)
    assert values[0] == 1
