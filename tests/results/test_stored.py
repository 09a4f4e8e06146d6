"""What each release stored still opens. stored/make.sh made the files."""

import csv
import json
import pickle
import sys
import tarfile
from pathlib import Path

import pytest

import vecbed
from support import cli, columns, summary_of
from vecbed import Result
from vecbed.inputs import scenario_file

RELEASES = sorted((Path(__file__).parent.parent / "stored").glob("*.tar.gz"))
SAVED = ["ml-based", "thompson", "ppo", "mb-ppo", "adrap"]
SMALL = {"vehicles": 60, "duration": 8, "warmup": 1, "quiet": True}


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda path: path.name)
def _stored(request, _scratch_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    with tarfile.open(request.param) as archive:
        archive.extractall()
    for path in Path().rglob("scenario.yaml"):
        path.write_text(path.read_text().replace("/tmp/stored", str(Path.cwd())))


def table(name):
    with open(name) as file:
        return list(csv.DictReader(file))


def assert_same_rows(folder, stored):
    now = columns(folder)
    for name, then in columns(stored).items():
        exact = then.dtype.kind != "f"
        assert now[name].tolist() == (then.tolist() if exact else pytest.approx(then, nan_ok=True))


@pytest.mark.parametrize("name", ["offloading", "market", "replayed", "live", "stress/run-1"])
def test_a_result_opens_and_compares(name):
    result = Result.open(name)
    assert result.summary == summary_of(name)
    assert len(result.tasks()) == result.summary["tasks"] > 0
    [row, *_] = table(vecbed.compare([name], quiet=True) / "results.csv")
    assert int(row["tasks"]) == result.summary["tasks"]
    assert scenario_file.load(f"{name}/scenario.yaml").notes == []


@pytest.mark.parametrize("name", ["offloading", "market", "replayed", "ml-based-1"])
def test_a_scenario_gives_its_rows_again(name):
    assert_same_rows(vecbed.run(f"{name}/scenario.yaml", quiet=True).folder, name)


def test_the_starter_runs_and_a_run_can_be_replayed():
    assert vecbed.run("starter/scenario.yaml", clock="virtual", **SMALL).summary["qoe_pct"] > 90
    again = vecbed.run("offloading/scenario.yaml", set={"workload.tasks": "offloading"}, quiet=True)
    assert_same_rows(again.folder, "offloading")


def test_a_changed_input_is_noticed():
    Path("sites.csv").write_text("x,y\n0,0")
    assert "have changed" in scenario_file.load("replayed/scenario.yaml").notes[0]


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_policy_decides_as_it_did(name):
    where = SMALL if name == "ml-based" else {"scenario": "cell-v", "duration": 2, "quiet": True}
    result = vecbed.run(policy=f"{name}.json", clock="virtual", **where)
    assert_same_rows(result.folder, f"{name}-saved")


@pytest.mark.slow
def test_a_killed_runs_journal_opens():
    result = Result.open("killed")
    assert not result.summary["complete"]
    assert len(result.tasks()) == result.summary["tasks"] > 10
    assert "killed is incomplete" in cli("report", "killed").stdout


@pytest.mark.slow
def test_models_that_fitted_themselves_are_repeats_and_a_saved_one_is_not():
    compared = vecbed.compare(["ml-based-1", "ml-based-2", "ml-based-saved"], quiet=True)
    names = [row["policy"] for row in table(compared / "results.csv") if row["app"] == "(all)"]
    assert names[0] == names[1] == "ml-based"
    assert names[2].startswith("ml-based model=")


@pytest.mark.slow
def test_a_sweep_opens_whole_and_is_extended_without_mixing_releases():
    before, rows = (
        {x: x.read_bytes() for x in Path("sweep/cells").iterdir()},
        table("sweep/results.csv"),
    )
    result = vecbed.sweep(policy="toll,mine:Mine", seeds=2, out="sweep", **SMALL)
    assert {*Path("sweep/cells").iterdir()} == {*before}
    assert all(
        a.items() <= b.items() for a, b in zip(rows, table("sweep/results.csv"), strict=True)
    )
    assert "These results are vecbed 0." in result.report.read_text()
    vecbed.sweep(policy="toll,mine:Mine", seeds=3, out="sweep", **SMALL)
    assert len([*Path("sweep/cells").iterdir()]) == 4 + 6
    assert {path: path.read_bytes() for path in before} == before
    with pytest.raises(vecbed.InputError, match="other settings"):
        vecbed.sweep(policy="toll", seeds=3, out="sweep", **SMALL)


@pytest.mark.live
def test_a_stress_test_has_the_keys_that_a_new_one_has():
    stored = json.loads(Path("stress/stress.json").read_text())
    new = vecbed.stress(policy="fixed", shape="soak", rate=30, duration=1, hold=1, quiet=True)
    assert stored.keys() <= new.summary.keys()
    assert stored["runs"][0][0].keys() <= new.summary["runs"][0][0].keys()
    levels = table(vecbed.compare(["stress", new], quiet=True) / "levels.csv")
    assert [float(row["target_rate"]) for row in levels] == pytest.approx([30, 30, 30])
    assert repr(vecbed.Stress(Path("stress"), stored)).startswith("<Stress: ")


def test_what_a_policy_pickled_opens():
    setup, outcome = pickle.loads(Path("kept.pickle").read_bytes())
    assert (outcome.route, outcome.view.candidates[0].rsu) == (vecbed.Route.EDGE, outcome.task.rsu)
    assert setup.hardware.vehicles == 60
    assert 0 <= setup.draw(outcome.task) < 1
