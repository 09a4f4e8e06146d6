"""Every feature through every interface, at a usual size and at ten times that, in one table.

Times are wall-clock seconds: of the whole command on the CLI, and of the call in Python, after the
imports. The inputs are drawn from `--seed`, so another seed gives inputs that nothing was tuned
to. It needs the extras `rl` and `streams`, and an otherwise idle machine.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import gymnasium
import pyarrow.parquet as pq

import samples
import servers
import vecbed
import vecbed.gym
import vecbed.streams
from means import print_table
from measure import VECBED, require_compiled
from vecbed_orchestrator.loading.registry import POLICY_KINDS

SCENARIOS = {"offloading": "../road.yaml", "market": "../market.yaml"}
OWN = {"offloading": "../road/policy.py:MyPolicy", "market": "../market/policy.py:MyPolicy"}
TRAINED = ["ppo", "mb-ppo", "adrap"]  # run from a saved file; their training has rows of its own


class PendingDecision(NamedTuple):
    """`work(size)` is timed, in a new folder, after `prepare(size)`. It may return a remark."""

    feature: str
    interface: str
    small: str
    work: Callable[[int], object]
    prepare: Callable[[int], object] = int
    sizes: tuple[int, ...] = (1, 10)


def cli(command: str) -> None:
    subprocess.run([VECBED, *command.split()], check=True, stdout=subprocess.DEVNULL)


def both(
    feature: str, small: str, command: str, call: Callable, **more: object
) -> Iterator[PendingDecision]:
    """In `command`, {n} is the size, and {60n} is 60 times that."""

    def typed(size: int) -> None:
        cli(re.sub(r"\{(\d*)n\}", lambda match: str(int(match[1] or 1) * size), command))

    yield PendingDecision(feature, "CLI", small, typed, **more)
    yield PendingDecision(feature, "Python", small, call, **more)


def start_up() -> Iterator[PendingDecision]:
    for command, target in [
        ("--help", "; target 0.3 s"),
        ("policies", ""),
        ("init", ""),
        ("run --clock virtual", "; target 2 s"),
    ]:
        yield PendingDecision(
            f"Start-up: `{command}`{target}", "CLI", "", lambda _, c=command: cli(c), sizes=(1,)
        )
    code = [sys.executable, "-c", "from vecbed import Policy, run"]
    yield PendingDecision(
        "Start-up: imports", "Python", "", lambda _: subprocess.run(code), sizes=(1,)
    )


def _policies() -> Iterator[tuple[str, str, str]]:
    """Each one's kind, label, and name as a user gives it."""
    for kind, each in POLICY_KINDS.items():
        for name in each.built_in:
            yield kind, f"`{name}`", f"../{name}.json" if name in TRAINED else name
        yield kind, f"a user's {kind} class", OWN[kind]


def _saved(policy: str, size: int) -> None:
    if policy.endswith(".json") and not Path(policy).exists():
        options = {} if "/ppo" in policy else {"steps": 0, "epochs": 1}
        name = Path(policy).stem
        changes = {"policy_options": {name: options}}
        vecbed.train(
            SCENARIOS["market"], policy=name, out=policy, arrivals=2500, set=changes, quiet=True
        )


def _virtual(kind: str, policy: str, seconds: int, size: int) -> str:
    started_s = monotonic()
    result = vecbed.run(SCENARIOS[kind], policy=policy, duration=seconds * size, quiet=True)
    rows = pq.read_metadata(result.folder / "tasks.parquet").num_rows
    return f"{rows / (monotonic() - started_s):,.0f} tasks/s"


def _live(kind: str, policy: str, size: int) -> str:
    flags = f"--clock live --policy {policy} --duration 6s --scale {size} --out out"
    cli(f"run {SCENARIOS[kind]} {flags}")
    return _health(vecbed.Result.open("out").summary)


def _health(summary: dict) -> str:
    decision, lateness = (summary[f"{name}_ms"]["p99"] for name in ("decision", "lateness"))
    verdict = "" if summary["faithful"] else ", UNFAITHFUL"
    return f"p99 {decision:.3g} ms deciding, {lateness:.3g} ms late{verdict}"


