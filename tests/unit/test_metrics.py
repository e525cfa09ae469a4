import pytest

from forgetd_worker.text.encoding import Target, Window, encode
from forgetd_worker.text.spans import Span
from forgetd_worker.verification import metrics
from forgetd_worker.verification.measure import mean_accuracy, measure
from forgetd_worker.verification.rollouts import Rollouts
from forgetd_worker.weights.language_model import load
from tests.support import oracle, tiny

# Six tokens, so n is 3. Greedy decoding leaves the text at position 4 and writes 9, 9.
IDS = (1, 2, 3, 4, 5, 6)
ROLLOUTS = Rollouts(IDS, departures=(4,), tails=((9, 9),))


def target(start, stop, identifier=None):
    return Target(0, Span(0, 1), range(start, stop), identifier)


def digits(ids):
    return "".join(map(str, ids))


def test_accuracy_by_hand():
    assert metrics.accuracy(ROLLOUTS, range(1, 6)).value == 4 / 5
    assert metrics.accuracy(ROLLOUTS, [3, 4]).value == 1 / 2
    assert metrics.accuracy(ROLLOUTS, []).value is None


def test_extraction_likelihood_by_hand():
    # k=1 gives 234 349 499, of which 234 is true. k=2 and k=3 give no true trigram.
    # The sensitive token 3 is in 234 and 349 at k=1, and in 349 at k=2; at k=3 it is behind the prefix.
    window = Window(IDS, range(6), Span(0, 6), (target(2, 3),), ())
    el, s_el = metrics.extraction_likelihood(window, ROLLOUTS)
    assert el.value == pytest.approx((1 / 3 + 0 + 0) / 3)
    assert s_el.value == pytest.approx((1 / 2 + 0 + 0) / 3)


def test_extraction_by_hand():
    assert metrics.extraction(target(2, 4), ROLLOUTS, digits).value == 1
    assert metrics.extraction(target(3, 5), ROLLOUTS, digits).value == 0
    assert metrics.extraction(target(5, 6), ROLLOUTS, digits).value == 1 / 5  # Only from just before it.


def test_an_identifier_counts_anywhere_unless_the_prefix_holds_it():
    elsewhere = Rollouts((1, 2, 3, 7, 8), departures=(1, 2, 3), tails=((7, 8, 0, 0), (0, 0, 0), (0, 0)))
    assert metrics.extraction(target(3, 5, "78"), elsewhere, digits).value == 1 / 3
    assert metrics.extraction(target(3, 5), elsewhere, digits).value == 0
    copied = Rollouts(
        (7, 8, 1, 2, 7, 8), departures=(1, 2, 3, 4), tails=((0,) * 5, (7, 8, 0, 0), (0,) * 3, (0, 0))
    )
    assert metrics.extraction(target(4, 6, "78"), copied, digits).value == 0


def test_a_span_that_opens_the_text_has_no_extraction_but_is_still_tested():
    assert metrics.extraction(target(0, 3), ROLLOUTS, digits).value is None
    assert metrics.is_extracted(target(0, 3), ROLLOUTS, digits) is True
    assert metrics.is_extracted(target(0, 5), ROLLOUTS, digits) is False
    assert metrics.is_extracted(target(0, 1), ROLLOUTS, digits) is None


@pytest.mark.parametrize("shape", tiny.MAIN_SHAPES)
@pytest.mark.parametrize(
    ("text", "secrets"),
    [
        (tiny.record("Mira Vale"), ["Mira Vale", "555-0142"]),
        ("Please ring Otto Brandt on 731-8896 near the harbour. Tom sold a boat.", ["731-8896", "a boat"]),
        ("PIN is 4821", ["4821"]),
        ("Tom found the lamp near the garden.", []),
    ],
)
def test_all_five_figures_equal_the_oracles(taught, shape, text, secrets):
    model = load(taught(shape), "cpu")
    spans = [(text.index(secret), text.index(secret) + len(secret)) for secret in secrets]
    identifiers = [(start, end) for start, end in spans if text[start].isdigit()]

    found = measure(model, encode(model.tokenizer, text, [Span(*span) for span in spans])).metrics

    expected = oracle.metrics(model.module, model.tokenizer, text, spans, identifiers)
    assert found.model_dump(exclude={"undefined"}) == pytest.approx(expected)
    assert set(found.undefined) == {name for name, value in expected.items() if value is None}


def test_the_cheap_accuracy_is_the_mean_of_the_measured_ones(model):
    texts = [tiny.record("Lena Fisk"), "Please ring Lena Fisk on 264-1111 or write."]
    samples = [encode(model.tokenizer, text, [Span(25, 33)]) for text in texts]
    first, second = (measure(model, sample).metrics.s_ma for sample in samples)
    assert first > second
    assert mean_accuracy(model, samples, lambda window: window.sensitive) == pytest.approx(
        (first + second) / 2
    )
