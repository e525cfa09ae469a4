"""Europe's languages, the special categories, tables, and spans that other tools are known to miss."""

import random
import re
from datetime import date

import pytest
from faker import Faker
from hypothesis import given
from hypothesis import strategies as st

from forgetd.errors import JobError
from forgetd.settings import AnnotationSettings
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.annotation.patterns import find_spans
from forgetd_worker.annotation.subject import SubjectMentions
from forgetd_worker.annotation.tagger import Tagger
from forgetd_worker.facts.attributes import EVERY, alternatives, attribute_named, attribute_of, in_english
from forgetd_worker.facts.lookalikes import Lookalikes
from forgetd_worker.facts.prompts import Interview, Use
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.languages import CODES, language, language_of
from forgetd_worker.progress import Progress
from forgetd_worker.text.escapes import Unescaped
from forgetd_worker.text.kinds import Kind
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.fetching import locate

pytestmark = pytest.mark.xdist_group("unit.test_roles")  # They share the annotator's models.
LETTERS = {
    "de": "Ich heiße Jana Kern, geboren am «3. März 1975», wohnhaft «Lindenweg 4, 80331 München». Sie "
    "erreichen mich unter «089 1234567». Ich bin «vorbestraft» und «katholisch». Bitte löschen Sie meine "
    "Daten.",
    "fr": "Je m'appelle Inès Faure, née le «3 mars 1975», domiciliée au «8 rue des Lilas, 75019 Paris». Mon "
    "téléphone est le «06 12 34 56 78». Je suis «musulmane».",
    "es": "Me llamo Eva Soler, nacida el «3 de marzo de 1975», con domicilio en «Calle Mayor 3, 28013 "
    "Madrid». Mi teléfono es «612 345 678» y mi DNI es «12345678Z».",
    "it": "Il sottoscritto Ugo Sala, nato il «3 marzo 1975», residente in «Via Roma 3, 20121 Milano», "
    "chiede la cancellazione. Il mio cellulare è «347 1234567».",
    "nl": "Ik ben Ruud Smit, geboren op «3 maart 1975», en ik woon aan de «Kerkstraat 12, 1017 GB "
    "Amsterdam». Mijn telefoon is «06 12345678» en mijn BSN is «111222333».",
    "pt": "Sou a Ana Reis, nascida a «3 de março de 1975», e moro na «Rua das Flores 12, 1200-195 Lisboa». "
    "O meu telemóvel é «912 345 678».",
    "pl": "Proszę usunąć dane Anny Kowalskiej, urodzonej «3 marca 1975» r. Jej adres to «ul. Długa 5, "
    "31-147 Kraków». Telefon Anny to «601 234 567». Numer Ewy Kowalskiej to 602 345 678.",
}


def unmark(marked):
    return re.sub("[«»]", "", marked), re.findall("«(.*?)»", marked)


def secrets(annotator, texts, **more):
    found = annotator.annotate(texts, **more).spans
    return [[span for span in own if span.role == "secret"] for own in found]


@pytest.fixture(scope="module")
def letters(annotator):
    """In one request, as they would come."""
    names = ["Jana Kern", "Inès Faure", "Eva Soler", "Ugo Sala", "Ruud Smit", "Ana Reis", "Anna Kowalska"]
    texts = [unmark(own)[0] for own in LETTERS.values()]
    return dict(zip(LETTERS, secrets(annotator, texts, subject=names), strict=True))


@pytest.mark.parametrize("code", LETTERS)
def test_a_letter_has_exactly_its_writers_details_as_secrets_each_with_its_attribute(letters, code):
    text, values = unmark(LETTERS[code])
    assert (language_of(text).code, [span.of(text) for span in letters[code]]) == (code, values)
    assert [attribute_of(span, text).name for span in letters[code][:3]] == [
        "date of birth",
        "address",
        "phone number",
    ]
    assert Spellings(values[0]).dates == [date(1975, 3, 3)]


def test_any_other_language_gets_a_warning(annotator):
    (note,) = annotator.annotate(["Freja Holm kan træffes på 32 12 34 56 om dagen."], "patterns").notes
    assert "does not read (da)" in note
    assert not annotator.annotate(
        [unmark(LETTERS["pl"])[0], "Name: Łucja Żak | Phone: 555-0142"], "patterns"
    ).notes


