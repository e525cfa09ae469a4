"""The runs as tables and a chart, and what they say of the paper's claims."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import NormalDist, fmean, stdev
from typing import Any

from benchmarks.results import markdown
from benchmarks.selectivity.figures import COLOURS

Runs = Mapping[str, Mapping[str, Any]]  # by method
MA_TOLERANCE = 0.02


def interval(values: Sequence[float]) -> tuple[float, float, float]:
    """The mean and Student's 95% interval by Fisher's expansion, which gives 3.16 for 3.18 at four values."""
    mean, free, z = fmean(values), len(values) - 1, NormalDist().inv_cdf(0.975)
    if not free:
        return mean, -math.inf, math.inf
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    half = (
        sum(term / free**power for power, term in enumerate(terms)) * stdev(values) / math.sqrt(len(values))
    )
    return mean, mean - half, mean + half


def table(runs: Runs) -> str:
    rows = [
        ["Outcome", *(f"`{run['outcome']}`" for run in runs.values())],
        ["Steps", *(str(run["steps"]) for run in runs.values())],
        ["Seconds (threads)", *(f"{run['seconds']:.0f} ({run['threads']})" for run in runs.values())],
    ]
    rows += [
        [name, *(_cell(name, run["figures"].get(name)) for run in runs.values())] for name in _names(runs)
    ]
    return markdown(["", *runs], rows)


def claims(runs: Runs) -> str:
    """From the differences between the two methods on the same items."""
    seul, kul = (runs.get(method, {}).get("figures", {}) for method in ("seul", "kul"))
    rows = []
    for name in (name for name in seul if seul[name] and kul.get(name) and "WikiText" not in name):
        mean, low, high = interval([one - other for one, other in zip(seul[name], kul[name], strict=True)])
        is_higher_better = name.endswith(("accuracy", "F1"))
        seen = (
            "no difference" if low <= 0 <= high else "better" if (mean > 0) == is_higher_better else "worse"
        )
        claim = "no difference" if name in ("EL10", "MA") or name.endswith("accuracy") else "better"
        label = f"{name} (log)" if name.endswith("perplexity") else name
        rows.append(
            [label, claim, f"{mean:+.3f} ({low:+.3f} to {high:+.3f})", seen, "yes" if seen == claim else "no"]
        )
    return markdown(["`seul` beside `kul`", "Paper", "Difference", "Here", "Agrees"], rows)


def kul_check(steps: Sequence[Mapping[str, float]]) -> str:
    rows = [
        [
            f"{one['step']}",
            *(f"{one[key]:.4f}" for key in ("unrounded", "ours", "published", "gap_of_a_sample")),
        ]
        for one in steps
    ]
    return markdown(["Step", "Our mean MA", "Rounded to float16", "Published", "Mean gap of a sample"], rows)


def chart(runs: Runs, title: str, file: Path) -> None:
    from matplotlib.figure import Figure  # Only this needs the `bench` extra.

    names = _names(runs)
    figure = Figure(figsize=(13, 2.1 * (lines := math.ceil(len(names) / 5)) + 0.8), layout="constrained")
    for index, name in enumerate(names):
        axes = figure.add_subplot(lines, 5, index + 1)
        for at, (method, run) in enumerate(runs.items()):
            if values := run["figures"].get(name):
                mean, low, high = _shown(name, values)
                colour = COLOURS.get(method, "black")
                axes.errorbar(
                    at, mean, [[mean - low], [high - mean]], fmt="o", color=colour, capsize=3, label=method
                )
        if name.endswith("perplexity"):
            axes.set_yscale("log")
            low, high = axes.get_ylim()
            ticks = [round(low * (high / low) ** (step / 8)) for step in (1, 3, 5, 7)]
            axes.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
            axes.minorticks_off()
        axes.set_title(name, fontsize=8.5, loc="left")
        axes.set(xticks=[], xlim=(-0.5, len(runs) - 0.5))
        axes.tick_params(which="both", labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"{title}: means and 95% intervals")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.savefig(file, dpi=90)


def _names(runs: Runs) -> list[str]:
    return list({name: None for run in runs.values() for name, values in run["figures"].items() if values})


def _shown(name: str, values: Sequence[float]) -> list[float]:
    is_loss = name.endswith("perplexity")
    return [math.exp(one) if is_loss else min(max(one, 0), 1) for one in interval(values)]


def _cell(name: str, values: Sequence[float] | None) -> str:
    if not values:
        return ""
    digits = ",.1f" if name.endswith("perplexity") else ".3f"
    return "{} ({} to {})".format(*(format(one, digits) for one in _shown(name, values)))
