"""What every built-in offloading policy must do, however its feedback comes."""

import random
import tracemalloc

import pytest

from support import assert_accounted_for, one_app
from vecbed import Outcome, Task, View
from vecbed.resolving import resolved
from vecbed_core import scenario_file
from vecbed_core.task import SUCCESS, TESTBED_OVERLOAD
from vecbed_orchestrator import catalogue
from vecbed_orchestrator.built_in import BY_KIND

pytestmark = pytest.mark.parametrize("name", BY_KIND["offloading"])


def drive(name, seed=1, late=0, missing=0.0, onboard=False):
    """Endless decisions on made-up tasks. Up to `late` outcomes wait, and come in any order."""
    settings = {"policy": name, "seed": seed, "vehicles": 30, "scale": 2, "warmup": 0}
    scenario = resolved(scenario_file.load(settings | {"onboard": {"open": onboard}}))
    policy, setup, dice = catalogue.create(scenario), catalogue.setup_of(scenario), random.Random(0)
    waiting = []
    for number in range(10**9):
        vehicle, time_s, app = dice.randrange(60), number / 100, dice.choice(setup.apps)
        rsu = vehicle // 30 * 40 + dice.randrange(40)
        task = Task(number, vehicle, app, time_s, rsu, 20.0, 20.0, app.length_mi * dice.random())
        loads = [dice.choice([0.0, 1.0, dice.random()]) for _ in range(3)]
        delays = [dice.choice([0.0, 0.02, 0.2, 9.0]) for _ in range(6)]
        view = View(time_s, setup.routes, *loads, *delays)
        route = policy.decide(task, view)
        assert route in view.routes
        code = dice.choice([SUCCESS, dice.randrange(TESTBED_OVERLOAD)])
        if dice.random() >= missing:
            waiting.append(Outcome(task, view, route, code, dice.expovariate(1)))
        if len(waiting) > late:
            policy.learn(waiting.pop(dice.randrange(len(waiting))))
        yield route


def first(count, decisions):
    return [next(decisions) for _ in range(count)]


def test_one_seed_gives_the_same_decisions_with_late_and_shuffled_feedback(name):
    once, again = (first(3000, drive(name, late=300, onboard=True)) for _ in range(2))
    assert once == again
    assert len(set(once)) > 1


@pytest.mark.parametrize("missing", [0.5, 1.0])
def test_memory_stays_flat_when_feedback_goes_missing(name, missing):
    decisions = drive(name, late=20, missing=missing)
    first(4000, decisions)
    tracemalloc.start()
    try:
        first(4000, decisions)
        assert tracemalloc.get_traced_memory()[0] < 60_000  # a table of 2,000 tasks is far more
    finally:
        tracemalloc.stop()


def test_it_runs_an_app_that_no_paper_has_even_with_nothing_to_send(name, virtual):
    scenario = one_app(input="0 KB", length="0 MI") | {"preset": "edgecloudsim"}
    assert_accounted_for(virtual(scenario, policy=name, vehicles=60, scale=2, duration=60).folder)
