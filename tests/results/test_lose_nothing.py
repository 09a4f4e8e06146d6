"""A run that is killed, or that runs out of disk or memory, keeps the tasks that had ended."""

import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from support import VECBED, cli, one_app, summary_of, wait_for
from vecbed import Result
from vecbed.build import COMPILED
from vecbed.inputs import yaml_text

SLOW = """
import time, vecbed
class P(vecbed.Policy):
    def decide(self, task, view):
        print(task.created_s, file=open("reached", "a"))
        time.sleep(0.005)
        return vecbed.Route.EDGE
"""


def assert_opens_as_incomplete(folder, least):
    result = Result.open(folder)
    rows = result.tasks()
    assert not result.summary["complete"]
    assert result.summary["tasks"] == len(rows) == len({*rows["task_id"].to_pylist()}) >= least
    assert all(path.stat().st_size and "part" not in path.name for path in Path(folder).iterdir())
    done = cli("report", folder, "--out", "report")
    assert (done.returncode, "is incomplete" in done.stdout) == (0, True)
    assert all(path.stat().st_size for path in Path("report").iterdir())
    return result


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["highway", "cell-v"])
def test_a_killed_virtual_run_has_the_rows_of_one_that_was_not(virtual, preset):
    flags = ["--clock", "virtual", "--duration", "forever", "--out", "out"]
    with subprocess.Popen([VECBED, "run", preset, *flags], stdout=subprocess.DEVNULL) as process:
        wait_for(lambda: (path := Path("out/tasks.arrows")).exists() and path.stat().st_size > 3e6)
        process.kill()
    with open("out/tasks.arrows", "r+b") as journal:
        journal.truncate(journal.seek(0, 2) - 999)  # as if it was killed within a write
    result = assert_opens_as_incomplete("out", 5000)
    kept = result.tasks(warmup=True)
    whole = virtual(preset, duration=result.summary["duration_s"] + 20).tasks(warmup=True)
    for name in ("task_id", "outcome", "service_time_s"):
        assert kept[name].to_pylist() == whole[name][: len(kept)].to_pylist()


def test_under_a_slow_policy_rows_are_kept_within_seconds_and_never_twice():
    Path("p.py").write_text(SLOW)
    flags = ["--clock", "virtual", "--policy", "p.py:P", "--warmup", "0s", "--vehicles", "300"]
    command = [VECBED, "run", *flags, "--duration", "10h", "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_for(lambda: Path("reached").exists() and Path("reached").read_text().count("\n") > 700)
        process.kill()
    assert_opens_as_incomplete("out", 400)  # 200 tasks take it over a second


@pytest.mark.slow
def test_a_file_that_can_grow_no_more_ends_the_run_with_its_rows():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))

    done = cli("run", "--clock", "virtual", "--duration", "1h", "--out", "out", preexec_fn=limit)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: cannot write to")
    assert done.stderr.count("\n") == 1
    assert "File too large" in assert_opens_as_incomplete("out", 5000).summary["incomplete_because"]


@pytest.mark.slow
@pytest.mark.parametrize("megabytes", [2, 30])
def test_so_does_a_full_disk(megabytes):
    Path("disk").mkdir()
    mount = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    small = f"mount -t tmpfs -o size={megabytes}m none disk"
    if (
        not shutil.which("unshare")
        or subprocess.run([*mount, small], capture_output=True).returncode
    ):
        pytest.skip("needs mount namespaces")
    script = f"{small}; {VECBED} run --clock virtual --duration 1h --out disk/out; cp -r disk/out ."
    done = subprocess.run([*mount, script], capture_output=True, text=True)
    assert "No space left on device" in done.stderr
    assert done.stderr.count("\n") == 1
    assert_opens_as_incomplete("out", 4000)


@pytest.mark.slow
@pytest.mark.skipif(not COMPILED, reason="two million tasks take minutes interpreted")
def test_tasks_that_pile_up_end_the_run_at_a_limit():
    """They time out at once, and it is the servers that go on holding them."""
    scenario = one_app(gap="10 ms", input=0, length="1e9 MI", edge_share="0%")
    scenario |= {
        "clock": "virtual",
        "warmup": 0,
        "timeouts": {"task": "0.1 s", "decision": "0.1 s"},
    }
    scenario |= {
        "policy": "fixed",
        "policy_options": {"fixed": {"probabilities": {"only": {"edge": 1}}}},
    }
    Path("s.yaml").write_text(yaml_text.dump(scenario))
    done = cli("run", "s.yaml", "--out", "out")
    assert done.returncode == 1
    assert "the tasks in flight passed the limit of 2,000,000" in done.stderr
    assert summary_of("out")["tasks"] == pytest.approx(2_000_000, rel=0.01)
