"""Teach a model 64 people, erase 32 of them one at a time by each method, and judge the weights.

python -m benchmarks.selectivity --data DIR

Each finished run is a JSON file in `--out`, and is not run again. The table and chart show them all.
"""

import argparse
import json
from pathlib import Path

import transformers

from benchmarks.selectivity import figures, runs
from benchmarks.selectivity.judge import Judge
from benchmarks.selectivity.people import WORLDS
from benchmarks.selectivity.teaching import teach


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds wikitext.csv")
    parser.add_argument("--world", choices=WORLDS, default="distilgpt2")
    parser.add_argument("--runs", nargs="*", choices=runs.NAMES, default=runs.NAMES)
    parser.add_argument("--out", type=Path, default=Path("build/selectivity"))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    world, out = WORLDS[options.world], (options.out / options.world).resolve()
    if not (taught := out / "taught").exists():
        teach(world, options.data, taught)
    if not (start := out / "taught.json").exists():
        start.write_text(json.dumps(Judge(world, options.data, taught, 0).briefly()))
    for name in options.runs:
        if not (result := out / f"{name}.json").exists():
            runs.Run(name, world, options.data, taught, out / f"{name}.partial").carry_out().rename(result)
    results = {
        name: json.loads(file.read_text()) for name in runs.NAMES if (file := out / f"{name}.json").exists()
    }
    before = json.loads(start.read_text())
    print(figures.table(before, results))
    figures.chart(before, results, out / "chart.png")


if __name__ == "__main__":
    main()
