"""Publishing a version of `bot` as a worker does, with a chosen change in place of training."""

from forgetd.reports.schema import ModelChange, Result
from forgetd.workflows import publish
from forgetd_worker.runtime.work import read_work
from tests.support.deployment import submit


def publish_change(http, runner, change):
    submit(http, "Anything.")
    service, held = runner.service, runner.claim("publisher")
    work = read_work(service, held, runner.loaded.cache)
    change(model := work.weights.take_head_model())
    work.weights.save(model)
    version, ((request_id, task),) = work.weights.seal(model), work.requests.items()
    facts = dict.fromkeys(ModelChange.model_fields) | {"name": "bot", "version_before": task.head_version}
    with service.database.write() as session:
        publish.finish_forgetting(
            session, service, held, {request_id: Result(outcome="unlearned", model=facts)}, version
        )
