"""The tables and the report that compare runs: a sweep's cells, or run folders."""

import hashlib
import json
from collections import Counter
from math import floor, log10
from pathlib import Path
from typing import Any

from vecbed import storage
from vecbed.inputs import scenario_file
from vecbed.kind import Kind
from vecbed.kinds import KINDS
from vecbed.report import formatting, pages
from vecbed.results.result import Result
from vecbed.running import fitting, provenance
from vecbed.running.console import show_table
from vecbed.studies.comparison import estimates, plots
from vecbed.studies.comparison.estimates import Row, Run
from vecbed_core.config.scenario import Scenario
from vecbed_core.config.settings import flattened
from vecbed_core.errors import InputError


def compare_runs(folders: list[Path], out: storage.Out, quiet: bool) -> Path:
    scenarios, summaries, notes = [], [], []
    for path in folders:
        if (path / "sweep.json").exists():
            raise InputError(f"{path} is a sweep, whose report is {path / 'report.html'}.")
        try:
            summary = Result.open(path).summary
            if not summary["complete"] or summary["faithful"] is False:
                notes.append(
                    f"{path.name} is {'unfaithful' if summary['complete'] else 'incomplete'}."
                )
        except OSError, ValueError, KeyError, TypeError:
            raise InputError(f"{path} is not a run's folder: no readable summary.json.") from None
        summaries.append(summary)
        scenarios.append(scenario_file.load(path / "scenario.yaml", read_inputs=False))
    settings = [_comparable(each) for each in scenarios]
    for each, scenario, summary in zip(settings, scenarios, summaries, strict=True):
        # A model that is fitted afresh for each seed does not tell runs apart.
        for key, given in scenario.policy_options.items():
            if "model" in given and fitting.has_own_model(scenario, key, summary["vecbed_version"]):
                del each[f"policy_options.{key}.model"]
    if len({each["kind"] for each in settings}) != 1:
        raise InputError("give the folders of offloading runs, or of markets, but not of both.")
    # A number of arrivals takes a different time with each seed.
    ignored = ["policy", "seed", *["duration"] * all(each["arrivals"] for each in settings)]
    keys = dict.fromkeys(key for each in settings for key in each if key not in ignored)
    varied = [key for key in keys if len({json.dumps(each.get(key)) for each in settings}) > 1]
    options = [key for key in varied if key.startswith("policy_options.")]
    names = [_version(each, summaries) for each in summaries]
    versions = Counter(
        name for name, _ in {*zip([s["policy"] for s in summaries], names, strict=True)}
    )
    if len(releases := dict.fromkeys(each["vecbed_version"] for each in summaries)) > 1:
        notes.append(f"These runs are of vecbed {' and '.join(releases)}, whose models may differ.")
    short = len({*map(formatting.policy_label, versions)}) == len(versions)
    runs: list[Run] = []
    seen: Counter[str] = Counter()
    for each, summary, version in zip(settings, summaries, names, strict=True):
        name = summary["policy"]
        # A policy's options belong to its name: other policies have no value for them.
        prefix = f"policy_options.{name.rpartition(':')[2]}."
        own = [
            f"{k[len(prefix) :]}={each[k]}" for k in options if k.startswith(prefix) and k in each
        ]
        own += [f"[{version[:6]}]"] if versions[name] > 1 else []
        label = " ".join([formatting.policy_label(name) if short else name, *own])
        factors: Row = {"policy": label} | {
            key: each.get(key) for key in varied if key not in options
        }
        identity = json.dumps([factors, summary["seed"]])
        seen[identity] += 1
        factors["policy"] += f" ({seen[identity]})" if seen[identity] > 1 else ""
        runs.append((factors, summary))
    made = storage.made(out, "comparison")
    write(made, runs, notes, quiet, [])
    return made


