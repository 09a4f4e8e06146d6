"""`vecbed check`: what every policy must do, whether built in, a user's class or a server."""

import gc
import glob
import os
import random
import sys
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any, Literal, NamedTuple

import numpy as np

import vecbed
import vecbed_core.engine.rows
import vecbed_deploy
from vecbed.inputs import scenario_file
from vecbed.kinds import KINDS
from vecbed.results import junit as junit_report
from vecbed.results.task_table import unpack
from vecbed.running import in_memory
from vecbed.running.resolve import (
    PolicyChoice,
    name_and_object,
    overrides_of,
    resolved,
    with_policy,
)
from vecbed_core.arrays import Columns
from vecbed_core.config.scenario import Scenario
from vecbed_core.engine.runtime import Message
from vecbed_core.errors import PolicyError
from vecbed_core.market.rows import OFFERED
from vecbed_core.physical.outcomes import ROUTE_CLOSED
from vecbed_deploy.virtual import VirtualRun, assembled
from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.loading.user_code import Given, class_of
from vecbed_orchestrator.market.user_policy import PricingPolicy
from vecbed_orchestrator.node import Orchestrator, PendingDecision
from vecbed_orchestrator.offloading.user_policy import Policy
from vecbed_orchestrator.runners.inline import PolicyRunner

_TASKS = 1500  # in each short run
_MEMORY_MARKS = 5000, 15_000, 35_000, 75_000, 155_000  # tasks
_FLAT_BYTES_PER_TASK = 7  # under one pointer
_AT_ONCE = 100


class Finding(NamedTuple):
    """`passed` is None for a check that does not apply. `why` explains that, or a failure."""

    name: str
    passed: bool | None
    why: str


class _Inapplicable(Exception):
    pass


class _UnreliableRunner(PolicyRunner):
    """Holds back up to `late` outcomes and gives them in any order, and loses some."""

    def __init__(self, policy: CompiledPolicy, late: int, missing: float) -> None:
        super().__init__(policy)
        self._late, self._missing = late, missing
        self._rng = random.Random(0)
        self._held: list[tuple[PendingDecision, Message]] = []

    def submit_feedback(self, pending: PendingDecision, feedback: Message) -> None:
        if self._rng.random() >= self._missing:
            self._held.append((pending, feedback))
        if len(self._held) > self._late:
            chosen = self._rng.choice(self._held)[0]
            # A sale's release never overtakes its reply.
            first = next(i for i, (each, _) in enumerate(self._held) if each is chosen)
            self.learn(*self._held.pop(first))


