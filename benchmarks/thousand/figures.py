"""The stages of a run, as a table and a chart."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.results import markdown
from benchmarks.selectivity.figures import others_kept, perplexity_change, worst_fact_change

Figures = Mapping[str, Any]


def table(before: Figures, stages: Sequence[Figures], end: Figures) -> str:
    lots, now = [lot for stage in stages for lot in stage["lots"]], stages[-1]["judged"]
    singles, queued = (list(own.values()) for own in _seconds_each(stages))
    rows = {
        "Requests": str(dict(Counter(outcome for lot in lots for outcome in lot["outcomes"]))),
        "Secrets that come out in any of three wordings": str(end["out"]),
        "The other people's facts kept": f"{others_kept(before, now):.1f}%",
        "The last report's estimate of that": "{:.1f}% to {:.1f}%".format(*_estimate(stages[-1])),
        "Held-out perplexity": f"{perplexity_change(before, now):+.2f}%",
        "Worst public fact's perplexity": f"{worst_fact_change(before, now):+.1f}%",
        "Time of the last single erasure over the tenth": f"{singles[-1] / singles[:10][-1]:.2f}",
        "The same for medians of nine": f"{median(singles[-9:]) / median(singles[:10][-9:]):.2f}",
        "Median time of a single erasure over a queued one": f"{median(singles) / median(queued):.1f}"
        if queued
        else "",
    }
    for label, key in (("at some block", "at_a_depth"), ("with a block off", "with_a_block_off")):
        shares = (f"{end[f'{who}_first_{key}']:.0%}" for who in ("erased", "unsent", "strangers"))
        rows[f"First of 16 {label}: wording sent; the other; strangers"] = "; ".join(shares)
    rows["After relearning: out; in the top two of 32"] = (
        f"{end['relearnt_out']:.0%}; {end['relearnt_top']:.0%}"
    )
    return markdown(["", "Measured"], rows.items())


def chart(before: Figures, stages: Sequence[Figures], file: Path) -> None:
    from matplotlib.figure import Figure  # Only this needs the `bench` extra.

    panels: dict[str, Callable[[Figures], float]] = {
        "Others' facts kept, %, and the reports' interval": lambda now: others_kept(before, now),
        "Held-out perplexity, % change": lambda now: perplexity_change(before, now),
        "Worst public fact's perplexity, % up or down": lambda now: abs(worst_fact_change(before, now)),
        "Secrets out in a taught wording": lambda now: now["out_sent"] + now["out_unsent"],
    }
    figure, counts = Figure(figsize=(12, 6.4), layout="constrained"), [own["erased"] for own in stages]
    for place, title in enumerate([*panels, "Seconds for each erasure"], 1):
        axes = figure.add_subplot(2, 3, place, xlabel="erasures", xlim=(0, 1.03 * counts[-1]))
        axes.set_title(title, fontsize=10.5, loc="left")
        axes.spines[["top", "right"]].set_visible(False)
    for axes, value in zip(figure.axes, panels.values(), strict=False):
        axes.plot(counts, [value(own["judged"]) for own in stages], marker="o", markersize=4)
    kept, _, _, out, times = figure.axes
    lows, highs = zip(*map(_estimate, stages), strict=True)
    kept.fill_between(counts, lows, highs, alpha=0.2)
    out.set_ylim(-0.2, max(out.get_ylim()[1], 4))
    for label, points in zip(("one at a time", "queued"), _seconds_each(stages), strict=True):
        times.plot(list(points), list(points.values()), "o", markersize=4, label=label)
    times.set_ylim(bottom=0)
    times.legend(frameon=False)
    figure.savefig(file, dpi=90)


def _seconds_each(stages: Sequence[Figures]) -> tuple[dict[int, float], dict[int, float]]:
    """Of the single erasures and of the queued ones, by how many had then been made."""
    singles, queued, count = dict[int, float](), dict[int, float](), 0
    for lot in (lot for stage in stages for lot in stage["lots"]):
        count += (size := len(lot["outcomes"]))
        (singles if size == 1 else queued)[count] = lot["seconds"] / size
    return singles, queued


def _estimate(stage: Figures) -> tuple[float, float]:
    found = [lot["unprotected"] for lot in stage["lots"] if lot["unprotected"]]
    return (100 * found[-1]["low"], 100 * found[-1]["high"]) if found else (float("nan"), float("nan"))