def virtual() -> Iterator[PendingDecision]:
    for kind, label, policy in _policies():
        command = f"run {SCENARIOS[kind]} --policy {policy} --duration {{60n}}s"
        call, prepare = partial(_virtual, kind, policy, 60), partial(_saved, policy)
        yield from both(f"Virtual: {label}", "60 s", command, call, prepare=prepare)


def live() -> Iterator[PendingDecision]:
    for kind, label, policy in _policies():
        work, prepare = partial(_live, kind, policy), partial(_saved, policy)
        yield PendingDecision(f"Live: {label}", "CLI", "6 s, scale 1", work, prepare)

    def call(size: int) -> str:
        run = vecbed.run(SCENARIOS["offloading"], clock="live", duration=6, scale=size, quiet=True)
        return _health(run.summary)

    yield PendingDecision("Live: `toll`", "Python", "6 s, scale 1", call)
    command = f"stress {SCENARIOS['offloading']} --shape soak --rate {{1000n}} --duration 4s"
    yield from both(
        "Stress: a soak",
        "4 s at 1,000/s",
        command,
        lambda n: vecbed.stress(
            SCENARIOS["offloading"], shape="soak", rate=1000 * n, duration=4, quiet=True
        ),
    )


def remote() -> Iterator[PendingDecision]:
    for form in ("unary", "streaming"):
        with servers.started(form) as url:
            feature = f"a {form} server"
            yield PendingDecision(
                f"Virtual: {feature}", "gRPC", "10 s", partial(_virtual, "offloading", url, 10)
            )
            yield PendingDecision(
                f"Live: {feature}", "gRPC", "6 s, scale 1", partial(_live, "offloading", url)
            )
            yield PendingDecision(
                f"Check: {feature}", "gRPC", "", lambda _, u=url: cli(f"check {u}"), sizes=(1,)
            )
    own = OWN["offloading"]
    yield from both(
        "Check: a class", "", f"check {own}", lambda _: vecbed.check(own, quiet=True), sizes=(1,)
    )


def agents() -> Iterator[PendingDecision]:
    def steps(name: str, kind: str, size: int) -> str:
        env, started_s = gymnasium.make(f"vecbed/{name}-v0", scenario=SCENARIOS[kind]), monotonic()
        env.reset(seed=1)
        env.action_space.seed(1)
        actions = [env.action_space.sample() for _ in range(100)]
        for step in range(30_000 * size):
            if env.step(actions[step % 100])[3]:
                env.reset()
        return f"{30_000 * size / (monotonic() - started_s):,.0f} steps/s"

    for name, kind in (("Offloading", "offloading"), ("Pricing", "market")):
        yield PendingDecision(
            f"Agent: {kind}", "Gymnasium", "30,000 steps", partial(steps, name, kind)
        )


def comparing() -> Iterator[PendingDecision]:
    road, names = SCENARIOS["offloading"], ["toll", "ucb-app", "random"]
    yield from both(
        "Sweep",
        "6 cells of 60 s",
        f"sweep {road} --policy {','.join(names)} --seeds {{2n}}",
        lambda n: vecbed.sweep(road, policy=names, seeds=2 * n, quiet=True),
    )

    def runs(size: int) -> None:
        for index in range(3 * size):
            seed, policy = divmod(index, 3)
            vecbed.run(
                road, policy=names[policy], seed=seed, duration=10, out=f"in/{index}", quiet=True
            )

    def folders() -> list[str]:
        return [*map(str, Path("in").iterdir())]

    yield PendingDecision(
        "Report: comparing", "CLI", "3 runs", lambda _: cli(f"report {' '.join(folders())}"), runs
    )
    yield PendingDecision(
        "Report: comparing",
        "Python",
        "3 runs",
        lambda _: vecbed.compare(folders(), quiet=True),
        runs,
    )

    def large(size: int) -> str:
        """The table is closed when the last task has ended, and the report is then built."""
        cli(f"run {road} --scale 10 --arrivals {1_000_000 * size} --out out")
        table, page = (Path("out", name).stat() for name in ("tasks.parquet", "report.html"))
        return f"report in {page.st_mtime - table.st_mtime:.2f} s, {page.st_size / 1e6:.1f} MB"

    yield PendingDecision(
        "Report: with its run; targets 15 s and 10 MB", "CLI", "1 million tasks", large
    )


