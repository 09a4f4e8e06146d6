"""`calls.csv`: a row for each call to a real service. It has no body and no header of any."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from vecbed.aggregation.packed import columns_in
from vecbed.results.task_table import columns_of
from vecbed_core.arrays import Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError, RunError
from vecbed_core.offloading.calls import CALL_COLUMNS

TABLE = "calls.csv"


def add(folder: Path, packed: bytes, scenario: Scenario) -> None:
    labels, columns = _labels(scenario), columns_in(packed, CALL_COLUMNS)
    table = pa.table(
        {
            name: pa.array(labels[name]).take(values) if name in labels else values
            for name, values in columns.items()
        }
    )
    try:
        with (folder / TABLE).open("ab") as file:
            csv.write_csv(table, file, csv.WriteOptions(include_header=not file.tell()))
    except OSError as error:
        raise RunError(f"cannot write to {folder / TABLE}: {error.strerror}.") from None


def read(folder: Path, scenario: Scenario) -> Columns:
    labels = _labels(scenario)
    types = {
        c.name: pa.string() if c.name in labels else pa.from_numpy_dtype(np.dtype(c.dtype))
        for c in CALL_COLUMNS
    }
    options = csv.ConvertOptions(column_types=types, include_columns=[*types])
    try:
        table = csv.read_csv(folder / TABLE, convert_options=options)
    except FileNotFoundError:
        raise InputError(f"{folder} has no {TABLE}, as no real service was called.") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{folder / TABLE} is not as its run wrote it: {error!s:.200}") from None
    columns = columns_of(table, labels)
    for name, values in columns.items():
        if (values != values).any():
            raise InputError(f"{folder / TABLE} is not as its run wrote it: see its column {name}.")
    return columns


def _labels(scenario: Scenario) -> dict[str, list[str]]:
    return {"app": scenario.app_names} | {c.name: c.labels for c in CALL_COLUMNS if c.labels}