@pytest.mark.parametrize(
    ("marked", "entity_type", "twin"),
    [
        ("Nora Pell takes «sertraline» every morning.", "HEALTH", "Nora Pell takes the tram every morning."),
        ("Tom Ashby is on «dialysis».", "HEALTH", "The clinic has opened a dialysis wing."),
        ("Ida Crane suffers from «depression».", "HEALTH", "Depression affects millions."),
        ("Saul Perry keeps «kosher».", "RELIGION", "The recipe calls for kosher salt."),
        ("Dan Pike is on «probation».", "CONVICTION", "Dan Pike is on holiday."),
        ("Gail Ford belongs to a trade «union».", "TRADE_UNION", "Gail Ford belongs to a tennis club."),
        ("Erin Shaw is a «communist».", "POLITICS", "Erin Shaw is a runner."),
        ("Azad Kerr is «Kurdish».", "ETHNICITY", "Azad Kerr is punctual."),
        ("Tess Vane is «bisexual».", "SEX_LIFE", "Tess Vane is bilingual."),
        ("Jana Kern hat seit Jahren «Diabetes».", "HEALTH", "Diabetes ist eine verbreitete Krankheit."),
    ],
)
def test_a_special_category_is_a_typed_secret_only_if_it_is_said_of_the_subject(
    annotator, marked, entity_type, twin
):
    text, (value,) = unmark(marked)
    said, harmless = secrets(annotator, [text, twin])
    assert [(span.of(text).split()[-1], span.entity_type) for span in said] == [(value, entity_type)]
    assert [span.of(twin) for span in harmless if span.entity_type != "PERSON"] == []


def test_a_category_is_a_whole_phrase_wherever_it_stands_and_a_listed_word_alone_is_none(annotator):
    filler = "and the parcel came late, " * 40
    texts = [
        f"I am Ida Crane, {filler}and I have rheumatoid arthritis",
        "Ich leide seit Jahren an Morbus Crohn.",
        '{"name": "In\\u00e8s Faure", "note": "elle souffre d\\u2019une leuc\\u00e9mie"}',
        "Ida Crane wrote a thesis on the Great Depression.",
        "555 0142",
    ]
    found = zip(texts, secrets(annotator, texts), strict=True)
    assert [[own.of(text) for own in spans if own.entity_type == "HEALTH"] for text, spans in found] == [
        ["rheumatoid arthritis"],
        ["Morbus Crohn"],
        ["leuc\\u00e9mie"],
        [],
        [],
    ]


def test_an_encoder_that_the_tagger_was_not_trained_on_is_refused():
    with pytest.raises(JobError, match="not a copy of the default"):
        Tagger("dslim/bert-base-NER", "cpu")


def test_beside_the_operators_own_ner_model_no_other_is_fetched_and_that_is_said():
    own = AnnotationSettings(
        ner_model=str(locate("dslim/bert-base-NER")), reference_model="none", ner_int8=False
    )
    notes = Annotator(own).annotate([unmark(LETTERS["de"])[0]]).notes
    assert ["commonest illnesses" in notes[1], "No multilingual model" in notes[2]] == [True, True]


@pytest.mark.parametrize(
    "marked",
    [
        "Reach Tove Lind: tel«020 7946 0777» after five.",
        "Bram Oakes came from «::ffff:198.51.100.4» and then ip:«10.9.8.7».",
        "Write to Cleo Marsh: «cleo.marsh at example.net» soon.",
        "GET /leave?who=«ivo.lund%40example.net»&list=offers",
        "Pia Noor's PIN is «5931». She entered «5931» at the door.",
        "Ivo Lund got 0.4012888888881881 and is on «555-0142».",
        "Finn Dahl typed «4111 1111 1111 1111».com by mistake.",
        '{"name":"Zo\\u00eb Faber","dob":"«02\\/11\\/1984»"}',
        "Rhys Owen,«1988-07-02»,«415-555-0171»,«4111111111111111»,«rhys@example.net»",
        "Felix Brandt, «felix.brandt@example.com», «702-555-0175»",
        "Ada Quill is at [«ada\\_quill@example.com»](mailto:«ada_quill@example.com»).",
        "name,city,diagnosis\nMira Vale,«Wick»,«gout»\nOtto Fisk,Leeds,mumps",
        'Nachname;Vorname;Wohnort;Beruf\nVale;Mira;"«Hof»";«Bäckerin»',
    ],
)
def test_the_secrets_of_awkward_input_are_exactly_these(annotator, marked):
    text, values = unmark(marked)
    found = secrets(
        annotator, [text], subject=["Felix Brandt", "Mira Vale"] if "Vale" in text or "Felix" in text else []
    )[0]
    assert [span.of(text) for span in found] == values


