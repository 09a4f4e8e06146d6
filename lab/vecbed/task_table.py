"""`tasks.parquet`, written in blocks so that memory does not grow with the run."""

import contextlib
import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from vecbed_core.market.rows import OFFERED, SALE_ROW, SEEN
from vecbed_core.market.terms import SALE_OUTCOMES
from vecbed_core.rows import ROW
from vecbed_core.scenario import Scenario
from vecbed_core.task import OUTCOME_NAMES, ROUTE_NAMES

FORMAT_VERSION = 1
type Columns = dict[str, NDArray[Any]]

# Encoding a group takes a core, so on the live clock it must be over in a few milliseconds.
_GROUP_ROWS = {"virtual": 65_536, "live": 16_384}
_ROWS = {"offloading": ROW, "market": SALE_ROW}
_LABELS = {
    "offloading": {"route": ROUTE_NAMES, "outcome": OUTCOME_NAMES},
    "market": {"outcome": SALE_OUTCOMES},
}
_MAY_BE_UNKNOWN = {
    "energy_j",
    "lateness_s",
    "wall_service_time_s",
    "seen_up_s",
    "seen_down_s",
    "seen_edge_utilisation",
    *OFFERED,
    *SEEN,
}


def labels_of(scenario: Scenario) -> dict[str, list[str]]:
    """The names for which some columns' numbers stand."""
    return {"app": scenario.app_names, **_LABELS[scenario.kind]}


def unpack(rows: bytes, scenario: Scenario) -> Columns:
    fields = _ROWS[scenario.kind]
    dtype = np.dtype(fields)
    records = np.frombuffer(rows, dtype, len(rows) // dtype.itemsize)
    columns = {name: np.ascontiguousarray(records[name]) for name, _ in fields}
    columns["region"] = columns["vehicle"] // scenario.vehicles
    columns["warmup"] = columns["created_s"] < scenario.warmup_s
    return columns


class TaskTable:
    """A Parquet file is unreadable until it is closed. So a live run, which may be long and
    cannot be replayed, also appends to a journal that stays readable if the driver is killed.
    """

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        names = labels_of(scenario)
        self._labels = {column: pa.array(labels) for column, labels in names.items()}
        empty = self._batch(unpack(b"", scenario))
        fields = [field.with_nullable(field.name in _MAY_BE_UNKNOWN) for field in empty.schema]
        self._schema = pa.schema(fields, {"vecbed_format_version": str(FORMAT_VERSION)})
        self._pending: list[pa.RecordBatch] = []
        self._pending_rows = 0
        self._group_rows = _GROUP_ROWS[scenario.clock]
        self._path = folder / "tasks.parquet"
        self._writer = pq.ParquetWriter(
            self._path,
            self._schema,
            compression="snappy",
            use_dictionary=list(names),
            write_statistics=["created_s", "warmup"],
        )
        self._scribe = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._journal_path = folder / "tasks.arrows"
        self._journal = None
        if scenario.clock == "live":
            self._journal = pa.ipc.new_stream(str(self._journal_path), self._schema)

    def add(self, columns: Columns) -> None:
        batch = self._batch(columns, self._schema)
        if self._journal is not None:
            self._journal.write_batch(batch)
        self._pending.append(batch)
        self._pending_rows += len(batch)
        if self._pending_rows >= self._group_rows:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._flush()  # waits for the last block
        self._scribe.shutdown()
        self._writer.close()
        if self._journal is not None:
            self._journal.close()
            self._journal_path.unlink()

    def _flush(self) -> None:
        pending, self._pending, self._pending_rows = self._pending, [], 0
        if self._writing is not None:
            self._writing.result()
        if pending:
            table = pa.Table.from_batches(pending)
            self._writing = self._scribe.submit(self._write, table)

    def _write(self, table: pa.Table) -> None:
        """Live, it starts the disk on each group. Left alone, the kernel writes hundreds of MB at
        once, which stalls the services for long enough to make a large run unfaithful."""
        self._writer.write_table(table)
        if self._journal is not None and hasattr(os, "posix_fadvise"):
            for path in (self._path, self._journal_path):
                with contextlib.suppress(OSError), path.open("rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _batch(self, columns: Columns, schema: pa.Schema | None = None) -> pa.RecordBatch:
        arrays: list[pa.Array[Any]] = []
        for name, values in columns.items():
            array: Any = pa.array(values, from_pandas=name in _MAY_BE_UNKNOWN)  # NaN becomes null
            labels = self._labels.get(name)
            arrays.append(
                array if labels is None else pa.DictionaryArray.from_arrays(array, labels)
            )
        return pa.RecordBatch.from_arrays(arrays, None if schema else list(columns), schema)
