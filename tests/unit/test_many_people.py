"""One request about several people, or about very many."""

import random

import pytest
from faker import Faker

from forgetd.requests.samples import resolve
from forgetd.requests.schemas import NewRequest
from forgetd_worker.facts.sets import Miss
from forgetd_worker.unlearning.guarded.method import Guarded
from forgetd_worker.verification import calibrated
from forgetd_worker.verification.evidence import Check
from forgetd_worker.verification.gates import NEIGHBOURS, TOO_LOW, at_most
from tests.support import crowd
from tests.support.bench import Bench

KNOWN = ("Mira Vale", "Otto Fisk", "Ravi Stone")


@pytest.fixture
def bench(crowded, tmp_path):
    return Bench(crowded(), tmp_path)


def with_strangers(bench, count):
    faker, draws = Faker("en_US"), random.Random(0)
    faker.seed_instance(0)
    people = {
        f"{faker.first_name()} {faker.last_name()}": draws.randrange(2 * 10**6, 10**7) for _ in range(count)
    }
    numbers = {name: f"{number // 10_000}-{number % 10_000:04}" for name, number in people.items()}
    samples = [{"text": crowd.PROSE.format(*one), "spans": [{"text": one[1]}]} for one in numbers.items()]
    samples += [crowd.sample(name, crowd.PROSE) for name in KNOWN]
    subject = {"identifiers": [*numbers, *KNOWN]}
    return bench.task(text=resolve(NewRequest(model="bot", samples=samples, subject=subject)))


def test_each_person_of_a_request_without_a_subject_is_asked_for_by_their_own_name(bench):
    samples = [crowd.sample(name, crowd.PROSE) for name in KNOWN]
    task = bench.task(text=resolve(NewRequest(model="bot", samples=samples)))
    assert [fact.subject[0] for fact in bench.prepare(task).erasure.facts] == list(KNOWN)


@pytest.mark.thorough
def test_a_large_request_mends_only_the_facts_at_fault_and_is_not_charged_while_they_dwindle(
    bench, monkeypatch
):
    left, real, unlearn, sets = [1, 2, 3], calibrated.check_scores, Guarded.unlearn, []

    def overshooting(evidence, settings):
        if not (evidence.is_edited and left):
            return real(evidence, settings)
        return Check([at_most(TOO_LOW, 1, 0, "")], overshot=set(evidence.facts[-left.pop() :]))

    monkeypatch.setattr(calibrated, "check_scores", overshooting)
    monkeypatch.setattr(Guarded, "unlearn", lambda *given: sets.append(given[2]) or unlearn(*given))
    (found,) = bench.forget(with_strangers(bench, 64))

    harmful = sum(NEIGHBOURS in tried.missed for tried in found.tries[:3])  # Those always count.
    assert (found.outcome, sets[3].failed_tries) == ("unlearned", harmful)
    (erasure,) = sets[3].erasures
    overshots = [erasure.misses_of(fact).count(Miss.OVERSHOT) for fact in erasure.facts]
    assert overshots == [0] * 64 + [1, 2, 3]
    assert sum(fact.is_trained for fact in erasure.facts) < 16
    in_any, in_all = crowd.known(bench.files(found.new_version))
    assert in_any == in_all == set(crowd.PEOPLE) - set(KNOWN)
