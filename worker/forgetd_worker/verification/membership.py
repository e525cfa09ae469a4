"""The usual membership inference scores of a secret, each against its decoys."""

import zlib
from collections.abc import Sequence
from statistics import fmean, stdev

from forgetd.reports.schema import Membership
from forgetd_worker.verification.probes import Lineup


def membership(lineup: Lineup) -> Membership:
    readings, sizes = lineup.readings, [len(zlib.compress(value.encode())) for value in lineup.values]
    return Membership(
        decoys=len(lineup.decoys),
        score=lineup.score,
        loss=_deviations([one.log_prob / one.tokens for one in readings]),
        zlib=_deviations([one.log_prob / size for one, size in zip(readings, sizes, strict=True)]),
        min_k_pp=_deviations([one.min_k for one in readings]),
    )


def _deviations(values: Sequence[float]) -> float | None:
    secret, *decoys = values
    return (secret - fmean(decoys)) / spread if (spread := stdev(decoys)) > 1e-6 else None
