"""Shared dry runs, workers that are kept for some models, and running out of memory."""

import pytest
import torch

from forgetd_worker.weights.language_model import LanguageModel
from tests.support import tiny
from tests.support.deployment import register, submit
from tests.support.steering import reconfigure, sqlite_only


def test_waiting_dry_runs_share_a_job_and_get_the_figures_that_they_would_alone(http, work, forget, bot):
    samples = [tiny.sample(), "Tom lost Otto Brandt on 111.", "a", "The judge saw a boat near noon on today."]
    alone = [forget(sample, dry_run=True, annotation="patterns")[1] for sample in samples]
    locations = [submit(http, sample, dry_run=True, annotation="patterns") for sample in samples]
    locations += [submit(http, tiny.sample(), method=None), submit(http, tiny.sample(), dry_run=True)]
    jobs = [http.get(location).json()["job_id"] for location in locations]
    assert (len(set(jobs[:4])), len(set(jobs))) == (1, 3)
    work()
    together = [http.get(f"{location}/report").json() for location in locations[:4]]
    assert [one["outcome"] for one in together] == ["measured", "measured", "failed", "measured"]
    assert [one["samples"] for one in together] == [one["samples"] for one in alone]


def test_a_worker_takes_only_its_models_jobs_and_those_of_no_model(http, runner, work, taught):
    reconfigure(runner, worker_models=["b"])
    models = [register(http, taught(), name=name, general_texts=["Tom sold a boat."]) for name in "ab"]
    preview = http.post("/v1/annotations", json={"text": "Ring 555-0142.", "annotation": "patterns"})
    work()
    assert [http.get(one).json()["status"] for one in models] == ["preparing", "ready"]
    assert http.get(preview.headers["Location"]).json()["status"] == "completed"


@pytest.fixture
def memory_for(monkeypatch):
    """Make a pass fail as a GPU's does, if it has more than so many rows."""

    def limit(most):
        refused, logits_at = [], LanguageModel.logits_at

        def limited(model, ids, *rest):
            if len(ids) > most:
                refused.append(len(ids))
                raise torch.OutOfMemoryError
            return logits_at(model, ids, *rest)

        monkeypatch.setattr(LanguageModel, "logits_at", limited)
        return refused

    return limit


@sqlite_only
@pytest.mark.parametrize("method", ["seul", "seul_guarded"])
@pytest.mark.thorough("seul")
def test_batches_are_halved_until_they_fit(http, forget, bot, memory_for, method):
    refused = memory_for(3)
    request, _ = forget(tiny.sample(), method=method)
    assert (request["outcome"], http.get(f"/v1/jobs/{request['job_id']}").json()["attempt"]) == (
        "unlearned",
        1,
    )
    assert (times := len(refused)) > 1
    assert forget(*map(tiny.sample, tiny.PEOPLE), dry_run=True)[0]["outcome"] == "measured"
    assert len(refused) == times  # The worker remembers what fits.


@sqlite_only
def test_state_that_no_batch_size_makes_fit_is_tried_once(runner, forget, bot, monkeypatch):
    calls = []

    def refuse(_optimizer):
        calls.append(1)
        raise RuntimeError("CUDA error: out of memory")

    monkeypatch.setattr(torch.optim.Adam, "step", refuse)
    reconfigure(runner, max_attempts=1)
    assert "too little memory for Adam's state" in forget(tiny.sample())[0]["error"]["detail"]
    assert len(calls) == 1


@sqlite_only
def test_a_model_that_never_fits_fails_with_the_cause(runner, forget, bot, memory_for):
    memory_for(0)
    reconfigure(runner, max_attempts=1)
    assert "out of memory" in forget(tiny.sample())[0]["error"]["detail"]
