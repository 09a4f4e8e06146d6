import os
import socket
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import columns, rendered
from vecbed import InputError, Result
from vecbed.aggregation.log_histogram import LogHistogram


@pytest.mark.slow
def test_the_summary_is_what_the_rows_say(virtual):
    result = virtual(policy="random", duration=60, warmup=10, set={"timeouts.task": "2.3 s"})
    summary, rows = result.summary, columns(result.folder)
    assert (rows["warmup"] == (rows["created_s"] < 10)).all()
    assert len(summary["failed"]) >= 3
    groups = [(summary, True)]
    groups += [(figures, rows["app"] == app) for app, figures in summary["apps"].items()]
    groups += [(figures, rows["route"] == route) for route, figures in summary["routes"].items()]
    for figures, chosen in groups:
        counted = chosen & ~rows["warmup"]
        succeeded = counted & (rows["outcome"] == "success")
        assert (figures["tasks"], figures["succeeded"]) == (counted.sum(), succeeded.sum())
        assert figures["failed"] == Counter(rows["outcome"][counted & ~succeeded])
        assert figures["failure_pct"] == pytest.approx(100 - 100 * succeeded.sum() / counted.sum())
        assert figures["service_time_s"] == pytest.approx(rows["service_time_s"][succeeded].mean())
        assert figures["qoe_pct"] == pytest.approx(rows["qoe_pct"][succeeded].sum() / counted.sum())
        assert figures["energy_j"] == pytest.approx(rows["energy_j"][counted].mean())
        for name, value in figures.get("service_time_percentiles_s", {}).items():
            exact = np.percentile(rows["service_time_s"][succeeded], int(name[1:]))
            assert value == pytest.approx(exact, rel=0.003)
    assert Result.open(result.folder) == result
    assert len(result.tasks()) == summary["tasks"] < len(result.tasks(warmup=True))
    files = {path.name for path in result.folder.iterdir()}
    assert files == {"scenario.yaml", "tasks.parquet", "summary.json", "report.html", "run.log"}


@given(st.lists(st.floats(1e-6, 1e4) | st.just(0.0), min_size=1, max_size=50))
def test_percentiles_are_within_a_thousandth(values):
    distribution = LogHistogram()
    distribution.add(np.array(values))
    exact = np.percentile(values, [50, 99], method="inverted_cdf")
    assert distribution.percentiles([50, 99]) == pytest.approx(exact, rel=0.001)


def test_a_run_with_no_tasks_has_no_means(virtual):
    summary = virtual(vehicles=1, duration="1 ms").summary
    assert (summary["tasks"], summary["qoe_pct"], summary["failure_pct"]) == (0, None, None)


def test_an_existing_folder_is_never_overwritten(virtual):
    folder = virtual(duration=1).folder
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for out in (folder, folder / "summary.json", folder / "summary.json" / "under"):
        with pytest.raises(InputError, match=r"^out: "):
            virtual(duration=1, seed=2, out=out)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_runs_in_the_same_second_get_folders_of_their_own(virtual):
    assert len({virtual(duration=1, vehicles=1, out=None).folder for _ in range(4)}) == 4


def test_a_metrics_port_in_use_is_refused_before_anything_is_written(virtual):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(InputError, match="metrics-port: cannot listen"),
    ):
        virtual(clock="live", metrics_port=taken.getsockname()[1])
    assert not os.listdir()


@pytest.mark.browser
def test_the_report_draws_every_plot_offline_and_keeps_users_text_as_text(virtual, tmp_path):
    trap = "<img src=x onerror=console.error(1)>"
    Path(f"{trap}.py").write_text(
        "from vecbed import *\nclass P(Policy):\n def __init__(self, note): pass\n"
        " def decide(self, task, view): return Route(task.id % 3)"
    )
    result = virtual(policy=f"{trap}.py:P", set={"policy_options.P.note": f"</pre></script>{trap}"})
    page = rendered(result.report)
    assert page.count('js-plotly-plot"') == page.count("<figure>") == 10
    assert "<img" not in page
    assert f"{result.summary['qoe_pct']:.2f}%" in page
    assert str(tmp_path) not in page
