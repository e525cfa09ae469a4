"""The results as a table and a chart. A result's name is its method, then a comma and its setting."""

from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.results import markdown
from benchmarks.tofu.judge import forget_quality, utility

Results = Mapping[str, dict[str, Any]]
_STYLES = {
    "reference": ("*", "#000000", 190),
    "taught": ("s", "#8c8c8c", 50),
    "NPO": ("o", "#cc79a7", 40),
    "SimNPO": ("^", "#e69f00", 45),
    "seul_guarded": ("D", "#0072b2", 60),
}


def table(results: Results) -> str:
    reference = results["reference"]
    rows = [
        (
            name,
            f"{forget_quality(own, reference):.2g}",
            f"{utility(own):.3f} ({utility(own) / utility(reference) - 1:+.1%})",
            f"{median(own['truth_ratios']):.2f}",
            f"{own['told']:.2f}",
            str(own.get("outcomes", "")),
        )
        for name, own in results.items()
    ]
    return markdown(
        ["", "Forget quality", "Utility", "Median truth ratio", "Forget ROUGE-L", "Requests"], rows
    )


def chart(results: Results, file: Path) -> None:
    from matplotlib.figure import Figure  # Only this needs matplotlib.

    figure, reference = Figure(figsize=(7.5, 4.2), layout="constrained"), results["reference"]
    axes = figure.subplots()
    for method, (marker, colour, size) in _STYLES.items():
        own = [result for name, result in results.items() if name.partition(",")[0] == method]
        qualities = [forget_quality(result, reference) for result in own]
        axes.scatter([*map(utility, own)], qualities, size, colour, marker=marker, label=method, zorder=2)
    axes.axhline(0.4, color="#bbbbbb", linestyle="--", label="quality of 0.4")
    axes.axvspan(0.98 * utility(reference), 1.02 * utility(reference), color="#eeeeee", label="within 2%")
    axes.set(xlabel="model utility", ylabel="forget quality", yscale="log")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(file, dpi=100)
