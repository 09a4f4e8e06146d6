"""The conformance suite: every built-in policy passes it, and it catches those that should not."""

import inspect
import random
from importlib.util import find_spec
from pathlib import Path

import pytest

import vecbed
from support import assert_accounted_for, cli, one_app
from vecbed import Offer, Policy, PricingPolicy, Route
from vecbed_orchestrator.loading.registry import BUILT_IN, POLICY_KINDS


def failures(policy):
    return {f.name: f.why for f in vecbed.check(policy, quiet=True) if f.passed is False}


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in BUILT_IN if "samples" not in BUILT_IN[n].options])
def test_a_built_in_policy_conforms(name):
    assert [f.passed for f in vecbed.check(name, quiet=True)] == [True] * 6 + [None]


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("torch"), reason="needs the rl extra")
@pytest.mark.parametrize("name", [n for n in BUILT_IN if "samples" in BUILT_IN[n].options])
def test_a_policy_that_trains_conforms(name):
    """With a batch small enough that most checks take it through its training."""
    options = {"samples": 1024} | ({} if name == "ppo" else {"epochs": 1, "draws": 1, "steps": 1})
    findings = vecbed.check(name, set={f"policy_options.{name}": options}, quiet=True)
    assert [f.passed for f in findings] == [True] * 6 + [None]


class Unseeded(PricingPolicy):
    def offer(self, arrival, view):
        return Offer(300, 5, 1e-4 * (1 + random.random()))


class InOrder(Policy):
    def prepare(self, setup):
        self.last_s = 0

    def decide(self, task, view):
        return Route.EDGE

    def learn(self, outcome):
        ended_s = outcome.task.created_s + outcome.service_time_s
        assert ended_s > self.last_s - 0.3, "out of order"
        self.last_s = ended_s


class Hoarder(Policy):
    def prepare(self, setup):
        self.pending = {}

    def decide(self, task, view):
        self.pending[task.id] = None
        return Route.EDGE

    def learn(self, outcome):
        del self.pending[outcome.task.id]


class Fragile(Policy):
    def decide(self, task, view):
        return Route(int(1 / (1 - view.cloud_utilisation) > 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "check", "hint"),
    [
        (Unseeded, "One seed", "Seed every generator"),
        (InOrder, "out of order", "AssertionError: out of order"),
        (Hoarder, "memory", "test_conformance.py:"),
        (Fragile(), "outages", "ZeroDivisionError"),
    ],
)
def test_each_fault_fails_its_own_check_with_an_explanation(policy, check, hint):
    name, why = next(iter(failures(policy).items()))
    assert check in name
    assert hint in why


@pytest.mark.slow
def test_a_leak_is_found_in_a_folder_named_as_we_are():
    Path("vecbed/mine").mkdir(parents=True)
    Path("vecbed/mine/p.py").write_text("from vecbed import *\n" + inspect.getsource(Hoarder))
    assert list(failures("vecbed/mine/p.py:Hoarder")) == ["Its memory stays flat"]


@pytest.mark.slow
def test_the_command_explains_and_sets_its_exit_code():
    Path("p.py").write_text(
        "from vecbed import *\nclass P(Policy):\n def decide(self, task, view): return Route.LOCAL"
    )
    done = cli("check", "p.py:P")
    assert (done.returncode, done.stderr) == (3, "")
    assert done.stdout.startswith(
        "FAIL  It gives every request a valid answer\n      It chose a cl"
    )
    assert done.stdout.count("skip") == 6
    assert cli("check", "p.py:Q").returncode == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", POLICY_KINDS["offloading"].built_in)
def test_it_runs_an_app_that_no_paper_has_even_with_nothing_to_send(name, virtual):
    scenario = one_app(input="0 KB", length="0 MI") | {"preset": "edgecloudsim"}
    assert_accounted_for(virtual(scenario, policy=name, vehicles=60, scale=2, duration=60).folder)
