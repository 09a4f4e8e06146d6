"""A sweep's folder, where each cell's summary is kept.

A cell's file is named by a hash of its scenario, its policy's code and the vecbed that ran it, and
it records the data files that the policy read. So a sweep resumes where it stopped, and never
takes an old answer for a changed question.
"""

import contextlib
import fcntl
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from vecbed import storage
from vecbed.inputs import scenario_file
from vecbed.running import in_memory
from vecbed.running.interrupts import Interrupts
from vecbed.running.resolve import resolved
from vecbed.studies.jobs import ResumableJobs
from vecbed.studies.workers import Answer, RayWorkers, Workers
from vecbed_core.config.scenario import Scenario
from vecbed_core.errors import InputError, VecbedError
from vecbed_deploy import version_check
from vecbed_orchestrator.loading import data_files
from vecbed_orchestrator.loading.data_files import Digests
from vecbed_orchestrator.loading.policy_bundle import PolicyBundle

FORMAT_VERSION = 1
type Summary = dict[str, Any]


@dataclass(frozen=True)
class UserPolicy:
    bundle: PolicyBundle
    digest: str
    files_read: Digests  # as it was loaded


@dataclass(frozen=True)
class Cell:
    factors: dict[str, Any]  # policy first
    scenario: Scenario
    policy: UserPolicy
    files_named: list[str]

    @cached_property
    def key(self) -> str:
        return _key(_this_vecbed(), self.scenario.model_dump_json(), self.policy.digest)

    def __str__(self) -> str:
        values = self.factors | {"seed": self.scenario.seed}
        return ", ".join(f"{name}={value}" for name, value in values.items())


class CellStore:
    """`summaries` has those of the `cells` that are known, by key."""

    def __init__(self, path: Path, cells: list[Cell]) -> None:
        self.path = path
        self.notes: list[str] = []
        self.jobs = ResumableJobs(path / "cells")
        by_maker = self._read(cells)
        self.summaries = by_maker.pop(_this_vecbed(), {})
        if len(self.summaries) == len(cells):
            return
        # Another vecbed's model may differ, so its cells are used only if they are the whole sweep.
        for maker, summaries in by_maker.items():
            if len(summaries) == len(cells):
                self.summaries = summaries
                self.notes = [
                    f"These results are vecbed {maker}'s. For this one's, use a new folder."
                ]
                return
            self.notes.append(
                f"{len(summaries):,} cells of vecbed {maker} are run again, so that all have one "
                "model. Their files stay."
            )

    def check_data(self, workers: Workers) -> None:
        """Refuse to go on if a file that a policy read has changed."""
        read = [each.get("policy_files", {}) for each in self.summaries.values()]
        now = (
            _digests_seen_by(workers, sorted({path for files in read for path in files}))
            if any(read)
            else {}
        )
        for path in (path for files in read for path in files if files[path] != now[path]):
            raise InputError(
                f"out: {self.path} holds results of a policy that read {path}, which has changed "
                "since. vecbed never overwrites results: choose another folder."
            )

    def run_missing(
        self,
        cells: list[Cell],
        workers: Workers,
        watch: Callable[[float], None],
        interrupts: Interrupts,
    ) -> dict[str, str]:
        """Returns why each cell failed that did."""
        if len(self.summaries) == len(cells):
            return {}
        # Seed by seed, so that a part of the sweep is a whole one with fewer seeds.
        cases = {cell.key: (cell,) for cell in sorted(cells, key=lambda cell: cell.scenario.seed)}
        failures = self.jobs.run(_run_cell, cases, workers, watch, interrupts)
        answers = self.jobs.answers
        self.summaries = {key: answers[key]["summary"] for key in cases if key in answers}
        return {str(cases[key][0]): why for key, why in failures.items()}

    def _read(self, cells: list[Cell]) -> dict[str, dict[str, Summary]]:
        """The folder's summaries, by the vecbed that made them and then by their cell's key."""

        @cache
        def by_settings() -> dict[str, list[Cell]]:
            found = defaultdict(list)
            for cell in cells:
                found[_settings(cell.scenario)].append(cell)
            return found

        keys, others = {cell.key for cell in cells}, 0
        by_maker: dict[str, dict[str, Summary]] = defaultdict(dict)
        for key, kept in list(self.jobs.answers.items()):
            try:
                summary, settings = kept["summary"], kept["scenario"]
                maker = kept.get("made_by", summary["vecbed_version"])
            except LookupError, TypeError:
                del self.jobs.answers[key]  # it is damaged, so its cell is run again
                continue
            matches = [key] if key in keys else []
            if not matches and maker != _this_vecbed():
                text, scenario = to_json(settings).decode(), scenario_file.load(settings, (), False)
                alike = by_settings().get(_settings(scenario), [])
                matches = [x.key for x in alike if _key(maker, text, x.policy.digest) == key]
            by_maker[maker] |= dict.fromkeys(matches, summary)
            others += not matches
        if others:
            raise InputError(
                f"out: {self.path} holds {others:,} results of other settings or policy code. "
                "To extend that sweep, repeat its policies, values and seeds. vecbed never "
                "overwrites results, so otherwise choose another folder."
            )
        return by_maker


@contextlib.contextmanager
def claimed(path: Path, cells: list[Cell]) -> Iterator[CellStore]:
    """A new folder, or that of an earlier sweep whose results are all part of this one."""
    marker = path / "sweep.json"
    if not marker.exists():
        storage.check(path)
        with contextlib.suppress(FileExistsError):
            storage.create(
                marker, json.dumps({"format_version": FORMAT_VERSION}) + "\n", durable=True
            )
    with marker.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"out: another sweep is writing to {path}.") from None
        for draft in path.glob(".*.part"):  # of one that was killed
            os.unlink(draft)
        yield CellStore(path.resolve(), cells)


@cache
def _this_vecbed() -> str:
    return str(version_check.installed())


def _key(maker: str, scenario_json: str, policy_digest: str) -> str:
    return hashlib.sha256(f"{maker}{scenario_json}{policy_digest}".encode()).hexdigest()[:24]


def _settings(scenario: Scenario) -> str:
    """Without what each release works out afresh from the scenario's files."""
    return scenario.model_dump_json(exclude={"inputs": {"files", "present", "task_rate"}})


def _run_cell(cell: Cell) -> Answer:
    tracker = data_files.FileTracker()
    try:
        scenario, code = cell.policy.bundle.unpack(cell.scenario)
        tracker.add_named(cell.files_named)
        with contextlib.nullcontext() if code is None else tracker.tracking():
            summary = in_memory.summary_of(resolved(scenario, code), code)
    except VecbedError as error:
        return str(error)
    summary["policy_files"] = tracker.digests() | cell.policy.files_read
    return {"made_by": _this_vecbed(), "scenario": cell.scenario.model_dump(), "summary": summary}


def _digests_seen_by(workers: Workers, paths: list[str]) -> data_files.Digests:
    """A cluster's hosts may have files that this one has not, and the other way round."""
    here = _digests(paths)
    if not isinstance(workers, RayWorkers):
        return here
    there: Any = workers.submit(0, _digests, (paths,)).result()
    return {path: there[path] or here[path] for path in paths}


def _digests(paths: list[str]) -> data_files.Digests:
    return {path: data_files.digest(path) for path in paths}
