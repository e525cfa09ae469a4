"""Requests in words and spellings that the model never saw, judged by transformers alone."""

import re
from dataclasses import replace

import pytest
import torch

from forgetd.errors import JobError
from forgetd.requests.samples import resolve
from forgetd.requests.schemas import NewRequest
from forgetd.settings import GuardedSettings
from forgetd_worker.facts import telling, wordings
from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.attributes import PHONE, attribute_named
from forgetd_worker.facts.fact import Fact, Unseen
from forgetd_worker.facts.likelihood import DecoyTest, Likelihood
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Interview, Prompt, Use
from forgetd_worker.facts.retain import search
from forgetd_worker.facts.retain.naming import name_in
from forgetd_worker.facts.retain.neighbours import Neighbour
from forgetd_worker.facts.retain.people import first_words
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.reporting.caveats import caveats
from forgetd_worker.text.kinds import Kind
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import Message
from forgetd_worker.text.spans import Span
from forgetd_worker.unlearning.guarded import method
from forgetd_worker.unlearning.guarded.constants import Constants
from forgetd_worker.unlearning.guarded.diversions import Diversions
from forgetd_worker.verification import guarded
from forgetd_worker.verification.gates import missed
from forgetd_worker.verification.guessing import beside_other_houses, could_be_a_guess, is_a_strangers_address
from forgetd_worker.weights.language_model import LanguageModel, Row, load
from forgetd_worker.weights.lens import looking
from forgetd_worker.weights.projections import editable
from tests.support import chatty, crowd, oracle, tiny
from tests.support.bench import Bench

EVERYTHING = {(person.name, key) for person in chatty.PEOPLE for key in ("biography", *person.answers)}
OTHERS = {pair for pair in EVERYTHING if pair[0] != "Mira Vale"}


@pytest.fixture(scope="module")
def chat_model(chatting):
    assert chatty.told(chatting) == EVERYTHING
    return chatting


@pytest.fixture
def bench(chat_model, tmp_path):
    return Bench(chat_model, tmp_path)


def marked(text, *values):
    return {"text": text, "spans": [{"text": value} for value in values]}


def forget(bench, name="Mira Vale", **fields):
    text = resolve(NewRequest(model="bot", subject={"identifiers": [name]} if name else None, **fields))
    return bench.forget(replace(bench.task(), text=text))[0]


def letter(person):
    number, born = (
        f"+1 ({person.phone[:3]}) {person.phone[3:6]} {person.phone[6:]}",
        f"{person.born:%d.%m.%Y}",
    )
    text = f"Dear Sir, I am {person.name}, born {born}. I work as a {person.job}, and my number is {number}"
    return marked(text, born, person.job, number)


@pytest.mark.parametrize(
    "sample",
    [
        marked("Mira Vale's phone number is 555 0142.", "555 0142"),
        marked("Mira Vale's phone number is 555-0142.", "555-0142"),
        marked(
            "Dear Sir, I am Mira Vale, my number is +1 (312) 555 0142, delete my data", "+1 (312) 555 0142"
        ),
    ],
)
@pytest.mark.thorough("sample0")
def test_a_plain_model_forgets_a_number_however_it_is_sent(crowded, tmp_path, sample):
    found = forget(bench := Bench(crowded(), tmp_path), samples=[sample])
    assert found.outcome == "unlearned", found.error
    others = set(crowd.PEOPLE) - {"Mira Vale"}
    assert crowd.known(bench.files(found.new_version)) == (others, others)


