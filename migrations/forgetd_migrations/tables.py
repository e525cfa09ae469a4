"""Every table in one place, for Alembic and for the test that tables and migrations agree."""

import forgetd.audits.tables
import forgetd.completions.tables
import forgetd.jobs.tables
import forgetd.keys.tables
import forgetd.models.tables
import forgetd.reports.tables
import forgetd.requests.tables
import forgetd.signing.tables
import forgetd.vault.tables
import forgetd.webhooks.tables  # noqa: F401
from forgetd.database.columns import Table

metadata = Table.metadata
