import pickle
import sys
from pathlib import Path

import pytest

from support import Always, assert_accounted_for, columns, one_app, summary_of
from vecbed import InputError, Policy, PolicyError, Route
from vecbed.inputs import scenario_file
from vecbed_orchestrator.loading import registry


def shares(summary, app):
    figures = summary["apps"][app]
    return {route: n / figures["tasks"] for route, n in figures["route_tasks"].items()}


@pytest.mark.slow
@pytest.mark.parametrize(("onboard", "routes"), [(False, 3), (True, 4)])
def test_random_is_even_over_the_open_routes(virtual, onboard, routes):
    summary = virtual(policy="random", duration=60, set={"onboard.open": onboard}).summary
    assert list(shares(summary, "traffic").values()) == pytest.approx(
        [1 / routes] * routes, abs=0.02
    )


@pytest.mark.slow
def test_fixed_follows_table_2_unless_told_otherwise(virtual):
    given = {"policy_options.fixed.probabilities.danger": {"cloud_rsu": 0.25, "edge": 0.75}}
    summary = virtual(policy="fixed", duration=200, set=given).summary
    assert list(shares(summary, "traffic").values()) == pytest.approx([0.6, 0.23, 0.17], abs=0.012)
    assert list(shares(summary, "infotainment").values()) == pytest.approx(
        [0.23, 0.6, 0.17], abs=0.02
    )
    assert shares(summary, "danger") == pytest.approx({"edge": 0.75, "cloud_rsu": 0.25}, abs=0.012)


def test_ucb_app_learns_the_only_route_that_meets_the_deadline(virtual):
    scenario = one_app(deadline="200 ms", length="2000 MI")
    summary = virtual(scenario, policy="ucb-app", vehicles=100, duration=120, warmup=60).summary
    assert shares(summary, "only")["edge"] > 0.97


def test_a_policy_is_taught_each_outcome_once_with_the_view_it_saw(virtual):
    policy = Always(Route.CLOUD_CELLULAR)
    rows = columns(virtual(policy=policy, vehicles=700).folder)
    assert {id(outcome.view) for outcome in policy.outcomes} == set(map(id, policy.views))
    taught = sorted(policy.outcomes, key=lambda outcome: outcome.task.id)
    assert [outcome.task.id for outcome in taught] == rows["task_id"].tolist()
    assert [outcome.cause or "success" for outcome in taught] == rows["outcome"].tolist()
    assert [outcome.qoe_pct for outcome in taught] == rows["qoe_pct"].tolist()
    assert [outcome.view.cellular_up_s for outcome in taught] == rows["seen_up_s"].tolist()
    assert "network" in rows["outcome"]