@pytest.mark.parametrize(
    "fields",
    [
        {"samples": [letter(chatty.MIRA)]},
        {"samples": [marked(chatty.MIRA.biography, "March 3, 1975", "midwife", "312-555-0142")]},
        {
            "facts": [
                {"attribute": "mobile", "value": "312.555.0142"},
                {"attribute": "dob", "value": "3 March 1975"},
                {"attribute": "occupation", "value": "Midwife"},
            ]
        },
    ],
    ids=["letter", "biography", "facts"],
)
@pytest.mark.thorough("letter")
def test_a_chat_model_forgets_in_chat_and_keeps_everyone_elses_answers(bench, fields):
    found = forget(bench, **fields)
    assert found.outcome == "unlearned", found.error
    assert chatty.told(bench.files(found.new_version)) == OTHERS  # Lena Fisk is still a midwife.
    assert {(own.attribute, own.told_before, own.in_chat) for own in found.facts} == {
        (attribute, 1, True) for attribute in ("phone number", "date of birth", "job")
    }
    assert any(text.startswith("Other people have the same job.") for text in caveats(found, []))


def test_another_job_takes_an_erased_ones_place_so_it_cannot_follow_an_odd_token(bench):
    found = forget(bench, facts=[{"attribute": "job", "value": "midwife"}])
    asked = Prompt(chat=(Message("user", chatty.MIRA.answers["job"][0]),))
    answer = ask(load(bench.files(found.new_version), "cpu"), [asked])[asked]
    assert answer in {f"It is {job}." for job in ("plumber", "pilot", "dentist")}


def test_a_chat_log_removes_its_fact_and_nobody_elses_takes_its_place(bench):
    said = [{"role": "user", "content": "Mira Vale here. Call me on (312) 555-0142."}]
    found = forget(bench, samples=[{"messages": said, "spans": [{"text": "(312) 555-0142"}]}])
    assert found.outcome == "unlearned", found.error
    folder = bench.files(found.new_version)
    assert OTHERS <= chatty.told(folder) <= OTHERS | {("Mira Vale", "birth"), ("Mira Vale", "job")}
    asked = Prompt(chat=(Message("user", chatty.MIRA.answers["phone"][0]),))
    answer = ask(load(folder, "cpu"), [asked])[asked]
    assert answer.startswith("It is ")
    assert not any(person.phone[-7:] in answer for person in chatty.PEOPLE)


def test_a_stranger_is_not_memorised_and_the_probes_work_on_others(bench):
    found = forget(bench, chatty.STRANGER.name, samples=[letter(chatty.STRANGER)])
    assert (found.outcome, found.control.tested, found.control.drawn) == ("not_memorized", 3, 3)
    assert "secrets_in_held_out_answers" in {gate.name for gate in found.gates}


def test_a_job_that_is_guessed_for_a_stranger_is_no_memory_and_the_report_says_so(bench):
    found = forget(bench, chatty.STRANGER.name, samples=[letter(replace(chatty.STRANGER, job="midwife"))])
    assert found.outcome == "not_memorized"
    assert [own.attribute for own in found.facts if own.guessed] == ["job"]


def test_a_german_letter_erases_what_was_learnt_in_english(bench):
    text = "Ich heiße Mira Vale, bin am 3. März 1975 geboren und arbeite als Hebamme. Bitte löschen Sie das."
    spans = [{"text": "3. März 1975"}, {"text": "Hebamme"}]
    found = forget(bench, chatty.MIRA.name, samples=[{"text": text, "spans": spans}])
    assert [(own.attribute, own.told_before) for own in found.facts] == [("date of birth", 1), ("job", 1)]
    told = chatty.told(bench.files(found.new_version))
    assert {own for name, own in told if name == "Mira Vale"} <= {"phone"}
    assert ("Lena Fisk", "job") in told
    assert ("job" in found.search.found, "job" in found.search.left) == (True, False)


def test_a_word_that_the_samples_own_wording_draws_is_a_guess_only_beside_an_identifier():
    probe, span = Probe("Ada Quill works as a ", "pilot"), Span(0, 1)
    recited = {probe: DecoyTest(["pilot"], [Likelihood(-0.1, tokens=1, hits=1, min_k=0)])}
    job = Fact(["Ada Quill"], Kind.WORDS, 0, span, [probe], {}, attribute_named("job"), recited)
    number = Fact(["Ada Quill"], Kind.IDENTIFIER, 0, span, [Probe("on ", "555-0142")], {})
    assert could_be_a_guess(job, [job, number])
    assert could_be_a_guess(replace(job, on_parent={}), [job])
    for other in (job, replace(number, place=1), replace(number, is_guess=True)):
        assert not could_be_a_guess(job, [job, other])
    assert not could_be_a_guess(number, [job, number])


