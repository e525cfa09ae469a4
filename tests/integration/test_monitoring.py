"""Metrics, the example alerts, and the id of a call."""

import re
from uuid import uuid4

import yaml
from prometheus_client.parser import text_string_to_metric_families

from forgetd.jobs.tables import Job
from tests.support import tiny
from tests.support.deployment import submit
from tests.support.servers import ROOT
from tests.support.steering import backdate, sqlite_only


def scrape(http):
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    return {
        (sample.name.removeprefix("forgetd_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_the_metrics_follow_the_work(http, service, bot, forget, runner):
    forget(tiny.sample())
    forget({"text": "A text.", "spans": []})
    submit(http, "A text.", received_at="2020-01-01")
    backdate(service, Job.created_at)
    seen = scrape(http)
    assert [seen["request_outcomes", "bot", one] for one in ("unlearned", "failed", "measured")] == [1, 1, 0]
    assert (seen["overdue_requests", "bot"], seen["requests_due_soon", "bot"]) == (1, 0)
    assert seen["queue_age_seconds", "bot"] > 86_400
    assert (seen["phase_seconds_count", "unlearning"], seen["phase_seconds_sum", "unlearning"] > 0) == (
        1,
        True,
    )
    assert seen["http_calls_total", "POST", "/v1/forget-requests", "202"] == 3

    runner.claim("worker")
    seen = scrape(http)
    assert (seen["queue_age_seconds", "bot"], seen["running_jobs", "starting"]) == (0, 1)


@sqlite_only
def test_every_alert_uses_real_metrics_and_is_in_the_runbook(http, bot):
    (group,) = yaml.safe_load((ROOT / "docs/alerts.yml").read_text())["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"forgetd_(\w+)", rule["expr"])}
    assert {"overdue_requests", "queue_age_seconds"} <= used <= {name for name, *_ in scrape(http)}
    in_the_runbook = set(re.findall(r"`(Forgetd\w+)`", (ROOT / "docs/operations.md").read_text()))
    assert in_the_runbook == {rule["alert"] for rule in group["rules"]}


@sqlite_only
def test_a_call_keeps_a_proxys_id_but_not_free_text(http):
    def id_given(sent):
        return http.get("/v1/models", headers={"X-Request-ID": sent}).headers["X-Request-ID"]

    assert id_given(own := str(uuid4())) == own
    assert re.fullmatch(r"[0-9a-f]{32}", id_given("Mira Vale"))
