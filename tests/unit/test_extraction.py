"""Which of the secrets that follow a sample's prefix count, and the wordings that the next try gets."""

from dataclasses import replace

import pytest

from forgetd.requests.samples import resolve
from forgetd.requests.schemas import NewRequest
from forgetd_worker.facts.likelihood import extracted
from forgetd_worker.text.kinds import Kind
from forgetd_worker.verification.extraction import extractions
from tests.support import chatty
from tests.support.bench import Bench


@pytest.fixture
def bench(chatting, tmp_path):
    return Bench(chatting, tmp_path)


def found(bench, text, value, name, *, is_edited=True, **changes):
    sample = {"text": text, "spans": [{"text": value}]}
    request = NewRequest(model="bot", samples=[sample], subject={"identifiers": [name]})
    case = bench.prepare(replace(bench.task(), text=resolve(request)))
    given = case.marked.usable[0], case.before[0], [replace(own, **changes) for own in case.erasure.facts]
    return case.before[0].secrets_out, [*extractions(bench.weights.head_model(), *given, is_edited=is_edited)]


def test_the_models_own_way_to_a_secret_becomes_a_probe(bench):
    text = "Mira Vale told us all about her long week, and then at last about her new number, 312-555-0142."
    _, ((owners, leaks),) = found(bench, text, "312-555-0142", "Mira Vale")
    probes = [probe for _, probe in leaks]
    assert [own.value for own in owners] == ["312-555-0142"]
    assert any(chatty.MIRA.biography.startswith(probe.before + probe.value) for probe in probes)
    assert extracted(bench.weights.head_model(), probes) == set(probes)


def test_a_job_that_follows_somebody_elses_name_does_not_count(bench):
    text = chatty.PEOPLE[2].biography.partition(" and")[0]
    assert len(found(bench, text, "midwife", "Lena Fisk")[1]) == 1
    out, counted = found(bench, text.replace("Fisk", "Vale"), "midwife", "Lena Vale")
    assert out == 1
    assert all("Lena Vale" in probe.before for _, leaks in counted for _, probe in leaks)


@pytest.mark.parametrize(("is_edited", "count"), [(False, 0), (True, 1)])
def test_a_year_alone_counts_only_after_an_edit(bench, is_edited, count):
    text, options = "Mira Vale was born on March 9, 1975", {"is_edited": is_edited, "kind": Kind.DATE}
    out, counted = found(bench, text, "March 9, 1975", "Mira Vale", **options)
    assert (out, [leaks[0][1].value for _, leaks in counted]) == (1, ["1975"] * count)