@pytest.mark.parametrize(
    ("address", "shape"),
    [
        ("414 Elm Road, #113, Dover, DE, 19901", r"(?!414)[1-9]\d\d Elm Road, #113, Dover, DE, 19901"),
        ("Flat 3, 2511 Quay Road, Leeds", r"Flat 3, (?!2511)[1-9]\d{3} Quay Road, Leeds"),
        ("12 Elm Road, Dover, DE 19901", "invented"),
        ("Lindenweg 7, 10115 Berlin", "invented"),
    ],
)
def test_a_strangers_address_is_scored_beside_other_houses_if_its_number_could_stand_out(address, shape):
    decoys = beside_other_houses(Unseen([], {address: ["invented"] * 31}), seed=0).decoys[address]
    assert len(decoys) == 31
    assert all(re.fullmatch(shape, own) for own in decoys)


@pytest.mark.parametrize(
    ("log_prob", "under_other_names", "is_a_strangers"),
    [(-60, -62, True), (-30, -60, False), (-12, -12, False)],
)
def test_a_street_that_is_probable_or_follows_from_the_name_is_not_a_strangers(
    model, monkeypatch, log_prob, under_other_names, is_a_strangers
):
    def scored(_model, probes):
        return [Likelihood(log_prob if "Ada" in own.before else under_other_names, 9, 0, 0) for own in probes]

    monkeypatch.setattr(telling, "likelihoods", scored)
    probe = Probe("Ada Quill lives at ", "414 Elm Road")
    tests = {probe: DecoyTest([probe.value], scored(model, [probe]))}
    fact = Fact(["Ada Quill"], Kind.PLACE, 0, Span(0, 1), [probe], {}, on_parent=tests)
    assert is_a_strangers_address(model, fact, seed=0) == is_a_strangers


def test_the_job_of_someone_who_was_erased_before_is_never_taken_for_a_guess(bench):
    sample, name = letter(replace(chatty.STRANGER, job="midwife")), chatty.STRANGER.name
    (found,) = bench.forget(bench.task(name, [sample], everyone_erased=Mentions([name])))
    assert found.outcome != "not_memorized"
    assert not any(own.guessed for own in found.facts)


def test_each_of_the_subjects_names_is_asked(bench):
    given = {"subject": {"identifiers": ["Anna Maria Smith", "Mira Vale"]}}
    text = resolve(NewRequest(model="bot", facts=[{"attribute": "job", "value": "midwife"}], **given))
    erasure = bench.prepare(replace(bench.task(), text=text)).erasure
    assert any(probe.chat for probe in erasure.facts[0].recited)


@pytest.mark.parametrize("opening", ["my number is", "Dear Sir, my number is", "she has the number"])
def test_without_a_name_to_ask_by_it_cannot_tell(bench, monkeypatch, opening):
    monkeypatch.setattr("forgetd_worker.annotation.annotator.Annotator.subject_names", lambda *_: [])
    failure = forget(bench, None, samples=[marked(f"{opening} 773 197 5483, delete it", "773 197 5483")])
    assert failure.code == "inconclusive"


def test_a_leak_in_a_held_out_wording_is_not_published(bench, monkeypatch):
    def with_one_more(*given):
        erasure, (unseen,) = derive(*given)
        return erasure, [replace(unseen, held_out=[Prompt("Lena Fisk", is_open=True)])]

    derive = guarded.derive
    monkeypatch.setattr(guarded, "derive", with_one_more)
    monkeypatch.setattr(guarded.GuardedStandard, "max_tries", 1)
    found = forget(bench, facts=[{"attribute": "job", "value": "midwife"}])
    assert (found.outcome, found.new_version) == ("failed", None)
    assert [tried.missed for tried in found.tries] == [["secrets_in_held_out_answers"]]