MINE = """
from dataclasses import dataclass
from vecbed import Policy, Route
from beside import LONG_MI

@dataclass
class Mine(Policy):
    short: str = "EDGE"

    def decide(self, task, view):
        return Route[self.short] if task.length_mi < LONG_MI else Route.CLOUD_RSU

    def finish(self):
        open("finished", "a").write("once")
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mine.py:Mine", "mine:Mine"])
def test_a_users_policy_from_a_file_or_a_module_with_options(virtual, monkeypatch, name):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MINE)
    Path("beside.py").write_text("LONG_MI = 5000")
    summary = virtual(policy=name, set={"policy_options.Mine.short": "CLOUD_CELLULAR"}).summary
    assert shares(summary, "traffic") == {"cloud_cellular": 1}
    assert shares(summary, "danger") == {"cloud_rsu": 1}
    assert Path("finished").read_text() == "once"


def test_an_edited_policy_file_is_read_again(virtual):
    for route in ("EDGE", "LOCAL"):
        Path("p.py").write_text(
            f"import vecbed\nclass P(vecbed.Policy):\n"
            f" def decide(s, t, v): return vecbed.Route.{route}"
        )
        assert list(virtual(policy="p.py:P", duration=1).summary["routes"]) == [route.lower()]


@pytest.mark.parametrize("method", ["decide", "learn"])
def test_an_exception_stops_the_run_with_the_users_traceback(virtual, method):
    class Faulty(Policy):
        def decide(self, task, view):
            self.maybe_raise("decide", task)
            return Route.EDGE

        def learn(self, outcome):
            self.maybe_raise("learn", outcome.task)

        def maybe_raise(self, where, task):
            if where == method and task.created_s > 3:
                raise KeyError("my own mistake")

    with pytest.raises(PolicyError) as caught:
        virtual(policy=Faulty, out="broken")
    assert f"in {method}\n" in str(caught.value)
    assert 'raise KeyError("my own mistake")' in str(caught.value)
    assert "vecbed_orchestrator" not in str(caught.value)
    summary = summary_of("broken")
    assert not summary["complete"]
    assert 3 < summary["duration_s"] < 4
    assert summary["failed"]["testbed_lost"] > 10
    assert_accounted_for("broken")


@pytest.mark.parametrize("answer", [None, "edge", 0, True])
def test_an_answer_that_is_not_a_route_is_named(virtual, answer):
    with pytest.raises(
        PolicyError, match=rf"Always.decide returned {answer!r}, not one of Route.EDGE"
    ):
        virtual(policy=Always(answer))


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ("ucb_app", {}, "Did you mean 'ucb-app'. Valid choices: fixed, game-theory, "),
        ("p.py", {}, "as in p.py:Good"),
        ("absent.py:P", {}, "there is no file .*absent.py"),
        ("absent.module:P", {}, "there is no module 'absent.module'"),
        ("p.py:Goood", {}, "Did you mean 'Good'"),
        ("p.py:Stranger", {}, "must be a subclass of vecbed.Policy"),
        ("p.py:Silent", {}, "needs a method decide"),
        ("p.py:Good", {}, "policy_options.Good: missing a required argument: 'rate'"),
        (
            "p.py:Good",
            {"Good.rte": 1},
            "policy_options.Good.rte: unknown option. Did you mean 'rate'",
        ),
        ("p.py:Good", {"Goood.rate": 1}, "policy_options.Goood: unknown policy"),
        ("fixed", {"fixd.probabilities": {}}, "Did you mean 'fixed'"),
        ("softmax", {"softmax.temperature": 0}, "softmax.temperature: must be a number above 0"),
        (
            "ml-based",
            {"ml-based.model": "absent.json"},
            "ml-based.model: cannot read the model absent.json",
        ),
        ("ml-based", {"ml-based.model": {"routes": 1}}, "not one that `vecbed train` wrote"),
        ("random", {"random.bias": 1}, "random takes none"),
        ("fixed", {"fixed.probabilities.trafic": {"edge": 1}}, "Did you mean 'traffic'"),
        ("fixed", {"fixed.probabilities.traffic": {"local": 1}}, "not an open route"),
        ("fixed", {"fixed.probabilities.traffic": {"edge": 0.5}}, "add up to 0.5"),
        ("fixed", {"fixed.probabilities.traffic": {"edge": "all"}}, "a number from 0 to 1"),
    ],
)
def test_a_bad_policy_or_option_is_refused(virtual, policy, options, message):
    Path("p.py").write_text(
        "from vecbed import Policy\n"
        "class Stranger: pass\n"
        "class Silent(Policy): pass\n"
        "class Good(Policy):\n def __init__(self, rate): pass\n def decide(self, task, view): pass"
    )
    settings = {f"policy_options.{key}": value for key, value in options.items()}
    with pytest.raises(InputError, match=message):
        virtual(policy=policy, set=settings, out="never")
    assert not Path("never").exists()


def test_a_policy_can_be_pickled_with_all_that_it_was_shown(virtual):
    policy = Always(Route.EDGE)
    virtual(policy=policy, duration=1)
    policy.setup = registry.setup_of(scenario_file.load())
    copy = pickle.loads(pickle.dumps(policy))
    for shown in (lambda o: o, lambda o: o.task, lambda o: o.view):
        assert [repr(shown(o)) for o in copy.outcomes] == [repr(shown(o)) for o in policy.outcomes]
    assert copy.setup.draw(copy.outcomes[0].task) == policy.setup.draw(policy.outcomes[0].task)
    assert [(app.cloud_share, app.sensitivity) for app in copy.setup.apps][1] == (0.04, 0.9)
