"""The `edgecloudsim` preset, against its formula and against EdgeCloudSim's own results."""

import csv
from statistics import fmean

import numpy as np
import pytest

import vecbed
from support import REPOSITORY, Always, columns, one_app
from vecbed import Route

REFERENCE = REPOSITORY.parent / "shared" / "reference" / "edgecloudsim.csv"


def preset(**app):
    return one_app(**app) | {"preset": "edgecloudsim"}


@pytest.mark.parametrize("warmup_s", [0, 59])
def test_every_transfer_gets_the_m_m_1_delay_of_the_window_before(virtual, warmup_s):
    policy = Always(Route.CLOUD_CELLULAR)
    result = virtual(preset(), policy=policy, vehicles=100, duration=59.1, warmup=warmup_s)
    rows = columns(result.folder)
    windows = (rows["created_s"] // 0.5).astype(int)
    assert rows["created_s"].min() > 10
    gap_s = good_gap_s = 1 / (0.1 * 100 / 5)
    for window in range(20, 118):
        spare = 2500 / 100 - 1 / gap_s
        valid, here = spare > 0 and 1 / spare <= 7.5, windows == window
        good_gap_s = gap_s if valid else good_gap_s
        assert rows["upload_s"][here] == pytest.approx(1 / spare if valid else 0)
        assert rows["seen_up_s"][here] == pytest.approx(1 / spare if valid else 8)
        assert valid or (rows["outcome"][here] == "network").all()
        if not here.any():
            gap_s = good_gap_s
        elif (counted_s := 0.5 / here.sum()) > gap_s and warmup_s == 0:
            gap_s = (counted_s + 3 * gap_s) / 4
        else:
            gap_s = counted_s
    assert "network" in rows["outcome"]


@pytest.mark.slow
def test_control_traffic_fills_the_man_at_2500_vehicles(virtual):
    def failed(vehicles):
        scenario = preset(gap="100 s", input="10 KB", output="10 KB")
        result = virtual(
            scenario, policy=Always(Route.EDGE), vehicles=vehicles, duration=60, warmup=25
        )
        return result.summary["failure_pct"]

    assert failed(2450) < 1
    assert failed(2500) == pytest.approx(100 * 39 / 40, abs=2)


@pytest.mark.slow
def test_only_downloads_fail_by_mobility_and_the_policy_is_not_told(virtual):
    policy = Always(Route.EDGE)
    road = {"road.segment": "100 m", "road.speeds": ["50 m/s"]}
    rows = columns(virtual(preset(), policy=policy, vehicles=100, duration=200, set=road).folder)
    moved = rows["outcome"] == "mobility"
    assert (rows["compute_s"][moved] > 0).all()
    assert moved.mean() == pytest.approx(np.mean(rows["download_s"][~moved]) / 2, rel=0.25)
    assert len(policy.outcomes) == (~moved).sum()


@pytest.mark.slow
@pytest.mark.skipif(not REFERENCE.exists(), reason="needs the measurements of EdgeCloudSim")
def test_a_short_run_is_near_edgecloudsims_results():
    with REFERENCE.open() as file:
        reference = [row for row in csv.DictReader(file) if row["vehicles"] == "1700"]
    policies = ["random", "predictive", "game-theory"]
    # One whole period of the road's load, which swings because vehicles start evenly spread.
    rows = vecbed.sweep("edgecloudsim", policy=policies, seeds=3, duration=852, quiet=True).rows
    for policy in policies:
        ours = [row for row in rows if row["policy"] == policy and row["app"] == "(all)"]
        theirs = [row for row in reference if row["policy"] == policy.upper().replace("-", "_")]
        for column, name, within in [
            ("failure_pct", "failed_pct", {"abs": 2}),
            ("qoe_pct", "qoe_pct", {"abs": 2}),
            ("service_time_s", "service_time_s", {"rel": 0.05}),
        ]:
            expected = pytest.approx(fmean(float(row[name]) for row in theirs), **within)
            assert fmean(row[column] for row in ours) == expected, (policy, column)
