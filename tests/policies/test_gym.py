"""The Gymnasium environments."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import vecbed.gym
from support import REPOSITORY, summary_of

AGENTS = {
    "vecbed/Offloading-v0": lambda seen: int(seen[6] > 0.3),
    "vecbed/Pricing-v0": lambda seen: np.array([-0.5, -0.2, 0.4 * seen[-1] - 0.4]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AGENTS)
def test_gymnasiums_checker_passes(name):
    check_env(gymnasium.make(name, render_mode=None).unwrapped)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "preset", "column", "unit"),
    [
        ("vecbed/Offloading-v0", "highway", "qoe_pct", 100),
        ("vecbed/Pricing-v0", "cell-v", "payment", 1),
    ],
)
def test_an_episode_is_a_run_and_each_late_reward_names_its_step(
    virtual, name, preset, column, unit
):
    events = {"events": [{"at": "5 s", "for": "0.5 s", "what": "pause"}]}
    env, agent = gymnasium.make(name, duration=30, set=events), AGENTS[name]
    seen, _ = env.reset(seed=7)
    rewards, earned, over = [], {}, False
    while not over:
        assert seen in env.observation_space
        seen, reward, _, over, info = env.step(agent(seen))
        rewards.append(reward)
        assert not earned.keys() & dict(info["settled"])
        earned |= info["settled"]
    result = virtual(preset, policy=env.unwrapped.policy(agent), seed=7, duration=30, set=events)
    rows = result.tasks().sort_by("created_s").to_pylist()
    asked = [row[column] / unit for row in rows if row["outcome"] != "blocked"]
    assert [earned[step] for step in range(len(rewards))] == pytest.approx(asked)
    assert sum(rewards) == pytest.approx(sum(asked))
    assert info["summary"]["failed"] == result.summary["failed"]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(agent(seen))


def test_a_bad_action_or_scenario_is_named():
    for env, action in [(vecbed.gym.OffloadingEnv(), 3), (vecbed.gym.PricingEnv(), [0, np.nan, 0])]:
        env.reset()
        with pytest.raises(vecbed.InputError, match="an action is"):
            env.step(action)
    with pytest.raises(vecbed.InputError, match="of the kind market"):
        vecbed.gym.PricingEnv("highway")


@pytest.mark.live
def test_the_example_learns_and_then_runs_live(virtual):
    example = [sys.executable, REPOSITORY / "examples" / "gym_agent.py", "--episodes", "3"]
    subprocess.run([*example, "--duration", "4 s", "--out", "out"], check=True)
    summary = summary_of("out")
    assert (summary["clock"], summary["complete"]) == ("live", True)
    assert summary["qoe_pct"] > virtual(policy="random", duration=4).summary["qoe_pct"] + 5
