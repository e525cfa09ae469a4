"""When an answer is due. This is not legal advice."""

from datetime import datetime, timedelta

from dateutil.relativedelta import relativedelta


def due_at(regulation: str, received_at: datetime, default_days: int) -> datetime:
    if regulation == "gdpr":  # One calendar month: 31 January gives the last day of February.
        return received_at + relativedelta(months=1)
    return received_at + timedelta(days=45 if regulation == "ccpa" else default_days)


def extended(regulation: str, received_at: datetime, due: datetime, default_days: int) -> datetime:
    if regulation == "gdpr":  # From the receipt, so that a short February does not shorten the rest.
        return received_at + relativedelta(months=3)
    return due + timedelta(days=45 if regulation == "ccpa" else default_days)
