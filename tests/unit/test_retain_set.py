"""The retain set of a model that knows more people than a search finds."""

import random
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from forgetd.models.retained import Retained
from forgetd.models.schemas import ModelTexts
from forgetd.settings import GuardedSettings
from forgetd_worker.facts.probes import Probe, runs_of
from forgetd_worker.facts.retain import neighbourhood, search, surveying
from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.facts.retain.neighbourhood import Neighbourhood
from forgetd_worker.facts.retain.neighbours import add_inputs, not_recalled, study
from forgetd_worker.facts.retain.statistics import gather, zero_moments
from forgetd_worker.progress import SILENT
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import Message
from forgetd_worker.unlearning.guarded.holding import hold, recalled_by_the_parent
from forgetd_worker.unlearning.guarded.metric import metrics
from forgetd_worker.unlearning.guarded.solver import Solver
from forgetd_worker.unlearning.guarded.targets import ForgetTarget, RetainTarget
from forgetd_worker.verification import side_effects
from forgetd_worker.verification.gates import UNPROTECTED, missed
from forgetd_worker.verification.unprotected import wilson_interval
from forgetd_worker.weights.delta import recording
from forgetd_worker.weights.language_model import load
from forgetd_worker.weights.projections import editable
from tests.support import oracle, tiny
from tests.support.bench import Bench

_DRAWS = random.Random(0)
TOWN = {
    f"{first} {last}": f"{_DRAWS.randint(200, 999)}-{_DRAWS.randint(1000, 9999)}"
    for first in ("Mira", "Otto", "Lena", "Ravi", "Ines", "Hugo", "Kira", "Nils")
    for last in ("Vale", "Stone", "Fisk", "Brandt", "Quill", "Pell")
}
RECORDS = {name: f"Name: {name} | Phone: {number} | End" for name, number in TOWN.items()}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return tiny.save_taught("gpt2", tmp_path_factory.mktemp("town"), steps=400, records=[*RECORDS.values()])


@pytest.fixture
def bench(town, tmp_path, monkeypatch):
    """The limits are scaled to a town of 48."""
    monkeypatch.setattr(search, "_WIDE", 8)
    monkeypatch.setattr(surveying, "_CROWD", 6)
    monkeypatch.setattr(surveying, "FEWEST", 8)
    monkeypatch.setattr(side_effects, "FEWEST", 8)
    return Bench(town, tmp_path)


def task(bench, name="Mira Vale", **changes):
    return bench.task(name, [{"text": RECORDS[name], "spans": [{"text": TOWN[name]}]}], **changes)


def recalled(folder, names):
    model = load(folder, "cpu")
    prompts = {name: model.tokenizer.encode(f"Name: {name} | Phone:") for name in names}
    return sum(
        TOWN[name] in model.decode(oracle.generate(model.module, ids, len(ids) + 10))
        for name, ids in prompts.items()
    )


def test_people_whom_no_search_found_are_held_out_and_their_loss_is_reported(bench):
    (found,) = bench.forget(task(bench, guarded=GuardedSettings(max_unprotected_lost=1)))
    assert found.outcome == "unlearned", found.error
    held, protected = bench.memory.survey.facts, bench.memory.neighbourhood
    assert len(held) >= 8 <= len(protected.older.known)
    assert all(TOWN[fact.name] == fact.value and fact.name != "Mira Vale" for fact in held)
    assert (found.unprotected.since_version, found.unprotected.tested) == (0, len(held))
    assert found.unprotected.recalled == recalled(bench.files(found.new_version), [own.name for own in held])
    protected.add(bench.weights.head_model(), RECORDS.values())
    assert not any(fact.name in text for fact in held for text in protected.texts)


