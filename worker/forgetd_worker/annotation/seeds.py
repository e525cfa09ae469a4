"""Examples of each special category. They are points to measure from, so one language is enough."""

from dataclasses import dataclass
from functools import cache

# By category: what any of its words would say of a person, and then by what each says, the words.
_EXAMPLES = {
    "HEALTH": (
        "is ill",
        {
            "has {}": "cancer, a tumour, diabetes, asthma, epilepsy, arthritis, rheumatism, kidney "
            "failure, heart disease, hypertension, an infection, HIV, hepatitis, tuberculosis, an allergy, "
            "dementia, autism, depression, anxiety, psychosis, schizophrenia, an addiction, anorexia, "
            "migraine, a hernia, sclerosis, leukaemia, an ulcer, a syndrome, dermatitis, thrombosis, a "
            "disability, burnout",
            "had {}": "a heart attack, a stroke, surgery, a transplant, an abortion, a miscarriage, a "
            "fracture",
            "is {}": "pregnant, blind, deaf, paralysed, diabetic, alcoholic, infertile, obese, disabled",
            "gets {}": "chemotherapy, radiotherapy, dialysis, psychotherapy, physiotherapy",
            "uses {}": "a wheelchair, a hearing aid, a pacemaker, an inhaler",
            "takes medication": "antibiotics, painkillers, antidepressants, ibuprofen, fluoxetine, "
            "warfarin, diazepam, methadone, insulin, omeprazole, atorvastatin, prednisone, morphine, "
            "olanzapine",
        },
    ),
    "RELIGION": (
        "has a religion",
        {
            "is {}": "Christian, Catholic, Protestant, Muslim, Jewish, Buddhist, Hindu, Sikh, Mormon, "
            "Baptist, Calvinist, Orthodox, evangelical, an atheist, baptised",
            "is religious": "church, mosque, synagogue, halal, kosher, Ramadan, Sabbath, Jehovah, Islam",
        },
    ),
    "POLITICS": (
        "has political views",
        {
            "is {}": "a socialist, conservative, a liberal, a communist, a nationalist, an anarchist, a "
            "fascist, left-wing, right-wing",
            "supports a political party": "political party, Democrats, Republicans, Labour Party, Tories, "
            "Greens, Social Democrats, CDU",
        },
    ),
    "TRADE_UNION": ("is in a trade union", {"": "trade union, labour union, unionised, trade unionist"}),
    "ETHNICITY": (
        "belongs to an ethnic group",
        {
            "is {}": "a Gypsy, Romani, Asian, Arab, African, Hispanic, indigenous, Aboriginal, Berber, a "
            "Kurd, Tamil, Inuit, mixed race"
        },
    ),
    "SEX_LIFE": (
        "has a sexual orientation",
        {
            "is {}": "gay, a lesbian, homosexual, bisexual, transgender, queer, a prostitute",
            "has {}": "a lover, a love affair, a fetish",
        },
    ),
    "CONVICTION": (
        "committed a crime or was punished",
        {
            "has {}": "a criminal record, previous convictions",
            "was in {}": "prison, jail, custody, house arrest",
            "is on {}": "probation",
            "committed {}": "theft, robbery, murder, assault, fraud, burglary, rape, drunk driving, drug "
            "dealing, embezzlement, shoplifting",
        },
    ),
}
CATEGORIES = tuple(_EXAMPLES)
# A short or foreign word lies near everything, and nearest the first of these. The last ones introduce a
# secret, and are none.
_NEUTRAL = (
    "parole, the, and, is, was, been, has, with, for, not, since, this, very, of course, please, thanks, "
    "hello, yes, does, goes, belongs, takes, makes, works, lives, born, died, married, said, asked, pays, "
    "buys, uses, year, month, Monday, morning, name, number, address, telephone, email, letter, data, "
    "delete, ring, call, reach, card, bank, password, account, customer, person, woman, man, child, family, "
    "friend, colleague, member, house, street, city, country, car, food, coffee, sport, music, book, "
    "school, job, company, office, money, holiday, club, garden, good, happy, tired, friendly, punctual, "
    "normal, complete, problem, question, request, right, law, court, judge, police, lawyer, government, "
    "application, evidence, decision, French, German, doctor, nurse, hospital, patient, medical, health, "
    "body, test, diagnosed, suffers, treated, convicted, arrested, sentenced, charged, votes, believes, "
    "converted, origin, ethnicity, religion"
)
NEUTRAL = _NEUTRAL.split(", ")


@dataclass(frozen=True)
class Seed:
    category: str
    word: str
    claims: tuple[str, ...]  # what its category would say of a person, and then what it would


@cache
def seeds() -> list[Seed]:
    return [
        Seed(
            category,
            word.removeprefix("a ").removeprefix("an "),
            tuple(f"This person {claim}." for claim in (general, form.format(word)) if claim),
        )
        for category, (general, forms) in _EXAMPLES.items()
        for form, words in forms.items()
        for word in words.split(", ")
    ]
