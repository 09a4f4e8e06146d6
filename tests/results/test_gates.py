"""`--require`, `--junit`, `check --json` and the run's log."""

import json
import os
from pathlib import Path

import pytest
from junitparser import Error, Failure, JUnitXml

import vecbed
from support import cli
from vecbed import InputError
from vecbed.inputs import scenario_file
from vecbed.results import requirements

SHORT = ["--clock", "virtual", "--duration", "2s", "--warmup", "0s"]


def verdicts(file):
    [suite] = JUnitXml.fromfile(file)
    return {case.name: [type(each) for each in case.result] for case in suite}


@pytest.mark.slow
def test_a_requirement_sets_the_exit_code_and_a_junit_case():
    met = ["--require", "qoe_pct>=95", "--require", "failed.outage == 0", "--junit", "ci/j.xml"]
    assert cli("run", *SHORT, *met).returncode == 0
    done = cli("run", *SHORT, *met, "--require", "apps.traffic.service_time_s<1ms", "--out", "out")
    assert (done.returncode, done.stderr) == (3, "")
    assert "NOT MET: apps.traffic.service_time_s < 1ms (it is 0." in done.stdout
    assert "NOT MET" in Path("out/report.html").read_text()
    assert "NOT MET" in Path("out/run.log").read_text()
    assert [*verdicts("ci/j.xml").values()] == [[], [], [], [Failure]]
    assert cli("run", *SHORT, "--require", "qoe>1", "--junit", "ci/j.xml").returncode == 2
    assert [*verdicts("ci/j.xml").values()] == [[Error]]  # the old pass is not left standing


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("qoe>=95", "no figure 'qoe'. Did you mean qoe_pct"),
        ("failed.capacty<1", "Did you mean failed.capacity"),
        ("apps.nosuch.qoe_pct>1", "no figure"),
        ("revenue>1", "no figure"),
        ("decision_ms.p99<5", "no figure"),  # only a live run has it
        ("qoe_pct", "put it in quotes"),
        ("qoe_pct>nan", "cannot be compared"),
        ("qoe_pct>5 ms", "cannot be compared"),
    ],
)
def test_a_figure_that_does_not_exist_is_refused_before_anything_starts(text, message):
    with pytest.raises(InputError, match=message):
        vecbed.run(clock="virtual", require=text, junit="j.xml")
    assert not os.listdir()


@pytest.mark.parametrize(
    ("preset", "settings"),
    [
        ("highway", {"events": [{"at": "1 s", "what": "cloud-down"}], "policy": "random"}),
        ("cell-v", {"policy": "mrok"}),
    ],
)
def test_every_figure_of_a_summary_can_be_required(virtual, preset, settings):
    result = virtual(preset, set=settings, duration=3)
    valid = requirements.figures_of_a_run(scenario_file.load(result.folder / "scenario.yaml"))
    found = {path for path, value in requirements.paths(result.summary) if value is not None}
    assert found - {*valid} == {"format_version", "repeatable"}


def test_a_figure_with_no_value_is_not_met_and_a_count_of_nothing_is_0(virtual):
    required = ["routes.local.qoe_pct>=0", "routes.local.tasks==0", "failure_pct<=100%"]
    result = virtual(duration=1, require=required)
    assert [each["met"] for each in result.summary["requirements"]] == [False, True, True]
    assert not result.passed
    assert not vecbed.Result.open(result.folder).passed


def test_junit_never_replaces_another_file_and_takes_any_text():
    class Broken(vecbed.Policy):
        def decide(self, task, view):
            raise ValueError("<b>\x00\x1b&")

    Path("notes.txt").write_text("mine")
    with pytest.raises(InputError, match="no JUnit report"):
        vecbed.run(clock="virtual", junit="notes.txt")
    with pytest.raises(vecbed.PolicyError):
        vecbed.run(clock="virtual", policy=Broken, junit="j.xml", quiet=True, out="out")
    assert Path("notes.txt").read_text() == "mine"
    assert verdicts("j.xml") == {"vecbed run completes": [Error]}
    assert "Incomplete: Broken.decide raised" in Path("out/run.log").read_text()


@pytest.mark.slow
def test_check_prints_json_whatever_the_policy_prints():
    Path("p.py").write_text(
        "import vecbed\nclass P(vecbed.Policy):\n"
        " def decide(self, task, view):\n  print('hello')\n  return vecbed.Route.LOCAL"
    )
    done = cli("check", "p.py:P", "--json", "--junit", "j.xml")
    found = json.loads(done.stdout)
    assert (done.returncode, found["passed"], found["checks"][0]["passed"]) == (3, False, False)
    assert verdicts("j.xml")[found["checks"][0]["name"]] == [Failure]