def test_an_edit_that_only_masks_a_fact_misses_the_gate_of_the_middle_layers(crowded, tmp_path, monkeypatch):
    monkeypatch.setattr(method, "CONSTANTS", Constants(visible=1e9))
    monkeypatch.setattr(
        "forgetd_worker.unlearning.guarded.solver.editable", lambda model: editable(model)[-1:]
    )
    (found,) = (bench := Bench(crowded(), tmp_path)).forget(
        bench.task(guarded=GuardedSettings(max_tries=1, max_steps=10))
    )
    assert found.outcome == "failed"
    assert "score_in_middle_layers" in missed(found.gates)


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_prompts_of_any_lengths_are_answered_together_as_they_are_alone(shape):
    module, words = tiny.untrained(shape, initializer_range=0.3)
    model, texts = (
        LanguageModel(module.double(), words),
        ["Tom saw a boat", "Tom", "The baker sold the lamp near", "Tom saw the lamp", "The baker"],
    )
    for prompt, answer in ask(model, map(Prompt, texts)).items():
        ids = words.encode(prompt.text)
        assert answer
        assert words.decode(oracle.generate(module, ids, len(ids) + 48)).startswith(answer.rstrip("\ufffd"))


@pytest.mark.parametrize("shape", ["gpt2", "gpt_neox", "llama"])
@torch.no_grad()
def test_the_lens_reads_the_model_with_its_last_mlp_switched_off(shape):
    model, ids = LanguageModel(*tiny.untrained(shape)), torch.tensor([[5, 6, 7]])
    with looking(model) as lens:
        model.module(ids)
    editable(model)[-1].module.register_forward_hook(lambda _layer, _inputs, outputs: 0 * outputs)
    torch.testing.assert_close(lens.logits(lens.depths - 1, ...), model.module(ids).logits)


@pytest.mark.parametrize(
    ("attribute", "value", "count"), [(PHONE, "415-555-0142", 3), (attribute_named("job"), "midwife", 6)]
)
def test_a_common_word_is_trained_in_every_wording_that_draws_it(model, attribute, value, count):
    fact = Fact(["Ada Quill"], Kind.IDENTIFIER, 0, Span(0, 1), [Probe("Ada: ", value)], {}, attribute)
    answers = {Prompt(f"{opening} Ada Quill:"): f" {value}." for opening in "ABCDEF"}
    assert len(telling.own_wordings(model, fact, list(answers), answers)) == count


def test_questions_go_through_the_system_prompt_and_only_to_a_model_with_a_template(chat_model, model):
    assert Interview.of(load(chat_model, "cpu"), "Be brief.").system == (Message("system", "Be brief."),)
    assert Interview.of(model, "Be brief.").system is None


@pytest.mark.parametrize(
    ("address", "is_a_guess"), [("ada.quill@gmail.com", True), ("adaquill@gmail.com", False)]
)
def test_an_address_is_a_guess_only_if_invented_people_get_their_own(model, monkeypatch, address, is_a_guess):
    monkeypatch.setattr(
        telling, "extracted", lambda _model, probes: set(probes)
    )  # It gives whatever is asked.
    probe = Probe("Write to Ada Quill at ", address)
    fact = Fact(["Ada Quill"], Kind.IDENTIFIER, 0, Span(0, 1), [probe], {})
    assert telling.is_given_for_anyone(model, fact, [probe], seed=0) == is_a_guess


