"""A Parquet file as batches of records. Its memory follows the size of a page, not of the file."""

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from forgetd.corpus.records import Batch
from forgetd.files.refusals import invalid

_ROWS, _BUFFER = 2048, 1 << 20


def batches(path: Path, copy: Path | None) -> Iterator[Batch]:
    try:
        with ExitStack() as files:
            source = files.enter_context(pq.ParquetFile(path, buffer_size=_BUFFER, pre_buffer=False))
            out = files.enter_context(pq.ParquetWriter(copy, source.schema_arrow)) if copy else None
            for number, rows in enumerate(source.iter_batches(_ROWS, use_threads=False)):
                yield _batch(rows, number * _ROWS, out)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        if getattr(error, "errno", None):  # The disk's, and not the file's.
            raise
        raise invalid("The Parquet file is damaged, cut short or encrypted") from None


def _batch(rows: Any, first: int, out: Any) -> Batch:
    def copy_without(places: Collection[int]) -> None:
        if out:
            out.write_batch(rows.filter([at not in places for at in range(len(rows))]))

    return Batch(
        searched=_texts(rows.to_struct_array()).to_pylist(),
        value=lambda index: rows.slice(index, 1).to_pylist()[0],
        place=lambda index: f"row {first + index + 1}",
        copy_without=copy_without,
    )


def _texts(values: Any) -> Any:
    """For each value, all the text and the whole numbers in it."""
    kind, text = values.type, pa.large_binary()
    gap, nothing = pa.scalar(" ", text), pa.repeat(pa.scalar("", text), len(values))
    if isinstance(kind, pa.BaseExtensionType):
        return _texts(values.storage)
    if pa.types.is_dictionary(kind):
        return _texts(values.dictionary_decode())
    if pa.types.is_struct(kind):
        return pc.binary_join_element_wise(nothing, *map(_texts, values.flatten()), gap)
    if pa.types.is_map(kind):
        return _texts(values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if pa.types.is_nested(kind):
        ends = pc.cumulative_sum(pc.list_value_length(values).fill_null(0).cast(pa.int64()))
        offsets = pa.concat_arrays([pa.array([0], pa.int64()), ends])
        return pc.binary_join(pa.LargeListArray.from_arrays(offsets, _texts(pc.list_flatten(values))), gap)
    if pa.types.is_integer(kind):
        return _texts(values.cast(pa.string()))
    return values.cast(text).fill_null(b"") if re.search("string|binary", str(kind)) else nothing
