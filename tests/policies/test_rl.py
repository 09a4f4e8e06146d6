"""The pricing paper's learners, on problems small enough for every test run."""

import json

import numpy as np
import pytest

import vecbed
from support import Live, columns, one_cell, summary_of, wait_for

torch = pytest.importorskip("torch", reason="needs the rl extra: make rl")
bnn = pytest.importorskip("vecbed_orchestrator.market.policies.rl.training.bnn")

pytestmark = pytest.mark.slow

BRIEF = {"samples": 1500, "epochs": 40, "steps": 80_000}


@pytest.fixture
def rng():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    return np.random.default_rng(0)


def test_the_classifier_is_calibrated_and_less_sure_away_from_its_data(rng):
    inputs = rng.random((3000, 2))
    classifier = bnn.Classifier(inputs, rng.random(3000) < inputs[:, 0])
    list(classifier.fit(epochs=60, draws=10))
    levels = np.linspace(0.1, 0.9, 9)
    near = classifier.chances(np.column_stack([levels, [0.5] * 9]), 400)
    far = classifier.chances(np.column_stack([levels, [6] * 9]), 400)
    assert near.mean(axis=0) == pytest.approx(levels, abs=0.07)
    assert far.std(axis=0).mean() > 1.5 * near.std(axis=0).mean()


def test_the_latent_input_learns_noise_that_no_fixed_error_could(rng):
    def world(count):
        x = rng.random((count, 1))
        return x, x + (0.1 + x) * (rng.exponential(1, (count, 1)) - 1)  # skewed, and widening

    regression = bnn.Regression(*world(1500))
    list(regression.fit(epochs=100, draws=10))
    inputs, targets = world(2000)
    draws = np.array([regression.sample(inputs)[:, 0] for _ in range(200)])
    below = (draws < targets[:, 0]).mean(axis=0)  # uniform, if the model is calibrated
    assert [(below < p).mean() for p in (0.1, 0.9)] == pytest.approx([0.1, 0.9], abs=0.05)
    spreads = draws.std(axis=0)
    assert spreads[inputs[:, 0] > 0.8].mean() > 2 * spreads[inputs[:, 0] < 0.2].mean()
    assert draws.mean() == pytest.approx(targets.mean(), abs=0.08)
    assert (below < 0.5).mean() == pytest.approx(0.5, abs=0.05)  # a symmetric fit has 0.63


def test_holds_that_have_not_ended_do_not_shorten_the_estimate(rng):
    true, seen_until = rng.normal(0, 1, (1000, 1)), rng.normal(0.5, 1, (1000, 1))
    cut = true > seen_until
    seen = np.minimum(true, seen_until)
    regression = bnn.Regression(rng.random((1000, 1)), seen, cut[:, 0])
    list(regression.fit(epochs=100, draws=10))
    medians = [np.median(regression.sample(rng.random((500, 1)))) for _ in range(20)]
    assert np.median(true[~cut]) < -0.3
    assert np.mean(medians) == pytest.approx(0, abs=0.15)


def cheap_market():
    """Valuations are uniform up to 0.0004 $/GI, so the middle of the range sells nothing.

    The best price, 0.0002, earns 0.004 $ an arrival.
    """
    scenario = one_cell(input="1 MB")
    scenario["devices"] |= {"energy_price": "0 $/J to 0.005 $/J", "beta": 0}
    return scenario


@pytest.mark.parametrize(("name", "least"), [("adrap", 0.85), ("mb-ppo", 0.5)])
def test_training_in_the_model_improves_on_the_untrained_actor(virtual, name, least):
    def revenue(out, **changes):
        options = {f"policy_options.{name}": BRIEF | changes}
        saved = vecbed.train(cheap_market(), policy=name, set=options, out=out, quiet=True)
        return virtual(cheap_market(), policy=saved, arrivals=5000).summary["revenue_per_arrival"]

    assert revenue("trained.json") > least * 0.004
    if name == "adrap":
        assert revenue("untrained.json", steps=0) < 0.05 * 0.004


def test_ppo_learns_online_and_one_seed_gives_one_run(virtual):
    options = {"policy_options.ppo": {"samples": 1024, "discount": 0}}
    once, again = (
        columns(virtual(cheap_market(), policy="ppo", arrivals=16_000, set=options).folder)
        for _ in range(2)
    )
    assert once["payment"][-3000:].mean() > 1.3 * once["payment"][:3000].mean()
    np.testing.assert_array_equal(once["price"], again["price"])


@pytest.mark.live
def test_live_decisions_go_on_while_adrap_trains():
    options = "policy_options.adrap=" + json.dumps({"samples": 600, "epochs": 20, "steps": 20_000})
    flags = ["--policy", "adrap", "--scale", "10", "--duration", "200s", "--set", options]

    def dearest():
        """How many offers have been made, and how many in the top tenth of the prices."""
        lines = [line for line in run.scrape().splitlines() if "price_dollars_bucket" in line]
        made, cheaper = (
            sum(float(line.split()[-1]) for line in lines if f'le="{edge}"' in line)
            for edge in ("+Inf", "0.0009")
        )
        return made, made - cheaper

    with Live("cell-v", *flags) as run:
        run.wait_until(1)
        seen = [dearest()]

        def trained():  # random offers are that dear one time in ten; the actor's never
            if (now := dearest())[1] > seen[0][1]:
                seen[0] = now
            return now[0] > seen[0][0] + 400

        wait_for(trained, seconds=180)
        run.process.terminate()
        run.finish()
    rows = columns(run.folder)
    assert seen[0][0] > 800  # random offers went on after the batch was full
    assert "decision_timeout" not in summary_of(run.folder)["failed"]
    assert rows["decision_s"].max() < 0.5
