"""Rate limits. A key may spend a minute's calls at once, and they come back evenly."""

import math
import time
from collections.abc import Callable

from forgetd.errors import BusyError
from forgetd.keys.schemas import Caller, Scope
from forgetd.settings import Settings

_MINUTE = 60 * 10**9


class Rates:
    """Each API process counts for itself, so a limit needs neither Redis nor a write for each call."""

    def __init__(self, settings: Settings, clock: Callable[[], int] = time.monotonic_ns) -> None:
        self._settings, self._clock = settings, clock
        self._paid_off_at: dict[str, int] = {}  # by key, when all its calls will have come back

    def spend(self, caller: Caller) -> None:
        usual = self._settings.admin_rate_limit if Scope.ADMIN in caller.scopes else self._settings.rate_limit
        if not (limit := usual if caller.rate_limit is None else caller.rate_limit):
            return
        moment = self._clock()
        paid_off_at = max(self._paid_off_at.get(caller.id, moment), moment) + _MINUTE // limit
        if (too_soon := paid_off_at - moment - _MINUTE) > 0:
            detail = f"This key may make {limit:,} calls a minute. Send the call again after Retry-After"
            raise BusyError("rate_limited", detail, retry_after=math.ceil(too_soon / 10**9))
        self._paid_off_at[caller.id] = paid_off_at
