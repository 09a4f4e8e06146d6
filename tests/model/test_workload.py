import numpy as np
import pytest

from support import IDENTITY, columns, one_app


@pytest.mark.slow
def test_the_same_seed_gives_the_same_rows_and_another_seed_does_not(virtual):
    noisy = {"links.wan.jitter": "20 ms", "links.wlan.loss": "1%"}
    first, again, other = (virtual(policy="ucb-app", seed=s, set=noisy) for s in (5, 5, 6))
    for name in ("tasks.parquet", "summary.json", "report.html"):
        assert (first.folder / name).read_bytes() == (again.folder / name).read_bytes()
    assert first.summary["qoe_pct"] != other.summary["qoe_pct"]


@pytest.mark.slow
def test_a_runs_own_scenario_file_repeats_it(virtual):
    first = virtual(policy="random", seed=9, set={"links.wan.bandwidth": "1.1 MB/s"})
    assert virtual(first.folder / "scenario.yaml").tasks().equals(first.tasks())


@pytest.mark.slow
def test_the_tasks_do_not_depend_on_the_policy(virtual):
    fixed, ucb = (columns(virtual(policy=policy).folder) for policy in ("fixed", "ucb-app"))
    assert all((fixed[name] == ucb[name]).all() for name in IDENTITY)
    assert (fixed["route"] != ucb["route"]).any()


@pytest.mark.slow
def test_rates_mix_and_sizes_are_the_models(virtual):
    rows = columns(virtual(policy="fixed", scale=10, duration=30).folder)
    assert len(rows["app"]) / 30 == pytest.approx(0.19333 * 17_000, rel=0.015)
    shares = [(rows["app"] == app).mean() for app in ("traffic", "danger", "infotainment")]
    assert shares == pytest.approx([0.517, 0.362, 0.121], abs=0.012)
    danger = rows["app"] == "danger"
    assert set(rows["input_kb"][danger]) == set(range(36, 45))
    assert (rows["length_mi"][danger].min(), rows["length_mi"][danger].max()) == (9000, 11000)
    assert abs(np.corrcoef(rows["input_kb"][danger], rows["output_kb"][danger])[0, 1]) < 0.02
    assert len(set(zip(rows["vehicle"], rows["app"], strict=True))) == len(set(rows["vehicle"]))
    assert (rows["rsu"] // 40 == rows["region"]).all()


@pytest.mark.slow
def test_gaps_are_exponential_and_small_sizes_keep_their_mean(virtual):
    scenario = one_app(gap="2 s", input="1.5 KB") | {"workload": {"spread": "10%"}}
    rows = columns(virtual(scenario, policy="fixed", vehicles=1, duration=40_000).folder)
    gaps_s = np.diff(rows["created_s"])
    assert (gaps_s.mean(), gaps_s.std(), np.median(gaps_s)) == pytest.approx(
        (2, 2, 1.386), rel=0.03
    )
    assert rows["input_kb"].mean() == pytest.approx(1.5, rel=0.002)


@pytest.mark.slow
def test_results_per_task_do_not_change_with_scale(virtual):
    # Each region draws its own mix of apps, so one region is compared over several seeds.
    alone = [virtual(policy="fixed", seed=seed).summary for seed in range(6)]
    together = virtual(policy="fixed", scale=6).summary
    for key in ("service_time_s", "qoe_pct"):
        assert together[key] == pytest.approx(np.mean([s[key] for s in alone]), rel=0.02)
