"""The tables and the report that compare runs: a sweep's cells, or run folders."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vecbed import comparison_figures, estimates, folder, report, wording
from vecbed.display import show_table
from vecbed.estimates import Row, Run
from vecbed.result import Result
from vecbed_core import scenario_file
from vecbed_core.errors import InputError

_FORMS = {"failure_pct": (".2f", 1), "service_time_s": (",.0f", 1000), "qoe_pct": (".2f", 1)}
_HEADINGS = ["Failed (%)", "Service time (ms)", "QoE (%)"]


def compare(folders: list[Path], out: Path | None) -> None:
    """Runs that differ only in their seed count as repeats."""
    folder.check(out)
    settings, summaries, notes = [], [], []
    for path in folders:
        try:
            summary = Result.open(path).summary
            if not summary["complete"] or summary["faithful"] is False:
                notes.append(
                    f"{path.name} is {'unfaithful' if summary['complete'] else 'incomplete'}."
                )
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{path} is not a run's folder: no readable summary.json.") from None
        summaries.append(summary)
        settings.append(dict(_flattened(scenario_file.load(path / "scenario.yaml").model_dump())))
    keys = dict.fromkeys(key for each in settings for key in each if key not in ("policy", "seed"))
    varied = [key for key in keys if len({json.dumps(each.get(key)) for each in settings}) > 1]
    options = [key for key in varied if key.startswith("policy_options.")]
    names = {summary["policy"] for summary in summaries}
    short = len({*map(wording.policy_label, names)}) == len(names)
    runs: list[Run] = []
    seen: Counter[str] = Counter()
    for each, summary in zip(settings, summaries, strict=True):
        name = summary["policy"]
        # A policy's options belong to its name: other policies have no value for them.
        prefix = f"policy_options.{name.rpartition(':')[2]}."
        own = [
            f"{k[len(prefix) :]}={each[k]}" for k in options if k.startswith(prefix) and k in each
        ]
        label = " ".join([wording.policy_label(name) if short else name, *own])
        factors: Row = {"policy": label} | {
            key: each.get(key) for key in varied if key not in options
        }
        identity = json.dumps([factors, summary["seed"]])
        seen[identity] += 1
        factors["policy"] += f" ({seen[identity]})" if seen[identity] > 1 else ""
        runs.append((factors, summary))
    out = out or folder.fresh("comparison")
    out.mkdir(parents=True, exist_ok=True)
    write(out.resolve(), runs, notes, quiet=False)


def write(path: Path, runs: list[Run], notes: list[str], quiet: bool) -> list[Row]:
    runs = [({k: _scalar(v) for k, v in factors.items()}, summary) for factors, summary in runs]
    factors = list(runs[0][0]) if runs else ["policy"]
    rows = estimates.tidy(runs)
    means, gaps = estimates.intervals(rows, factors), estimates.differences(rows, factors)
    for name, table in (("results", rows), ("intervals", means), ("differences", gaps)):
        folder.replace(path / f"{name}.csv", _csv(table))
    sections = [
        {
            "title": "All apps" if app == estimates.ALL else app,
            "plots": comparison_figures.of_app(_of(means, app), _of(gaps, app), factors),
            "means": _table(_of(means, app), factors, ""),
            "gaps": _table(_of(gaps, app), factors, "+"),
        }
        for app in dict.fromkeys(row["app"] for row in rows)
    ]
    page = report.page(
        "comparison.html",
        policies=list(dict.fromkeys(row["policy"] for row in rows)),
        runs=[summary for _, summary in runs],
        headings=[*factors, "Seeds", *_HEADINGS],
        sections=sections,
        notes=notes,
    )
    folder.replace(path / "report.html", page)
    if not quiet:
        overall = _table(_of(means, estimates.ALL), factors, "")
        lines = [*notes, f"Results: {path / 'results.csv'}", f"Report:  {path / 'report.html'}"]
        show_table([*factors, "Seeds", *_HEADINGS], overall, lines)
    return rows


def _of(table: list[Row], app: str) -> list[Row]:
    return [row for row in table if row["app"] == app]


def _table(table: list[Row], factors: list[str], sign: str) -> list[list[str]]:
    lines: dict[tuple[Any, ...], list[str]] = {}
    for row in table:
        if row["metric"] in _FORMS:
            form, scale = _FORMS[row["metric"]]
            key = tuple(row[name] for name in factors)
            text = wording.number(row["mean"], sign + form, scale=scale)
            if row["high"] is not None:
                text += f" ± {scale * (row['high'] - row['mean']):{form}}"
            lines.setdefault(key, [*map(str, key), str(row["seeds"])]).append(text)
    return list(lines.values())


def _scalar(value: object) -> object:
    return json.dumps(value) if isinstance(value, list | dict | bool) else value


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if prefix + key == "policy_options.ml-based.model":
            continue  # fitted afresh for each seed
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _csv(table: list[Row]) -> str:
    """Text that a spreadsheet would run as a formula gets a quote in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for line in [*map(list, table[:1]), *(row.values() for row in table)]:
        writer.writerow(f"'{v}" if isinstance(v, str) and v[:1] in "=+-@\t\r" else v for v in line)
    return text.getvalue()
