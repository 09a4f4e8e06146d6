"""Prequential evaluation: each sample is predicted, scored, and only then learned."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
from librt.vecs import vec

from vecbed import __version__, storage
from vecbed.inputs.table_file import Table, key_of
from vecbed.report import formatting
from vecbed.running.console import progress_bars, show_table
from vecbed.running.interrupts import Interrupts
from vecbed.studies.jobs import ResumableJobs
from vecbed.studies.workers import LocalWorkers
from vecbed_core.arrays import Array
from vecbed_core.errors import InputError, RunError
from vecbed_orchestrator.learners import configurations
from vecbed_orchestrator.learners.model import Sample
from vecbed_orchestrator.options import whole

UNSCORED = 200  # the first samples, as in the paper's evaluator
MAX_FEATURES = 1000
_POSITIVE = {"1", "true", "yes", "success"}
_LARGEST = 1e100  # of a feature, whose square must be finite
type Row = dict[str, Any]


def evaluate(
    stream: str | os.PathLike[str],
    *,
    learner: str | Iterable[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    label: str | None = None,
    positive: str | None = None,
    delay: int = 0,
    seed: int = 1,
    jobs: int | None = None,
    quiet: bool = False,
) -> list[Row]:
    """Do what `vecbed streams evaluate` does, and return the table's rows.

    The default is all 45 learners. Calling it again with the same `out` runs only those missing.
    """
    asked = learner.split(",") if isinstance(learner, str) else learner or configurations.NAMES
    names = list(dict.fromkeys(map(configurations.checked, asked)))
    whole("jobs", 1 if jobs is None else jobs, 1, 10_000)
    x, y = read(stream, label, positive)
    whole("delay", delay, 0, len(y) - UNSCORED - 1)
    path = Path(out).expanduser() if out else storage.made(None, "evaluation") / "table.csv"
    settings = f"{__version__} {x.shape} {delay} {seed}".encode()
    key = hashlib.sha256(settings + x.tobytes() + y.tobytes()).hexdigest()[:24]
    kept = ResumableJobs(path.with_name(f".{path.name}.learners"))

    def rows() -> list[Row]:
        found = [kept.answers.get(f"{key}-{name}") for name in configurations.NAMES]
        return [row for row in found if row]

    def save(done: float) -> None:
        watch(formatting.plural(len(names), "learner"), done)
        if len(now := rows()) > len(table):
            table[:] = now
            storage.replace(path, storage.as_csv(table))

    _check_is_ours(path, rows())
    table: list[Row] = []
    cases = {f"{key}-{n}": (n, x, y, delay, seed) for n in sorted(names, key=_slowest_first)}
    with Interrupts() as interrupts, progress_bars(quiet) as watch:
        failures = kept.run(score, cases, LocalWorkers(jobs), save, interrupts)
    if table and not quiet:
        _show(table, path)
    interrupts.check()
    for case, why in failures.items():
        raise RunError(f"{len(failures)} learners failed. The first was {cases[case][0]}: {why}")
    return table


def read(
    stream: str | os.PathLike[str], label: str | None = None, positive: str | None = None
) -> tuple[Array, Array]:
    """The features, and whether each label is the positive one."""
    table = Table(Path(stream))
    label = label or table.names[-1]
    labels = np.array([_class_of(text) for text in table.texts(label)])
    classes, first_rows = np.unique(labels, return_index=True)
    for row in [*np.flatnonzero(labels == ""), *sorted(first_rows)[2:]][:1]:
        raise InputError(
            f"{table.where(row)}: the label, {label}, is '{labels[row]:.40}'. A stream has two "
            "classes, in its last column or in the one that --label names."
        )
    yes = _POSITIVE & {*classes} if positive is None else {_class_of(positive)} & {*classes}
    if len(yes) != 1 and (positive is not None or {*classes} - {"0", "false"}):
        raise InputError(f"positive: say which label is the positive one: {' or '.join(classes)}.")
    features = [name for name in table.names if key_of(name) != key_of(label)]
    if not 1 <= len(features) <= MAX_FEATURES or table.rows <= UNSCORED:
        raise InputError(
            f"{table.path} has {len(features):,} features and {table.rows:,} rows. A stream needs "
            f"1 to {MAX_FEATURES:,} features, and more rows than the {UNSCORED} unscored ones."
        )
    x = np.column_stack([table.numbers(name) for name in features])
    for row, column in np.argwhere(np.abs(x) > _LARGEST)[:1]:
        raise InputError(f"{table.where(row)}: {features[column]} is beyond {_LARGEST:g}.")
    return x, np.isin(labels, list(yes))


def score(name: str, x: Array, y: Array, delay: int, seed: int) -> Row:
    """A label is learned only after `delay` more samples have been predicted."""
    configurations.create(name, seed).learn(
        Sample(vec[float](x[0].tolist())), 0
    )  # River is imported
    started_s, model, labels = (
        process_time(),
        configurations.create(name, seed),
        y.astype(int).tolist(),
    )
    guesses = np.zeros(len(y), bool)
    for index, values in enumerate(x):
        sample = Sample(vec[float](values.tolist()))
        guesses[index] = model.predict(sample) == 1
        if index >= delay:
            late = Sample(vec[float](x[index - delay].tolist())) if delay else sample
            model.learn(late, labels[index - delay])
    speed = len(y) / max(1e-9, process_time() - started_s)
    first = UNSCORED + delay
    truth, guesses, last_known = y[first:], guesses[first:], y[UNSCORED - 1 : -1 - delay]
    hits, said, real = (guesses & truth).sum(), guesses.sum(), truth.sum()
    accuracy, unchanged = np.mean(guesses == truth), np.mean(last_known == truth)
    by_chance = guesses.mean() * truth.mean() + (1 - guesses.mean()) * (1 - truth.mean())
    figures = {
        "accuracy": accuracy,
        "precision": _ratio(hits, said),
        "recall": _ratio(hits, real),
        "f_score": _ratio(2 * hits, said + real),
        "kappa": _ratio(accuracy - by_chance, 1 - by_chance),
        "model_size_kb": 8 * model.numbers() / 1000,
        "no_change_accuracy": unchanged,
        "kappa_temporal": _ratio(accuracy - unchanged, 1 - unchanged),
    }
    rounded = {key: round(float(value), 6) for key, value in figures.items()}
    return {"algorithm": name, **rounded, "samples_per_s": round(speed), "scored": len(truth)}


def _class_of(text: str) -> str:
    """So that 1, 1.0 and 1,00 are one class."""
    whole_part, _, fraction = text.strip().lower().replace(",", ".").partition(".")
    return (
        whole_part if whole_part.isdecimal() and not fraction.strip("0") else text.strip().lower()
    )


def _ratio(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else 0.0


def _slowest_first(name: str) -> tuple[bool, bool]:
    return not name.endswith(("+ARF", "+HAT")), not name.startswith("LB")


def _check_is_ours(path: Path, rows: list[Row]) -> None:
    if not path.exists():
        storage.check_file(path)
    elif not path.is_file() or not (
        rows
        and {*path.read_text("utf-8", "replace").splitlines()}
        <= {*storage.as_csv(rows).splitlines()}
    ):
        raise InputError(
            f"out: {path} exists, and is not the table of this stream and these settings. "
            "vecbed never overwrites results: choose another."
        )


def _show(table: list[Row], path: Path) -> None:
    ratios = ["accuracy", "precision", "recall", "f_score", "kappa", "kappa_temporal"]
    headings = [
        "Learner",
        "Accuracy",
        "Precision",
        "Recall",
        "F",
        "Kappa",
        "Temporal",
        "kB",
        "Per s",
    ]
    lines = [
        [row["algorithm"], *(f"{row[name]:.3f}" for name in ratios)]
        + [f"{row[name]:,.0f}" for name in ("model_size_kb", "samples_per_s")]
        for row in table
    ]
    baseline = f"Repeating the last known label scores {table[0]['no_change_accuracy']:.3f}."
    show_table(headings, lines, [f"{baseline} Temporal kappa is against that.", f"Table: {path}"])