def write(
    path: Path, runs: list[Run], notes: list[str], quiet: bool, about: list[str]
) -> list[Row]:
    """`notes` are warnings. `about` is what all the runs share."""
    runs = [({k: _scalar(v) for k, v in factors.items()}, summary) for factors, summary in runs]
    factors = list(runs[0][0]) if runs else ["policy"]
    kind = KINDS[runs[0][1]["kind"] if runs else "offloading"]
    headings = [headline.heading for headline in kind.headlines.values()]
    rows = estimates.tidy(runs)
    means, gaps = estimates.intervals(rows, factors), estimates.differences(rows, factors)
    estimate = ["metric", "seeds", "mean", "low", "high"]
    for name, table, columns in (
        ("results", rows, ["seed", "app"]),
        ("intervals", means, ["app", *estimate]),
        ("differences", gaps, ["app", "baseline", *estimate]),
    ):
        storage.replace(path / f"{name}.csv", storage.as_csv(table, [*factors, *columns]))
    notes = [*notes, *dict.fromkeys(note for _, each in runs for note in each.get("notes", []))]
    if events := estimates.events(runs):
        storage.replace(path / "events.csv", storage.as_csv(events))
    unit = kind.objective.loss_unit
    event_headings = ["Event", *factors, f"Loss ({unit})", "Recovered", "Start to recovery (s)"]
    event_lines = [
        [
            loss["event"],
            *(str(loss[name]) for name in factors),
            _estimate(loss, kind.objective.loss_form),
            f"{recovery['seeds']} of {loss['seeds']}" if loss["seeds"] else "-",
            _estimate(recovery, ",.1f"),
        ]
        for loss, recovery in zip(events[::2], events[1::2], strict=True)
    ]
    event_lines.sort(key=lambda line: int(line[0].partition(".")[0]))
    owners = {each["policy"]: summary["policy"].rpartition(":")[2] for each, summary in runs}
    sections = [
        {
            "title": "All apps" if app == estimates.ALL else app,
            "plots": plots.of_app(_of(means, app), _of(gaps, app), factors, kind, owners),
            "means": _lines(_of(means, app), factors, kind, ""),
            "gaps": _lines(_of(gaps, app), factors, kind, "+"),
        }
        for app in dict.fromkeys(row["app"] for row in rows)
    ]
    page = pages.page(
        "comparison.html",
        policies=list(dict.fromkeys(row["policy"] for row in rows)),
        runs=[summary for _, summary in runs],
        headings=[*factors, "Seeds", *headings],
        sections=sections,
        notes=notes,
        about=about,
        events=[event_headings, *event_lines] if events else [],
    )
    storage.replace(path / "report.html", page)
    if not quiet:
        overall = _lines(_of(means, estimates.ALL), factors, kind, "")
        lines = [*notes, f"Results: {path / 'results.csv'}", f"Report:  {path / 'report.html'}"]
        show_table([*factors, "Seeds", *headings], overall, [])
        if paired := _lines(_of(gaps, estimates.ALL), factors, kind, "+"):
            show_table([], [], [f"Less {gaps[0]['baseline']}, seed by seed:"])
            show_table([*factors, "Seeds", *headings], paired, [])
        show_table(event_headings, event_lines, lines)
    return rows


def _of(table: list[Row], app: str) -> list[Row]:
    return [row for row in table if row["app"] == app]


def _lines(table: list[Row], factors: list[str], kind: Kind, sign: str) -> list[list[str]]:
    lines: dict[tuple[Any, ...], list[str]] = {}
    for row in table:
        if headline := kind.headlines.get(row["metric"]):
            key = tuple(row[name] for name in factors)
            text = _estimate(row, headline.form, headline.scale, sign)
            lines.setdefault(
                key, [*("-" if each is None else str(each) for each in key), str(row["seeds"])]
            ).append(text)
    return list(lines.values())


def _estimate(row: Row, form: str, scale: float = 1, sign: str = "") -> str:
    if row["high"] is None:
        return formatting.number(row["mean"], sign + form, scale=scale)
    reach = scale * (row["high"] - row["mean"])
    if form.endswith("g"):  # so that both have the same decimals
        size = max(abs(scale * row["mean"]), reach) or 1
        form = f".{max(0, int(form[1:-1]) - 1 - floor(log10(size)))}f"
    return f"{scale * row['mean']:{sign}{form}} ± {reach:{form}}"


def _scalar(value: object) -> object:
    return json.dumps(value) if isinstance(value, list | dict | bool) else value


def _version(summary: dict[str, Any], others: list[dict[str, Any]]) -> str:
    """Of the policy's code, and of those of its data files that differ between that code's runs."""
    code, read = summary.get("policy_digest"), summary.get("policy_files", {})
    alike = [each for each in others if read and each.get("policy_digest") == code]
    data = [read[path] for path in provenance.contested_files(alike) if path in read]
    return hashlib.sha256(repr([code, data]).encode()).hexdigest() if data else str(code)


def _comparable(scenario: Scenario) -> dict[str, Any]:
    dumped = scenario.model_dump(exclude={"inputs": {"files", "present", "task_rate"}})
    return {
        key: hashlib.sha256(json.dumps(value).encode()).hexdigest()[:6]
        if isinstance(value, dict) or (isinstance(value, list) and key.startswith("apps."))
        else value
        for key, value in flattened(dumped)
    }
