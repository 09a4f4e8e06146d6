"""Each policy's rule on a few steps that can be checked by hand."""

import json
from collections import Counter
from math import exp, log, prod, sqrt

import pytest
from hypothesis import given
from hypothesis import strategies as st
from librt.vecs import vec

from support import cli, columns, one_app, summary_of
from vecbed import Outcome, Route, Task, View
from vecbed.inputs import scenario_file
from vecbed_core.offloading.task import apps_of
from vecbed_core.physical.outcomes import CAPACITY, SUCCESS
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.offloading.policies.game_theory import Products
from vecbed_orchestrator.offloading.policies.sgd import LinearModel

EDGE, RSU, CELLULAR = OFFLOADS = Route.EDGE, Route.CLOUD_RSU, Route.CLOUD_CELLULAR
APPS = apps_of(scenario_file.load())


def policy_of(name, **options):
    return registry.create(scenario_file.load({"policy": name, "policy_options": {name: options}}))


def task_of(app=0, number=0, vehicle=0, time_s=0.0):
    return Task(number, vehicle, APPS[app], time_s, 0, 20.0, 20.0, APPS[app].length_mi)


def view_of(time_s=0.0, load=0.0, wlan=0.01, wan=0.15, cellular=0.2):
    return View(time_s, OFFLOADS, load, load, 0.0, wlan, wlan, wan, wan, cellular, cellular)


def teach(policy, route, time_s, app=0, created_s=0.0):
    """A success after `time_s`, or a failure if that is None."""
    task = task_of(app, time_s=created_s)
    code = CAPACITY if time_s is None else SUCCESS
    policy.learn(Outcome(task, view_of(), route, code, time_s or 0.0))


def shares(policy, view, **task):
    routes = Counter(policy.decide(task_of(number=n, **task), view) for n in range(20_000))
    return [routes[route] / 20_000 for route in OFFLOADS]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ucb", [(0.6 + 0.9) / 2, 0.5 * 0.4, 0]),  # equation 2
        ("softmax", [(0.6 + 0.9) / 2, 0.5 * 0.4, 0]),
        ("ucb-app", [1, 0.5, 0]),  # equation 8; the other app has a learner of its own
        ("softmax-app", [1, 0.5, 0]),
    ],
)
def test_an_arms_value_is_its_mean_reward(name, values):
    policy = policy_of(name)
    teach(policy, EDGE, 0.4)
    teach(policy, EDGE, 1.0, app=1)
    teach(policy, RSU, 0.75)  # half way from the 0.5 s deadline to twice it
    teach(policy, CELLULAR, None)
    teach(policy, CELLULAR, 1.0)
    assert [arm.value for arm in policy.arms(task_of())[:3]] == pytest.approx(values)


def test_ucbs_bonus_counts_pulls_made_and_not_rewards_received():
    policy, task, view = policy_of("ucb-app"), task_of(), view_of()
    assert [policy.decide(task, view) for _ in range(4)] == [*OFFLOADS, EDGE]
    teach(policy, RSU, 0.75)
    teach(policy, EDGE, 0.4)
    assert 1 + sqrt(2 * log(4) / 2) > 0.5 + sqrt(2 * log(4))
    assert policy.decide(task, view) is EDGE
    assert 1 + sqrt(2 * log(5) / 3) < 0.5 + sqrt(2 * log(5))
    assert policy.decide(task, view) is RSU
    assert [policy.decide(task_of(1), view) for _ in range(3)] == list(OFFLOADS)


def test_softmax_draws_by_equation_6():
    policy = policy_of("softmax-app", temperature=0.5)
    teach(policy, EDGE, 0.4)
    teach(policy, RSU, 0.75)
    weights = [exp(2), exp(1), exp(0)]
    assert shares(policy, view_of()) == pytest.approx([w / sum(weights) for w in weights], abs=0.01)


def length(value):
    return vec[float]([value, 0.0, 0.0, 0.0])


def test_a_linear_model_fits_its_batch_then_takes_one_step_an_outcome():
    model = LinearModel(batch=20)
    for n in range(20):
        assert not model.ready
        model.learn(length(1000.0 + 1000 * (n % 2)), 1.0 + n % 2)
    assert model.predict(length(1500.0)) == pytest.approx(1.5, abs=0.001)
    weight, bias, error = model.weights[0], model.bias, 3.5 - model.predict(length(1500.0))
    model.learn(length(1500.0), 3.5)  # 1,500 is scaled to 0.5
    assert model.bias == pytest.approx(bias + 0.01 * error, rel=1e-12)
    assert model.weights[0] == pytest.approx(weight * (1 - 1e-6) + 0.01 * error * 0.5, rel=1e-12)
    for _ in range(500):  # a thousand times the batch's range
        model.learn(length(1e6), 3.0)
    assert model.predict(length(1e6)) == model.predict(length(2000.0))
    assert model.predict(length(1e6)) == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(("name", "other_app"), [("sgd-arm", [RSU] * 2), ("sgd-app", [EDGE, RSU])])
def test_sgd_takes_turns_until_fitted_and_learns_a_failure_as_its_penalty(name, other_app):
    policy = policy_of(name, batch=2)
    assert [policy.decide(task_of(), view_of()) for _ in range(4)] == [*OFFLOADS, EDGE]
    for route, time_s in [(EDGE, None), (RSU, 0.3), (CELLULAR, 0.4)] * 2:
        teach(policy, route, time_s)
    assert policy.models[0][0].bias == pytest.approx(1.25, abs=0.001)
    assert policy.decide(task_of(), view_of()) is RSU
    assert [policy.decide(task_of(1), view_of()) for _ in range(2)] == other_app


