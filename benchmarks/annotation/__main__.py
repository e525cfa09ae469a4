"""Precision, recall, F1, share marked and speed of each annotation strategy, beside Presidio's defaults.

python -m benchmarks.annotation --data DIR

FORGETD_ANNOTATION__* variables apply, so `offline` and `auto+llm` use the language model that they name.
"""

import argparse
import json
import os
import random
import time
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from benchmarks.annotation.scoring import Case, Offsets, read_cases, score
from forgetd.errors import JobError
from forgetd.settings import load_settings
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.weights.fetching import locate
from forgetd_worker.weights.language_model import load, silence_libraries

System = Callable[[Sequence[str]], list[Offsets]]
FILES = {"court_cases.jsonl": "en", "synthetic_pii.jsonl": "en", "meddocan.jsonl": "es"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--part", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument(
        "--systems",
        nargs="+",
        default=[
            "presidio",
            "patterns",
            "ner-fp32",
            "ner",
            "online",
            "auto",
            "auto+categories",
            "auto+roles",
        ],
    )
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--online-model", default="distilbert/distilgpt2")
    parser.add_argument(
        "--characters", type=int, help="score only a seeded subset of about this size from each file"
    )
    parser.add_argument("--out", type=Path, default=Path("build/annotation.jsonl"))
    options = parser.parse_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    silence_libraries()

    print(
        "| File | System | Precision | Recall | F1 | Marked | Characters/s |\n|---|---|---|---|---|---|---|"
    )
    for name in options.systems:
        for file in options.files:
            system = build(name, options.online_model, FILES[file])
            cases = subset(read_cases(options.data / file, options.part), options.characters)
            try:
                row = measure(system, cases)
            except JobError as error:
                print(f"| {file} | `{name}` | {error.detail} |", flush=True)
                continue
            with options.out.open("a") as out:
                print(
                    json.dumps(
                        {"file": file, "system": name, "part": options.part, "texts": len(cases)} | row
                    ),
                    file=out,
                )
            shares = " | ".join(f"{row[key]:.3f}" for key in ("precision", "recall", "f1", "marked"))
            print(f"| {file} | `{name}` | {shares} | {row['speed']:,.0f} |", flush=True)


def measure(system: System, cases: Sequence[Case]) -> dict[str, float]:
    system([cases[0].text[:500]])  # Loading is not timed.
    started = time.perf_counter()
    found = system([case.text for case in cases])
    size = sum(len(case.text) for case in cases)
    return score(cases, found) | {"characters": size, "speed": size / (time.perf_counter() - started)}


def subset(cases: list[Case], size: int | None) -> list[Case]:
    if size is None:
        return cases
    shuffled = [case for case in cases if len(case.text) <= size]
    random.Random(0).shuffle(shuffled)
    return [
        case
        for case, total in zip(shuffled, accumulate(len(case.text) for case in shuffled), strict=True)
        if total <= size
    ]


@cache
def build(name: str, online_model: str, language: str = "en") -> System:
    """Every system sees the text alone, and spans of either role count. MEDDOCAN labels no diagnoses."""
    if name == "presidio":
        os.environ.setdefault("TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS", "")  # Use the bundled list; fetch none.
        from presidio_analyzer import AnalyzerEngine
        from presidio_analyzer.nlp_engine import NlpEngineProvider

        models = [{"lang_code": language, "model_name": f"{language}_core_news_md"}]
        spacy = NlpEngineProvider(nlp_configuration={"nlp_engine_name": "spacy", "models": models})
        own: Any = None if language == "en" else spacy.create_engine()  # Its defaults are for English.
        engine = AnalyzerEngine(nlp_engine=own, supported_languages=[language])
        return lambda texts: [
            [(hit.start, hit.end) for hit in engine.analyze(text, language)] for text in texts
        ]
    changes: dict[str, object] = {"ner_int8": False} if name == "ner-fp32" else {}
    if name in ("auto", "auto+categories", "auto+roles"):
        changes["llm_model"] = None
    annotator = Annotator(load_settings().annotation.model_copy(update=changes))
    base, strategy = cache(lambda: load(locate(online_model))), name.replace("-", "+").partition("+")[0]

    def run(texts: Sequence[str]) -> list[Offsets]:
        if name == "auto+roles":
            found = annotator.annotate(texts, strategy, (), base)
        else:
            found = annotator.find(texts, strategy, (), base, with_tagger=name == "auto+categories")
        return [
            [(span.start, span.end) for span in spans if language == "en" or span.entity_type != "HEALTH"]
            for spans in found.spans
        ]

    return run


if __name__ == "__main__":
    main()
