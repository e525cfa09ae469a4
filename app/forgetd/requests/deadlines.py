"""When an answer is due. This is not legal advice.

Days are counted at the offset from UTC with which the receipt was given, and the last counts to its end.
"""

from datetime import datetime, time, timedelta, timezone

from dateutil.relativedelta import relativedelta

_DAYS = {"ccpa": 45, "pipeda": 30}  # to answer, and as many again for an extension


def due_at(regulation: str, received_at: datetime, default_days: int) -> datetime:
    if regulation == "gdpr":  # One calendar month: 31 January gives the last day of February.
        return received_at + relativedelta(months=1)
    return received_at + timedelta(days=_DAYS.get(regulation, default_days))


def extended(regulation: str, received_at: datetime, due: datetime, default_days: int) -> datetime:
    if regulation == "gdpr":  # From the receipt, so that a short February does not shorten the rest.
        return received_at + relativedelta(months=3)
    return due + timedelta(days=_DAYS.get(regulation, default_days))


def late_from(due: datetime) -> datetime:
    return datetime.combine(due.date() + timedelta(days=1), time(), due.tzinfo)


def offset_of(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // timedelta(minutes=1)


def local(moment: datetime, utc_offset_minutes: int) -> datetime:
    return moment.astimezone(timezone(timedelta(minutes=utc_offset_minutes)))
