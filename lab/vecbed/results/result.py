"""A finished run, as Python sees it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vecbed.inputs import scenario_file
from vecbed_core.arrays import Columns
from vecbed_core.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, repr=False)
class Result:
    """`summary` is the content of `summary.json` in `folder`."""

    folder: Path
    summary: dict[str, Any]

    @classmethod
    def open(cls, folder: str | Path) -> Result:
        """The result in the folder of an earlier run; if that was killed, of the tasks so far."""
        from vecbed.results.summary import recovered

        folder = Path(folder).resolve()
        return cls(folder, recovered(folder, json.loads((folder / "summary.json").read_bytes())))

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def passed(self) -> bool:
        """Whether it is complete, and met all that was required of it."""
        checked = self.summary.get("requirements", [])
        return self.summary["complete"] and all(each["met"] for each in checked)

    def tasks(self, warmup: bool = False) -> pa.Table:
        """The rows that the summary counts, and on request those of the warm-up too."""
        import pyarrow.compute as pc

        from vecbed.results import task_table

        table = task_table.read(self.folder, self.summary["complete"])
        return table if warmup else table.filter(~pc.field("warmup"))

    def __repr__(self) -> str:
        keys = ["policy", "clock", "complete", "tasks", "failure_pct", "service_time_s", "qoe_pct"]
        keys += ["faithful"] if self.summary["clock"] == "live" else []
        values = {key: self.summary.get(key) for key in keys}
        shown = [
            f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v!r}" for k, v in values.items()
        ]
        return f"<Result {', '.join(shown)}, folder={str(self.folder)!r}>"


def recorded_rows(folder: Path) -> Columns:
    """All of a run's rows, as a model is fitted to them."""
    from vecbed.results import task_table

    try:
        table = Result.open(folder).tasks(warmup=True)
        scenario = scenario_file.load(folder / "scenario.yaml", read_inputs=False)
    except OSError, ValueError, KeyError:
        raise InputError(f"{folder} has no readable tasks.parquet of a run.") from None
    return task_table.columns_of(table, task_table.labels_of(scenario))