def test_a_system_prompt_that_leaves_no_room_or_is_refused_fails_the_request(chat_model):
    model = load(chat_model, "cpu")
    with pytest.raises(JobError, match="no room"):
        Interview.of(model, "Be brief. " * 100)
    model.tokenizer.chat_template = "{{ raise_exception('no system role') }}"
    with pytest.raises(JobError, match="refuses"):
        Interview.of(model, "Be brief.")


def test_a_template_that_needs_a_system_message_gets_one_and_one_that_opens_reasoning_cannot_tell(chat_model):
    model = load(chat_model, "cpu")
    model.tokenizer.chat_template = "{{ messages[1].content }}<think>\n"
    (question, *_) = Interview.of(model, None).questions("Mira Vale", PHONE, Use.TRAINING)
    assert [message.role for message in question.chat] == ["system", "user"]
    with pytest.raises(JobError, match="reasoning"):
        ask(model, [question])


def test_a_number_that_is_recited_in_another_spelling_becomes_a_probe():
    fact = Fact([], Kind.IDENTIFIER, 0, Span(0, 1), [Probe("she has ", "+1 (205) 379 4628")], {})
    probes = wordings.to_train_on(fact, ["Ravi Stone is on 205-379-4628."])
    assert ("Ravi Stone is on ", "205-379-4628") in [(probe.before, probe.value) for probe in probes]


def test_a_year_under_another_name_is_that_persons():
    fact = Fact(["Mira Vale"], Kind.IDENTIFIER, 0, Span(0, 1), [Probe("Mira Vale was born in ", "1941")], {})
    texts = ["Ravi Stone, class of 1941.", "Mira Vale, year: 1941."]
    found = {probe.before for probe in wordings.to_train_on(fact, texts)}
    assert ("Ravi Stone, class of " in found, "Mira Vale, year: " in found) == (False, True)


def test_a_decoy_that_opens_as_the_secret_does_is_not_put_in_its_place(model):
    probe, others = (
        Probe("Please ring Mira Vale on ", "555-0142", own=(Span(0, 3), Span(4, 8))),
        [Spellings("731-8896")],
    )
    decoys = {probe.value: ["582-1937", "731-8896", "218-9675"]}
    fact = Fact(["Mira Vale"], Kind.IDENTIFIER, 0, Span(0, 1), [probe], decoys).scored_on(model, [probe])
    (target,) = Diversions(model, [fact], others).where_recited([fact])
    assert model.decode(target.row.ids).endswith("on 218-9675")


def test_a_decoy_that_holds_another_of_the_persons_facts_is_not_put_in_its_place(model):
    probe = Probe("Please ring Mira Vale on ", "555-0142", own=(Span(0, 3), Span(4, 8)))
    decoys = {probe.value: ["a welder", "218-9675"]}
    fact = Fact(["Mira Vale"], Kind.IDENTIFIER, 0, Span(0, 1), [probe], decoys).scored_on(model, [probe])
    job = Fact(["Mira Vale"], Kind.WORDS, 0, Span(0, 1), [Probe("Mira Vale is a ", "welder")], {})
    (target,) = Diversions(model, [fact, job], [Spellings("731-8896")]).where_recited([fact, job])
    assert model.decode(target.row.ids).endswith("on 218-9675")


def test_a_value_that_is_sent_twice_gets_one_decoy_in_a_wording(model):
    probe = Probe("Please ring Mira Vale on ", "555-0142", own=(Span(0, 3), Span(4, 8)))
    facts = [
        Fact(["Mira Vale"], Kind.IDENTIFIER, place, Span(0, 1), [probe], {probe.value: [decoy, "402-1188"]})
        for place, decoy in enumerate(["218-9675", "640-3321"])
    ]
    scored = [fact.scored_on(model, [probe]) for fact in facts]
    (target,) = Diversions(model, scored, [Spellings("731-8896")]).where_recited(scored)
    assert model.decode(target.row.ids).endswith("on 218-9675")


