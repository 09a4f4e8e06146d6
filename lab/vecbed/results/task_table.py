"""`tasks.parquet`, written in blocks so that memory does not grow with the run."""

import contextlib
import errno
import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vecbed.aggregation.packed import columns_in
from vecbed.kinds import KINDS
from vecbed_core.arrays import Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import RunError
from vecbed_core.offloading.clients import client_of

FORMAT_VERSION = 1
TABLE, JOURNAL = "tasks.parquet", "tasks.arrows"

# Encoding a group takes a core, so on the live clock it must be over in a few milliseconds.
_GROUP_ROWS = {"virtual": 65_536, "live": 16_384}


# Compressing these would take a fifth of the writing's time, and save a tenth of the file.
_INCOMPRESSIBLE = {"task_id", "vehicle", "service_time_s", "wall_service_time_s", "compute_s"}


def labels_of(scenario: Scenario) -> dict[str, list[str]]:
    """The names for which some columns' numbers stand."""
    return {"app": scenario.app_names, **KINDS[scenario.kind].labels}


def unpack(rows: bytes, scenario: Scenario) -> Columns:
    columns = columns_in(rows, KINDS[scenario.kind].nodes.columns)
    columns["region"] = columns["vehicle"] // scenario.vehicles
    columns["warmup"] = columns["created_s"] < scenario.warmup_s
    if ports := [client.port for client in getattr(scenario, "clients", [])]:
        places = client_of(columns["task_id"], scenario.vehicles * scenario.scale, len(ports))
        columns["client"] = np.array([0, *ports], np.int32)[places]
    return columns


def read(folder: Path, complete: bool) -> pa.Table:
    """A run's rows; or, of one that never closed its table, those in its journal."""
    if complete or not (folder / JOURNAL).exists():
        return pq.read_table(folder / TABLE)
    reader, batches = pa.ipc.open_stream(pa.memory_map(str(folder / JOURNAL))), []
    with contextlib.suppress(OSError, pa.ArrowInvalid):  # the last batch may be cut short
        for batch in reader:
            batches.append(batch)
    return pa.Table.from_batches(batches, reader.schema)


def columns_of(table: pa.Table, labels: dict[str, list[str]]) -> Columns:
    """As `unpack` gives them: a label is its place in `labels`, and what is unknown is NaN."""
    import pyarrow.compute as pc  # slow to import, and a run has no need of it

    return {
        name: pc.index_in(column.cast(pa.string()), pa.array(labels[name])).to_numpy()
        if name in labels
        else column.to_numpy()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def _unnamed_file(path: Path) -> int:
    """One that can be linked to `path` later; or `path` itself, where a file system has none."""
    try:
        return os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except OSError, AttributeError:
        return os.open(path, os.O_CREAT | os.O_WRONLY, 0o666)


class TaskTable:
    """A Parquet file is unreadable until it is closed. So it has no name until then, and the rows
    also go to a journal, which stays readable if the run is killed or the disk fills.
    """

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        self.ahead = 0  # rows that are in the journal, and have yet to be added
        self.error: RunError | None = None  # after which only the journal is left
        names, columns = labels_of(scenario), KINDS[scenario.kind].nodes.columns
        self._nullable = {column.name for column in columns if column.nullable}
        self._labels = {column: pa.array(labels) for column, labels in names.items()}
        empty = unpack(b"", scenario)
        fields = [
            each.with_nullable(each.name in self._nullable) for each in self._batch(empty).schema
        ]
        self._schema = pa.schema(fields, {"vecbed_format_version": str(FORMAT_VERSION)})
        self._pending: list[pa.RecordBatch] = []
        self._pending_rows = 0
        self._group_rows = _GROUP_ROWS[scenario.clock]
        self._is_live = scenario.clock == "live"
        self._folder = folder
        self._writer_thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._draft = _unnamed_file(folder / TABLE)
        self._draft_path = f"/dev/fd/{self._draft}"
        self._writer = pq.ParquetWriter(
            self._draft_path,
            self._schema,
            compression={name: "none" if name in _INCOMPRESSIBLE else "snappy" for name in empty},
            use_dictionary=list(names),
            write_statistics=["created_s", "warmup"],
        )
        # One write for a batch costs the kernel half of what one for each column does.
        self._journal_file = pa.output_stream(folder / JOURNAL, buffer_size=1 << 22)
        self._journal = pa.ipc.new_stream(self._journal_file, self._schema)
        self.journal_ahead(empty)  # which writes the schema

    def journal_ahead(self, columns: Columns) -> None:
        """The first of the rows that the next `add` will have."""
        batch = self._batch(columns, self._schema)
        with self._explained():
            self._journal.write_batch(batch)
            self._journal_file.flush()
        self.ahead += len(batch)

    def add(self, columns: Columns) -> None:
        batch = self._batch(columns, self._schema)
        with self._explained():
            self._journal.write_batch(batch.slice(self.ahead))
            self._journal_file.flush()
            self.ahead = 0
            self._pending.append(batch)
            self._pending_rows += len(batch)
            if self._pending_rows >= self._group_rows:
                self._flush()

    def close(self) -> None:
        """The journal stays until `drop_journal`. If this fails, `error` says why."""
        with contextlib.suppress(RunError), self._explained():
            if self.error is None:
                self._flush()
                self._flush()  # waits for the last block
                self._writer.close()
                if not (self._folder / TABLE).exists():
                    os.link(self._draft_path, self._folder / TABLE, follow_symlinks=True)
        self._writer_thread.shutdown()
        with contextlib.suppress(OSError):
            self._writer.close()
        self._writer.is_open = False  # or it would try again when it is collected
        if self.error is not None:
            os.truncate(self._draft, 0)  # on a full disk, this makes room for the summary
            (self._folder / TABLE).unlink(missing_ok=True)
        os.close(self._draft)

    def drop_journal(self) -> None:
        with contextlib.suppress(OSError):
            self._journal.close()
            self._journal_file.close()
        (self._folder / JOURNAL).unlink()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = RunError(
                f"cannot write to {self._folder}: {os.strerror(error.errno or errno.EIO)}. The "
                "tasks that had ended are kept, and `vecbed report` and `Result.open` read them."
            )
            raise self.error from None

    def _flush(self) -> None:
        pending, self._pending, self._pending_rows = self._pending, [], 0
        if self._writing is not None:
            self._writing.result()
        if pending:
            table = pa.Table.from_batches(pending)
            self._writing = self._writer_thread.submit(self._write, table)

    def _write(self, table: pa.Table) -> None:
        """Live, it starts the disk on each group. Left alone, the kernel writes hundreds of MB at
        once, which stalls the services for long enough to make a large run unfaithful."""
        self._writer.write_table(table)
        if self._is_live and hasattr(os, "posix_fadvise"):
            for path in (self._draft_path, self._folder / JOURNAL):
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _batch(self, columns: Columns, schema: pa.Schema | None = None) -> pa.RecordBatch:
        arrays: list[pa.Array[Any]] = []
        for name, values in columns.items():
            has_nulls = name in self._nullable and bool(np.isnan(values).any())
            array: Any = pa.array(values, from_pandas=has_nulls)  # NaN becomes null
            labels = self._labels.get(name)
            arrays.append(
                array if labels is None else pa.DictionaryArray.from_arrays(array, labels)
            )
        return pa.RecordBatch.from_arrays(arrays, None if schema else list(columns), schema)
