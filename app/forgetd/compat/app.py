"""Where the released modules and names of `forgetd` are now."""

MOVED: dict[str, str] = {
    "forgetd.api.access_log": "forgetd.api.answering",
    "forgetd.api.headers": "forgetd.api.answering",
    "forgetd.api.proxy": "forgetd.api.routes.completions",
    "forgetd.checks.rules": "forgetd.workflows.checks",
    "forgetd.checks.schemas": "forgetd.jobs.schemas",
    "forgetd.checks.tables": "forgetd.jobs.tables",
    "forgetd.cli.connecting": "forgetd.cli.shared",
    "forgetd.cli.output": "forgetd.cli.shared",
    "forgetd.client.discovery": "forgetd.client.connection",
    "forgetd.completions.hosted": "forgetd.completions.servers",
    "forgetd.database.migrating": "forgetd.database.connection",
    "forgetd.database.tables": "forgetd_migrations.tables",
    "forgetd.erasures.ledger": "forgetd.requests.ledger",
    "forgetd.erasures.schemas": "forgetd.requests.samples",
    "forgetd.erasures.tables": "forgetd.requests.tables",
    "forgetd.events.schemas": "forgetd.requests.schemas",
    "forgetd.events.tables": "forgetd.requests.tables",
    "forgetd.events.trail": "forgetd.workflows.trail",
    "forgetd.files.archives": "forgetd.files.spreadsheets",
    "forgetd.files.plain_text": "forgetd.files.samples",
    "forgetd.health": "forgetd.workflows.health",
    "forgetd.jobs.backlog": "forgetd.requests.admission",
    "forgetd.jobs.broker": "forgetd.broker",
    "forgetd.jobs.rules": "forgetd.jobs.queries",
    "forgetd.jobs.sharing": "forgetd.workflows.queueing",
    "forgetd.jobs.sweep": "forgetd.workflows.sweep",
    "forgetd.keys.reach": "forgetd.api.dependencies",
    "forgetd.metrics.calls": "forgetd.api.answering",
    "forgetd.metrics.phases": "forgetd.jobs.workers",
    "forgetd.metrics.work": "forgetd.api.work_metrics",
    "forgetd.models.pruning": "forgetd.models.rules",
    "forgetd.models.rollback": "forgetd.workflows.rollback",
    "forgetd.models.succession": "forgetd.workflows.registration",
    "forgetd.models.versions": "forgetd.workflows.versions",
    "forgetd.previews.rules": "forgetd.workflows.review",
    "forgetd.previews.schemas": "forgetd.requests.review_schemas",
    "forgetd.previews.tables": "forgetd.requests.tables",
    "forgetd.reports.earlier": "forgetd.reports.queries",
    "forgetd.reports.filing": "forgetd.workflows.filing",
    "forgetd.reports.fonts": "forgetd.reports.pdf",
    "forgetd.reports.formats": "forgetd.reports.blocks",
    "forgetd.requests.deletion": "forgetd.workflows.amend",
    "forgetd.requests.idempotency": "forgetd.requests.admission",
    "forgetd.requests.intake": "forgetd.workflows.submit",
    "forgetd.requests.register": "forgetd.requests.queries",
    "forgetd.requests.rules": "forgetd.workflows.amend",
    "forgetd.reviews.rules": "forgetd.workflows.review",
    "forgetd.reviews.schemas": "forgetd.requests.review_schemas",
    "forgetd.reviews.tables": "forgetd.requests.tables",
    "forgetd.secret_files": "forgetd.disk",
    "forgetd.signing.seals": "forgetd.signing.statements",
    "forgetd.tasks.layouts": "forgetd.tasks.rows",
    "forgetd.vault.rotation": "forgetd.vault.master",
    "forgetd.webhooks.targets": "forgetd.webhooks.sending",
}
# Routers that joined the module of their noun, with the name that each has there.
_ROUTERS = {
    "keys": {"sessions": "session"},
    "models": {"versions": "version", "checks": "check", "tasks": "task"},
    "operations": {"health": "health", "metrics": "metrics", "jobs": "job", "webhooks": "webhook"},
    "reports": {"signing": "signing"},
    "requests": {"submissions": "submission", "reviews": "review", "previews": "preview"},
}
_ROUTES = "forgetd.api.routes"
SPLIT: dict[str, tuple[str, ...]] = {
    **{f"{_ROUTES}.{old}": (f"{_ROUTES}.{noun}",) for noun in _ROUTERS for old in _ROUTERS[noun]},
    "forgetd.cli.gpus": ("forgetd.cli.worker",),
    "forgetd.jobs.transitions": tuple(
        f"forgetd.workflows.{name}"
        for name in ("queueing", "attempts", "publish", "filing", "review", "checks", "rollback")
    ),
    "forgetd.models.rules": ("forgetd.workflows.registration",),
    "forgetd.requests.samples": ("forgetd.samples",),
    "forgetd.requests.schemas": ("forgetd.samples",),
    "forgetd.service": ("forgetd.workflows.startup",),
    "forgetd.signing.keys": ("forgetd.workflows.startup",),
}
RENAMED: dict[str, str] = {
    **{
        f"{_ROUTES}.{old}:router": f"{_ROUTES}.{noun}:{name}_router"
        for noun, joined in _ROUTERS.items()
        for old, name in joined.items()
    },
    "forgetd.cli.gpus:log": "forgetd.cli.supervisor:log",
    "forgetd.reports.blocks:minute": "forgetd.reports.later_pages:minute",
    "forgetd.jobs.transitions:cancel": "forgetd.workflows.amend:cancel_job",
}
