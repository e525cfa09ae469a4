"""Schemathesis: whatever is sent, the answer is no 500 and is in the OpenAPI document.

No worker and no webhook sender runs, so no generated source or URL is ever contacted.
"""

import os
from contextlib import suppress
from unittest import SkipTest

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given
from hypothesis import settings as hypothesis_settings
from hypothesis.errors import Unsatisfiable
from schemathesis.generation import GenerationMode
from schemathesis.specs.openapi import checks

from forgetd.api.routes.completions import _STARTING_SECONDS
from tests.support import tiny
from tests.support.deployment import KEY, submit

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "6"))  # for each route, mode and kind of id
CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture
def real_names(http, bot, forget, work):
    """Of things in several states, since a random id only ever meets a 404."""
    erased, _ = forget(tiny.sample())
    held = submit(http, tiny.sample("Lena Fisk"), review=True)
    preview = http.post("/v1/annotations", json={"text": "A text.", "annotation": "patterns"}).json()
    export = http.post("/v1/models/bot/exports").json()
    work()
    hook = http.post("/v1/webhooks", json={"url": "https://hooks.example/"}).json()
    common = {"name": "bot", "model": "bot", "path": "config.json", "job_id": erased["job_id"]}
    common |= {"annotation_id": preview["id"], "webhook_id": hook["id"], "export_id": export["id"]}
    return [
        common | {"request_id": erased["id"], "number": 1},
        common | {"request_id": held.rpartition("/")[2], "number": 0},
    ]


@pytest.mark.timeout(60 * EXAMPLES)
@pytest.mark.parametrize("database_url", [os.environ.get("FUZZ_DATABASE", "postgres")], indirect=True)
def test_no_call_gets_a_500_or_an_undocumented_answer(http, real_names, monkeypatch):
    http.app.state.stopping = True  # So `?wait` returns at once.
    monkeypatch.setitem(_STARTING_SECONDS, "embedded", 0)
    schema = schemathesis.openapi.from_asgi("/openapi.json", http.app)
    faults, succeeded = {}, set()

    def call(case, names):
        for part in (case.path_parameters, case.query, case.body):
            if isinstance(part, dict):
                part.update({name: names[name] for name in part.keys() & names.keys()})
        answer = case.call(headers={"Authorization": f"Bearer {KEY}"})
        if answer.status_code < 300:
            succeeded.add(case.operation.label)
        try:
            assert answer.status_code != 500
            case.validate_response(answer, checks=CHECKS)
        except (AssertionError, BaseExceptionGroup) as fault:
            faults[case.operation.label, answer.status_code] = (
                f"{fault!r:.400} for {case.as_curl_command():.400}"
            )

    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in operations:
        for mode in GenerationMode:

            @hypothesis_settings(
                max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
            )
            @given(case=operation.as_strategy(mode))
            def run(case):
                for names in ({}, *real_names):
                    call(case, names)

            with suppress(Unsatisfiable, SkipTest):  # A route without parameters cannot be called wrongly.
                run()
    assert not faults, "\n".join(f"{place}: {fault}" for place, fault in faults.items())
    assert len(succeeded) > 0.7 * len(operations)
