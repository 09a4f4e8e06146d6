"""Any policy may ask for a model that is fitted to recorded runs."""

import json
from pathlib import Path

import pytest
import yaml

import vecbed
from support import cli
from vecbed import Offer, Policy, PolicyError, PricingPolicy

BRIEF = {"vehicles": 20, "duration": 5, "warmup": 0, "quiet": True}
QUICKEST = """
import numpy as np, vecbed
class Quickest(vecbed.Policy):
    @classmethod
    def fit_to_runs(cls, runs):
        routes = np.concatenate([run["route"] for run in runs])
        times_s = np.concatenate([run["service_time_s"] for run in runs])
        means = {int(route): times_s[routes == route].mean() for route in np.unique(routes)}
        return {"route": min(means, key=means.get), "rows": len(routes)}
    def __init__(self, model):
        self.route = vecbed.Route(model["route"])
    def decide(self, task, view):
        return self.route
"""


def model_of(result, name):
    scenario = yaml.safe_load((result.folder / "scenario.yaml").read_bytes())
    return scenario["policy_options"][name]["model"]


@pytest.fixture(autouse=True)
def _policy_file(_scratch_folder):
    Path("quickest.py").write_text(QUICKEST)


@pytest.mark.slow
def test_a_users_class_is_fitted_for_each_seed_and_its_runs_pool_and_repeat(virtual):
    runs = [virtual(policy="quickest.py:Quickest", seed=seed, **BRIEF) for seed in (1, 2)]
    models = [model_of(run, "Quickest") for run in runs]
    assert models[0]["rows"] != models[1]["rows"] > 1000
    assert [*runs[0].summary["routes"]] == [vecbed.Route(models[0]["route"]).name.lower()]
    again = virtual(runs[0].folder / "scenario.yaml", seed=3, **BRIEF)
    assert model_of(again, "Quickest") == models[0]
    assert "(all),qoe_pct,2," in (vecbed.compare(runs, quiet=True) / "intervals.csv").read_text()
    swept = vecbed.sweep(policy="quickest.py:Quickest", seeds=1, **BRIEF).rows[0]
    assert swept["service_time_s"] == runs[0].summary["service_time_s"]


@pytest.mark.slow
def test_it_is_fitted_to_run_folders_as_the_command_says(virtual):
    recorded = virtual(policy="fixed", set={"cloud.speed": "3000 MIPS"}, **BRIEF)
    done = cli("train", recorded.folder, "--policy", "quickest.py:Quickest", "--out", "m.json")
    model = json.loads(Path("m.json").read_text())
    assert (model["route"], model["rows"]) == (0, recorded.summary["tasks"])
    command = done.stdout.partition("Next: vecbed ")[2].split()
    assert not cli(*command, "--clock=virtual", "--vehicles=9", "--out=out").returncode
    assert model_of(vecbed.Result.open("out"), "Quickest") == model


@pytest.mark.slow
def test_a_pricing_policy_is_fitted_to_random_offers(virtual):
    class BestSeen(PricingPolicy):
        @classmethod
        def fit_to_runs(cls, runs):
            best = runs[0]["payment"].argmax()
            return {"terms": [runs[0][n][best] for n in ("compute_gips", "bandwidth_mhz", "price")]}

        def __init__(self, model):
            self.terms = model["terms"]

        def offer(self, arrival, view):
            return Offer(*self.terms)

    result = virtual("cell-v", policy=BestSeen, arrivals=100)
    assert result.summary["offered_price"] == pytest.approx(
        model_of(result, "BestSeen")["terms"][2]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fit", "message"), [(lambda: {"x": {1}}, "JSON"), (lambda: 1 / 0, "1 / 0")]
)
def test_a_bad_fit_is_the_policys_error(virtual, fit, message):
    class Bad(Policy):
        fit_to_runs = staticmethod(lambda runs: fit())
        __init__ = decide = lambda self, model: None

    with pytest.raises(PolicyError, match=f"(?s)Bad.fit_to_runs.*{message}"):
        virtual(policy=Bad, **BRIEF)