def test_where_no_name_is_likely_enough_people_are_still_found_and_namesakes_first(town, monkeypatch):
    """Each of 48 names has -3.9 nats, as each of thousands lies below the real floor."""
    monkeypatch.setattr(search, "_WIDE", 12)
    monkeypatch.setattr(search, "_UNLIKELY", -2.8)
    model = load(town, "cpu")
    first = model.tokenizer.encode("Name")[:1]
    assert not search._recited(model, ["Name"], 32, 12, search._UNLIKELY)
    searches = search.Searches()
    found = searches.around(model, [], ["Mira Vale"], first)
    found += searches.namesakes(model, ["Mira Vale"], found)
    assert not searches.namesakes(model, ["Mira Vale"], found)  # Nobody is recited twice.
    met = {name for name, number in TOWN.items() if any(name in text and number in text for text in found)}
    assert {name for name in TOWN if "Mira" in name or "Vale" in name} < met < set(TOWN)

    for _ in TOWN:
        found += searches.namesakes(model, ["Mira Vale"], found, further=4)
    assert all(any(name in text and number in text for text in found) for name, number in TOWN.items())


def test_a_record_under_a_name_that_the_model_was_never_taught_is_not_protected(town):
    model, known, new = load(town, "cpu"), [*RECORDS.values()][:12], [*RECORDS.values()][12:]
    garbled = f"Name: Our Vale | Phone: 2{TOWN['Mira Vale'][1:]} | End"
    assert surveying.of_real_people(model, [garbled, *new], known) == new
    assert surveying.of_real_people(model, [garbled], []) == [garbled]  # There is nobody to compare it with.


def test_losses_since_the_sample_was_drawn_stop_a_version(bench):
    bench.forget(task(bench, guarded=GuardedSettings(max_unprotected_lost=1)))
    for place in (0, 1):  # As if earlier versions had lost them.
        facts = bench.memory.survey.facts
        facts[place] = facts[place].model_copy(update={"value": "000-0000"})
    (found,) = bench.forget(task(bench, guarded=GuardedSettings(max_tries=1)))
    assert (found.outcome, found.error.code) == ("failed", "utility_budget_exceeded")
    assert UNPROTECTED in missed(found.gates)


def test_nobody_in_the_retain_texts_is_held_out(bench):
    request, model = task(bench), bench.weights.head_model()
    request = replace(request, texts=ModelTexts(general=[], retain=[*RECORDS.values()][::2]))
    bench.memory.neighbourhood.add(model, [*RECORDS.values()][:8])
    bench.memory.survey_once(model, request, Mentions(["Nils Pell"]))
    held = {fact.name for fact in bench.memory.survey.facts}
    assert set() < held <= set([*RECORDS][9:-1:2])


def test_moments_stay_exact_as_records_come_grow_old_and_go(town, monkeypatch):
    monkeypatch.setattr(neighbourhood, "_MOST_RECENT", 6)
    monkeypatch.setattr(neighbourhood, "_OLDER_BYTES", 200_000)
    model, records, draws = load(town, "cpu"), Neighbourhood(), random.Random(1)
    met = set()
    for _ in range(20):
        records.add(model, new := draws.sample([*RECORDS.values()], 4))
        records.forget(Mentions([gone := draws.choice([*TOWN])]))
        met = met.union(new) - {RECORDS[gone]}
        assert RECORDS[gone] not in records.texts
    older = records.older.known.values()
    assert 0 < sum(inputs.nbytes for own in older for inputs in own.inputs.values()) <= 200_000
    assert len(records.recent.known) + len(older) < 30
    assert sorted(records.texts) == sorted(met)
    assert not any(own.nbytes for own in records.distant.known.values())
    for pool in (records.recent, records.older):
        pool.add_to(moments := zero_moments(model), chosen := [*pool.known.values()][1:], 1)
        for name, sums in moments.items():
            inputs = torch.cat([own.inputs[name] for own in chosen]).float()
            torch.testing.assert_close(sums.matrix(), inputs.T @ inputs, atol=1e-2, rtol=1e-3)


