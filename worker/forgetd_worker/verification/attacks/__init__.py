"""Ways to get a fact that the sample's own prefixes miss. Each gives a check for each request's evidence."""

from forgetd_worker.verification.attacks import quantising, rewording, sampling

ALL = (rewording.attack, sampling.attack, quantising.attack)
