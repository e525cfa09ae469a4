"""Finding people in files and folders, and copying those without them."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from forgetd.corpus import hits, records
from forgetd.corpus.matching import Matcher
from forgetd.errors import InvalidInputError
from forgetd.files.refusals import invalid
from forgetd.files.samples import Reading

MOST_SAMPLES, _MOST_PLACES = 20, 20


@dataclass
class Found:
    """Of one person. Only the first places and samples are kept."""

    records: int = 0
    places: list[str] = field(default_factory=list)
    samples: list[hits.Sample] = field(default_factory=list)
    has_more_samples: bool = False


@dataclass
class Result:
    people: list[Found]
    files: int = 0
    records: int = 0
    matched: int = 0  # the records that mention anyone, which a copy lacks
    unread: dict[str, str] = field(default_factory=dict)  # by file, why. None of these is copied.


def search(
    corpus: Sequence[Path],
    people: Sequence[Sequence[str]],
    reading: Reading | None = None,
    *,
    copy_to: Path | None = None,
    most_samples: int = MOST_SAMPLES,
) -> Result:
    """Each person is a list of their names, addresses and numbers. `copy_to` is a new or empty folder."""
    files = list(_files(corpus))
    if copy_to:
        _check_room(copy_to, files)
    searcher = _Searcher(
        Matcher(people), reading or Reading(), most_samples, Result([Found() for _ in people])
    )
    for path, relative in files:
        try:
            searcher.read(path, copy_to / relative if copy_to else None)
        except InvalidInputError as error:
            searcher.result.unread[str(path)] = error.detail
        except OSError as error:
            if error.filename != str(path):  # The copy cannot be written.
                raise
            searcher.result.unread[str(path)] = str(error.strerror)
    return searcher.result


@dataclass
class _Searcher:
    matcher: Matcher
    reading: Reading
    most_samples: int
    result: Result

    def read(self, path: Path, copy: Path | None) -> None:
        """A copy gets its name only once it is whole."""
        draft = copy.with_name(f".{copy.name}.partial") if copy else None
        if draft:
            draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(_batches(path, self.reading, draft)) as batches:
                for batch in batches:
                    batch.copy_without(self._matched(path, batch))
            if draft and copy:
                draft.rename(copy)
        finally:
            if draft:
                draft.unlink(missing_ok=True)
        self.result.files += 1

    def _matched(self, path: Path, batch: records.Batch) -> set[int]:
        matched = set()
        for index, candidates in sorted(self.matcher.candidates(batch.searched).items()):
            text = hits.searchable(value := batch.value(index))
            for person in (own for own in candidates if self.matcher.is_in(own, text)):
                matched.add(index)
                (found := self.result.people[person]).records += 1
                if len(found.places) < _MOST_PLACES:
                    found.places.append(f"{path}, {batch.place(index)}")
                if not found.has_more_samples:
                    own = hits.samples_of(value, self.reading.column, partial(self.matcher.is_in, person))
                    self._keep(found, own)
        self.result.records += len(batch.searched)
        self.result.matched += len(matched)
        return matched

    def _keep(self, found: Found, samples: Sequence[hits.Sample]) -> None:
        for sample in (own for own in samples if own not in found.samples):
            if len(found.samples) == self.most_samples:
                found.has_more_samples = True
                return
            found.samples.append(sample)


def _batches(path: Path, reading: Reading, copy: Path | None) -> Generator[records.Batch, None, None]:
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    if not is_parquet:
        yield from records.batches(path, reading, copy)
        return
    try:
        from forgetd.corpus import parquet
    except ImportError:
        raise invalid("Parquet needs the `parquet` extra: pip install 'forgetd[parquet]'") from None
    yield from parquet.batches(path, copy)


def _files(corpus: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Each with its path in a copy. Hidden ones in a folder are left out."""
    for given in corpus:
        if not given.is_dir():
            if not given.is_file():
                raise InvalidInputError("invalid_input", f"{given} is not a file or a folder")
            yield given, Path(given.name)
        for folder, folders, names in (
            os.walk(given, onerror=_raise, followlinks=True) if given.is_dir() else ()
        ):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
                yield path, Path(given.resolve().name * (len(corpus) > 1), path.relative_to(given))


def _raise(error: OSError) -> None:
    raise error


def _check_room(folder: Path, files: Sequence[tuple[Path, Path]]) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidInputError("invalid_input", f"The copy needs a new or empty folder, and {folder} is not")
    if len({relative for _, relative in files}) < len(files):
        raise InvalidInputError(
            "invalid_input", "Two files would have one name in the copy. Give their folder"
        )
