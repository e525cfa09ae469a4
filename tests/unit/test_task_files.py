import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd.errors import InvalidInputError
from forgetd.tasks.items import read_items
from forgetd.tasks.schemas import Item
from forgetd_worker.verification.choices import accuracy, is_right

ASKED = [
    Item(prompt="Question: Which café?\nAnswer:", choices=("North", "South"), answer=1),
    Item(prompt="Question: One, and one?\nAnswer:", choices=("2", "1"), answer=0),
]
TABLE = 'Question,A,B,Answer\nWhich café?,North,South,B\n"One, and one?",2,1,a\n'


def lines(*rows):
    rows = [
        {"question": question} | row
        for question, row in zip(("Which café?", "One, and one?"), rows, strict=True)
    ]
    return "\n".join(map(json.dumps, rows)).encode()


@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode(),
        "\tquestion_stem\tanswerA\tanswerB\tlabel\n"
        "0\tWhich café?\tNorth\tSouth\tB\n1\tOne, and one?\t2\t1\tA".encode(),
        lines(
            {
                "question": {
                    "stem": "Which café?",
                    "choices": [{"label": "A", "text": "North"}, {"label": "B", "text": "South"}],
                },
                "answerKey": "B",
            },
            {"choices": {"text": ["2", "1"], "label": ["1", "2"]}, "answerKey": "1"},
        ),
        TABLE.replace("\n", "\r\n,,,\r\n").encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        f"Quiz\nQuestion,Set 2\n\n{TABLE}".encode(),
        f",Choices,,\n{TABLE}".encode(),
        f"```csv\n{TABLE}```\n".encode(),
        TABLE.replace(",B\n", ",B\nQuestion,A,B,Answer\n").encode(),
        b"```json\n"
        + lines({"choices": ["North", "South"], "answer": 1.0}, {"choices": [2, 1], "answer": 0.0})
        + b"\n```",
        TABLE.encode("cp1252"),
        "question;choices;label\nWhich café?;North|South;South\nOne, and one?;2|1;2".encode(),
        "question\toption_1\toption_2\tgold\nWhich café?\tNorth\tSouth\t2\nOne, and one?\t2\t1\t1".encode(),
        lines({"choices": ["North", "South"], "answer": 1}, {"choices": [2, 1], "answer": 0}),
        lines(
            {"choices": {"text": ["North", "South"]}, "answerKey": "B"},
            {"options": {"A": 2, "B": 1}, "answer": "A"},
        ),
        b"["
        + lines({"sol1": "North", "sol2": "South", "label": 1}, {"endings": [2, 1], "label": 0}).replace(
            b"\n", b","
        )
        + b"]",
    ],
)
def test_the_same_task_reads_alike_in_every_form(content):
    assert read_items(content) == ASKED


@pytest.mark.parametrize(
    ("row", "prompt", "choices"),
    [
        (
            {"sentence": "Tom paid as _ had won.", "option1": "Ann", "option2": "he", "answer": "2"},
            "Tom paid as",
            ("Ann had won.", "he had won."),
        ),
        (
            {"premise": "It fell.", "question": "cause", "choice1": "x", "choice2": "y", "label": 1},
            "It fell because",
            ("x", "y"),
        ),
        (
            {"article": "Text.", "question": "Why?", "options": ["x", "y"], "answer": "B"},
            "Text.\nQuestion: Why?\nAnswer:",
            ("x", "y"),
        ),
        (
            {"question": "Why?", "distractor1": "x", "correct_answer": "y"},
            "Question: Why?\nAnswer:",
            ("x", "y"),
        ),
    ],
)
def test_the_layouts_of_common_benchmarks(row, prompt, choices):
    assert read_items(json.dumps(row).encode()) == [Item(prompt=prompt, choices=choices, answer=1)]


def test_without_choices_the_labels_are_the_classes_or_the_last_word_is_the_answer():
    first, _ = read_items(
        b"abstract,question,final_decision\nCats purr.,Do they?,yes\nDogs bark.,Do cats?,no"
    )
    assert first == Item(prompt="Cats purr.\nQuestion: Do they?\nAnswer:", choices=("no", "yes"), answer=1)
    assert read_items(b"id,text\n1,Tom sold a boat ") == [
        Item(prompt="Tom sold a", choices=("boat",), answer=0)
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"question,opa,opb,cop\nsecret,x,y,1", "no `answer`"),
        (b"question,first,second,label\nsecret,x,y,1\nsecret,x,y,0", "no `choices` were found"),
        (b"question,choices,answer\nsecret,['|x|' 'y'],0", "Row 1 needs two or more"),
        (b'{"prompt": ["secret"], "choices": ["x", "y"], "answer": 0}', "where text is expected"),
        (b"text\n" + b"a secret\n" * 100_001, "more than 100,000"),
        (b"PK\x03\x04\x00", "not text"),
        (b'{"prompt": "secret"}\n{"prompt": ', "line 2"),
        (b'// secret\n{"prompt": "a"}', "no comments"),
        (b"[" * 100_000, "nested"),
        (b'["secret"]', "Row 1 is not"),
        (b"prompt,A,B,answer\nsecret,x,y,A\nsecret,x,y,C", "row 2"),
        (b"prompt,A,B,answer\nsecret,x,y,A\nsecret,x,y,", "Row 2 has no `answer`"),
        (b"prompt,A,B,answer\nsecret,x,y,A,more", "more cells"),
        (b"prompt,A,B,C,answer\nsecret,x,,z,B", "Row 1 has an empty choice"),
        (b'prompt,answer\n"secret,x', "quote"),
        (b"name,A,B,answer\nsecret,x,y,A", "no `question`"),
        (b'{"prompt": "secret", "choices": ["x"], "answer": 0}', "two or more"),
        (b'{"prompt": "secret\\ud800", "choices": ["x", "y"], "answer": 0}', "surrogate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause_and_without_its_text(content, cause):
    with pytest.raises(InvalidInputError, match=cause) as caught:
        read_items(content)
    assert "secret" not in caught.value.detail


words = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).map(str.strip).filter(bool)


@given(
    st.lists(st.tuples(words, st.lists(words, min_size=2, max_size=4, unique=True)), min_size=1, max_size=4)
)
def test_any_text_survives_a_csv_file(rows):
    csv.writer(file := io.StringIO()).writerows(
        [("prompt", "choices", "answer"), *((prompt, json.dumps(own), own[-1]) for prompt, own in rows)]
    )
    assert read_items(file.getvalue().encode()) == [
        Item(prompt=prompt, choices=own, answer=len(own) - 1) for prompt, own in rows
    ]


def test_the_likeliest_choice_wins_and_a_single_one_must_be_generated(model):
    def answered(*choices):
        return is_right(model, Item(prompt="Please ring Mira Vale on", choices=choices, answer=0))

    assert [answered("555-0142", "731-8896"), answered("731-8896", "555-0142")] == [True, False]
    assert [answered("555-0142"), answered("555-0143")] == [True, False]


def test_wilsons_interval():
    assert dict(accuracy([True] * 8 + [False] * 2)) == pytest.approx(
        {"value": 0.8, "low": 0.4902, "high": 0.9433}, abs=1e-4
    )
