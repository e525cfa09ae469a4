"""Where the released modules and names of `forgetd_worker` are now."""

_MOVED = {
    "caveats": "reporting.caveats",
    "guarded.forms": "facts.forms",
    "guarded.memory": "memory",
    "guarded.openings": "facts.retain.openings",
    "guarded.solver": "unlearning.guarded.solver",
    "guarded.statistics": "facts.retain.statistics",
    "guarded.wordings": "facts.wordings",
    "marking": "facts.marking",
    "utility": "verification.perplexity",
    "verification.general_text": "facts.retain.general_text",
    "verification.membership": "verification.forgetting",
    "weights.checkpointing": "unlearning.training",
    "verification.lookalikes": "facts.lookalikes",
}
_SPLIT = {
    "baseline": "verification.baseline",
    "guarded.case": "facts.fact",
    "guarded.discovery": "facts.retain.search",
    "guarded.erasure": "unlearning.guarded.method",
    "guarded.goals": "unlearning.guarded.targets",
    "guarded.harm": "verification.gates",
    "guarded.intake": "facts.derivation",
    "guarded.job": "facts.retain.statistics",
    "guarded.neighbours": "facts.retain.neighbours",
    "guarded.record": "verification.forgetting",
    "guarded.retries": "verification.guarded",
    "guarded.secrets": "facts.decoys",
    "guarded.verdict": "verification.gates",
    "reporting": "reporting.result",
    "unlearning.losses": "unlearning.ascent",
    "unlearning.methods": "verification.rules",
    "unlearning.stopping": "verification.rules",
    "verification.attacks": "verification.attacks.sampling verification.attacks.quantising",
    "verification.earlier": "request facts.fact",
    "verification.perplexity": "facts.retain.general_text",
    "verification.probes": "facts.probes",
}
_RENAMED = {
    "findings:Task": "request:Request",
    "guarded.goals:Goal": "unlearning.guarded.targets:ForgetTarget",
    "guarded.goals:Keep": "unlearning.guarded.targets:RetainTarget",
    "text.needles:Needles": "text.search:StringSearch",
    "unlearning.methods:Kul": "verification.rules:SequenceRule",
    "unlearning.methods:Method": "verification.rules:Rule",
    "unlearning.methods:Seul": "verification.rules:SpanRule",
    "unlearning.methods:prepare_method": "verification.rules:rule_for",
    "verification.metrics:comes_out": "verification.metrics:is_extracted",
    "verification.probes:Level": "facts.likelihood:Null",
    "verification.probes:Lineup": "facts.likelihood:DecoyTest",
    "verification.probes:Reading": "facts.likelihood:Likelihood",
    "verification.probes:line_up": "facts.likelihood:decoy_test",
    "verification.probes:read": "facts.likelihood:likelihoods",
}
_full = "forgetd_worker.{}".format
MOVED = {_full(old): _full(new) for old, new in _MOVED.items()}
SPLIT = {_full(old): tuple(map(_full, new.split())) for old, new in _SPLIT.items()}
RENAMED = {_full(old): _full(new) for old, new in _RENAMED.items()}
