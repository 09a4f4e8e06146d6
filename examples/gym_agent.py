"""Trains an offloading agent in Gymnasium, then runs it live. It needs `pip install gymnasium`.

An action's reward arrives a hundred steps or more after it, mixed with others. So the agent keeps
each step's observation until `info["settled"]` names that step, and fits a linear model of the
reward for each app and route.
"""

import argparse

import gymnasium
import numpy as np

import vecbed
import vecbed.gym

APPS = 3  # the observation starts with the app, one-hot


class Agent:
    def __init__(self, env: gymnasium.Env) -> None:
        self.weights = np.zeros((APPS, env.action_space.n, *env.observation_space.shape))

    def __call__(self, seen: np.ndarray) -> int:
        return int((self.weights[seen[:APPS].argmax()] @ seen).argmax())

    def learn(self, seen: np.ndarray, action: int, reward: float) -> None:
        weights = self.weights[seen[:APPS].argmax(), action]
        weights += 0.05 * (reward - weights @ seen) * seen / (seen @ seen)


def train(episodes: int) -> vecbed.Policy:
    env = gymnasium.make("vecbed/Offloading-v0", duration="60 s")
    agent, rng = Agent(env), np.random.default_rng(0)
    for episode in range(episodes):
        seen, _ = env.reset(seed=100 + episode)
        taken, step, over = {}, 0, False
        while not over:
            exploring = rng.random() < 1 / (1 + episode) ** 2
            action = int(rng.integers(env.action_space.n)) if exploring else agent(seen)
            taken[step], step = (seen, action), step + 1
            seen, _, _, over, info = env.step(action)
            for earlier, reward in info["settled"]:
                agent.learn(*taken.pop(earlier), reward)
        print(f"Episode {episode + 1}: QoE {info['summary']['qoe_pct']:.1f}")
    return env.unwrapped.policy(agent)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=6)
    parser.add_argument("--duration", default="20 s", help="of the live run")
    parser.add_argument("--out")
    options = parser.parse_args()
    vecbed.run(policy=train(options.episodes), duration=options.duration, warmup=0, out=options.out)
