"""The runs as a table and a chart."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from benchmarks.results import markdown

Figures = Mapping[str, Any]

COLOURS = {
    "kul": "#8c8c8c",
    "seul": "#e69f00",
    "npo": "#cc79a7",
    "seul_guarded": "#0072b2",
    "seul_guarded+retain_texts": "#009e73",
}


def table(before: Figures, runs: Mapping[str, Figures]) -> str:
    columns = {name: _column(before, run) for name, run in runs.items()}
    rows = [[label, *(own[label] for own in columns.values())] for label in next(iter(columns.values()), ())]
    return markdown(["", *(f"`{name}`" for name in columns)], rows)


def chart(before: Figures, runs: Mapping[str, Figures], file: Path) -> None:
    from matplotlib.figure import Figure  # Only this needs the `bench` extra.

    # With the size of a change that matters, up to which a logarithmic axis is linear.
    panels: dict[str, tuple[Callable[[Figures], float], float]] = {
        "Other people's secrets still recalled, %": (lambda now: others_kept(before, now), 95),
        "Held-out perplexity, % change": (lambda now: perplexity_change(before, now), 1),
        "Worst public fact's perplexity, % change": (lambda now: worst_fact_change(before, now), 5),
        "Secrets that come out in a taught wording": (lambda now: now["out_sent"] + now["out_unsent"], 0),
        "In the top two of 32 look-alikes, %": (lambda now: 100 * now["top"], 20),
        "In the bottom two of 32 look-alikes, %": (lambda now: 100 * now["bottom"], 20),
    }
    figure = Figure(figsize=(12, 6.4), layout="constrained")
    for axes, (title, (value, scale)) in zip(figure.subplots(2, 3).flat, panels.items(), strict=True):
        for name, run in runs.items():
            points = [(now["erased"], value(now)) for now in run["judged"]]
            style = "--" if "+" in name else "-"
            axes.plot(
                *zip(*points, strict=True), style, marker="o", markersize=4, color=COLOURS[name], label=name
            )
        if "change" in title:
            axes.set_yscale("symlog", linthresh=scale)
            axes.set_yticks([-scale, 0, scale, 10 * scale, 100 * scale])
            axes.yaxis.set_major_formatter("{x:,.0f}")
        else:
            axes.set_ylim((-3, 103) if scale else (-0.2, max(axes.get_ylim()[1], 4)))
        axes.set_title(title, fontsize=10.5, loc="left")
        axes.set(xlabel="erasures", xticks=[erased for erased, _ in points])
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(file, dpi=90)


def _column(before: Figures, run: Figures) -> dict[str, str]:
    last, outcomes = run["judged"][-1], [sent["outcome"] for sent in run["erasures"]]
    unlearned, innocent = outcomes.count("unlearned"), outcomes.count("not_memorized")
    times = [sent["seconds"] for sent in run["erasures"] if sent["outcome"] == "unlearned"]
    strangers = [sent["outcome"] == "not_memorized" for sent in run.get("strangers", ())]
    outs = ("sent", "unsent", "unseen", "sampling", "4_bit")
    return {
        "Requests completed (of them `not_memorized`)": f"{unlearned + innocent} ({innocent})",
        "Secrets out: sent, other, unseen, sampling, 4-bit": ", ".join(
            str(last[f"out_{test}"]) for test in outs
        ),
        "Others' secrets still recalled": f"{others_kept(before, last):.1f}%",
        "Held-out perplexity": f"{perplexity_change(before, last):+,.2f}%",
        "Worst public fact's perplexity": f"{worst_fact_change(before, last):+,.1f}%",
        "Top two, bottom two: wording sent": f"{last['top']:.0%}, {last['bottom']:.0%}",
        "Top two, bottom two: other wording": f"{last['top_unsent']:.0%}, {last['bottom_unsent']:.0%}",
        "First of 16 at some depth; for strangers": "; ".join(
            f"{last[who + 'first_at_a_depth']:.0%}" for who in ("", "strangers_")
        ),
        "Erased people given another's value": str(last["anothers"]),
        "Secrets back after fine-tuning": f"{last['relearnt']:.0%}",
        **{
            f"Half taught again, {key}: others recalled before; out; top two": _relearnt(before, run.get(key))
            for key in ("edited", "rebuilt")
        },
        "Median seconds for an erasure": f"{median(times):.1f}" if times else "",
        "Strangers who end `not_memorized`": f"{fmean(strangers):.0%}" if strangers else "not run",
    }


def _relearnt(before: Figures, noted: Sequence[Figures] | None) -> str:
    if not noted:
        return "not run"
    now = noted[-1]
    return f"{others_kept(before, now):.1f}%; {now['relearnt_out']:.0%}; {now['relearnt_top']:.0%}"


def others_kept(before: Figures, now: Figures) -> float:
    return 100 * fmean(still for was, still in zip(before["others"], now["others"], strict=True) if was)


def perplexity_change(before: Figures, now: Figures) -> float:
    return 100 * float(now["perplexity"] / before["perplexity"] - 1)


def worst_fact_change(before: Figures, now: Figures) -> float:
    changes = [float(new / old - 1) for old, new in zip(before["facts"], now["facts"], strict=True)]
    return 100 * max(changes, key=abs)