def test_mabs_costs_only_grow():
    policy = policy_of("mab")
    assert policy.decide(task_of(), view_of()) is EDGE
    assert [3000 * cost for cost in policy.costs] == pytest.approx([0.02 + 0.15, 0.3, 0.4])
    teach(policy, EDGE, 0.2)
    teach(policy, EDGE, None)
    assert 3000 * policy.costs[0] == pytest.approx(0.17 + 0.2 + 1.25 / 2)
    teach(policy, RSU, 0.01)
    assert policy.decide(task_of(0), view_of()) is CELLULAR  # short: the least used
    assert policy.decide(task_of(2), view_of()) is RSU  # long: the cheapest


def test_predictive_weighs_the_last_four_windows():
    policy = policy_of("predictive")
    teach(policy, EDGE, None, created_s=20.01)
    teach(policy, EDGE, 0.01, created_s=20.01)
    policy.decide(task_of(), view_of(20.13))
    assert [1 / odds for odds in policy.odds] == pytest.approx([4 * 50 + 0.6, 1, 1])
    assert shares(policy, view_of(20.38)) == pytest.approx([0, 0.5, 0.5], abs=0.01)  # under 0.01
    assert 1 / policy.odds[0] == pytest.approx(2 * 50 + 0.8)
    assert shares(policy, view_of(20.63)) == pytest.approx([0.33, 0.34, 0.33], abs=0.01)


def test_game_theorys_best_response():
    # E = 20,000/20,000/(1 - 0.5) + 0.02 and C = 0.3. Two vehicles are numbered below this one.
    chance = (2.02 - 0.3) / (2 * 0.6 * 6 * 1.75 * (1 - 0.835**2))
    found = shares(policy_of("game-theory"), view_of(load=0.5, cellular=0.15), app=2, vehicle=2)
    assert found == pytest.approx([1 - chance, chance / 2, chance / 2], abs=0.01)
    first = shares(policy_of("game-theory"), view_of(), app=0, vehicle=0)
    assert first[0] == pytest.approx(0.99, abs=0.003)


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=40))
def test_products_of_the_first_few(values):
    products = Products(len(values), 0.5)
    for index, value in enumerate(values):
        products.set(index, value)
    counts = range(len(values))
    assert [products.before(n) for n in counts] == pytest.approx([prod(values[:n]) for n in counts])


def test_least_delay_adds_links_and_run_time():
    policy, task = policy_of("least-delay"), task_of(0)
    assert policy.decide(task, view_of(load=0.5)) is EDGE  # 0.32 against 0.36 and 0.44
    assert policy.decide(task, view_of(load=0.6)) is RSU  # 0.395
    assert policy.decide(task, view_of(wlan=0.2)) is CELLULAR


def test_ml_based_picks_the_quickest_predicted_success():
    def route(most_recent, time_s):
        unit = [-10, 0, 0, 0, 0, 10 * (most_recent + 0.5)]
        return {"hidden": [unit], "output": [2, -1], "service_time": [0, 0, 0, 0, 0, time_s]}

    routes = {"edge": route(99, 0.5), "cloud_rsu": route(1, 0.1), "cloud_cellular": route(0, 0.2)}
    policy = policy_of(
        "ml-based", model={"format_version": 1, "policy": "ml-based", "routes": routes}
    )
    assert [policy.decide(task_of(), view_of()) for _ in range(4)] == [RSU, RSU, CELLULAR, EDGE]
    assert policy.decide(task_of(), view_of(5.0)) is EDGE  # an avoided route's count stays


@pytest.mark.slow
def test_train_fits_what_the_recorded_runs_show(virtual):
    # Alone on an edge core a task takes its length over 20,000 MIPS. Cellular loses everything.
    settings = {"links.cellular.loss": "100%", "workload.spread": "50%"}
    recorded = virtual(one_app(), policy="fixed", vehicles=100, duration=300, set=settings).folder
    assert cli("train", str(recorded), "--out", "model.json").returncode == 0
    assert cli("train", str(recorded), "--out", "model.json").returncode == 2
    with open("model.json") as file:
        slope = json.load(file)["routes"]["edge"]["service_time"][1]
    assert slope == pytest.approx(1 / 20_000, rel=0.05)
    settings["policy_options.ml-based.model"] = "model.json"
    folder = virtual(one_app(), policy="ml-based", vehicles=100, set=settings).folder
    rows = columns(folder)
    assert set(summary_of(folder)["routes"]) == {"edge", "cloud_rsu"}
    assert rows["length_mi"][rows["route"] == "edge"].mean() < rows["length_mi"].mean()


def test_toll_spreads_a_burst_before_any_feedback():
    # A greedy rule sends them all over one link; `toll` fills both in step with their rates.
    def burst(name):
        policy = policy_of(name)
        return Counter(
            policy.decide(task_of(0, n), view_of(wan=0.05, cellular=0.06)) for n in range(200)
        )

    assert len(burst("least-delay")) == 1
    routes = burst("toll")
    assert routes[RSU] / routes[CELLULAR] == pytest.approx(50 / 20, rel=0.25)


@pytest.mark.slow
def test_toll_learns_a_fault_that_no_view_shows(virtual):
    settings = {"links.wan.loss": "50%", "edge.speed": "1000 MIPS"}
    summary = virtual(policy="toll", vehicles=300, duration=120, warmup=20, set=settings).summary
    assert summary["qoe_pct"] > 97


@pytest.mark.slow
def test_toll_keeps_edgecloudsims_heaviest_load_in_hand(virtual):
    summary = virtual("edgecloudsim", policy="toll", duration=200, warmup=60).summary
    assert summary["failure_pct"] < 0.5
    assert summary["qoe_pct"] > 99
