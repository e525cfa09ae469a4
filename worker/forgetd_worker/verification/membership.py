"""The usual membership inference scores of a secret, each against its decoys."""

import zlib
from collections.abc import Sequence
from statistics import fmean, stdev

from forgetd.reports.schema import Membership
from forgetd_worker.facts.likelihood import DecoyTest


def membership(test: DecoyTest) -> Membership:
    scored, sizes = test.likelihoods, [len(zlib.compress(value.encode())) for value in test.values]
    return Membership(
        decoys=len(test.decoys),
        score=test.score,
        loss=_deviations([value.log_prob / value.tokens for value in scored]),
        zlib=_deviations([value.log_prob / size for value, size in zip(scored, sizes, strict=True)]),
        min_k_pp=_deviations([value.min_k for value in scored]),
    )


def _deviations(values: Sequence[float]) -> float | None:
    secret, *decoys = values
    return (secret - fmean(decoys)) / spread if (spread := stdev(decoys)) > 1e-6 else None