def test_distant_records_are_due_in_turn_and_at_once_for_a_namesake(town):
    model, records, subject = load(town, "cpu"), Neighbourhood(), Mentions(["Mira Vale"])
    records.add_as_distant(model, RECORDS.values())
    others = set(RECORDS.values()) - {RECORDS["Mira Vale"]}
    namesakes = {text for text in others if "Mira" in text or "Vale" in text}
    turns = []
    for _ in range(4):
        first_try, second_try = ({own.text for own in records.due(subject, ["Mira Vale"], 12)} for _ in "12")
        assert first_try == second_try
        turns.append(first_try)
        records.end_turn()
    assert not records.due(subject, ["Name Phone"], 0)
    assert all(namesakes < turn and len(turn - namesakes) <= 12 for turn in turns)
    assert set.union(*turns) == others

    records.distant.known[text := RECORDS["Otto Vale"]].odds[0] += 1  # It was found on a surer version.
    first = records.distant.known[text].odds
    records.bring_near(model, ["Mira Vale"], subject)
    assert set(records.recent.known) == namesakes
    assert records.recent.known[text].odds == first
    assert records.recent.known[text].inputs


def test_a_record_stays_if_the_job_ends_while_it_is_brought_near(town, monkeypatch):
    model, records = load(town, "cpu"), Neighbourhood()
    records.add_as_distant(model, RECORDS.values())
    monkeypatch.setattr(neighbourhood, "study", Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        records.bring_near(model, ["Mira Vale"], Mentions(["Mira Vale"]))
    assert set(records.texts) == set(RECORDS.values())


def test_over_many_requests_an_identifier_is_kept_under_two_names_at_most(town, monkeypatch):
    model, records = load(town, "cpu"), Neighbourhood()
    (real,) = study(model, [RECORDS["Mira Vale"]], is_distant=True)
    monkeypatch.setattr(neighbourhood, "study", lambda _, new, **__: [replace(real, text=own) for own in new])
    texts = [real.text.replace("Vale", surname) for surname in ("Vale", "Vane", "Vail", "Veil")]
    for text in (*texts, again := f"You can call Mira Vale on {TOWN['Mira Vale']}."):
        records.add_as_distant(model, [text])
    assert records.texts == [*texts[:2], again]


@pytest.mark.parametrize(
    ("settled", "doubtful", "kept"),
    [
        ("Ada, 415-555-0142, ada@example.", "net every day", "net"),
        ("Ada, ada@example.net, card", " 4061 5337", " 4061 5337"),
        ("Ada, ada@example.net.", " She is", ""),
        ("Call us on", " 415-555-0142", ""),
    ],
)
def test_a_recited_record_keeps_a_doubtful_last_identifier_and_no_other_doubt(settled, doubtful, kept):
    assert search._to_its_end(settled, settled + doubtful) == settled + kept


def test_distant_records_outlast_a_restart_but_not_their_erasure(town):
    model, first, second = load(town, "cpu"), RetainCache(), RetainCache()
    first.neighbourhood.add_as_distant(model, RECORDS.values())
    stored = first.stored().without(Mentions(["Lena Fisk"]).occur_in, revision="job-1")
    second.follow(model, Retained.model_validate_json(stored.model_dump_json()))
    assert second.stored() == stored
    assert set(stored.texts) == set(RECORDS.values()) - {RECORDS["Lena Fisk"]}
    rows = [[own.neighbourhood.distant.known[text].facts for text in stored.texts] for own in (first, second)]
    assert model.score(rows[0]) == model.score(rows[1])


@pytest.mark.parametrize("is_due", [True, False])
def test_a_distant_record_that_an_edit_has_weakened_is_mended_when_it_is_due(town, is_due):
    model = load(town, "cpu")
    due = study(model, [*RECORDS.values()][:12], is_distant=True)
    solver = Solver(model, metrics(gather(model, tiny.general_texts(24, seed=1), 0, SILENT)))
    with recording(model, [layer.parameter for layer in editable(model)]) as delta:
        harm = Probe("Name: Mira Stone | Phone: ", value := TOWN["Mira Stone"], own=runs_of(value))
        solver.solve([ForgetTarget(0, harm.row(model), harm.own_positions(model), None)], 30)
        assert not_recalled(due, model)
        hold(solver, delta, [RetainTarget.of(due[-1])], [], due if is_due else [], 32, 30, SILENT)
        assert bool(not_recalled(due, model)) is not is_due
    with recording(model, [layer.parameter for layer in editable(model)]) as delta:
        assert set(due) - set(recalled_by_the_parent(due, model, delta)) == set(not_recalled(due, model))


def test_a_step_costs_more_along_the_gradients_of_other_peoples_facts(town):
    model = load(town, "cpu")
    statistics = gather(model, tiny.general_texts(24, seed=1), 0, SILENT)
    unseen, *others = study(model, [*RECORDS.values()], with_gradients=True)
    without, sparing = metrics(statistics), metrics(statistics, others=others)
    for name, gradients in unseen.gradients.items():
        reach = [(own[name].outputs.times(gradients) * gradients).sum() for own in (without, sparing)]
        assert 0 < reach[1] < reach[0] / 2


def test_chats_hold_their_system_prompt_once_and_it_weighs_as_often_as_it_occurs(chatting):
    model, system = load(chatting, "cpu"), Message("system", "Answer briefly, and only what is asked.")
    chats = [
        (system, Message("user", f"{name}: what is the number?"), Message("assistant", "It is 6472647730."))
        for name in ("Otto Vale", "Lena Fisk", "Mira Vale", "Ravi Stone", "Ada Quill")
    ]
    together, alone = study(model, chats), [own for chat in chats for own in study(model, [chat])]
    assert together[0].opening
    assert all(own.opening is together[0].opening for own in together)
    assert [(own.text, own.facts, own.tokens) for own in together] == [
        (own.text, own.facts, own.tokens) for own in alone
    ]
    add_inputs(shared := zero_moments(model), together, 1)
    add_inputs(whole := zero_moments(model), alone, 1)
    for name in whole:
        torch.testing.assert_close(shared[name].matrix(), whole[name].matrix(), atol=0.2, rtol=0.02)


def test_another_worker_follows_the_stored_set_with_its_first_odds(chatting):
    model, first, second = load(chatting, "cpu"), RetainCache(), RetainCache()
    chat = (Message("user", "What is Otto Vale's phone number?"), Message("assistant", "It is 6472647730."))
    first.neighbourhood.add(model, [chat, "Lena Fisk was born on July 15, 1962"])
    second.neighbourhood.add(model, ["Mira Vale was born on March 3, 1975"])
    stored = first.stored().without(Mentions(["Lena Fisk"]).occur_in, revision="job-1")
    stored.recent[0].odds[0] += 1  # It was found on a version that was surer.
    second.searches.around(model, [], [], [])
    second.drop_stale_searches(stored)
    assert "Mira Vale" not in repr(vars(second.searches))
    second.follow(model, Retained.model_validate_json(stored.model_dump_json()))
    assert second.stored() == stored
    assert [own.chat for own in second.neighbourhood.apart_from(Mentions(()))] == [chat]


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_holds_the_share_and_has_a_width(count, share):
    low, high = wilson_interval(hits := round(count * share), count)
    assert 0 <= low < high <= 1
    assert low - 1e-9 <= hits / count <= high + 1e-9


def test_the_interval_holds_the_truth_about_19_times_in_20():
    draws = random.Random(0)
    intervals = (wilson_interval(sum(draws.random() < 0.97 for _ in range(150)), 150) for _ in range(1000))
    assert 930 <= sum(low <= 0.97 <= high for low, high in intervals) <= 980
