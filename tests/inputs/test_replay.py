"""Tasks from a file, and laws for gaps and sizes."""

from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import vecbed
from support import assert_accounted_for, columns, one_app
from vecbed import InputError
from vecbed.inputs import scenario_file


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["highway", "city"])
def test_replaying_a_run_gives_that_run(virtual, preset):
    first = virtual(preset, scale=2, duration=10)
    again = virtual(preset, scale=2, duration=10, set={"workload.tasks": str(first.folder)})
    assert again.tasks() == first.tasks()
    assert_accounted_for(again.folder)


def test_a_csv_in_any_order_with_named_vehicles_and_sizes_left_out(virtual):
    Path("sub").mkdir()
    Path("sub/t.csv").write_text(
        "Time;Vehicle;App;Input KB\n2,5;bus;Danger;7\n1;van;traffic;8\n1;bus;traffic;9\n"
    )
    Path("sub/s.yaml").write_text("vehicles: 2\nworkload: {tasks: t.csv}\n")
    rows = columns(virtual("sub/s.yaml", scale=2).folder)
    found = [
        *zip(
            *(rows[name] for name in ["vehicle", "created_s", "input_kb", "length_mi"]), strict=True
        )
    ]
    region = [(0, 1, 9, 3000), (0, 2.5, 7, 10_000), (1, 1, 8, 3000)]
    assert sorted(found) == [*region, *((vehicle + 2, *rest) for vehicle, *rest in region)]
    assert virtual("sub/s.yaml", arrivals=3).summary["tasks"] == 3
    with pytest.raises(InputError, match="end 2 short"):
        virtual("sub/s.yaml", arrivals=5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("vehicle,app\n0,traffic\n", "no column 'created_s or"),
        ("time,vehicle,app\n0,0,trafic\n", "line 2: there is no app 'trafic'"),
        ("time,vehicle,app\n-1,0,traffic\n", "line 2: time must be from 0"),
        ("time,vehicle,app\n1,1700,traffic\n", "this table needs 1,701"),
        ("time,vehicle,app,input_mb\n1,0,traffic,2\n", "no column 'input_kb'"),
    ],
)
def test_a_bad_table_of_tasks_is_refused(text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        scenario_file.load({"workload": {"tasks": "t.csv"}})


DISTRIBUTIONS = {
    "1 {0} to 3 {0}": stats.uniform(1, 2),
    "exponential 2 {0}": stats.expon(0, 2),
    "normal 2 {0} sd 0.5 {0}": stats.norm(2, 0.5),
    "lognormal 2 {0} sigma 0.7": stats.lognorm(0.7, 0, 2),
    "gamma 2 {0} shape 0.5": stats.gamma(0.5, 0, 4),
    "gamma 2 {0} shape 4": stats.gamma(4, 0, 0.5),
    "weibull 2 {0} shape 1.5": stats.weibull_min(1.5, 0, 2 / special.gamma(1 + 1 / 1.5)),
    "pareto 2 {0} shape 3": stats.pareto(3, 0, 4 / 3),
}


@pytest.mark.slow
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_each_distribution_is_the_one_of_that_name(virtual, distribution):
    scenario = one_app(
        gap=distribution.format("s"),
        input=distribution.format("KB"),
        length=distribution.format("MI"),
    )
    result = virtual(scenario, vehicles=1, duration=6000)
    rows = columns(result.folder)
    for values in (np.diff(rows["created_s"]), rows["input_kb"], rows["length_mi"]):
        assert stats.kstest(values, DISTRIBUTIONS[distribution].cdf).pvalue > 0.001
    assert abs(stats.spearmanr(rows["input_kb"], rows["length_mi"]).statistic) < 0.06
    saved = scenario_file.load(result.folder / "scenario.yaml").apps["only"].gap_s
    assert (saved, saved.distribution) == (
        pytest.approx(DISTRIBUTIONS[distribution].mean()),
        scenario_file.load(scenario).apps["only"].gap_s.distribution,
    )


@pytest.mark.slow
def test_a_sweeps_workers_draw_from_the_same_distributions(virtual):
    scenario = one_app(length="pareto 5000 MI shape 2") | {"preset": "city"}
    [row, _] = vecbed.sweep(scenario, seeds=1, duration=20, warmup=0, quiet=True).rows
    assert row["service_time_s"] == virtual(scenario).summary["service_time_s"]


@pytest.mark.slow
def test_constant_gaps_are_out_of_step_and_idle_periods_are_empty(virtual):
    rows = columns(virtual(one_app(gap="constant 2 s"), vehicles=500).folder)
    assert np.diff(rows["created_s"][rows["vehicle"] == 7]) == pytest.approx(2)
    assert stats.kstest(rows["created_s"] % 2, stats.uniform(0, 2).cdf).statistic < 0.08
    rows = columns(virtual(one_app(active="3 s", idle="7 s"), vehicles=500, duration=100).folder)
    assert (rows["created_s"] % 10 < 3).all()
    assert len(rows["created_s"]) == pytest.approx(500 * 30 / 5, rel=0.05)


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        ("gauss 2 s", "Write one value"),
        ("pareto 2 s shape 1", "shape must be"),
        ("gamma 2 s", "shape K"),
    ],
)
def test_a_bad_distribution_is_refused(distribution, message):
    with pytest.raises(InputError, match=f"apps.only.gap: .*{message}"):
        scenario_file.load(one_app(gap=distribution))
