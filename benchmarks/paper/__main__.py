"""Compare the untouched model, `kul`, `seul` and `seul_guarded` as the SeUL paper does.

python -m benchmarks.paper --data DIR

Each finished run is a JSON file in `--out`, and is not run again. `tables.md` and the charts show them all.
"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.paper import figures
from benchmarks.paper.abilities import Abilities
from benchmarks.paper.runs import METHODS, Setup, check_kul
from benchmarks.results import once
from forgetd_worker.weights.language_model import silence_libraries

_MODEL, _SMALL_SET, _SMALL_TOKENS = "EleutherAI/gpt-neo-125m", "4_0", 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the public data")
    parser.add_argument("--sets", nargs="*", default=["4_0"], help="forget sets, such as 4_0 8_0 32_0")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--sizes", nargs="*", default=["EleutherAI/pythia-70m", "EleutherAI/pythia-160m"])
    parser.add_argument("--tasks", nargs="*", type=Path, default=[], help="more multiple-choice files")
    parser.add_argument("--items", type=int, default=160, help="of each multiple-choice task")
    parser.add_argument("--dialogues", type=int, default=48, help="of each set, and WikiText passages")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", type=Path, default=Path("build/paper"))
    options = parser.parse_args()
    silence_libraries()
    abilities = Abilities(options.data, options.tasks, options.items, options.dialogues)
    # Runs on other subsets cannot be compared, so they are kept apart.
    out = options.out / "-".join(
        [str(options.items), str(options.dialogues), *(one.stem for one in options.tasks)]
    )
    steps = once(options.out / "kul.json", partial(check_kul, _MODEL, options.data, options.device))
    sections = [f"## `kul` beside its authors' figures\n\n{figures.kul_check(steps)}"]
    plan = {Setup(_MODEL, name): options.methods for name in options.sets}
    baselines = [method for method in options.methods if method != "seul_guarded"]
    plan |= {Setup(model, _SMALL_SET, _SMALL_TOKENS): baselines for model in options.sizes}
    for setup, methods in plan.items():
        runs = {
            method: once(
                out / setup.name / f"{method}.json", partial(setup.run, method, abilities, options.device)
            )
            for method in methods
        }
        sections.append(f"## {setup.name}\n\n{figures.table(runs)}\n\n{figures.claims(runs)}")
        (out / "tables.md").write_text("\n\n".join(sections) + "\n")
        figures.chart(runs, setup.name, out / f"{setup.name}.png")
    print(*sections, sep="\n\n")
    raise SystemExit(any(abs(one["ours"] - one["published"]) > figures.MA_TOLERANCE for one in steps))


if __name__ == "__main__":
    main()
