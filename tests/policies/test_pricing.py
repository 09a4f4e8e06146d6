"""The built-in pricing policies, and saving what they learn."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import vecbed
from support import Seller, cli, columns, one_cell
from vecbed import Arrival, InputError, MarketView, Offer
from vecbed.inputs import scenario_file
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.market.policies.rl import trainer


def test_mrok_by_hand():
    scenario = scenario_file.load("cell-2", [("policy", "mrok")])
    policy, app = registry.create(scenario), registry.setup_of(scenario).apps[0]

    def price(compute, bandwidth):
        return policy.offer(Arrival(0, app, 0, 0, 1), MarketView(0, 1, 1, compute, bandwidth)).price

    assert price(0, 0.3) == pytest.approx(1e-4)
    assert price(1, 1) == pytest.approx(1e-3)
    assert price(0.5, 1) == pytest.approx((1e-4 * math.sqrt(10 / math.e) + 1e-3) / 2)


def test_random_offer_is_uniform_over_the_ranges(virtual):
    rows = columns(virtual("cell-3", policy="random-offer", arrivals=5000).folder)
    free = rows["seen_bandwidth_utilisation"] < 0.8
    for name, low, high in [("compute_gips", 200, 1000), ("price", 1e-6, 1e-3)]:
        shares = (np.quantile(rows[name][free], [0.01, 0.5, 0.99]) - low) / (high - low)
        assert shares == pytest.approx([0.01, 0.5, 0.99], abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1, 0.1])
def test_thompson_finds_the_monopoly_price_and_follows_a_shift(virtual, scale):
    # Valuations uniform up to v, and room for all: the best price is v / 2.
    scenario = one_cell(input="1 MB")
    scenario["devices"] |= {"energy_price": f"0 $/J to {0.01 * scale} $/J", "beta": 0}
    scenario["devices"]["shifts"] = [{"at": f"{5000 * 50} s", "valuations": 0.4}]
    prices = columns(virtual(scenario, arrivals=10_000).folder)["price"] / (8e-4 * scale)
    assert np.median(prices[2000:4500]) == pytest.approx(0.5, rel=0.15)
    assert np.median(prices[7000:]) == pytest.approx(0.2, rel=0.15)


@pytest.mark.slow
def test_thompson_beats_the_best_constant_offer_where_capacity_binds(virtual):
    ours, again, fixed = (
        virtual("cell-v", policy=policy, arrivals=20_000).summary
        for policy in ("thompson", "thompson", "fixed-price")
    )
    assert ours == again
    assert ours["revenue"] > 1.03 * fixed["revenue"]
    assert ours["failed"].get("blocked", 0) < fixed["failed"]["blocked"] / 3


@pytest.mark.slow
def test_a_trained_policy_is_served_frozen_and_travels_with_its_run(virtual):
    done = cli("train", "cell-v", "--policy", "thompson", "--arrivals", "3000", "--out", "t.json")
    assert done.stdout.endswith("Next: vecbed run cell-v --policy t.json\n")
    first = virtual("cell-v", policy=Path("t.json"), arrivals=5000)
    rows = vecbed.sweep("cell-v", policy=["t.json"], arrivals=5000, seeds=1, quiet=True).rows
    Path("t.json").unlink()
    again = virtual(first.folder / "scenario.yaml", warmup=None, duration=None)
    assert again.summary == first.summary
    assert rows[0]["revenue_per_arrival"] == first.summary["revenue_per_arrival"] > 0.006


def linear_actor(**changes):
    """Its price follows the compute in use."""
    layer = [[0, 0, 0, 0, 0, 0, -1], [0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 2, 0, -1]]
    model = {"format_version": 1, "policy": "adrap", "apps": ["app1", "app2", "app3"]}
    model["offers"] = [[200, 2, 1e-4], [900, 4, 6e-4]]
    return model | {"actor": {"layers": [layer], "spreads": [1, 1, 1]}} | changes


def test_a_saved_actor_is_served_without_the_rl_extra(virtual, monkeypatch):
    monkeypatch.setattr(trainer, "find_spec", lambda name: None)
    Path("a.json").write_text(json.dumps(linear_actor()))
    rows = columns(virtual("cell-v", policy="a.json").folder)
    offered = ~np.isnan(rows["price"])
    expected = 1e-4 + 5e-4 * rows["seen_compute_utilisation"]
    assert rows["price"][offered] == pytest.approx(expected[offered])
    assert set(rows["bandwidth_mhz"][offered]) == {3}
    with pytest.raises(InputError, match=r"training adrap needs the rl extra.*pip install"):
        virtual("cell-v", policy="adrap")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(print), "cannot read the model"),
        (b"[" * 100_000, "cannot read the model"),
        (b"[]", "not a file that `vecbed train` wrote"),
        (linear_actor(policy="os.system"), "not a file that `vecbed train` wrote"),
        (linear_actor(format_version=2), "reads model format 1 only"),
        (linear_actor(apps=["x"]), "trained for the apps"),
        (
            linear_actor(actor={"layers": [[[math.nan] * 7] * 3], "spreads": [1] * 3}),
            "not one that",
        ),
        (linear_actor(policy="ml-based"), "ml-based is not for market scenarios"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_model_is_refused(virtual, content, message):
    Path("a.json").write_bytes(content if type(content) is bytes else json.dumps(content).encode())
    with pytest.raises(InputError, match=message):
        virtual("cell-v", policy="a.json")


def test_a_pricing_policy_can_be_pickled_with_all_that_it_was_shown(virtual):
    policy = Seller(Offer(200, 5, 3e-4))
    virtual("cell-v", policy=policy, duration=1)
    copy = pickle.loads(pickle.dumps(policy))
    for shown in (lambda r: r, lambda r: r.arrival, lambda r: r.view):
        assert [repr(shown(r)) for r in copy.replies] == [repr(shown(r)) for r in policy.replies]
    assert copy.setup.draw(copy.replies[0].arrival) == policy.setup.draw(policy.replies[0].arrival)
