import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from support import VECBED, assert_accounted_for, cli, summary_of, wait_for
from vecbed.build import COMPILED


def test_version_says_how_it_was_built():
    assert ("(compiled)" if COMPILED else "(interpreted)") in cli("--version").stdout


@pytest.mark.slow
def test_listings():
    assert all(name in cli("policies").stdout for name in ("random", "fixed", "ucb-app"))
    assert "highway" in cli("scenarios").stdout
    assert "bandwidth: 50 Mbps" in cli("scenarios", "highway").stdout


@pytest.mark.slow
def test_init_writes_a_scenario_and_policy_that_run_and_never_overwrites_them():
    assert cli("init", "my study").returncode == 0
    done = cli("run", "my study/scenario.yaml", "--clock", "virtual", "--out", "out")
    assert done.returncode == 0
    assert summary_of("out")["policy"].endswith("policy.py:MyPolicy")
    assert f"{summary_of('out')['qoe_pct']:.2f}%" in done.stdout
    assert "\x1b" not in done.stdout
    Path("my study/policy.py").write_text("mine")
    Path("my study/scenario.yaml").unlink()
    assert cli("init", "my study").returncode == 2
    assert [path.read_text() for path in Path("my study").glob("*.*")] == ["mine"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["higway"], "Did you mean 'highway'"),
        (["--policy", "ubc-app"], "Did you mean 'ucb-app'? Valid choices: fixed"),
        (["--duration", "60"], "duration: 60 needs a unit"),
        (["--duration", "5s"], "warmup"),
        (["--clock", "wall"], "'live' or 'virtual'"),
        (["--vehicle", "5"], "--vehicles"),
        (["--vehicles", "many"], "--vehicles"),
        (["--set", "links.wan.bandwith=5Mbps"], "Did you mean 'bandwidth'"),
        (["--set", "seed"], "expected key=value"),
        (["--metrics-port", "99999"], "metrics-port"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(arguments, message):
    done = cli("run", *arguments)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not done.stdout
    assert not os.listdir()


def test_a_syntax_error_in_a_policy_shows_its_line():
    Path("p.py").write_text("x = 1\nclass P(\n")
    done = cli("run", "--policy", "p.py:P")
    assert done.returncode == 1
    assert 'p.py", line 2' in done.stderr
    assert "catalogue" not in done.stderr


def endless(*arguments, **options):
    command = [VECBED, "run", "--clock", "virtual", "--duration", "2h", "--out", "out", *arguments]
    process = subprocess.Popen(command, **options)
    wait_for(Path("out/summary.json").exists)
    return process


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_drains_a_virtual_run_and_marks_it_incomplete(number):
    process = endless("--vehicles", "5000", stdout=subprocess.PIPE, text=True)
    process.stdout.readline()
    process.stdout.readline()  # the first line of progress
    process.send_signal(number)
    assert "INCOMPLETE" in process.communicate()[0]
    assert process.returncode == 128 + number
    summary = summary_of("out")
    assert (summary["complete"], "testbed_lost" in summary["failed"]) == (False, False)
    assert number.name in summary["incomplete_because"]
    assert_accounted_for("out")


@pytest.mark.slow
def test_a_signal_ends_a_run_whose_policy_is_stuck():
    Path("p.py").write_text(
        "import vecbed, pathlib\nclass P(vecbed.Policy):\n def decide(self, task, view):\n"
        "  while task.created_s > 2: pathlib.Path('stuck').touch()\n  return vecbed.Route.EDGE"
    )
    process = endless("--policy", "p.py:P")
    wait_for(Path("stuck").exists)
    process.terminate()
    assert process.wait() == 143
    assert_accounted_for("out")


@pytest.mark.slow
def test_a_terminal_gets_a_panel():
    ours, theirs = pty.openpty()
    process = endless(
        stdout=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
    )
    shown = b""
    while b"routes" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)  # as when the terminal's window is closed
    os.close(theirs)
    process.send_signal(signal.SIGHUP)
    assert process.wait() == 128 + signal.SIGHUP
    assert all(word in shown for word in (b"\x1b[", b"in flight", b"failed", b"QoE"))
    assert not summary_of("out")["complete"]
    assert Path("out/report.html").exists()


@pytest.mark.slow
def test_a_closed_pipe_does_not_stop_the_run():
    process = endless("--duration", "10min", stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait() == 0
    assert summary_of("out")["complete"]


@pytest.mark.slow
def test_a_slow_start_shows_progress():
    Path("p.py").write_text(
        "import time, vecbed\nclass P(vecbed.Policy):\n prepare = lambda *_: time.sleep(2)\n"
        " decide = lambda *_: vecbed.Route.EDGE"
    )
    done = cli("run", "--clock", "virtual", "--policy", "p.py:P", "--vehicles", "10")
    assert "Preparing the policy... " in done.stdout