def training() -> Iterator[PendingDecision]:
    market = SCENARIOS["market"]
    for name in ["thompson", *TRAINED]:
        yield from both(
            f"Train: `{name}`",
            "2,500 arrivals",
            f"train {market} --policy {name} --arrivals {{2500n}} --out m.json",
            lambda n, p=name: vecbed.train(
                market, policy=p, arrivals=2500 * n, out="m.json", quiet=True
            ),
        )
    yield from both(
        "Train: `ml-based`",
        "a run of 5 min",
        "train run --out m.json",
        lambda _: vecbed.train("run", out="m.json", quiet=True),
        prepare=_recorded,
    )


def _recorded(size: int) -> None:
    vecbed.run(SCENARIOS["offloading"], policy="random", duration=300 * size, out="run", quiet=True)


def streams() -> Iterator[PendingDecision]:
    road, module, learners = SCENARIOS["offloading"], vecbed.streams, "LB+EFDT,HT,kNN"
    yield from both(
        "Streams: record",
        "2,500 samples",
        f"streams record {road} --samples {{2500n}}",
        lambda n: module.record(road, samples=2500 * n, quiet=True),
    )
    yield from both(
        "Streams: evaluate three learners",
        "2,500 samples",
        f"streams evaluate s/edge.csv --learner {learners}",
        lambda _: module.evaluate("s/edge.csv", learner=learners, quiet=True),
        prepare=lambda n: module.record(road, samples=2500 * n, out="s", quiet=True),
    )
    yield from both(
        "Streams: rank",
        "45 learners",
        "streams rank t.csv",
        lambda _: module.rank("t.csv").write(),
        prepare=lambda n: samples.scores(Path("t.csv"), 45 * n),
    )


def inputs() -> Iterator[PendingDecision]:
    def loading(
        feature: str, small: str, key: str, name: str, prepare: Callable
    ) -> Iterator[PendingDecision]:
        road = SCENARIOS["offloading"]
        command = f"run {road} --set {key}={name} --duration 5s"
        call = partial(vecbed.run, road, set={key: name}, duration=5, quiet=True)
        return both(feature, small, command, lambda _: call(), prepare=prepare)

    for form in ("xml", "csv", "parquet"):
        name = f"trace.{form}"
        prepare = partial(lambda path, n: samples.trace(path, 2000, 100 * n), Path(name))
        yield from loading(f"Trace: {form}", "200,000 samples", "road.trace", name, prepare)
    yield from loading("Replay", "a run of 5 min", "workload.tasks", "run", _recorded)
    yield from both(
        "Import: EdgeCloudSim",
        "40 RSUs",
        "import edgecloudsim .",
        lambda _: vecbed.import_edgecloudsim(".", "scenario.yaml"),
        prepare=lambda n: samples.edgecloudsim(40 * n),
    )


def timed(case: PendingDecision) -> list[str]:
    times_s, remark = [], ""
    for size in case.sizes:
        with tempfile.TemporaryDirectory(dir=".") as folder, contextlib.chdir(folder):
            os.environ["XDG_CACHE_HOME"] = os.getcwd()
            case.prepare(size)
            started_s = monotonic()
            said = case.work(size)
            times_s.append(f"{monotonic() - started_s:.2f}")
            remark = said if isinstance(said, str) else ""
    line = [*case[:3], *[*times_s, ""][:2], remark]
    print(*line, sep=" | ", file=sys.stderr, flush=True)
    return line


def main() -> None:
    groups = [start_up, virtual, live, remote, agents, comparing, training, streams, inputs]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the features to time")
    parser.add_argument("--seed", type=int, default=2000)
    options = parser.parse_args()
    require_compiled()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        samples.scenarios(options.seed)
        cli("init road")
        cli("init market --market")
        lines = [
            timed(case)
            for group in groups
            for case in group()
            if re.search(options.only, case.feature)
        ]
    headings = ["Feature", "Interface", "Usual size", "Usual (s)", "Ten times (s)", "At ten times"]
    print_table(headings, lines)


if __name__ == "__main__":
    main()
