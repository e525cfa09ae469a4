"""Where the released modules and names of `forgetd` are now."""

MOVED: dict[str, str] = {
    "forgetd.checks.rules": "forgetd.workflows.checks",
    "forgetd.checks.schemas": "forgetd.jobs.check_schemas",
    "forgetd.checks.tables": "forgetd.jobs.tables",
    "forgetd.database.tables": "forgetd_migrations.tables",
    "forgetd.erasures.ledger": "forgetd.requests.ledger",
    "forgetd.erasures.schemas": "forgetd.requests.erasure_schemas",
    "forgetd.erasures.tables": "forgetd.requests.tables",
    "forgetd.events.schemas": "forgetd.requests.event_schemas",
    "forgetd.events.tables": "forgetd.requests.tables",
    "forgetd.events.trail": "forgetd.workflows.trail",
    "forgetd.health": "forgetd.workflows.health",
    "forgetd.jobs.backlog": "forgetd.requests.backlog",
    "forgetd.jobs.broker": "forgetd.broker",
    "forgetd.jobs.sharing": "forgetd.workflows.queueing",
    "forgetd.jobs.sweep": "forgetd.workflows.sweep",
    "forgetd.keys.reach": "forgetd.api.reach",
    "forgetd.metrics.calls": "forgetd.api.call_metrics",
    "forgetd.metrics.phases": "forgetd.jobs.phases",
    "forgetd.metrics.work": "forgetd.api.work_metrics",
    "forgetd.models.rollback": "forgetd.workflows.rollback",
    "forgetd.models.succession": "forgetd.workflows.succession",
    "forgetd.models.versions": "forgetd.workflows.versions",
    "forgetd.previews.rules": "forgetd.workflows.previews",
    "forgetd.previews.schemas": "forgetd.requests.preview_schemas",
    "forgetd.previews.tables": "forgetd.requests.tables",
    "forgetd.reports.filing": "forgetd.workflows.filing",
    "forgetd.requests.deletion": "forgetd.workflows.deletion",
    "forgetd.requests.intake": "forgetd.workflows.submit",
    "forgetd.requests.rules": "forgetd.workflows.amend",
    "forgetd.reviews.rules": "forgetd.workflows.review",
    "forgetd.reviews.schemas": "forgetd.requests.review_schemas",
    "forgetd.reviews.tables": "forgetd.requests.tables",
}
SPLIT: dict[str, tuple[str, ...]] = {
    "forgetd.jobs.transitions": tuple(
        f"forgetd.workflows.{name}"
        for name in ("queueing", "attempts", "publish", "filing", "review", "previews", "checks", "rollback")
    ),
    "forgetd.models.rules": ("forgetd.workflows.registration", "forgetd.workflows.succession"),
    "forgetd.requests.samples": ("forgetd.samples",),
    "forgetd.requests.schemas": ("forgetd.samples",),
    "forgetd.service": ("forgetd.workflows.startup",),
    "forgetd.signing.keys": ("forgetd.workflows.startup",),
}
RENAMED: dict[str, str] = {
    "forgetd.cli.gpus:log": "forgetd.cli.supervisor:log",
    "forgetd.jobs.transitions:cancel": "forgetd.workflows.amend:cancel_job",
}
