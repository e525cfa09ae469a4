"""The service under load, on loopback."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.load import api, refusals, worker
from benchmarks.results import once
from forgetd_worker.weights.language_model import silence_libraries
from tests.support import crowd

PARTS = {"api": api.measure, "refusals": refusals.measure, "worker": worker.measure}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--out", type=Path, default=Path("build/load"))
    options = parser.parse_args()
    silence_libraries()
    with tempfile.TemporaryDirectory() as root:
        source = crowd.save_taught("gpt2", Path(root, "models", "crowd"))
        for name in options.parts:
            (folder := Path(root, name)).mkdir()
            for title, rows in once(
                options.out / f"{name}.json", partial(PARTS[name], folder, source)
            ).items():
                rounded = json.loads(json.dumps(rows), parse_float=lambda figure: round(float(figure), 2))
                print(title, *(f"  {key}: {value}" for key, value in rounded.items()), sep="\n")


if __name__ == "__main__":
    main()