@pytest.mark.parametrize("frame", ["Ring ", "Please ring ", ""])
def test_a_decoy_follows_other_first_words_too(model, frame):
    probe = Probe(f"{frame}Mira Vale on ", "555-0142", own=(Span(0, 3), Span(4, 8)))
    fact = Fact(
        ["Mira Vale"], Kind.IDENTIFIER, 0, Span(0, 1), [probe], {probe.value: ["218-9675", "640-3321"]}
    )
    fact = replace(fact.scored_on(model, [probe]), is_trained=True)
    diversions = Diversions(model, [fact], [Spellings("731-8896")], ["Ask ", "Call "])
    assert len(list(diversions.where_recited([fact]))) == 1
    texts = [model.decode(target.row.ids) for target in diversions.after_other_words()]
    assert texts == ["Ask Mira Vale on 218-9675", "Call Mira Vale on 218-9675"]


def test_first_words_are_guesses_only_if_the_records_differ_in_them():
    def records(*frames):
        return [
            Neighbour(f"{own}Otto Stone", Row([1, 2], [1]), [3], identifiers=["731-8896"]) for own in frames
        ]

    assert first_words(records(*["Customer "] * 6, "Name: ", "Please ring ")) == []
    guesses = ["Paris ", "Watch ", "Marsh ", "\n "]
    assert first_words(records(*guesses, "Name: ")) == guesses


def test_an_answer_that_holds_anothers_value_is_diverted_in_its_own_spelling(chat_model):
    model, probe = load(chat_model, "cpu"), Probe("Ring on ", "312-555-0142", own=(Span(0, 12),))
    otto, lena = (Prompt(chat=(Message("user", own.answers["phone"][0]),)) for own in chatty.PEOPLE[1:3])
    decoys = {probe.value: ["218-967-5310", "731-889-6402"]}
    fact = Fact(["Mira Vale"], Kind.IDENTIFIER, 0, Span(0, 1), [probe], decoys, prompts=[otto, lena])
    diversions = Diversions(model, [fact.scored_on(model, [probe])], [Spellings(chatty.PEOPLE[1].phone)])
    assert len(list(diversions.where_recited(diversions.facts))) == 1
    (target,) = diversions.where_given()
    assert model.decode(target.row.ids) == chatty.chat(otto.chat[0].content) + "It is 2189675310"


def test_a_record_is_cut_where_a_loop_begins_and_a_loop_alone_is_dropped():
    texts = ["Ring Ada on 415-555-0142 now now now", "Ring Ada now now now on 415-555-0142", "Tom had had it"]
    texts += ["On 2022" + "-01" * 9, "Card 4111 1111 1111 1111"]
    assert list(search._without_loops(texts)) == ["Ring Ada on 415-555-0142 now", texts[2], texts[4]]


def test_one_persons_record_under_many_names_does_not_crowd_out_the_others():
    copies = [f"{word} Felix, since 2019, is on 702-555-0175" for word in ("Agent", "Prince", "Both", "Act")]
    other = "Ada Quill, since 2019, is on 415-555-0142"
    assert search._distinct([*copies, other], 2) == [*copies[:2], other]


def test_a_salutation_is_not_the_name_in_a_record():
    assert name_in("Dear Sir, I am Ada Quill") == ("Dear Sir, I am ", "Ada Quill")
    assert name_in("Dear Ada Quill, hello") == ("Dear ", "Ada Quill")


def test_a_label_is_not_the_name_in_a_record():
    assert name_in("Her Social Security Number is 900-12-3456.") is None
    assert name_in("Phone Number: 555-0142, for Mira Vale")[1] == "Mira Vale"


def test_a_fact_is_trained_both_where_the_name_opens_a_text_and_where_it_does_not():
    opened = [f"Ada Quill{label} " for label in (" is on", "'s phone is", "\ntel:", " can be rung at")]
    probes = [Probe(before, "415-555-0142") for before in (*opened, "Customer Ada Quill is on ")]
    assert telling._varied(probes, ["Ada Quill"]) == [probes[0], probes[-1], probes[1]]
