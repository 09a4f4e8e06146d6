"""The market's model: Lemma 1, the books, and what crosses the wire."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from support import Hosts, Seller, cli, columns, one_cell, rendered, summary_of
from vecbed import InputError, Offer, PolicyError
from vecbed.inputs import scenario_file
from vecbed_core.market.terms import SALE_OUTCOMES
from vecbed_deploy.placement import ORCHESTRATOR_HOST
from vecbed_loadgen.market.device import Device


@pytest.mark.parametrize(
    ("complexity", "gb", "cap_w", "mhz", "price", "power_w", "worth", "saving", "outcome"),
    [
        (40, 0.05, 0.5, 5 / 3, 5e-4, 0.25, 7.997e-4, 1.6 - 1.0006, "success"),
        (40, 0.05, 0.5, 5 / 3, 8e-4, 0.25, 7.997e-4, 0, "refused_price"),
        (40, 0.05, 0.5, 5 / 6, 1e-6, 0.75, 7.991e-4, 0, "refused_power"),
        (10, 0.3, 1, 10 / 3, 7.995e-4, 0.75, 7.991e-4, 0, "refused_price"),
    ],
)
def test_worked_best_responses(
    virtual, complexity, gb, cap_w, mhz, price, power_w, worth, saving, outcome
):
    device, offer = Device(8, cap_w, 0.8, 0.2, 0.01, 0.001, 0.01), Offer(200, mhz, price)
    assert device.power_w(complexity, offer) == pytest.approx(power_w, rel=1e-12)
    assert device.reservation_price(complexity, offer) == pytest.approx(worth, rel=1e-12)
    scenario, seller = one_cell(complexity=f"{complexity} KI/B", input=f"{gb} GB"), Seller(offer)
    scenario["devices"]["power_cap"] = f"{cap_w} W"
    rows = columns(virtual(scenario, policy=seller, arrivals=1).folder)
    sold = outcome == "success"
    assert rows["outcome"].tolist() == [outcome]
    assert (rows["payment"][0], rows["surplus"][0]) == pytest.approx((int(sold), saving))
    assert seller.holds_s == pytest.approx([250] * sold)


@pytest.mark.slow
@given(
    *(st.floats(*ends) for ends in [(1, 300), (0.1, 1), (0.3, 1), (0.01, 1), (0, 10), (3, 400)]),
    *(st.floats(*ends) for ends in [(100, 1000), (0.1, 20), (1e-6, 1e-2)]),
)
def test_lemma_1_agrees_with_trying_every_power(
    speed, cap_w, gain, noise_w, beta, complexity, gips, mhz, price
):
    work_gi, bits = 1000 * complexity * 0.05, 0.05 * 8e9
    powers_w = np.geomspace(1e-9, cap_w, 40_000)
    upload_s = bits / (mhz * 1e6 * np.log2(1 + powers_w * gain / noise_w))
    in_time = upload_s + work_gi / gips <= work_gi / speed
    costs = upload_s * powers_w * beta * 0.01 + price * work_gi
    saving = work_gi / speed * speed**2 * 0.01 * 0.01 - costs[in_time].min(initial=math.inf)
    device, offer = Device(speed, cap_w, gain, noise_w, 0.01, beta, 0.01), Offer(gips, mhz, price)
    if abs(saving) > 1e-3 * price * work_gi:
        assert (SALE_OUTCOMES[device.respond(complexity, offer)] == "success") == (saving > 0)
    if saving > 0:
        worth = device.reservation_price(complexity, offer)
        assert (worth - price) * work_gi == pytest.approx(
            saving, rel=1e-3, abs=1e-3 * work_gi * worth
        )


@pytest.mark.slow
def test_a_cell_of_equal_sales_is_erlangs_loss_system(virtual):
    # Five places, and 250 s holds that start every 50 s on average.
    policy = Seller(Offer(200, 20, 1e-4))
    summary = virtual(one_cell(), policy=policy, arrivals=40_000).summary
    blocking = stats.poisson.pmf(5, 5) / stats.poisson.cdf(5, 5)
    assert summary["failed"].keys() == {"blocked"}
    assert summary["failure_pct"] == pytest.approx(100 * blocking, abs=1)
    assert summary["load_pct"]["bandwidth"] == pytest.approx(100 * (1 - blocking), abs=1)
    assert summary["revenue_per_arrival"] == pytest.approx(0.2 * summary["offload_pct"] / 100)
    assert summary["ledger"]["balanced"]
    assert len(policy.replies) == summary["tasks"] == 40_000


@pytest.mark.slow
def test_gaps_sizes_and_valuations_follow_their_laws(virtual):
    scenario = one_cell(gap_shape=10, input="1 MB to 3 MB")
    scenario["devices"] |= {"energy_price": "lognormal 0.01 $/J sigma 0.5", "beta": 0}
    scenario["devices"]["shifts"] = [{"at": "3 d", "valuations": 2}]
    rows = columns(virtual(scenario, policy=Seller(Offer(200, 20, 1e-6)), arrivals=9000).folder)
    worth = (rows["surplus"] / rows["work_gi"] + 1e-6) / (1 + (rows["created_s"] >= 3 * 86_400))
    for values, distribution in [
        (np.diff(rows["created_s"]), stats.gamma(10, scale=5)),
        (rows["input_kb"], stats.uniform(1000, 2000)),
        (worth, stats.lognorm(0.5, scale=8e-4)),
    ]:
        assert stats.kstest(values, distribution.cdf).pvalue > 0.001


@pytest.mark.slow
@pytest.mark.parametrize(("policy", "expected"), [("fixed-price", 0.00607), ("mrok", 0.00581)])
def test_baselines_earn_their_reference_revenues(virtual, policy, expected):
    summary = virtual("cell-v", policy=policy, arrivals=150_000).summary
    assert summary["revenue_per_arrival"] == pytest.approx(expected, rel=0.02)


def test_open_offers_hold_capacity_so_a_slow_answer_never_oversells(virtual):
    slow = {"control.latency": "200 ms", "offers.compute": "100 GIPS to 900 GIPS"}
    policy = Seller(Offer(1e9, 1e9, 1e-6))
    result = virtual("cell-v", policy=policy, duration=200, set=slow)
    rows = columns(result.folder)
    sold = rows["outcome"] == "success"
    # From the orchestrator's offer, through five messages and the task, to its release.
    starts_s = rows["created_s"][sold] + 0.2
    times_s = np.concatenate([starts_s + rows["held_s"][sold] + 5 * 0.2 - 1e-9, starts_s])
    changes = np.concatenate([-rows["compute_gips"][sold], rows["compute_gips"][sold]])
    assert changes[np.argsort(times_s)].cumsum().max() == pytest.approx(4000)
    assert set(rows["compute_gips"][sold]) == {900, 400}
    assert result.summary["ledger"]["balanced"]


def test_only_what_fits_the_storage_is_cached(virtual):
    policy = Seller(Offer(200, 20, 1e-6))
    result = virtual("cell-1", policy=policy, arrivals=2000, set={"cell.storage": "130 GB"})
    apps = result.summary["apps"]
    assert result.summary["cached"] == ["app2", "app1"]
    assert apps["app3"]["failed"] == {"uncached": apps["app3"]["tasks"]}
    assert {reply.arrival.app for reply in policy.replies} == {"app1", "app2"}


@pytest.mark.slow
def test_cells_on_slow_segments_have_more_demand_and_dearer_offers(virtual):
    rows = columns(virtual("highway-market", duration=30).folder)
    late = rows["created_s"] > 10
    slow, fast = late & np.isin(rows["rsu"] % 20, [9, 10]), late & (rows["rsu"] % 20 < 2)
    assert len(rows["rsu"]) / 30 / 40 == pytest.approx(35, rel=0.02)
    assert slow.sum() / fast.sum() == pytest.approx(3, rel=0.25)
    assert np.nanmean(rows["price"][slow]) > 1.1 * np.nanmean(rows["price"][fast])


BUSY = {"policy": "mrok", "vehicles": 600, "road.rsus": 6, "duration": "2 s", "warmup": "0 s"}


@pytest.mark.slow
@pytest.mark.parametrize("fleets", [1, 3])
def test_frames_that_arrive_in_time_give_the_virtual_clocks_rows_exactly(virtual, fleets):
    rows = Hosts(BUSY | {"live.fleets": fleets}, "highway-market").run(0.001, until_s=2.1)
    expected = columns(virtual("highway-market", set=BUSY, duration=2).folder)
    assert np.array(SALE_OUTCOMES)[rows["outcome"]].tolist() == expected["outcome"].tolist()
    for name in rows.keys() - {"app", "outcome", "error_code"}:
        np.testing.assert_array_equal(rows[name], expected[name], name)


def test_devices_that_differ_only_in_private_send_the_orchestrator_the_same_bytes():
    def heard(changes):
        hosts = Hosts(BUSY | {f"devices.{k}": v for k, v in changes.items()}, "highway-market")
        outcomes = {SALE_OUTCOMES[code] for code in hosts.run(0.001, until_s=2.1)["outcome"]}
        frames = [
            f for f, to in zip(hosts.frames, hosts.bound, strict=True) if to == ORCHESTRATOR_HOST
        ]
        return outcomes - {"blocked"}, frames

    poor = heard({"energy_price": "1e-6 $/J", "gain": 1000, "kappa": 0.002, "beta": 0.5})
    weak = heard({"power_cap": "0 W", "noise": "5 W"})
    fast = heard({"speed": "2000 GIPS to 3000 GIPS"})
    assert [poor[0], weak[0], fast[0]] == [
        {f"refused_{why}"} for why in ("price", "power", "speed")
    ]
    assert poor[1] == weak[1] == fast[1] != []
    # Of buyers, only the time of the release tells: here their speeds are the same, as it shows.
    eager = {"gain": 1000, "energy_price": "1 $/J"}
    buyers, others = heard(eager), heard(eager | {"kappa": 7, "noise": "1 mW", "power_cap": "9 W"})
    assert buyers == others
    assert buyers[0] == {"success"}


def test_an_acceptance_after_its_offer_expired_buys_nothing():
    hosts = Hosts(BUSY | {"timeouts.offer": "15 ms"}, "highway-market")
    rows = hosts.run(step_s=0.05, until_s=3)
    outcomes = {SALE_OUTCOMES[code] for code in rows["outcome"]}
    assert "expired" in outcomes
    assert "success" not in outcomes
    assert hosts.assemblies[ORCHESTRATOR_HOST].drained()
    assert rows["payment"].sum() == hosts.revenue == 0


@pytest.mark.parametrize("answer", [0.5, (200, 5, 1e-4), Offer(200, 5, math.nan), Offer(-1, 5, 1)])
def test_an_answer_that_is_no_offer_stops_the_run_with_every_arrival_recorded(virtual, answer):
    with pytest.raises(PolicyError, match=r"Seller.offer returned .* Decline, or give"):
        virtual("cell-v", policy=Seller(answer), out="broken")
    assert summary_of("broken")["failed"] == {"testbed_lost": 1}


def test_declining_sells_nothing(virtual):
    summary = virtual("cell-v", policy=Seller(None), arrivals=50).summary
    assert (summary["failed"], summary["revenue"]) == ({"declined": 50}, 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": "toll"}, "toll is not for market scenarios. Valid choices: fixed-price"),
        ({"links.wan.loss": "1%"}, "links: unknown key"),
        ({"devices.speed": "1 to 10 GIPS"}, "devices.speed: 1 needs a unit"),
        ({"devices.gain": "1 to 0.3"}, "the lower end comes first"),
        ({"devices.shifts": [{"at": "1 s", "valuation": 2}]}, "Did you mean 'valuations'"),
        ({"cell.cached": ["app1", "app2"], "cell.storage": "100 GB"}, "images take 128 GB"),
        ({"cell.cached": ["app4"]}, "no app is 'app4'"),
        ({"cell.compute": "10 GIPS"}, "even the least offer exceeds cell.compute"),
        ({"policy": "mrok", "policy_options.mrok.lowest": "1 $/GI"}, "mrok.lowest: must be"),
        ({"arrivals": 5}, "either duration or arrivals"),
    ],
)
def test_bad_settings_are_refused(virtual, settings, message):
    with pytest.raises(InputError, match=message):
        virtual("cell-1", set=settings)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["cell-4", "highway-market", "highway"])
def test_arrivals_counts_exactly_and_the_saved_scenario_repeats_the_run(virtual, preset):
    first = virtual(preset, arrivals=777, warmup=1, scale=2)
    again = virtual(first.folder / "scenario.yaml", warmup=None, duration=None)
    assert first.summary["tasks"] == 777
    assert again.summary == first.summary
    assert (
        scenario_file.load(first.folder / "scenario.yaml", [("duration", "9 s")]).arrivals is None
    )


@pytest.mark.browser
def test_the_starter_a_sweep_and_their_reports():
    assert cli("init", "--market").returncode == 0
    done = cli("run", "scenario.yaml", "--arrivals", "5000", "--out", "run")
    assert "balanced" in done.stdout
    assert summary_of("run")["revenue_per_arrival"] > 0.1
    page = rendered(Path("run/report.html").resolve())
    assert page.count('js-plotly-plot"') == page.count("<figure") == 8
    flags = ["--policy", "mrok,policy.py:MyPolicy", "--arrivals", "500", "--seeds", "2"]
    assert "Revenue ($/arrival)" in cli("sweep", "cell-v", *flags, "--out", "sweep").stdout
    assert cli("report", "run", "--out", "compared").returncode == 0