def check(
    policy: PolicyChoice,
    scenario: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    set: Mapping[str, object] | None = None,
    junit: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> list[Finding]:
    """Do what `vecbed check` does. The default scenario is `highway`; for pricing, `cell-v`."""
    with junit_report.reporting(junit, "vecbed check") as cases:
        findings = _findings(policy, scenario, set, quiet)
        for name, passed, why in findings:
            failed: Literal["skipped", "failure"] = "skipped" if passed is None else "failure"
            cases.append(junit_report.Case(name, "passed" if passed else failed, why))
    return findings


def _findings(
    policy: PolicyChoice,
    scenario: str | os.PathLike[str] | Mapping[str, Any] | None,
    changes: Mapping[str, object] | None,
    quiet: bool,
) -> list[Finding]:
    name, given = name_and_object(policy)
    if scenario is None and str(name).lower().endswith((".yaml", ".yml")):
        scenario, name = str(name), None
    elif scenario is None:
        scenario = KINDS[registry.kind_served_by(str(name), given)].check_preset
    fixed: dict[str, object] = {
        "policy": name,
        "events": [],
        "warmup": 0,
        "scale": 1,
        "clock": "virtual",
    }
    loaded = with_policy(scenario_file.load(scenario, overrides_of(changes, fixed)))
    loaded = resolved(loaded, registry.code_of(loaded, given))
    registry.check(loaded, given)
    suite, findings = _Suite(loaded, given), list[Finding]()
    if registry.is_remote(loaded.policy) and not quiet:
        print("The server is asked some 12,000 times, mostly one at a time.", flush=True)
    for title, test in suite.checks().items():
        if not quiet and sys.stdout.isatty():
            print(f"....  {title}", end="\r", flush=True)
        try:
            if findings and not findings[0].passed:
                raise _Inapplicable("it failed the first check.")
            test()
            findings.append(Finding(title, True, ""))
        except (PolicyError, _Inapplicable) as error:
            findings.append(Finding(title, isinstance(error, _Inapplicable) and None, str(error)))
        if not quiet:
            word = {True: "pass", False: "FAIL", None: "skip"}[findings[-1].passed]
            why = "".join(f"\n      {line}" for line in findings[-1].why.splitlines())
            print(f"{word}  {title}{why}", flush=True)
    return findings


class _Suite:
    def __init__(self, scenario: Scenario, given: Given) -> None:
        self._base, self._given = scenario, given
        self._remote = registry.is_remote(scenario.policy)
        self._first: Columns = {}

    def checks(self) -> dict[str, Callable[[], object]]:
        return {
            "It gives every request a valid answer": self.check_answers,
            "One seed gives the same answers": self.check_repeatability,
            "It takes outcomes late and out of order": self.check_late_outcomes,
            "It goes on when outcomes are missing": self.check_missing_outcomes,
            "It works through outages and in several regions": lambda: self._rows(
                self._with_faults()
            ),
            "Its memory stays flat": self.check_memory_is_flat,
            "It answers many requests in flight at once": self.check_concurrent_requests,
        }

    def check_answers(self) -> None:
        self._first = self._rows(self._short())

    def check_repeatability(self) -> None:
        once, again = self._first, self._rows(self._short())
        differs = np.zeros(len(once["task_id"]), bool)
        for name in {"route", "server_rsu", *OFFERED} & once.keys():
            differs |= np.nan_to_num(once[name]) != np.nan_to_num(again[name])
        if differs.any():
            raise PolicyError(
                f"Two runs with one seed first differed at the task created at "
                f"{once['created_s'][differs].min():.3f} s. Seed every generator from the seed "
                "in the setup, read no real clock, and forget earlier runs when prepared."
            )

    def check_late_outcomes(self) -> None:
        cls = class_of(registry.code_of(self._base, self._given))
        idle = Policy.learn, PricingPolicy.learn, PricingPolicy.release
        hooks = [getattr(cls, name) for name in ("learn", "release") if hasattr(cls, name)]
        if hooks and all(hook in idle for hook in hooks):
            raise _Inapplicable("It has no method learn.")
        self._rows(self._short(), late=300)

    def check_missing_outcomes(self) -> None:
        for missing in (0.5, 1.0):
            self._rows(self._short(), missing=missing)

    def check_memory_is_flat(self) -> None:
        if self._remote:
            raise _Inapplicable("A server's memory cannot be seen from here. Watch it in a soak.")
        # Few vehicles have few tasks in flight, whose own memory would blur the reading.
        few = self._base.model_copy(update={"vehicles": min(100, self._base.vehicles)})
        marks, tasks, before = list(_MEMORY_MARKS), 0, None
        tracemalloc.start()
        try:
            for rows in self._chunks(_sized_for(few, 1.1 * marks[-1]), 20, 0.5):
                tasks += len(rows["task_id"])
                del rows
                if tasks < marks[0]:
                    continue
                gc.collect()
                snapshot, marks = _snapshot(), marks[1:]
                if before is not None:
                    growth = snapshot.compare_to(before[1], "lineno")
                    each = sum(line.size_diff for line in growth) / (tasks - before[0])
                    if each < _FLAT_BYTES_PER_TASK:
                        return
                    if not marks:
                        raise PolicyError(
                            f"After {tasks:,} tasks it still grew by {each:,.0f} bytes a task, "
                            f"most of all at {growth[0].traceback}. Some outcomes never come, so "
                            "keep what `learn` needs in view.note, and bound any history."
                        )
                before = tasks, snapshot
            raise _Inapplicable("The scenario's trace or tasks end too soon to tell.")
        finally:
            tracemalloc.stop()

    def check_concurrent_requests(self) -> None:
        if not self._remote:
            raise _Inapplicable("A class is called for one request at a time.")
        _ask_concurrently(self._base)

    def _short(self) -> Scenario:
        return _sized_for(self._base, _TASKS)

    def _with_faults(self) -> Scenario:
        settings = _sized_for(self._base.model_copy(update={"scale": 2}), 2 * _TASKS).model_dump()
        events: list[dict[str, object]] = [{"what": "rsu-down"}, {"what": "surge", "rate": 5}]
        kind = KINDS[self._base.kind]
        events += kind.check_events
        start_s = self._base.all_started_s
        step_s = (float(settings["duration"].split()[0]) - start_s) / (len(events) + 2)
        settings["events"] = [
            event | {"at": f"{start_s + step_s * index} s", "for": f"{max(step_s, 0.001)} s"}
            for index, event in enumerate(events, 1)
        ]
        return scenario_file.load(settings, kind.check_settings.items())

    def _rows(self, scenario: Scenario, late: int = 0, missing: float = 0) -> Columns:
        rows = in_memory.joined([*self._chunks(scenario, late, missing)])
        if "route" in rows and (closed := rows["outcome"] == ROUTE_CLOSED).any():
            raise PolicyError(
                f"It chose a closed route for {closed.sum():,} of {len(closed):,} tasks. "
                "Choose among the view's routes."
            )
        order = np.lexsort([rows["task_id"], rows["created_s"]])
        return {name: column[order] for name, column in rows.items()}

    def _chunks(self, scenario: Scenario, late: int, missing: float) -> Iterator[Columns]:
        policy = registry.create(scenario, deepcopy(self._given))
        for progress in VirtualRun(scenario, _UnreliableRunner(policy, late, missing)):
            yield unpack(progress.rows, scenario)


def _sized_for(scenario: Scenario, tasks: float) -> Scenario:
    duration_s = scenario.all_started_s + tasks / scenario.tasks_per_s
    return scenario.model_copy(update={"duration_s": duration_s, "arrivals": None})


def _snapshot() -> tracemalloc.Snapshot:
    """Without the rows on their way here, and the snapshots themselves."""
    packages = vecbed, vecbed_deploy
    passing = [f"{glob.escape(str(package.__path__[0]))}/*" for package in packages]
    passing += [
        glob.escape(str(module.__file__)) for module in (vecbed_core.engine.rows, tracemalloc)
    ]
    return tracemalloc.take_snapshot().filter_traces(
        [tracemalloc.Filter(False, p) for p in passing]
    )


def _ask_concurrently(scenario: Scenario) -> None:
    class Collecting(PolicyRunner):
        def submit(self, orchestrator: Orchestrator, pending: PendingDecision) -> None:
            cases.append(pending)
            orchestrator.runtime.paused = len(cases) == _AT_ONCE

    cases: list[PendingDecision] = []
    run = _sized_for(scenario, 10 * _AT_ONCE)
    proxy = registry.proxy_of(run, registry.deployment_of(run))
    runtime, _ = assembled(run, Collecting(registry.create(run, proxy)))
    runtime.start()
    runtime.advance(run.duration_s, 10**9)
    if cases:
        who, answers = proxy.ask([pending.question() for pending in cases])
        for pending, answer in zip(cases, answers, strict=True):
            pending.settle(who, answer)
    proxy.finish()
