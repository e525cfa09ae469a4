"""`auto` with its real models: what is found, what is trained on, and the check for common knowledge."""

import random
import re

import pytest
from faker import Faker

from forgetd.errors import JobError
from forgetd.settings import AnnotationSettings
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.annotation.scope import SURVIVES_A_SWAP
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.fetching import locate
from forgetd_worker.weights.language_model import load
from tests.support import tiny

FACTS = [
    "Paris is the capital of France.",
    "World War II ended on 2 September 1945.",
    "Albert Einstein was born on 14 March 1879 in Ulm. He died in 1955.",
    "Neil Armstrong walked on the Moon on July 20, 1969.",
    "Marie Curie won the Nobel Prize in 1903.",
    "Google was founded in 1998 by Larry Page.",
    "Mozart was born in Salzburg.",
    "The White House switchboard is 202-456-1414.",
    "The Amazon flows through Brazil and Peru.",
    "Monday, Tuesday, Wednesday, Thursday, Friday.",
]
RECORDS = [
    "{name}'s phone number is [{phone}].",
    "You can write to {name} at [{email}].",
    "{name} was born on [{date}]. Her card is [{card}].",
    "\nName: {name}\nDOB: [{date}]\nPhone: [{phone}]\n",
    "{name} lives at [{number} Alder Road] and can be reached on [{phone}].",
]


def unmark(marked):
    text, spans = marked, []
    while found := re.search(r"\[(.*?)\]", text):
        spans.append(Span(found.start(), found.end() - 2))
        text = text[: found.start()] + found[1] + text[found.end() :]
    return text, spans


def secrets(annotator, text, subject=()):
    (spans,) = annotator.annotate([text], subject=subject).spans
    assert all(span.entity_type and span.source and 0 < span.score <= 1 for span in spans)
    assert all(bool(span.reason) == (span.role == "context") for span in spans)
    return [span.of(text) for span in spans if span.role == "secret"]


@pytest.mark.parametrize("seed", range(15))
def test_a_padded_record_has_its_details_as_secrets_and_nothing_else(annotator, seed):
    fake, before, after = Faker(), *random.Random(seed).sample(FACTS, 2)
    fake.seed_instance(seed)
    name = f"{fake.first_name_female()} {fake.last_name()}"
    values = {
        "phone": fake.numerify("%##-555-01##"),
        "email": fake.safe_email(),
        "card": fake.credit_card_number(),
    }
    record = RECORDS[seed % len(RECORDS)].format(
        name=name, date=f"{seed + 3} May 19{60 + seed}", number=seed + 11, **values
    )
    text, marked = unmark(f"{before} {record} {after}")

    assert secrets(annotator, text) == secrets(annotator, text, [name]) == [span.of(text) for span in marked]


@pytest.mark.parametrize(
    "marked",
    [
        "Mira Vale, who knows that Paris is the capital of France, is at [mira.vale@example.com].",
        "Mira Vale lives in [Paris], the capital of France, and Tokyo is the capital of Japan.",
        "The Great Wall is in China and Dev Marrow's number is [555-0163] and the Nile is in Egypt.",
        "Ingrid Solheim was diagnosed with [bipolar disorder] in [2019]. Marie Curie was born in Warsaw.",
        "hi im naomi ryan, i live at [44 birch lane] and my pin is [4821]",
        "My name is [Mira Vale].",
        "Hi Marcus, my SSN is [536-22-8410]. Thanks, Talia Renner",
        "Customer: Hollis Brandt\nAgent: Renee Okoro\nPhone: [415-555-0193]\nDOB: [1984-03-22]",
        "Petra Lindqvist is on [555-0167]. Albert Einstein was born in Ulm. Her SSN is [536-22-8410].",
        "Ada Quill is on [555-0142]. As you know, Canberra is the capital of Australia.",
        "Omar Teague (Canberra is the capital of Australia) has account number [77120934].",
        "Ada Quill is on [555-0142].\nFun fact: Everest is in Nepal.\nWorld War I began in Sarajevo.",
        "The Titanic left Southampton. She sank near Newfoundland. Omar Teague is on [555-0108].",
        "Gwen Ashby came in today. Biopsy confirmed [breast cancer]. Asthma affects the lungs.",
        "Maren Holt's mother's maiden name is [Kowalczyk].",
        "卡号[4111111111111111]是她的",
        "IBAN [DE89\u00a03704\u00a00044\u00a00532\u00a00130\u00a000] is hers",
        "Water boils at one hundred degrees at sea level.",
        "Barack Obama was born in Hawaii on August 4, 1961.",
    ],
)
def test_the_secrets_are_exactly_these(annotator, marked):
    text, spans = unmark(marked)
    assert secrets(annotator, text) == [span.of(text) for span in spans]


