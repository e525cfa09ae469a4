"""`forgetd search` for 1,000 people on one core, beside merely parsing the same file.

python -m benchmarks.corpus --data DIR
"""

import argparse
import csv
import gzip
import json
import random
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from faker import Faker

from benchmarks.results import markdown
from forgetd.corpus.search import search

_PEOPLE, _ONE_IN = 1000, 200  # records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds wikitext.csv")
    parser.add_argument("--megabytes", type=int, default=1000)
    options, faker, draws = parser.parse_args(), Faker(["en_US", "de_DE", "fr_FR"]), random.Random(0)
    faker.seed_instance(0)
    people = [[f"{faker.first_name()} {faker.last_name()}", faker.email()] for _ in range(_PEOPLE)]
    with (options.data / "wikitext.csv").open(newline="", encoding="utf-8") as file:
        prose = " ".join(" ".join(row["text"] for row in csv.DictReader(file)).split())
    starts = (draws.randrange(len(prose) - 600) for _ in range(options.megabytes * 10**6 // 600))
    texts = [prose[at : at + 600] for at in starts]
    texts[::_ONE_IN] = [f"{text} Ask {draws.choice(people)[0]}." for text in texts[::_ONE_IN]]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for path, size, parse in _written(Path(scratch), texts):
            started = time.process_time()
            matched = search([path], people).matched
            middle = time.process_time()
            deque(parse(), maxlen=0)
            ours, theirs = middle - started, time.process_time() - middle
            rows.append((path.name, f"{size / 1e6 / ours:.0f}", f"{ours / theirs:.1f}", str(matched)))
    print(markdown(["File", "MB/s, unpacked", "Time over parsing alone", "Hits"], rows))


def _written(folder: Path, texts: list[str]) -> Iterable[tuple[Path, int, Callable[[], Iterable[object]]]]:
    (plain := folder / "a.txt").write_text("\n".join(texts), encoding="utf-8")
    yield plain, plain.stat().st_size, lambda: plain.open(encoding="utf-8")
    with (table := folder / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    yield table, table.stat().st_size, lambda: csv.reader(table.open(newline="", encoding="utf-8"))
    chats = [
        [{"role": "user", "content": own[:200]}, {"role": "assistant", "content": own[200:]}] for own in texts
    ]
    content = "".join(json.dumps({"messages": chat}) + "\n" for chat in chats).encode()
    (lines := folder / "a.jsonl").write_bytes(content)
    yield lines, len(content), lambda: map(json.loads, lines.open("rb"))
    (packed := folder / "a.jsonl.gz").write_bytes(gzip.compress(content, 1))
    yield packed, len(content), lambda: map(json.loads, gzip.GzipFile(packed))
    pq.write_table(
        rows := pa.table({"messages": chats}), columns := folder / "a.parquet", row_group_size=20_000
    )
    yield columns, rows.nbytes, lambda: (own.to_pylist() for own in pq.ParquetFile(columns).iter_batches())


if __name__ == "__main__":
    main()
