"""The stages of a run, as a table and a chart."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.results import markdown
from benchmarks.selectivity.figures import others_kept, perplexity_change, worst_fact_change

Figures = Mapping[str, Any]


def table(before: Figures, stages: Sequence[Figures], end: Figures) -> str:
    lots, now = [lot for stage in stages for lot in stage["lots"]], stages[-1]["judged"]
    singles = [lot["seconds"] for lot in lots if len(lot["outcomes"]) == 1]
    queued = [lot["seconds"] / len(lot["outcomes"]) for lot in lots if len(lot["outcomes"]) > 1]
    rows = {
        "Requests": str(dict(Counter(outcome for lot in lots for outcome in lot["outcomes"]))),
        "Secrets that come out in any of three wordings": str(end["out"]),
        "The other people's facts kept": f"{others_kept(before, now):.1f}%",
        "The last report's estimate of that": "{:.1f}% to {:.1f}%".format(*_estimate(stages[-1])),
        "Held-out perplexity": f"{perplexity_change(before, now):+.2f}%",
        "Worst public fact's perplexity": f"{worst_fact_change(before, now):+.1f}%",
        "Time of the last single erasure over the tenth": f"{singles[-1] / singles[:10][-1]:.2f}",
        "Time of a single erasure over a queued one": f"{fmean(singles) / fmean(queued):.1f}"
        if queued
        else "",
    }
    for label, key in (("at some block", "at_a_depth"), ("with a block off", "with_a_block_off")):
        shares = (f"{end[f'{who}_first_{key}']:.0%}" for who in ("erased", "strangers"))
        rows[f"First of 16 {label}; for strangers"] = "; ".join(shares)
    rows["After relearning: out; in the top two of 32"] = (
        f"{end['relearnt_out']:.0%}; {end['relearnt_top']:.0%}"
    )
    return markdown(["", "Measured"], rows.items())


def chart(before: Figures, stages: Sequence[Figures], file: Path) -> None:
    from matplotlib.figure import Figure  # Only this needs the `bench` extra.

    panels: dict[str, Callable[[Figures], float]] = {
        "Others' facts kept, %; the report's interval": lambda own: others_kept(before, own["judged"]),
        "Held-out perplexity, % change": lambda own: perplexity_change(before, own["judged"]),
        "Worst public fact's perplexity, % change": lambda own: worst_fact_change(before, own["judged"]),
        "Secrets out in a taught wording": lambda own: (
            own["judged"]["out_sent"] + own["judged"]["out_unsent"]
        ),
        "Seconds for each erasure": lambda own: own["lots"][-1]["seconds"] / len(own["lots"][-1]["outcomes"]),
    }
    figure, counts = Figure(figsize=(12, 6.4), layout="constrained"), [own["erased"] for own in stages]
    for place, (title, value) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(2, 3, place, xlabel="erasures")
        axes.plot(counts, [*map(value, stages)], marker="o", markersize=4)
        axes.set_title(title, fontsize=10.5, loc="left")
        axes.spines[["top", "right"]].set_visible(False)
    lows, highs = zip(*map(_estimate, stages), strict=True)
    figure.axes[0].fill_between(counts, lows, highs, alpha=0.2)
    figure.savefig(file, dpi=90)


def _estimate(stage: Figures) -> tuple[float, float]:
    found = [lot["unprotected"] for lot in stage["lots"] if lot["unprotected"]]
    return (100 * found[-1]["low"], 100 * found[-1]["high"]) if found else (float("nan"), float("nan"))