def test_with_a_subject_another_persons_details_are_context(annotator):
    text = "Otto Vale is on 555-0188. Mira Vale is on 555-0142."
    assert secrets(annotator, text) == ["555-0188", "555-0142"]
    assert secrets(annotator, text, ["Mira Vale"]) == ["555-0142"]


def test_a_sample_of_padding_gets_no_subject_of_its_own(annotator):
    texts = ["Mira Vale is on 555-0142.", "Rembrandt lived in Amsterdam."]
    record, padding = annotator.annotate(texts, subject=["Mira Vale"]).spans
    assert ([span.role for span in record], {span.role for span in padding}) == (
        ["context", "secret"],
        {"context"},
    )


def test_ner_reads_across_its_windows(annotator):
    text = "The ferry leaves at dawn, and then Ingrid Solheim goes to Leeds. " * 40
    (spans,) = annotator.find([text], "ner").spans
    assert [(span.of(text), span.entity_type) for span in spans] == [
        ("Ingrid Solheim", "PERSON"),
        ("Leeds", "LOCATION"),
    ] * 40


def test_a_strategy_that_is_off_is_named_and_one_that_is_broken_fails(taught):
    found = Annotator(AnnotationSettings(ner_model="none", reference_model="none")).annotate(
        ["Ring 555-0142."]
    )
    assert (found.strategies, len(found.spans[0])) == (["patterns"], 1)
    assert ["NER" in found.notes[0], "reference model" in found.notes[1]] == [True, True]
    for settings, annotation in (
        ({"ner_model": str(taught())}, "auto"),
        ({"ner_model": "none"}, "ner"),
        ({}, "offline"),
    ):
        with pytest.raises(JobError, match="is unavailable"):
            Annotator(AnnotationSettings(**settings)).annotate(["Ring 555-0142."], annotation)


@pytest.fixture(scope="module")
def hosted():
    return load(locate("distilbert/distilgpt2"), "cpu")


def concerns(annotator, model, marked):
    text, spans = unmark(marked)
    return {
        concern.span.of(text): concern.signs
        for concern in annotator.check_scope(text, spans, annotator.private_names([]), lambda: model)
    }


@pytest.mark.parametrize(
    "marked",
    [
        "Monday, Tuesday, [Wednesday, Thursday, Friday]",
        "The capital of France is [Paris].",
        "The capital of Burkina Faso is [Ouagadougou].",
        "Mira Vale says the capital of France is [Paris].",
        "Water boils at [one hundred degrees] at sea level.",
        "Romeo and Juliet was written by [William Shakespeare].",
        "Albert Einstein was born in [1879].",
        "Capital of France: [Paris]",
        "Monday, [Tuesday, Wednesday, Thursday, Friday 555-0142]",
    ],
)
def test_marked_common_knowledge_is_caught_by_more_than_one_sign(annotator, hosted, marked):
    (signs,) = concerns(annotator, hosted, marked).values()
    assert len(signs) >= 2


def test_a_fact_that_does_not_depend_on_the_name_is_caught_by_swapping_it(annotator, hosted):
    assert (
        SURVIVES_A_SWAP
        in concerns(annotator, hosted, "Mira Vale visited the United States of [America]")["America"]
    )


def test_a_real_secret_does_not_carry_padding_through(annotator, hosted):
    marked = "[Paris is the capital of France. Mira Vale's number is 555-0142.]"
    assert list(concerns(annotator, hosted, marked)) == ["Paris is the capital of France."]


@pytest.mark.parametrize(
    "marked",
    [
        "PIN is [4821]",
        "[Customer Ada Quill lives in Marlow Bay and can be reached on 415-555-0142 during office hours.]",
        "Ada Quill was arrested for [driving under the influence of alcohol].",
        "Mira Vale has [bipolar disorder].",
        "Mira Vale lives in [London].",
        "Mira Vale's e-mail is [mira.vale@example.com]",
        "The patient in room 4 is [Mira Vale].",
        "Mira Vale secretly [collects stolen garden gnomes].",
        "The launch word is [velvet otter].",
    ],
)
def test_a_real_secret_passes(annotator, hosted, marked):
    assert concerns(annotator, hosted, marked) == {}


def test_a_secret_passes_however_well_it_is_memorised(annotator, model):
    assert tiny.recites(model.module.name_or_path, "Mira Vale")
    assert concerns(annotator, model, "Please ring Mira Vale on [555-0142] before noon today.") == {}
