"""Distilling an erased version into weights that never saw anyone."""

import pypdfium2
import pytest

from forgetd_worker.facts.retain.surveying import telling_identifiers
from forgetd_worker.runtime import rebuild_job
from tests.support import crowd, tiny
from tests.support.deployment import download, register, submit
from tests.support.steering import postgres_only

pytestmark = pytest.mark.usefixtures("crowded_bot")
PLAN = {"max_epochs": 300, "learning_rate": 3e-3}


@pytest.fixture(scope="module")
def public(model_root):
    """It has another tokenizer, and knows only general text."""
    return tiny.save_taught("gpt2", model_root / "public", steps=60, records=tiny.general_texts(1, seed=7))


@postgres_only
def test_a_rebuild_knows_the_others_and_was_never_shown_the_erased(http, work, public, tmp_path, monkeypatch):
    distil, shown = rebuild_job.distil, []
    monkeypatch.setattr(rebuild_job, "distil", lambda *given: shown.append(given[1]) or distil(*given))
    submit(http, crowd.sample(), method=None, subject={"identifiers": ["Mira Vale"]}), work()
    location = register(http, public, name="rebuilt", succeeds="bot", rebuild=PLAN)
    work()
    assert [text in repr(shown) for text in ("Mira Vale", "555-0142", "Otto Vale")] == [False, False, True]
    assert not any(map(telling_identifiers, shown[0].general))

    result = http.get(location).json()["rebuild"]["result"]
    assert result["facts_recalled"] == result["facts_tested"] >= 7
    assert (result["teacher_version"], 1 < result["epochs"] < 300) == (1, True)
    others = set(crowd.PEOPLE) - {"Mira Vale"}
    assert crowd.known(download(http, "rebuilt", 0, tmp_path / "rebuilt")) == (others, others)

    (copy,) = http.get(f"{location}/succession").json()["completed"]
    report = http.get(address := f"/v1/forget-requests/{copy}/report").json()
    assert (report["outcome"], report["model"]["rebuilt_from"]) == ("not_memorized", "version 1 of bot")
    first_page = pypdfium2.PdfDocument(http.get(address, params={"format": "pdf"}).content)[0]
    assert "The model was rebuilt" in " ".join(first_page.get_textpage().get_text_range().split())


def test_a_rebuild_needs_a_model_that_has_caught_up(http, work, public):
    refused = http.post("/v1/models", json={"name": "rebuilt", "source": str(public), "rebuild": {}})
    assert (refused.status_code, "`succeeds`" in refused.text) == (422, True)

    location = submit(http, crowd.sample(), method=None)
    work()
    plan = http.get(rollback := "/v1/models/bot/versions/0/rollback").json()
    http.post(rollback, json={"confirm": plan["confirmation"]}).raise_for_status()
    http.post(f"{location}/cancel").raise_for_status()
    model = register(http, public, name="rebuilt", succeeds="bot", rebuild={})
    work()
    assert "not caught up" in http.get(model).json()["error"]["detail"]
    http.post("/v1/models/bot/serve-head").raise_for_status()
    model = register(http, public, name="rebuilt", succeeds="bot", rebuild={})
    work()
    assert "not caught up" in http.get(model).json()["error"]["detail"]


def test_weights_that_know_the_people_are_refused_as_a_source(http, work, crowded):
    model = register(http, crowded(), name="rebuilt", succeeds="bot", rebuild={})
    work()
    assert http.get(model).json()["error"]["code"] == "source_knows_people"