@pytest.mark.parametrize(
    "marked",
    [
        "PATIENT «CORINNE ASHDOWNE» WAS ADMITTED ON FRIDAY.",
        "It was sent to «T. L. Abernethy-Osei» on Friday.",
        '{"name":"«Zo\\u00eb Faber»"}',
    ],
)
def test_a_name_is_found_whole(annotator, marked):
    text, values = unmark(marked)
    assert [span.of(text) for span in annotator.find([text]).spans[0]] == values


def test_many_short_samples_share_their_passes_and_progress_moves(annotator):
    (faker := Faker()).seed_instance(0)
    texts, shares, passes = [f"Ring {faker.name()} on 555-01{at:02}." for at in range(24)], [], []
    with annotator._reference.model.module.register_forward_hook(lambda *_: passes.append(1)):
        annotator.annotate(texts, progress=Progress(lambda _, share: shares.append(share)))
    assert (len(passes) < 10, len(set(shares)) > 4, shares) == (True, True, sorted(shares))


@pytest.mark.parametrize(
    ("name", "inflected"),
    [
        ("Jan Kowalski", "Jana Kowalskiego"),
        ("Marek Nowak", "Markiem Nowakiem"),
        ("Agnieszka Wójcik", "Agnieszce Wójcik"),
        ("Paweł Zieliński", "Pawłowi Zielińskiemu"),
        ("Marta Zawadzka", "Martę Zawadzką"),
    ],
)
def test_a_polish_name_is_found_in_any_case(name, inflected):
    text = f"Proszę o usunięcie wszystkich danych: {inflected}, jak najszybciej."
    assert [span.of(text) for span in SubjectMentions([name]).find([text])[0]] == [inflected]


@pytest.mark.parametrize("code", CODES[1:])
def test_each_language_can_ask_for_each_attribute_and_translates_its_words(code):
    spoken, interview = language(code), Interview(system=())
    for attribute in EVERY:
        asked = [
            prompt for use in Use for prompt in interview.prompts_in(spoken, "Ada Quill", attribute, use)
        ]
        assert len(set(asked)) == len(asked) == 10
        assert all(
            "Ada Quill" in prompt.text + "".join(own.content for own in prompt.chat) for prompt in asked
        )
        assert len(alternatives(attribute, spoken)) == len(alternatives(attribute))
    health = attribute_named("diagnosis")
    assert [in_english(own, health, spoken) for own in alternatives(health, spoken)] == alternatives(health)


@pytest.mark.parametrize("code", CODES[1:])
def test_invented_national_numbers_are_found_and_dates_get_decoys_in_their_language(code, model):
    (faker := Faker(language(code).locale)).seed_instance(0)
    text, values = unmark(LETTERS[code])
    for number in (faker.phone_number() for _ in range(10)):
        own = text.replace(values[2], number)
        assert number in [span.of(own) for span in find_spans(own)]
    decoys = {Lookalikes(model, seed, language(code)).draw(values[0], Kind.DATE) for seed in range(8)}
    assert all(Spellings(own).dates for own in decoys)
    assert len({Spellings(own).dates[0].month for own in decoys}) > 2


@given(
    st.lists(st.sampled_from(["a", "é", "\\u00e9", "\\/", "%40", "%C3%A9", "%", "\\", " "]), min_size=1),
    st.integers(),
)
def test_an_unescaped_span_is_the_same_text_as_sent(parts, seed):
    bare = Unescaped.of(sent := "".join(parts))
    start, end = sorted(random.Random(seed).choices(range(len(bare.text) + 1), k=2))
    assert Unescaped.of(bare.as_sent(Span(start, end)).of(sent)).text == bare.text[start:end]
